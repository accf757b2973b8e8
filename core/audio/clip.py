"""A stretch of sound, with what has been computed from it."""

import math

import numpy as np

from earmark.arrays import Array
from earmark.audio.spectrum import HOP, SAMPLE_RATE, frame_count, power_spectrum


class Clip:
    """Mono sound at 16 kHz, with its offset removed and its RMS set to one, so that loudness cannot matter."""

    sample_rate = SAMPLE_RATE

    def __init__(self, samples: Array) -> None:
        centred, count = samples.astype(np.float64), max(1, len(samples))
        centred -= centred.sum() / count
        self.level = math.sqrt(np.square(centred).sum() / count)
        """The RMS that the sound came with."""
        self.samples: Array = (centred * (1 / self.level if self.level > 1e-30 else 0)).astype(np.float32)
        self.samples.flags.writeable = False
        self.features: dict[object, Array] = {}
        self._spectrum: Array | None = None

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE

    @property
    def spectrum(self) -> Array:
        """(frames, 257) powers: pre-emphasised, in Hamming windows of 32 ms, every 10 ms."""
        if self._spectrum is None:
            self._spectrum = power_spectrum(self.samples)
            self._spectrum.flags.writeable = False
        return self._spectrum

    def only(self, hops: Array) -> Clip:
        """The 10 ms steps that this mask marks, joined. Their frames come along, so that no joint is heard in them."""
        part = Clip(self.samples[hops.repeat(HOP)[: len(self.samples)]])
        frames = self.spectrum[hops.nonzero()[0][: frame_count(len(part.samples))]]
        part._spectrum = frames / np.float32(part.level**2 or 1)
        part._spectrum.flags.writeable = False
        part.level *= self.level
        return part


def hiss() -> Clip:
    """A second of seeded noise, to find out how many numbers a plugin gives."""
    return Clip(np.random.default_rng(0).standard_normal(SAMPLE_RATE))
