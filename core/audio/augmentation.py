"""Augmentation: random everyday damage to speech, for enrolment and training to learn from."""

from collections.abc import Sequence

import numpy as np
import scipy
from numpy.random import Generator

from earmark.arrays import Array
from earmark.audio import acoustics
from earmark.audio.places import Place
from earmark.audio.spectrum import to_samples

_NOISE_LENGTH = to_samples(3.2)


class Augmenter:
    """Puts speech in a random room, behind a random microphone, in random noise.

    It synthesises all of these, with any `voices` for babble. Recorded `noises` and `rooms` (impulse
    responses) join the synthetic ones when given. `variety` is how many of each it prepares, and
    `reverberant` the share of speech that it puts in a room.
    """

    def __init__(
        self,
        rng: Generator,
        voices: Sequence[Array] = (),
        noises: Sequence[Array] = (),
        rooms: Sequence[Array] = (),
        *,
        variety: int = 24,
        reverberant: float = 0.4,
    ) -> None:
        self._reverberant = reverberant
        self._noises = [_random_noise(rng, voices, noises) for _ in range(variety)]
        self._rooms = [_random_room(rng, rooms) for _ in range(variety)]

    def noise(self, length: int, rng: Generator) -> Array:
        return acoustics.excerpt(acoustics.any_of(self._noises, rng), length, rng)

    def place(self, rng: Generator) -> Place:
        """As recorded, in a room or on a telephone."""
        kind = rng.random()
        return Place() if kind < 0.1 else Place.telephone(rng) if kind < 0.25 else Place.room(rng, self._rooms)

    def in_place(self, speech: Array, number: int) -> Array:
        """In a `place`, with noise. A number is the same place for any speech."""
        place = self.place(rng := np.random.default_rng(number))
        snr_db = everyday_snr_db(rng)
        return acoustics.mix(place(speech), self.noise(len(speech), rng), snr_db)

    def __call__(self, speech: Array, rng: Generator) -> tuple[Array, float]:
        """The degraded speech, and its SNR in dB: infinite if no noise was added."""
        length = len(speech)
        hz = acoustics.frequencies(length)
        response = acoustics.random_colour(hz, rng, rng.uniform(0, 5.5))
        if rng.random() < self._reverberant:
            response = response * scipy.fft.rfft(acoustics.any_of(self._rooms, rng), length)
        if rng.random() < 0.15:
            edges = rng.uniform(40, 250), rng.uniform(3800, 9000)
            response = response * acoustics.band_pass(hz, *edges, rng.uniform(2, 12))
        speech = acoustics.filtered(speech, response)

        by_telephone = rng.random() < 0.1
        snr_db = np.inf
        if rng.random() < (0.3 if by_telephone else 0.75):
            snr_db = rng.triangular(-8, -2, 32)
            speech = acoustics.mix(speech, self.noise(length, rng), snr_db)
        if by_telephone:
            edges = rng.uniform(200, 380), rng.uniform(3100, 3800)
            speech = acoustics.filtered(speech, acoustics.band_pass(hz, *edges, rng.uniform(4, 12)))
        if rng.random() < 0.18:  # recorded at a lower rate, most often 8 kHz, or cut off by a codec
            speech = acoustics.filtered(speech, acoustics.sampled_at(hz, max(8000, rng.uniform(2000, 15000))))
        if rng.random() < 0.03:
            limit = np.abs(speech).max() * rng.uniform(0.15, 0.6)
            speech = speech.clip(-limit, limit)
        return (speech / (speech.std() + 1e-9)).astype(np.float32, copy=False), snr_db


def everyday_snr_db(rng: Generator) -> float:
    """Mostly that of the faint noise of a home, and at times that of loud noise."""
    return rng.uniform(-6, 15) if rng.random() < 0.4 else rng.uniform(15, 40)


def _random_noise(rng: Generator, voices: Sequence[Array], recordings: Sequence[Array]) -> Array:
    if recordings and rng.random() < 0.4:
        speed = rng.uniform(0.7, 1.4)
        noise = acoustics.excerpt(acoustics.any_of(recordings, rng), int(_NOISE_LENGTH * speed) + 2, rng)
        colour = acoustics.random_colour(acoustics.frequencies(_NOISE_LENGTH), rng, rng.uniform(0, 6))
        return acoustics.filtered(acoustics.at_speed(noise, speed)[:_NOISE_LENGTH], colour)
    if voices and rng.random() < 0.2:
        return acoustics.babble(_NOISE_LENGTH, rng, voices)
    makers = acoustics.white_noise, acoustics.pink_noise, acoustics.street_noise, acoustics.machine_noise
    return makers[rng.choice(len(makers), p=(0.27, 0.27, 0.18, 0.28))](_NOISE_LENGTH, rng)


def _random_room(rng: Generator, recordings: Sequence[Array]) -> Array:
    if recordings and rng.random() < 0.5:
        return acoustics.at_speed(acoustics.any_of(recordings, rng), rng.uniform(0.6, 1.5))
    return acoustics.random_room(rng)
