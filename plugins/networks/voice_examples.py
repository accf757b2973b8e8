"""Endless, seeded batches of short degraded cuts for the voice network to learn from."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy import fft, signal

from earmark.arrays import Array, widen
from earmark.audio import acoustics
from earmark.audio.degradation import Degrader
from earmark.audio.spectrum import HOP, loud_frames, power_spectrum, to_samples
from earmark.plugins.networks.runtime import mel_powers

SPEEDS = (0.84, 0.92, 1.0, 1.09, 1.19)  # each makes a new speaker of an old one
CUT_SECONDS = (0.5, 0.5, 0.6, 0.8, 0.8, 1.0, 1.0, 1.6)
BATCH = 128


class VoiceExamples:
    """`examples[step]` is that step's batch: mel powers (BATCH, frames, bands) and class numbers."""

    def __init__(self, voices: Sequence[Array], noises: Sequence[Array], rooms: Sequence[Array], seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.seed = seed
        self.degrade = Degrader(rng, voices, noises, rooms, variety=4 * len(voices))
        self.classes = [
            _in_many_moods(acoustics.at_speed(voice / voice.std(), speed), rng) for voice in voices for speed in SPEEDS
        ]
        # Between equal shares, which repeat the briefest voices, and shares by length, which hide them.
        shares = np.array([len(voice) for voice in self.classes]) ** 0.6
        self.shares = shares / shares.sum()

    def __getitem__(self, step: int) -> tuple[Array, Array]:
        rng = np.random.default_rng([self.seed, step])
        length = to_samples(CUT_SECONDS[step % len(CUT_SECONDS)])
        labels = rng.choice(len(self.classes), BATCH, p=self.shares)
        return np.stack([self._example(self.classes[label], length, rng) for label in labels]), labels

    def _example(self, voice: Array, length: int, rng: Generator) -> Array:
        cut = acoustics.excerpt(voice, length, rng)
        if rng.random() < 0.3:  # a splice is a phrase that the network cannot have learnt by heart
            joint = rng.integers(length // 4, 3 * length // 4)
            fade = ((np.arange(length, dtype=np.float32) - joint) / 160).clip(0, 1)
            cut += fade * (acoustics.excerpt(voice, length, rng) - cut)
        return mel_powers(power_spectrum(self.degrade(cut, rng)[0]))


def without_pauses(recording: Array) -> Array:
    kept = np.repeat(widen(loud_frames(recording), 10), HOP)
    return recording[: len(kept)][kept]


def _in_many_moods(voice: Array, rng: Generator) -> Array:
    """The voice, then the voice again with its pitch moved every few seconds, as it moves from day to day."""
    phrases = np.array_split(voice, max(1, len(voice) // to_samples(2.5)))
    moved = [shift_pitch(phrase, 2 ** rng.uniform(-0.22, 0.22)) for phrase in phrases]
    return np.concatenate([voice, *moved]).astype(np.float16)


def shift_pitch(samples: Array, ratio: float) -> Array:
    """Change speed, then filter each frame so that the formants return to where they were."""
    size, kept = 512, 28  # the first 28 cepstra hold the envelope but not the harmonics
    window = np.sqrt(signal.windows.hann(size, sym=False)).astype(np.float32)
    padded = np.pad(acoustics.at_speed(samples, ratio), size)
    bins = fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, size)[:: size // 2] * window)
    angles = np.outer(np.arange(kept), np.linspace(0, np.pi, bins.shape[1]))
    cepstra = 0.5 * np.log(bins.real**2 + bins.imag**2 + 1e-6) @ np.cos(angles).T.astype(np.float32) * (4 / size)
    warped = np.minimum(angles * ratio, angles[:, -1:])
    gains = np.exp((cepstra @ (np.cos(warped) - np.cos(angles)).astype(np.float32)).clip(-3, 2))
    frames = fft.irfft(bins * gains) * window
    return (frames[1:, : size // 2] + frames[:-1, size // 2 :]).ravel()[size // 2 :]
