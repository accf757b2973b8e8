"""Simulated use: a speaker enrols from part of their speech, and is probed with noisy cuts of the rest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from earmark.arrays import Array
from earmark.audio import acoustics
from earmark.audio.augmentation import Augmenter, everyday_snr_db
from earmark.audio.clip import Clip
from earmark.audio.places import Place
from earmark.audio.spectrum import to_samples
from earmark.plugin.contracts import ConditionEstimator
from earmark.scoring.voice_activity import Speech, find_speech

Noisy = Callable[[Array, Generator], Array]
"""Adds noise to a cut."""

_PROBE_SECONDS = (0.5, 1.0, 2.0, 3.0, 0.7, 1.5, 2.0, 8.0)
_ENROLLED_SHARE = 0.6
_LONGEST_ENROLMENT = to_samples(25)
_LONGEST_HELD_OUT = to_samples(24)  # in one place


def split(sessions: Sequence[Array]) -> tuple[Array, Array]:
    """Speech to enrol and speech to hold out: the first session and the later ones, or two parts of the only one."""
    if len(sessions) > 1:
        return sessions[0][:_LONGEST_ENROLMENT], np.concatenate(sessions[1:])
    cut = min(int(_ENROLLED_SHARE * len(sessions[0])), _LONGEST_ENROLMENT)
    return sessions[0][:cut], sessions[0][cut:]


def probes(estimator: ConditionEstimator, speech: Array, noisy: Noisy, count: int, rng: Generator) -> Iterator[Speech]:
    """Cuts of all the lengths that users bring, in noise, less those in which no speech is heard."""
    for seconds in np.resize(rng.permutation(_PROBE_SECONDS), count):
        cut = acoustics.excerpt(speech, min(len(speech), to_samples(seconds)), rng)
        if isinstance(heard := find_speech(estimator, Clip(noisy(cut, rng))), Speech):
            yield heard


@dataclass(frozen=True)
class EverydayNoise:
    """Noise at an everyday level, and at times one of `talkers` on a television."""

    augmenter: Augmenter
    talkers: Sequence[Array] = ()

    def __call__(self, cut: Array, rng: Generator) -> Array:
        if self.talkers and rng.random() < 0.12:
            talk = acoustics.excerpt(acoustics.any_of(self.talkers, rng), len(cut), rng)
            cut = acoustics.mix(cut, talk, rng.uniform(8, 16))
        snr_db = everyday_snr_db(rng)
        return acoustics.mix(cut, self.augmenter.noise(len(cut), rng), snr_db)


@dataclass(frozen=True)
class Visit:
    """One speaker in one place."""

    enrolment: Array
    probes: list[Speech]
    impostors: list[Speech]
    """Made-up strangers: the same speech at another speed, and so through the same channel."""


@dataclass(frozen=True)
class Simulation:
    """What all speakers go through alike."""

    places: Sequence[Place]
    noisy: Noisy
    probes: int
    """For each speaker in each place, as are `impostors`."""
    impostors: int = 0

    def visits(self, estimator: ConditionEstimator, sessions: Sequence[Array]) -> Iterator[Visit]:
        """A visit to each place. Chance is seeded by the speech."""
        enrolled, held_out = split(sessions)
        rng = np.random.default_rng([len(enrolled), len(held_out)])
        for place in self.places:
            # Most people enrol with enough speech, and some with the least that is allowed.
            length = to_samples(rng.uniform(3, 10)) if rng.random() < 0.25 else len(enrolled)
            spoken = place(acoustics.excerpt(held_out, min(len(held_out), _LONGEST_HELD_OUT), rng))
            speeds = rng.uniform(1.06, 1.16, self.impostors) ** rng.choice([-1, 1], self.impostors)
            strangers = (acoustics.at_speed(spoken, speed) for speed in speeds)
            yield Visit(
                place(enrolled[:length]),
                list(probes(estimator, spoken, self.noisy, self.probes, rng)),
                [probe for stranger in strangers for probe in probes(estimator, stranger, self.noisy, 1, rng)],
            )
