"""Each person's models, made from their speech unless the cache has them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from earmark.arrays import Array, Arrays
from earmark.audio.voice import Voice
from earmark.config.ensemble import Ensemble
from earmark.config.parts import Member
from earmark.fitting.cache import Cache, Job
from earmark.fitting.corrections import at_site, site_voices, with_later_clips
from earmark.fitting.people import Person, assign_group

_Prepared = tuple[Voice, Array]
"""A voice, and its probabilities of the gate's groups."""


@dataclass(frozen=True)
class Enrolled:
    """People are in the order given."""

    seconds: Array
    """(people,): of the speech behind their models."""
    groups: Array
    """(people, groups): the gate's probabilities."""
    models: dict[Member, list[Arrays]]

    def joined(self, member: Member, cache: Cache) -> Arrays:
        """A member's models of everyone, as its `score` reads them."""
        combine = partial(member.combine, self.models[member])
        return cache.get(f"joined.{member.key}", combine, shared=True) if member.plugin.fits_gallery else combine()


def enrol(ensemble: Ensemble, members: Sequence[Member], people: Sequence[Person], cache: Cache) -> Enrolled:
    """The backgrounds must have been loaded."""

    def prepare(person: Person) -> _Prepared:
        return (voice := person.voice(ensemble)), assign_group(ensemble, voice)

    gate = ensemble.gate
    jobs = [
        Job(f"profile.{profile_key(ensemble)}", _profile, shared=gate is not None and not gate.independent),
        *(Job(f"model.{member.key}", partial(_model, member), shared=not member.independent) for member in members),
    ]
    profiles, *models = cache.for_each(people, prepare, jobs, "Modelling voices")
    facts = np.array([profile["facts"] for profile in profiles])
    voices = site_voices(ensemble, people)
    adapted = {
        member: at_site(ensemble, member, with_later_clips(ensemble, member, people, enrolled, cache), voices)
        for member, enrolled in zip(members, models, strict=True)
    }
    return Enrolled(facts[:, 0], facts[:, 1:], adapted)


def profile_key(ensemble: Ensemble) -> str:
    return ensemble.gate.key if ensemble.gate else ensemble.estimator.edition()


def _profile(prepared: _Prepared) -> Arrays:
    voice, groups = prepared
    return {"facts": np.array([voice.clip.seconds, *groups], float)}


def _model(member: Member, prepared: _Prepared) -> Arrays:
    return member.enroll(prepared[0])
