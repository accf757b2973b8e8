"""Cepstral features of the shared spectrum: MFCC, GFCC and PFS. Each gives (frames, coefficients)."""

from abc import abstractmethod
from functools import cache
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from earmark import Clip, Feature, Options
from earmark.arrays import Array
from earmark.audio.spectrum import FREQUENCIES
from earmark.plugins.features.filterbanks import cepstral_basis, gammatone_filterbank, mel_filterbank


class CepstrumOptions(Options):
    bands: int = Field(26, ge=4, le=256, description="points of the spectrum before the DCT")
    coefficients: int = Field(12, ge=1, description="how many are kept, from the 1st; the 0th never is")
    low_hz: float = Field(0, ge=0, description="the lower edge of the band")
    high_hz: float = Field(8000, le=8000, description="the upper edge of the band")
    above_floor_db: float = Field(0, ge=0, le=60, description="leave out frames this near the noise floor, up to half")
    deltas: bool = Field(False, description="append each coefficient's slope over five frames")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.coefficients >= self.bands:
            raise ValueError("coefficients must be fewer than bands")
        if self.high_hz - self.low_hz < 500:
            raise ValueError("high_hz must be at least 500 above low_hz")
        return self


def with_deltas(frames: Array) -> Array:
    """Append the least-squares slope over five frames; the ends repeat."""
    padded = np.concatenate([frames[:1], frames[:1], frames, frames[-1:], frames[-1:]])
    return np.concatenate([frames, (padded[3:-1] - padded[1:-3] + 2 * (padded[4:] - padded[:-4])) / 10], 1)


def floored_log(powers: Array) -> Array:
    return np.log(powers + (1e-7 * powers.mean() + 1e-20))


def _above_floor(spectrum: Array, margin_db: float) -> Array:
    """Which frames stand out from the quietest tenth, by loudness as the ear sums it."""
    loudness = np.cbrt(spectrum @ gammatone_filterbank(bands=64, low_hz=50, high_hz=8000)).sum(1)
    floor, median = np.sort(loudness)[[len(loudness) // 10, len(loudness) // 2]]
    return loudness >= min(floor * 10 ** (margin_db / 30), median)


class Cepstrum(Feature):
    @abstractmethod
    def compressed(self, spectrum: Array) -> Array:
        """(frames, 257) powers -> (frames, bands)."""

    def extract(self, clip: Clip) -> Array:
        basis = cepstral_basis(bands=self.options.bands, coefficients=self.options.coefficients)
        cepstra = self.compressed(clip.spectrum) @ basis
        if self.options.deltas:
            cepstra = with_deltas(cepstra)
        return cepstra[_above_floor(clip.spectrum, margin)] if (margin := self.options.above_floor_db) else cepstra


class MFCC(Cepstrum):
    """Mel-frequency cepstral coefficients: HTK mel triangles, logarithm, DCT."""

    name = "mfcc"

    class Options(CepstrumOptions):
        @model_validator(mode="after")
        def _no_empty_band(self) -> Self:
            if not mel_filterbank(bands=self.bands, low_hz=self.low_hz, high_hz=self.high_hz).any(0).all():
                raise ValueError("some mel bands cover no FFT bin; lower bands")
            return self

    def compressed(self, spectrum: Array) -> Array:
        options = self.options
        return floored_log(
            spectrum @ mel_filterbank(bands=options.bands, low_hz=options.low_hz, high_hz=options.high_hz)
        )


class GFCC(Cepstrum):
    """Gammatone cepstral coefficients: gammatone filters, cube root, DCT."""

    name = "gfcc"

    class Options(CepstrumOptions):
        bands: int = Field(64, ge=4, le=256, description="gammatone filters")
        coefficients: int = Field(22, ge=1, description="how many are kept, from the 1st; the 0th never is")
        low_hz: float = Field(50, ge=0, description="the centre of the first filter")
        root: float = Field(3, ge=1, le=10, description="the root that compresses each filter's amplitude")
        relative: bool = Field(False, description="divide by the clip's mean, for models that are trained in noise")

    def compressed(self, spectrum: Array) -> Array:
        options = self.options
        filters = gammatone_filterbank(bands=options.bands, low_hz=options.low_hz, high_hz=options.high_hz)
        loudness = (spectrum @ filters) ** np.float32(0.5 / options.root)
        return loudness / (loudness.mean() + 1e-20) if options.relative else loudness


class PFS(Cepstrum):
    """Parametric feature sets: a reconstruction of Mashao and Skosan's, whose definition we did not have."""

    name = "pfs"

    class Options(CepstrumOptions):
        alpha: int = Field(4, ge=1, le=32, description="regions of the spectrum")
        beta: float = Field(1.6, ge=0.25, le=8, description="how many times wider each region is than the last")
        bands: int = Field(48, ge=4, le=256, description="points sampled in all, a multiple of alpha")
        coefficients: int = Field(24, ge=1, description="how many are kept, from the 1st; the 0th never is")
        lifter_ms: float = Field(4.0, ge=0.5, le=16, description="ripple of a pitch period longer than this is removed")

        @model_validator(mode="after")
        def _equal_regions(self) -> Self:
            if self.bands % self.alpha:
                raise ValueError(f"bands ({self.bands}) must be a multiple of alpha ({self.alpha})")
            return self

    def compressed(self, spectrum: Array) -> Array:
        settings = self.options.model_dump(exclude={"coefficients", "above_floor_db", "deltas"})
        return 0.5 * floored_log(spectrum) @ _pfs_matrix(**settings)


def pfs_edges(*, alpha: int, beta: float, low_hz: float, high_hz: float) -> Array:
    """The edges, in Hz, of `alpha` regions, each `beta` times as wide as the last."""
    edges = np.cumsum([0, *beta ** np.arange(alpha)])
    return low_hz + (high_hz - low_hz) * edges / edges[-1]


@cache
def _pfs_matrix(*, alpha: int, beta: float, bands: int, low_hz: float, high_hz: float, lifter_ms: float) -> Array:
    """(257, bands): a windowed-sinc low-pass filter along frequency, read off at each region's points."""
    edges = pfs_edges(alpha=alpha, beta=beta, low_hz=low_hz, high_hz=high_hz)
    points = np.interp((np.arange(bands) + 0.5) * alpha / bands, np.arange(alpha + 1), edges)
    lobes = 2 * (FREQUENCIES[:, None] - points) * lifter_ms / 1000
    kernels = np.sinc(lobes) * np.sinc(lobes / 2) * (np.abs(lobes) < 2)
    return (kernels / kernels.sum(0)).astype(np.float32)
