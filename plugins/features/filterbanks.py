"""Filterbanks and the DCT, as matrices that multiply the shared power spectrum from the right."""

from functools import cache

import numpy as np

from earmark.arrays import Array
from earmark.audio.spectrum import FREQUENCIES


def _mel(hz: Array | float) -> Array:
    return 2595 * np.log10(1 + np.asarray(hz) / 700)


@cache
def mel_filterbank(*, bands: int, low_hz: float, high_hz: float) -> Array:
    """Triangles of height one, evenly spaced on the HTK mel scale: (257, bands)."""
    edges = 700 * (10 ** (np.linspace(_mel(low_hz), _mel(high_hz), bands + 2) / 2595) - 1)
    rising = (FREQUENCIES[:, None] - edges[:-2]) / np.diff(edges)[:-1]
    falling = (edges[2:] - FREQUENCIES[:, None]) / np.diff(edges)[1:]
    return np.minimum(rising, falling).clip(0).astype(np.float32)


@cache
def gammatone_filterbank(*, bands: int, low_hz: float, high_hz: float) -> Array:
    """Power responses of fourth-order gammatones, even on the ERB-rate scale: (257, bands).

    Each has the bandwidth b = 1.019 ERB of Patterson et al. and a gain of one at its centre.
    """
    centres = (np.geomspace(0.00437 * low_hz + 1, 0.00437 * high_hz + 1, bands) - 1) / 0.00437
    bandwidths = 1.019 * (24.7 + 0.108 * centres)
    return ((1 + ((FREQUENCIES[:, None] - centres) / bandwidths) ** 2) ** -4).astype(np.float32)


@cache
def cepstral_basis(*, bands: int, coefficients: int) -> Array:
    """The orthonormal DCT-II without its 0th coefficient, which is loudness: (bands, coefficients)."""
    angles = np.outer(np.arange(bands) + 0.5, np.arange(1, coefficients + 1)) * np.pi / bands
    return (np.sqrt(2 / bands) * np.cos(angles)).astype(np.float32)
