"""Named listening conditions, for measuring and tuning: a noise at an SNR, a room, a telephone."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import scipy
from numpy.random import Generator

from earmark.arrays import Array
from earmark.audio import acoustics
from earmark.audio.entrance import blocks
from earmark.errors import AudioError, choices

_NOISES = {"white": acoustics.white_noise, "pink": acoustics.pink_noise, "street": acoustics.street_noise}
NAMES = ("quiet", "room", "telephone", "narrowband", *_NOISES, "babble")


@dataclass(frozen=True)
class Scene:
    name: str
    sources: Sequence[Array] = field(default=(), repr=False, compare=False)
    """Recordings of the noise, or the voices that make the babble."""
    recorded: bool = False

    @classmethod
    def parse(cls, noise: str | Path, voices: Sequence[Array] = ()) -> Scene:
        """From one of `NAMES`, a noise recording (its first ten minutes), or NAME=RECORDING."""
        if isinstance(noise, str) and noise.casefold() in NAMES:
            return cls(noise.casefold(), voices)
        name, path = Path(noise).stem, Path(noise)
        if "=" in str(noise) and not path.exists():
            name, _, rest = str(noise).partition("=")
            path = Path(rest)
        if not path.exists():
            raise AudioError(f"{path}: neither a recording nor a named noise; the names are {choices(NAMES)}")
        samples = next(blocks(path, seconds=600))
        if not len(samples) or not samples.std():
            raise AudioError(f"{path}: it is silent; give a recording of the noise")
        return cls(name, [samples], recorded=True)

    @property
    def adds_noise(self) -> bool:
        """Whether the SNR means anything here."""
        return self.recorded or self.name in (*_NOISES, "babble")

    def apply(self, speech: Array, snr_db: float, rng: Generator) -> Array:
        length = len(speech)
        if self.adds_noise:
            return acoustics.mix(speech, self._noise(speech, rng), snr_db)
        if self.name not in ("room", "telephone", "narrowband"):
            return speech
        size = scipy.fft.next_fast_len(length + 9600, real=True)  # so that no tail wraps
        padded = np.pad(speech, (0, size - length))
        if self.name == "room":
            response = scipy.fft.rfft(acoustics.random_room(rng), len(padded))
        elif self.name == "narrowband":
            response = acoustics.sampled_at(acoustics.frequencies(len(padded)), 8000)
        else:
            response = acoustics.band_pass(acoustics.frequencies(len(padded)), *acoustics.TELEPHONE_BAND)
        return acoustics.filtered(padded, response)[:length]

    def _noise(self, speech: Array, rng: Generator) -> Array:
        if self.recorded:
            return acoustics.excerpt(acoustics.any_of(self.sources, rng), len(speech), rng)
        length = scipy.fft.next_fast_len(len(speech), real=True)
        if self.name == "babble":
            return acoustics.babble(length, rng, self.sources or [speech])[: len(speech)]
        return _NOISES[self.name](length, rng)[: len(speech)]
