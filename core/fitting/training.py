"""Background models and calibration from a corpus: the steps of `earmark train`, and of the recipes."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.random import Generator

from earmark.arrays import Array, Arrays
from earmark.audio.augmentation import Augmenter
from earmark.audio.places import Place
from earmark.audio.spectrum import to_samples
from earmark.audio.voice import Voice
from earmark.config.bundles import Fitted
from earmark.config.ensemble import Ensemble
from earmark.config.parts import Member, Part
from earmark.errors import ManifestError
from earmark.fitting.calibration import CORRELATIONS, fit_jointly, recipe_numbers
from earmark.fitting.corpus import Corpus
from earmark.fitting.pairs import pair_parameters
from earmark.fitting.people import assign_group, bounded, spread
from earmark.fitting.simulation import EverydayNoise, Simulation
from earmark.fitting.trials import MOVED, Material, ScoreTable
from earmark.plugin.contracts import Trials
from earmark.progress import Progress, silent
from earmark.scoring.voice_activity import speech_of_each

Tables = dict[Member, list[ScoreTable]]
"""A table for each population."""

_TALKERS = 100
_LEAST_TO_CALIBRATE = to_samples(4)


class Training:
    """One ensemble on one corpus. Recorded `noises` and `rooms` (impulse responses) join the synthetic ones."""

    def __init__(
        self,
        ensemble: Ensemble,
        corpus: Corpus,
        noises: Sequence[Array] = (),
        rooms: Sequence[Array] = (),
        progress: Progress = silent,
    ) -> None:
        self.ensemble, self.corpus, self._rooms, self._progress = ensemble, corpus, rooms, progress
        talkers = [corpus.recordings[name][0] for name in spread(corpus.training_speakers, _TALKERS)]
        self._augmenter = Augmenter(np.random.default_rng(0), talkers, noises, rooms, variety=200, reverberant=0.8)
        self._noisy = EverydayNoise(self._augmenter, talkers)

    def _sessions(self, name: str) -> list[Array]:
        return speech_of_each(self.ensemble.estimator, self.corpus.recordings[name])

    @cached_property
    def _voices(self) -> list[Voice]:
        voices = [
            Voice(bounded(np.concatenate(sessions)), self.corpus.genders[name], self._augmenter)
            for name in self._progress(self.corpus.training_speakers, "Finding speech")
            if sum(map(len, sessions := self._sessions(name))) >= to_samples(1)
        ]
        if len(voices) < 2:
            raise ManifestError("the corpus holds too little speech; give 15 s or more for each speaker")
        return voices

    @cached_property
    def held_out(self) -> list[dict[str, list[Array]]]:
        """For each population, the speech of each speaker's sessions."""
        everyone = ({name: self._sessions(name) for name in names} for names in self.corpus.held_out)
        able = ({n: s for n, s in each.items() if sum(map(len, s)) >= _LEAST_TO_CALIBRATE} for each in everyone)
        if not (populations := [population for population in able if len(population) > 1]):
            raise ManifestError("the corpus holds too little speech to calibrate; give 15 s or more for each speaker")
        return populations

    def background(self, part: Part[Any]) -> Arrays:
        """Train one, and load it. For a member, the gate must be ready."""
        voices = self._voices
        if part is not self.ensemble.gate:
            voices = self._grouped_voices
        part.load(background := part.train(voices))
        for voice in voices:
            voice.forget_cuts()
        return background

    @cached_property
    def _grouped_voices(self) -> list[Voice]:
        for voice in self._voices:
            assign_group(self.ensemble, voice)
            voice.forget_cuts()
        return self._voices

    def places(self, rng: Generator, rooms: int = 2, telephones: int = 1) -> list[Place]:
        """As recorded, then the rooms, then the telephones."""
        in_rooms = [Place.room(rng, self._rooms) for _ in range(rooms)]
        return [Place(), *in_rooms, *(Place.telephone(rng) for _ in range(telephones))]

    def score(
        self, members: Sequence[Member], places: Callable[[Generator], list[Place]] | None = None, probes: int = 16
    ) -> Tables:
        """Try these members, as they are loaded now, on the held-out speakers. Every call makes the same trials."""
        tables: Tables = {member: [] for member in members}
        for number, population in enumerate(self.held_out if members else ()):
            simulation = Simulation((places or self.places)(np.random.default_rng(number)), self._noisy, probes)
            records = []
            for name in self._progress(list(population), "Calibrating"):
                material = Material.simulate(self.ensemble, simulation, population[name], self.corpus.genders[name])
                records.append([material.record(member) for member in members])
            for member, its_records in zip(members, zip(*records, strict=True), strict=True):
                tables[member].append(ScoreTable.score(self.ensemble, member, its_records))
        return tables

    def calibrations(self, tables: Tables, known: dict[Member, Arrays], moved: float = MOVED) -> Iterator[Fitted]:
        """The files for each member whose calibration is not `known`, and for all of them together."""
        members, calibration, role = list(tables), self.ensemble.calibration, self.ensemble.calibration_role
        trials = [household_trials(tables[member], moved) for member in members]
        fitted, correlations = fit_jointly(calibration, trials, [known.get(member) for member in members])
        for member, arrays in zip(members, fitted, strict=True):
            if member not in known:
                yield file_of(member, "calibration", arrays, role)
                if pairs := pair_parameters(calibration, member, tables[member]):
                    yield file_of(member, "pairs", pairs, f"pair-{role}")
        arrays = {"members": np.array(recipe_numbers(members)), CORRELATIONS: correlations}
        yield Fitted(CORRELATIONS, CORRELATIONS, "the members " + ", ".join(each.id for each in members), arrays)


def household_trials(tables: Sequence[ScoreTable], moved: float = MOVED) -> list[Trials]:
    return [each for table in tables for each in table.trials(moved)]


def file_of(part: Part[Any], kind: str, arrays: Arrays, role: str | None = None) -> Fitted:
    """As a bundle holds it: `Part.trained` finds it by its `role`, which is its `kind` unless given."""
    name = f"{quote(part.id, safe='')}.{kind}" if isinstance(part, Member) else part.id
    return Fitted(name, f"{role or kind}.{part.recipe}", str(part), arrays)
