"""Banks of rooms, microphones, telephone lines and noises, kept as spectra so that a cut costs one inverse FFT."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.random import Generator
from scipy import fft

from earmark.arrays import Array, unit
from earmark.audio import acoustics
from recipes.data import Data

_VARIETY = 320
_TALKERS = 48
_QUIETEST_TALKER_DB = 6  # one other voice, such as a television's, must stay the quieter one


class Surroundings:
    """`lengths` are those of the cuts, and each divides the longest."""

    def __init__(self, rng: Generator, data: Data, voices: Sequence[Array], lengths: Iterable[int]) -> None:
        longest = max(lengths := set(lengths))
        hz, count = acoustics.frequencies(longest), range(_VARIETY)
        rooms = [_room(rng, data.rooms) for _ in count]
        microphones = np.array([_microphone(hz, rng) for _ in count], np.float32)
        lines = np.array([_line(hz, rng) for _ in count], np.float32)
        noises = np.array([_noise(longest, rng, data, voices, rooms) for _ in range(2 * _VARIETY)], np.float32)
        talkers = np.array([_in_room(_excerpt(voices, longest, rng), rooms, rng) for _ in range(_TALKERS)])
        self._banks = {
            length // 2 + 1: (
                np.array([fft.rfft(room, length) for room in rooms]),
                *(np.ascontiguousarray(bank[:, :: longest // length]) for bank in (microphones, lines)),
                *(_levelled(fft.rfft(bank.reshape(-1, length))) for bank in (noises, talkers)),
            )
            for length in lengths
        }

    def hear(self, voice: Array, rng: Generator, *, reverberant: bool, snr_db: float) -> Array:
        """From the voice's spectrum to the samples that a device would record."""
        room, microphone, line, noise, talker = (bank[rng.integers(len(bank))] for bank in self._banks[len(voice)])
        bins = _levelled(voice * microphone * room if reverberant else voice * microphone)
        bins += noise * np.float32(10 ** (-snr_db / 20))
        if rng.random() < 0.1 and snr_db > _QUIETEST_TALKER_DB:
            bins += talker * np.float32(10 ** (-rng.uniform(_QUIETEST_TALKER_DB, 18) / 20))
        samples = fft.irfft(bins * line)
        samples /= samples.std() + 1e-12
        return samples.clip(-(limit := rng.uniform(0.8, 3)), limit) if rng.random() < 0.03 else samples


def _levelled(bins: Array) -> Array:
    return unit(bins.view(np.float32)).view(np.complex64)


def _excerpt(recordings: Sequence[Array], length: int, rng: Generator) -> Array:
    speed = rng.uniform(0.75, 1.3)
    excerpt = acoustics.excerpt(acoustics.any_of(recordings, rng), int(length * speed) + 2, rng)
    return acoustics.at_speed(excerpt, speed)[:length]


def _in_room(sound: Array, rooms: Sequence[Array], rng: Generator) -> Array:
    return acoustics.filtered(sound, fft.rfft(acoustics.any_of(rooms, rng), len(sound)))


def _room(rng: Generator, measured: Sequence[Array]) -> Array:
    """A measured room at another speed is a room of another size."""
    if rng.random() < 0.5:
        return acoustics.at_speed(acoustics.any_of(measured, rng)[:16_000], rng.uniform(0.8, 1.35))
    return acoustics.random_room(rng)


def _microphone(hz: Array, rng: Generator) -> Array:
    colour = acoustics.random_colour(hz, rng, rng.uniform(0, 5.5))
    if rng.random() < 0.2:
        return colour * acoustics.band_pass(hz, rng.uniform(40, 300), rng.uniform(3800, 9000), rng.uniform(1, 10))
    return colour


def _line(hz: Array, rng: Generator) -> Array:
    """What follows the microphone, and so shapes the noise too."""
    if (kind := rng.random()) < 0.09:
        return acoustics.band_pass(hz, rng.uniform(200, 380), rng.uniform(3100, 3800), rng.uniform(4, 12))
    if kind < 0.21:
        return acoustics.sampled_at(hz, max(8000, rng.uniform(2000, 15000)))
    return np.ones_like(hz)


def _noise(length: int, rng: Generator, data: Data, voices: Sequence[Array], rooms: Sequence[Array]) -> Array:
    if (kind := rng.random()) < 0.33:
        noise = _excerpt(list(data.noises.values()), length, rng)
    elif kind < 0.42:
        noise = _in_room(_excerpt(data.music, length, rng), rooms, rng)
    elif kind < 0.6:
        noise = acoustics.babble(length, rng, voices)
    else:
        makers = acoustics.white_noise, acoustics.pink_noise, acoustics.street_noise, acoustics.machine_noise
        noise = makers[rng.integers(len(makers))](length, rng)
    return acoustics.filtered(noise, acoustics.random_colour(acoustics.frequencies(length), rng, rng.uniform(0, 3)))
