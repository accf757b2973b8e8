"""Several channels as one, without losing anyone who speaks on any of them."""

import numpy as np

from earmark.arrays import Array

_FRAME_SECONDS = 0.05
_MEMORY_FRAMES = 200
_SPEECH_HERTZ = (300, 4000)
_LEAST_SHARE = 0.05  # of a channel's changing power that lies in that band; with less it is rumble, as an LFE is
_STEADY = 2.0  # a channel that never rises this far above its noise floor is hiss or hum
_ACTIVE = 4.0  # a frame this far above the floor holds a sound
_NEW = 10.0  # a sound this much stronger than on the chosen channels would be lost without its own
_PAUSE_FRAMES = 20


class Downmix:
    """The strongest channel that may hold speech, plus each on which something is heard that those chosen lack.

    Channels that repeat another are left out: added up, spaced microphones colour the sound, and opposite phases
    cancel. Content decides and not the layout, since a recorder's third microphone is often labelled LFE.
    """

    def __init__(self, sample_rate: float) -> None:
        self._sample_rate = sample_rate
        self._recent: Array = np.zeros((2, 0, 0))
        self._chosen = [0]

    def __call__(self, samples: Array) -> Array:
        """The next (samples, channels) piece of one recording, judged together with the seconds before it."""
        if samples.shape[1] == 1:
            return samples[:, 0]
        if samples.shape[1] != self._recent.shape[2]:
            self._recent, self._chosen = np.zeros((2, 0, samples.shape[1])), [0]
        if len(samples) > 1:
            powers = _frame_powers(samples, self._sample_rate)
            self._recent = np.concatenate([self._recent[:, -_MEMORY_FRAMES:], powers], 1)
            self._chosen = _choose(*self._recent)
        return samples.T[self._chosen].sum(0, dtype=np.float32)


def _frame_powers(samples: Array, sample_rate: float) -> Array:
    """(2, frames, channels): the power in the speech band, and up to its top. A last, partial frame is left out."""
    size = min(round(_FRAME_SECONDS * sample_rate), len(samples))
    whole = np.ascontiguousarray(samples[: len(samples) // size * size].T, np.float32)
    frames = whole.reshape(samples.shape[1], -1, size)
    windowed = (frames - frames.mean(2, keepdims=True)) * np.hanning(size).astype(np.float32)
    low, high = (round(hertz * size / sample_rate) for hertz in _SPEECH_HERTZ)
    spectrum = np.square(np.abs(np.fft.rfft(windowed)[..., :high]) / size, dtype=np.float64)
    return np.stack([spectrum[..., low:].sum(2).T, spectrum.sum(2).T])


def _floor(powers: Array) -> Array:
    """Each channel's noise floor: the power that a tenth of its frames stay under."""
    return np.sort(powers, 0)[len(powers) // 10]


def _choose(band: Array, total: Array) -> list[int]:
    floor, strength = _floor(band), band.sum(0)
    rise = (band - floor).clip(min=0)
    lively = (band.max(0) > _STEADY * floor) & (rise.sum(0) > _LEAST_SHARE * (total - _floor(total)).clip(min=0).sum(0))
    if lively.any():
        strength = strength * lively
    chosen = [int(np.argmax(strength >= 0.5 * strength.max()))]  # the first of near equals, so that it seldom changes

    sounds = rise * (band > _ACTIVE * floor) * lively
    # A sound reaches spaced microphones at different times, so the frames on either side count too.
    padded = np.pad(rise, ((1, 1), (0, 0)), "edge")
    nearby = np.maximum(np.maximum(padded[:-2], padded[2:]), rise)
    while (missing := (sounds * (sounds > _NEW * nearby[:, chosen].max(1, keepdims=True))).sum(0)).any():
        chosen.append(int(missing.argmax()))
    return chosen


def pauses(samples: Array, sample_rate: float) -> Array:
    """For each mono sample, whether it lies in a second or more that stays at the noise floor."""
    size = round(_FRAME_SECONDS * sample_rate)
    if len(samples) < _PAUSE_FRAMES * size:
        return np.zeros(len(samples), bool)
    band = _frame_powers(samples[:, None], sample_rate)[0, :, 0]
    window = np.ones(_PAUSE_FRAMES)
    starts = np.convolve(band > _ACTIVE * _floor(band), window, "valid") == 0
    within = np.repeat(np.convolve(starts, window) > 0, size)
    return np.pad(within, (0, len(samples) - len(within)), "edge")
