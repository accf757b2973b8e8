"""A stretch of sound, with what has been computed from it."""

import math

import numpy as np

from earmark.arrays import Array
from earmark.audio.rumble import has_rumble, without_rumble
from earmark.audio.spectrum import HOP, SAMPLE_RATE, frame_count, power_spectrum


class Clip:
    """Mono sound at 16 kHz, less its offset and any hum or rumble. Its RMS is one, so that loudness cannot matter."""

    sample_rate = SAMPLE_RATE

    def __init__(self, samples: Array) -> None:
        centred, count = samples.astype(np.float64), max(1, len(samples))
        centred -= centred.sum() / count
        if has_rumble(centred, power := np.square(centred).sum() / count):
            power = np.square(centred := without_rumble(centred)).mean()
        self.level = math.sqrt(power)
        """The RMS that it came with, less what was taken off."""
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

    def only(self, frames: Array) -> Clip:
        """The sound under a mask of frames, joined. Their spectra come along, so that no joint is heard in them."""
        hops = np.concatenate([frames, frames[-1:].repeat(4)])  # the last frame begins up to four hops before the end
        part = Clip(self.samples[hops.repeat(HOP)[: len(self.samples)]])
        spectrum = self.spectrum[hops.nonzero()[0][: frame_count(len(part.samples))]]
        part._spectrum = spectrum / np.float32(part.level**2 or 1)
        part._spectrum.flags.writeable = False
        part.level *= self.level
        return part


def hiss() -> Clip:
    """A second of seeded noise, to find out how many numbers a plugin gives."""
    return Clip(np.random.default_rng(0).standard_normal(SAMPLE_RATE))
