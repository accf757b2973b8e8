"""The sample rate, the frame grid and the one power spectrum that all features share."""

import math

import numpy as np

from earmark.arrays import Array

SAMPLE_RATE = 16_000
FRAME = 512  # 32 ms, long enough to resolve the harmonics of a low voice
HOP = 160
FRAME_RATE = SAMPLE_RATE // HOP
PRE_EMPHASIS = 0.97
FREQUENCIES = np.arange(FRAME // 2 + 1) * SAMPLE_RATE / FRAME

# NumPy transforms in single precision only when it also scales, so the window undoes that scale.
_WINDOW = FRAME * np.hamming(FRAME).astype(np.float32)
_LOW_AND_HIGH = np.array([FREQUENCIES < 3400, FREQUENCIES > 4200], np.float32)


def to_samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)


def frame_count(samples: int) -> int:
    return max(0, (samples - FRAME) // HOP + 1)


def power_spectrum(samples: Array) -> Array:
    """Pre-emphasis, Hamming window, FFT: (..., samples) float32 -> (..., frames, 257)."""
    emphasised = np.zeros(samples.shape, samples.dtype)
    np.subtract(samples[..., 1:], PRE_EMPHASIS * samples[..., :-1], out=emphasised[..., 1:])
    *rows, step = emphasised.strides  # `sliding_window_view` takes as long as a short clip's FFT
    shape = *samples.shape[:-1], frame_count(samples.shape[-1]), FRAME
    frames = np.ndarray(shape, samples.dtype, emphasised, strides=(*rows, HOP * step, step))
    magnitudes = np.abs(np.fft.rfft(frames * _WINDOW, norm="forward"))
    return np.square(magnitudes, out=magnitudes)


def bandwidth(spectrum: Array) -> float:
    """From 0 for telephone speech to 1 for wideband: how much the powers above 4 kHz vary beside those below.

    Their variation counts, and not their level, so that steady noise does not pass for speech up there.
    """
    powers = np.matvec(spectrum, _LOW_AND_HIGH)
    powers -= powers.sum(1, keepdims=True) / len(spectrum)
    low, high = np.vecdot(powers, powers).tolist()
    return min(max((5 * math.log10(high / (low + 1e-40) + 1e-40) + 32) / 16, 0.0), 1.0)


def step_powers(samples: Array, smoothing: int) -> Array:
    """For each 10 ms step, the sum of the powers of so many round it."""
    steps = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    return np.convolve(steps.var(1, float), np.ones(smoothing), "same")


def loud_frames(samples: Array) -> Array:
    """Which 10 ms steps of a clean recording hold sound, by energy alone: labels for training."""
    level = 10 * np.log10(step_powers(samples, 3) + 1e-12)
    floor, peak = np.percentile(level, [5, 95])
    return level > np.clip(floor + 8, peak - 30, peak - 12)
