"""Synthetic voices, made from a seed: a glottal source and a vocal tract that utter random syllables."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from earmark.arrays import Array
from earmark.audio.spectrum import SAMPLE_RATE, to_samples

# F1 to F3 in Hz, about those of a man's heed, hid, head, had, hod, hawed, who'd and heard.
_VOWELS = np.array(
    [
        *((280, 2250, 2950), (400, 1950, 2550), (530, 1850, 2500), (660, 1700, 2400)),
        *((730, 1100, 2450), (570, 850, 2400), (310, 900, 2250), (490, 1350, 1750)),
    ]
)
_BANDWIDTHS = np.array([80, 100, 140, 200, 260, 320, 400, 500])
_STEP = to_samples(0.005)  # the tract holds still for this long


@dataclass(frozen=True)
class SyntheticSpeaker:
    """A made-up voice. The same seed is the same person; even seeds are women, and odd seeds men."""

    seed: int

    @property
    def gender(self) -> str:
        return ("female", "male")[self.seed % 2]

    def say(self, seconds: float, take: int = 0) -> Array:
        """16 kHz float32 samples. Each `take` has other syllables."""
        build, rng = _Build.draw(self.seed, self.gender), np.random.default_rng([self.seed, take, 1])
        sounds: list[Array] = []
        while sum(map(len, sounds)) < to_samples(seconds):
            sounds += [_consonant(build, rng), _vowel(build, rng)]
        speech = np.concatenate(sounds)[: to_samples(seconds)]
        return (0.05 * speech + rng.normal(0, 1e-4, len(speech))).astype(np.float32)


@dataclass(frozen=True)
class _Build:
    """What sets one voice apart."""

    pitch_hz: float
    formant_scales: Array
    tilt_hz: float
    """Where the source's spectrum starts to fall."""

    @classmethod
    def draw(cls, seed: int, gender: str) -> _Build:
        rng = np.random.default_rng(seed)
        pitch_hz, scale = (215, 1.17) if gender == "female" else (112, 1.0)
        # Steps of the golden ratio spread neighbouring seeds out, where chance might make twins of them.
        high, short = 2 * ((seed // 2 * np.array([0.618, 0.382]) + [0.2, 0.75]) % 1) - 1
        scales = scale * (1 + 0.08 * short) * rng.uniform(0.94, 1.06, len(_BANDWIDTHS))
        return cls(pitch_hz * 1.22**high, scales, rng.uniform(100, 400))


def _vowel(build: _Build, rng: Generator) -> Array:
    """A sum of harmonics under formants that glide from one vowel towards another."""
    steps = int(rng.integers(24, 56))
    progress = np.linspace(0, 1, steps)[:, None]
    start, end = _VOWELS[rng.integers(len(_VOWELS), size=2)]
    lower = end + (start - end) * np.exp(-4 * progress)
    upper = np.broadcast_to(np.arange(3500, 8000, 1000), (steps, 5))
    formants = np.hstack([lower, upper]) * build.formant_scales  # (steps, formants)

    contour = rng.normal(0, 0.07) + rng.normal(-0.05, 0.1) * progress + rng.normal(0, 0.004, (steps, 1))
    pitch = build.pitch_hz * np.exp(contour)
    numbers = np.arange(1, int(0.48 * SAMPLE_RATE / pitch.max()) + 1)
    hz = (pitch * numbers)[..., None]  # (steps, harmonics, 1)
    tract = (formants[:, None] ** 2 / (formants[:, None] ** 2 - hz**2 + 1j * hz * _BANDWIDTHS)).prod(-1)
    gains = tract / (1 + 1j * hz[..., 0] / build.tilt_hz) / (1 + 1j * hz[..., 0] / 2000)

    phase = 2 * np.pi * np.cumsum(np.repeat(pitch, _STEP)).reshape(steps, _STEP, 1) / SAMPLE_RATE
    harmonics = np.cumprod(np.broadcast_to(np.exp(1j * phase), (steps, _STEP, len(numbers))), -1)
    # Each step fades into the next one's gains.
    now, soon = (harmonics @ np.stack([gains, np.vstack([gains[1:], gains[-1:]])], -1)).real.transpose(2, 0, 1)
    return _shaped((now + np.arange(_STEP) / _STEP * (soon - now)).ravel(), rng.uniform(0.6, 1.4))


def _consonant(build: _Build, rng: Generator) -> Array:
    """A band of hiss, from a near-silent closure to a sibilant."""
    length = to_samples(rng.uniform(0.03, 0.1))
    hz, centre = np.fft.rfftfreq(length, 1 / SAMPLE_RATE), rng.uniform(2000, 6000) * build.formant_scales[-1]
    hiss = np.fft.irfft(np.fft.rfft(rng.normal(size=length)) / (1 + ((hz - centre) / 900) ** 2), length)
    return _shaped(hiss, 10 ** rng.uniform(-2, -0.6))


def _shaped(sound: Array, level: float) -> Array:
    return level * sound / sound.std() * np.hanning(len(sound)) ** 0.35
