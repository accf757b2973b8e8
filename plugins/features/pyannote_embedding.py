"""Pretrained speaker embeddings in pyannote.audio's checkpoints."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import soxr
from pydantic import Field

from earmark import Clip, Feature, Options
from earmark.arrays import Array, mean_direction
from earmark.audio.spectrum import to_samples
from earmark.plugins.features.model_files import ModelName, Subfolder, find_model
from earmark.plugins.networks.runtime import file_digest, windows

_LONGEST_SECONDS = 6  # a network's memory grows with its input
_SHORTEST_SECONDS = 0.5  # its strides leave nothing to pool of less
_SPEECH_RMS = 0.1  # the models take waveforms from -1 to 1


class PyannoteEmbedding(Feature):
    """Any of pyannote.audio's embedding models. Needs earmark[pyannote]."""

    name = "pyannote-embedding"
    output = "vector"

    class Options(Options):
        model: ModelName = Field(description="a checkpoint, a folder that holds one, or a Hugging Face id")
        subfolder: Subfolder = ""

    def _checkpoint(self, *, download: bool = False) -> Path:
        return find_model(self.options.model, "pytorch_model.bin", self.options.subfolder, download=download)

    def fetch(self) -> None:
        from earmark.plugins.pyannote.checkpoints import load_embedding

        load_embedding(self._checkpoint(download=True))  # refuse a bad file now

    @cached_property
    def model(self) -> Any:
        from earmark.plugins.pyannote.checkpoints import load_embedding

        return load_embedding(self._checkpoint())

    def fingerprint(self) -> str:
        return file_digest(self._checkpoint())

    def extract(self, clip: Clip) -> Array:
        samples = np.resize(_SPEECH_RMS * clip.samples, max(len(clip.samples), to_samples(_SHORTEST_SECONDS)))
        embeddings = [self._embed(window) for window in windows(samples, to_samples(_LONGEST_SECONDS))]
        return mean_direction(embeddings)

    def _embed(self, samples: Array) -> Array:
        model = self.model  # first, since it explains a missing torch

        import torch

        if model.hparams.sample_rate != Clip.sample_rate:
            samples = soxr.resample(samples, Clip.sample_rate, model.hparams.sample_rate)
        with torch.inference_mode():
            return model(torch.from_numpy(samples)[None, None])[0].numpy()
