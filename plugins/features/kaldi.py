"""Kaldi's log mel filterbank, which WeSpeaker's and 3D-Speaker's models expect."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earmark.arrays import Array
from earmark.audio.spectrum import FREQUENCIES

_FRAME, _HOP, _FFT = 400, 160, 512
_WINDOWS = {"hamming": np.hamming(_FRAME), "povey": np.hanning(_FRAME) ** 0.85}


@cache
def _filters(bands: int) -> Array:
    """Unlike most, Kaldi's triangles are straight on the mel axis."""
    mels = 1127 * np.log1p(FREQUENCIES / 700)
    edges, step = np.linspace(1127 * np.log1p(20 / 700), mels[-1], bands + 2, retstep=True)
    return (1 - np.abs(mels[:, None] - edges[1:-1]) / step).clip(0).astype(np.float32)


def kaldi_fbank(samples: Array, *, bands: int, window: str) -> Array:
    """(frames, bands) of 16 kHz float32 samples, with Kaldi's defaults but no dither."""
    from scipy.fft import rfft

    frames = sliding_window_view(samples, _FRAME)[::_HOP]
    frames = frames - frames.mean(1, keepdims=True)
    frames -= 0.97 * np.hstack([frames[:, :1], frames[:, :-1]])
    bins = rfft(frames * _WINDOWS[window].astype(np.float32), _FFT)
    return np.log(np.maximum((bins.real**2 + bins.imag**2) @ _filters(bands), np.finfo(np.float32).eps))
