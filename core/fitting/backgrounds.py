"""Background models: from a trained bundle, or else from the voices of the gallery itself."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from earmark.arrays import Arrays
from earmark.audio.voice import Voice
from earmark.config.ensemble import Ensemble
from earmark.config.parts import Member, Part
from earmark.fitting.cache import Cache
from earmark.fitting.people import Person, assign_group, spread
from earmark.fitting.simulation import split

_MOST_PEOPLE = 60


def load_backgrounds(ensemble: Ensemble, members: Sequence[Member], people: Sequence[Person], cache: Cache) -> None:
    """Make the gate and these members ready for use."""
    parts: list[Part[Any]] = [ensemble.gate, *members] if ensemble.gate else [*members]
    for part in parts:
        background = part.trained("background")
        if background is None and part.plugin.needs_background:
            train = partial(_train, ensemble, part, people, cache)
            background = cache.get(f"background.{part.key}", train, shared=True)
        part.load(background or {})


def _train(ensemble: Ensemble, part: Part[Any], people: Sequence[Person], cache: Cache) -> Arrays:
    voices = []
    for person in cache.progress(spread(people, _MOST_PEOPLE), f"Training {part.plugin}"):
        # Only what calibration enrols: a background that has heard the probes would flatter its member.
        voices.append(voice := Voice(split(person.sessions(ensemble))[0], person.gender))
        if part is not ensemble.gate:
            assign_group(ensemble, voice)
    return part.train(voices)
