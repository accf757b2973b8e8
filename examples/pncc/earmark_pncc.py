"""Power-normalised cepstral coefficients (Kim and Stern, IEEE/ACM TASLP 24(7), 2016) as an earmark feature."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

import earmark
from earmark.arrays import Array
from earmark.plugins.features.cepstra import with_deltas
from earmark.plugins.features.filterbanks import cepstral_basis, gammatone_filterbank

BANDS = 40


class PNCC(earmark.Feature):
    """Gammatone powers with their noise floor and reverberant tails suppressed, a 1/15 power law, DCT."""

    name = "pncc"

    class Options(earmark.Options):
        coefficients: int = Field(20, ge=1, lt=BANDS, description="how many are kept, from the 1st")
        deltas: bool = Field(True, description="append each coefficient's slope over five frames")

    def extract(self, clip: earmark.Clip) -> Array:
        powers = clip.spectrum @ gammatone_filterbank(bands=BANDS, low_hz=200, high_hz=8000) + 1e-10
        medium_time = moving_average(powers, reach=2)
        gains = suppressed(medium_time) / medium_time
        cleaned = powers * moving_average(gains.T, reach=4).T
        # The paper divides by a running mean that remembers ten seconds. A clip is shorter, so its own mean serves.
        compressed = (cleaned / cleaned.mean()) ** (1 / 15)
        cepstra = compressed @ cepstral_basis(bands=BANDS, coefficients=self.options.coefficients)
        return with_deltas(cepstra) if self.options.deltas else cepstra


def suppressed(powers: Array) -> Array:
    """(frames, bands) powers less their floor. Where nothing excites a band, only the floor of the rest is left."""
    floor = lower_envelope(powers)
    rest = np.maximum(powers - floor, 1e-20)
    least = lower_envelope(rest)
    return np.where(powers >= 2 * floor, np.maximum(masked(rest), least), least)


def lower_envelope(powers: Array, rise: float = 0.999, fall: float = 0.5) -> Array:
    """A low-pass filter along time that rises slowly and falls fast: at each step, the lower of the two."""
    envelope, level = np.empty_like(powers), 0.9 * powers[0]
    for up, down, out in zip((1 - rise) * powers, (1 - fall) * powers, envelope, strict=True):
        level = np.minimum(rise * level + up, fall * level + down, out=out)
    return envelope


def masked(powers: Array, decay: float = 0.85, residue: float = 0.2) -> Array:
    """Temporal masking: a power that falls below the decaying peak before it becomes a residue of that peak."""
    faded = np.log(decay) * np.arange(len(powers))[:, None]
    onsets = np.log(powers) - faded  # with the decay taken out, the peak is a running maximum
    peaks = np.maximum.accumulate(onsets)
    return np.where(onsets == peaks, powers, residue * np.exp(peaks + faded))


def moving_average(rows: Array, reach: int) -> Array:
    """The mean of each row and those within `reach` of it."""
    totals, counts = rows.copy(), np.ones((len(rows), 1), rows.dtype)
    for step in range(1, reach + 1):
        totals[step:] += rows[:-step]
        totals[:-step] += rows[step:]
        counts[step:] += 1
        counts[:-step] += 1
    return totals / counts


@earmark.hookimpl
def register_plugins(register: Callable[[type[earmark.Feature]], object]) -> None:
    register(PNCC)
