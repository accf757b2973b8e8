"""Taking off mains hum and the rumble of wind, engines and handling, which lie below the voice.

Hum 10 dB under the speech is hardly heard, but it fills the lowest bands, and turns away a third of those who would be
named. The limits were chosen on the calibration speakers.
"""

import numpy as np
import scipy  # it loads scipy.fft at first use

from earmark.arrays import Array
from earmark.audio.spectrum import FRAME, SAMPLE_RATE, to_samples

_STOP_HZ, _PASS_HZ = 60, 95
_RINGING, _LEAKAGE = to_samples(0.1), 1e-5  # what the filter leaves of a tone: at each end, and of its power between
_LEAST_SHARE = 0.015  # of the power, in that bin; less does little harm, and filtering takes time

# The real and imaginary parts of a frame's bin at 31 Hz, scaled to give a sine's power. It is 6 dB down at 60 Hz.
_PHASES = 2 * np.pi * np.arange(FRAME) / FRAME
_LOW_BIN = np.sqrt(2) * np.array([np.cos(_PHASES), np.sin(_PHASES)]).T * np.hamming(FRAME)[:, None] / (0.54 * FRAME)


def has_rumble(samples: Array, power: float) -> bool:
    """Of samples with no offset, and this mean square."""
    low = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME).dot(_LOW_BIN)
    return bool(np.vdot(low, low) > _LEAST_SHARE * power * len(low))


def without_rumble(samples: Array) -> Array:
    """High-passed by a raised cosine. Hum alone gives silence, as its ringing at an RMS of one passes for speech."""
    bins = scipy.fft.dct(samples)  # which mirrors the ends, where an FFT would join them
    hz = np.arange(0, _PASS_HZ, SAMPLE_RATE / 2 / len(samples))
    bins[: len(hz)] *= np.sin(np.interp(hz, (_STOP_HZ, _PASS_HZ), (0, np.pi / 2))) ** 2
    rest, end = scipy.fft.idct(bins, overwrite_x=True), min(_RINGING, len(samples) // 4)
    return rest if np.square(rest[end:-end]).sum() > _LEAKAGE * np.square(samples).sum() else 0 * rest
