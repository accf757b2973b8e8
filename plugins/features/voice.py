"""earmark's own voice embeddings: the heads of one network, which is run once for all."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice

import numpy as np
from pydantic import BaseModel

from earmark import Clip, Feature
from earmark.arrays import Array, unit
from earmark.plugins.networks.novelty import RESIDUALS, novelty
from earmark.plugins.networks.runtime import NETWORKS, Network, file_digest, mel_powers_of, windows

WIDTH = 192  # of a head
NUISANCE_WIDTH = 26
# The network's output is a unit vector for rooms, the nuisance, one for noise, and the statistics behind all three.
_ROOMS, _NOISE = slice(WIDTH), slice(WIDTH + NUISANCE_WIDTH, 2 * WIDTH + NUISANCE_WIDTH)
_STATISTICS = slice(_NOISE.stop, None)
_LONGEST_FRAMES = 400
_OUTPUT = object()  # the key under which a clip keeps it


class _Head(Feature):
    output = "vector"
    part: slice

    def __init__(self, options: BaseModel | None = None) -> None:
        super().__init__(options)
        self.network = Network(NETWORKS / "voice.onnx")

    def fingerprint(self) -> str:
        return self.network.digest

    def extract(self, clip: Clip) -> Array:
        if _OUTPUT not in clip.features:
            clip.features[_OUTPUT] = _mean(list(map(self.network, _windows_of(clip))))
        return clip.features[_OUTPUT][self.part]

    def extract_batch(self, clips: Sequence[Clip]) -> list[Array]:
        new = {clip: _windows_of(clip) for clip in clips if _OUTPUT not in clip.features}
        outputs = iter(self.network.batch([window for each in new.values() for window in each]))
        for clip, its_windows in new.items():
            clip.features[_OUTPUT] = _mean(list(islice(outputs, len(its_windows))))
        return [self.extract(clip) for clip in clips]

    def statistics(self, clips: Sequence[Clip]) -> Array:
        """(clips, numbers): the pooled means and deviations of the network's last maps."""
        self.extract_batch(clips)
        return np.array([clip.features[_OUTPUT][_STATISTICS] for clip in clips])


class VoiceEmbedding(_Head):
    """A unit vector from a small network that was trained to hear past the room and the microphone."""

    name = "voice"
    part = _ROOMS

    @cached_property
    def with_nuisance(self) -> Feature:
        return _VoiceWithNuisance(self.options)


class _VoiceWithNuisance(_Head):
    name, version = VoiceEmbedding.name, f"{VoiceEmbedding.version} with nuisance"
    nuisance_width = NUISANCE_WIDTH
    part = slice(WIDTH + NUISANCE_WIDTH)

    def fingerprint(self) -> str:
        return super().fingerprint() + file_digest(RESIDUALS)

    def novelty(self, clips: Sequence[Clip]) -> float:
        return novelty(self.statistics(clips), np.array([clip.seconds for clip in clips]))


class NoisyVoiceEmbedding(_Head):
    """A unit vector from the same network's head for short, noisy speech. It also hears the channel."""

    name = "noisy-voice"
    part = _NOISE


def _windows_of(clip: Clip) -> list[Array]:
    return windows(mel_powers_of(clip), _LONGEST_FRAMES)


def _mean(outputs: Sequence[Array]) -> Array:
    if len(outputs) == 1:
        return outputs[0]
    mean = np.mean(outputs, 0)
    mean[_ROOMS], mean[_NOISE] = unit(mean[_ROOMS]), unit(mean[_NOISE])
    return mean
