"""earmark's voice embedding inside pyannote.audio's diarisation."""

from typing import Any

import numpy as np
import torch
from pyannote.audio import Model
from pyannote.audio.core.plda import PLDA
from pyannote.audio.pipelines import SpeakerDiarization

from earmark import AudioError, Clip
from earmark.arrays import Array
from earmark.audio.spectrum import SAMPLE_RATE, to_samples
from earmark.plugins.features.voice import VoiceEmbedding
from earmark.scoring.voice_activity import SHORTEST_SECONDS

_SHORTEST = to_samples(SHORTEST_SECONDS)


class VoiceModel(Model):
    """The `voice` feature as a pyannote embedding model. It runs on the CPU, and cannot be trained here."""

    def __init__(self) -> None:
        super().__init__(sample_rate=SAMPLE_RATE, num_channels=1)
        self.feature = VoiceEmbedding()
        self.dimension = len(self.feature(Clip(np.sin(np.arange(_SHORTEST)))))

    def forward(self, waveforms: torch.Tensor, weights: torch.Tensor | None = None) -> torch.Tensor:
        """(batch, 1, samples) -> (batch, dimension). `weights`, (batch, frames), mark where the speaker talks.

        A speaker who does not talk gets NaN, which pyannote leaves out of its clustering.
        """
        if waveforms.shape[-1] < _SHORTEST:  # pyannote finds a model's shortest input by trying
            raise AudioError(f"the waveform: shorter than {SHORTEST_SECONDS} s; give more of it")
        batch = list(waveforms.mean(1).numpy(force=True))
        if weights is not None:
            frame_of_sample = np.arange(waveforms.shape[-1]) * weights.shape[-1] // waveforms.shape[-1]
            talking = weights.numpy(force=True) > 0.5
            batch = [samples[frames[frame_of_sample]] for samples, frames in zip(batch, talking, strict=True)]
        return torch.from_numpy(np.array([self._embed(samples) for samples in batch])).to(waveforms.device)

    def _embed(self, samples: Array) -> Array:
        if not len(samples):
            return np.full(self.dimension, np.nan, np.float32)
        return self.feature(Clip(np.resize(samples, max(len(samples), _SHORTEST))))


class _NoPLDA(PLDA):
    """`SpeakerDiarization` downloads a PLDA unless it is given one, even for a clustering that uses none."""

    def __init__(self) -> None:
        pass


class VoiceDiarization(SpeakerDiarization):
    """`SpeakerDiarization` on `VoiceModel`, ready to run. `segmentation` is a model, a hub id or a path."""

    def __init__(
        self, segmentation: Any = "pyannote/segmentation-3.0", token: str | None = None, cache_dir: str | None = None
    ) -> None:
        super().__init__(
            segmentation=segmentation,
            segmentation_batch_size=8,
            embedding=VoiceModel(),
            embedding_exclude_overlap=True,
            # pyannote's own VBx clustering rests on a PLDA of its own embeddings.
            clustering="AgglomerativeClustering",
            plda=_NoPLDA(),
            token=token,
            cache_dir=cache_dir,
        )
        self.instantiate(self.default_parameters())

    def default_parameters(self) -> dict[str, Any]:
        return {
            "segmentation": {"min_duration_off": 0.0},
            # The least diarisation error on conversations of two and of six calibration speakers, in rooms.
            "clustering": {"method": "average", "threshold": 0.45, "min_cluster_size": 12},
        }
