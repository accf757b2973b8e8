"""Where speech is picked up: a room, a microphone and perhaps a telephone line, the same for all who speak there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.random import Generator

from earmark.arrays import Array
from earmark.audio import acoustics
from earmark.audio.codecs import TELEPHONE_CODECS, Codec

_MICROPHONE_TAPS = 512


@dataclass(frozen=True, eq=False)
class Place:
    """`Place()` leaves speech as it was recorded."""

    response: Array | None = None
    """The impulse response of the room and the microphone."""
    codec: Codec | None = None

    @classmethod
    def room(cls, rng: Generator, measured: Sequence[Array] = ()) -> Place:
        """One of the `measured` rooms, or a synthetic one if there are none, behind a random microphone."""
        room = acoustics.any_of(measured, rng) if measured else acoustics.random_room(rng)
        return cls(np.convolve(room, _microphone(rng)))

    @classmethod
    def telephone(cls, rng: Generator) -> Place:
        return cls(_microphone(rng), TELEPHONE_CODECS[rng.integers(len(TELEPHONE_CODECS))])

    def __call__(self, speech: Array) -> Array:
        if self.response is not None:
            speech = acoustics.convolved(speech, self.response)
        return self.codec(speech) if self.codec else speech


def _microphone(rng: Generator) -> Array:
    colour = acoustics.random_colour(acoustics.frequencies(_MICROPHONE_TAPS), rng, rng.uniform(1, 5))
    return (np.roll(scipy.fft.irfft(colour), _MICROPHONE_TAPS // 2) * np.hanning(_MICROPHONE_TAPS)).astype(np.float32)
