"""Makes an ensemble ready to name these people, fitting only what the store does not hold."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from earmark.arrays import Array, Arrays
from earmark.audio.augmentation import Augmenter
from earmark.audio.spectrum import to_samples
from earmark.audio.voice import Voice
from earmark.config.ensemble import Ensemble, Member, Part
from earmark.errors import GalleryError
from earmark.fitting import rehearsal
from earmark.fitting.store import Person, Store, digest
from earmark.fuzzy.inference import RuleSet
from earmark.scoring.calibration import Confidence, brevity, fit_confidence, fit_member, log_ratios
from earmark.scoring.identifier import Identifier, evidence_shares
from earmark.scoring.voice_activity import gather_speech

T = TypeVar("T")

_MOST_SPEECH = to_samples(120)  # of one person, in one model
_MOST_TEACHERS = 60  # people whose voices train a missing background model
_MOST_REHEARSERS = 16  # people whose voices calibrate a member


def spread(things: Sequence[T], most: int) -> list[T]:
    """At most this many, evenly spaced."""
    return [things[index * len(things) // min(most, len(things))] for index in range(min(most, len(things)))]


def voice_of(speech: Array, group: str | None = None) -> Voice:
    """A voice of bounded length: phrases from all over the speech, if there is more than a model can use."""
    if len(speech) > _MOST_SPEECH:
        speech = np.concatenate(spread(np.array_split(speech, len(speech) // to_samples(3)), 40))
    return Voice(speech, group)


class Preparation:
    def __init__(self, ensemble: Ensemble, people: Sequence[Person], store: Store) -> None:
        self.ensemble, self.people, self.store = ensemble, people, store
        self._groups: dict[Person, Array] = {}
        self._keys: dict[Part[Any], str] = {}
        self._trials: dict[Member, rehearsal.Trials] = {}

    def identifier(self, stranger_rate: float | None = None) -> Identifier:
        ensemble = self.ensemble
        groups = self.groups()
        self._load(ensemble.members)
        calibrations = np.array([self.calibration(member) for member in ensemble.members])
        trained = self._trained_confidence([member for member in ensemble.members if self.is_calibrated(member)])
        return Identifier(
            ensemble,
            names=[person.name for person in self.people],
            groups=groups,
            models=self.joined(ensemble.members),
            calibrations=calibrations,
            confidence=trained or self._rehearsed_confidence(calibrations),
            says=self._says(beforehand=trained is not None),
            allowances=np.array([self._allowances(member) for member in ensemble.members]),
            rules=RuleSet(ensemble.rule_files, ensemble.weights, self.store, ensemble.noise),
            stranger_rate=ensemble.config.stranger_rate if stranger_rate is None else stranger_rate,
        )

    def is_independent(self, part: Part[Any]) -> bool:
        """Whether one person's model owes nothing to the other people."""
        gate = self.ensemble.gate
        on_gate = gate is None or part is gate or self.is_independent(gate)
        return on_gate and (not part.plugin.needs_background or f"background.{part.recipe}" in self.store.trained)

    def is_calibrated(self, member: Member) -> bool:
        """Whether that was done beforehand, on a corpus."""
        return f"calibration.{member.recipe}" in self.store.trained

    def enrol_independently(self) -> list[Member]:
        """Fit all of the people's models that later changes to the gallery will not undo."""
        members = [member for member in self.ensemble.members if self.is_independent(member)]
        if self.ensemble.gate and self.is_independent(self.ensemble.gate):
            self.groups()
        self._load(members)
        self._models(members)
        return members

    def groups(self) -> Array | None:
        """(people, groups) probabilities. This also makes the gate ready."""
        if (gate := self.ensemble.gate) is None:
            return None
        self._load([gate])
        job = f"groups.{self._key(gate)}", gate, lambda voice: {"groups": gate.enroll(voice)}
        found = self._per_person(self.people, [job], self._speech, "Estimating genders")
        self._groups = {person: each["groups"] for person, each in zip(self.people, found[0], strict=True)}
        return np.array(list(self._groups.values()))

    def joined(self, members: Sequence[Member]) -> list[Arrays]:
        """Each member's models of everyone, as its `score` reads them."""
        return [
            self.store.shared(f"joined.{self._key(member)}", partial(member.combine, models))
            if member.plugin.fits_gallery
            else member.combine(models)
            for member, models in zip(members, self._models(members), strict=True)
        ]

    def calibration(self, member: Member) -> Array:
        def fit() -> Arrays:
            trials = self._rehearse(member)
            return {"member": fit_member(trials.scores, trials.truth, trials.qualities)}

        found = self.store.pretrained(f"calibration.{member.recipe}")
        return (found or self.store.shared(f"calibration.{self._key(member)}", fit))["member"]

    def _says(self, *, beforehand: bool) -> Array:
        """For `Identifier`. If the confidence was fitted `beforehand`, members calibrated here stand apart from it."""
        members = self.ensemble.members
        local = np.array([beforehand and not self.is_calibrated(member) for member in members])
        says = evidence_shares(members) * np.array([~local, local])
        # The two sides err differently, so their mean is too modest. But a background model that has heard the
        # household flatters its member's rehearsal, and then the modesty is needed.
        if local.any() and all(map(self.is_independent, compress(members, local))):
            return says / np.linalg.norm(says.sum(1))
        return says

    def _allowances(self, member: Member) -> Array:
        """(people, quality). Only a corpus has the speakers to learn an allowance from."""
        found = self.store.pretrained(f"calibration.{member.recipe}") or {}
        seconds = np.array([person.seconds for person in self.people])
        return np.outer(brevity(seconds), found.get("allowance", np.zeros(4)))

    @property
    def keys(self) -> tuple[str, ...]:
        """What the keys of this ensemble's per-person entries end with."""
        return tuple(self._key(part) for part in (self.ensemble.gate, *self.ensemble.members) if part)

    def model_key(self, member: Member) -> str:
        return f"model.{self._key(member)}"

    def _key(self, part: Part[Any]) -> str:
        """Names a part's entries by all that shapes them."""
        if part not in self._keys:
            gate, background = self.ensemble.gate, self.store.pretrained(f"background.{part.recipe}") or {}
            contents = [(key, float(array.sum(dtype=float))) for key, array in sorted(background.items())]
            self._keys[part] = digest(part.key, contents, gate and part is not gate and self._key(gate))
        return self._keys[part]

    def _load(self, parts: Sequence[Part[Any]]) -> None:
        def train(part: Part[Any]) -> Arrays:
            teachers = self.store.progress(spread(self.people, _MOST_TEACHERS), f"Training {part.plugin}")
            # Only what a rehearsal enrols: a background that has heard the probes would spoil the calibration.
            voices = map(self._speech, teachers)
            return part.train([Voice(rehearsal.split([voice.clip.samples])[0], voice.group) for voice in voices])

        for part in parts:
            background = self.store.pretrained(f"background.{part.recipe}")
            if background is None and part.plugin.needs_background:
                background = self.store.shared(f"background.{self._key(part)}", partial(train, part))
            part.load(background or {})

    def _speech(self, person: Person) -> Voice:
        speech, _ = gather_speech(self.ensemble.estimator, person.recordings())
        if not len(speech):
            raise GalleryError(f"no speech is found in the recordings of {person.name!r}; enrol more, or remove them")
        gate, groups = self.ensemble.gate, self._groups.get(person)
        return voice_of(speech, gate.group(groups) if gate and groups is not None else person.gender)

    def _models(self, members: Sequence[Member]) -> list[list[Arrays]]:
        jobs = [(self.model_key(member), member, member.enroll) for member in members]
        return self._per_person(self.people, jobs, self._speech, "Modelling voices")

    def _per_person(
        self,
        people: Sequence[Person],
        jobs: Sequence[tuple[str, Part[Any], Callable[[T], Arrays]]],
        stage: Callable[[Person], T],
        description: str,
    ) -> list[list[Arrays]]:
        """(jobs, people) results. A person with anything missing is staged once, for all of the jobs."""
        kept = {key: self.store.load(key) for key, _, _ in jobs}
        missing = [person for person in people if any(person.id not in found for found in kept.values())]
        for person in self.store.progress(missing, description) if missing else ():
            staged = stage(person)
            for key, part, job in jobs:
                if person.id not in kept[key]:
                    kept[key][person.id] = job(staged)
                    self.store.save(key, person.id, kept[key][person.id], shared=not self.is_independent(part))
        return [[kept[key][person.id] for person in people] for key, _, _ in jobs]

    def _rehearse(self, member: Member) -> rehearsal.Trials:
        def stage(person: Person) -> rehearsal.Rehearsal:
            whole = self._speech(person)
            enrolled, held_out = rehearsal.split([whole.clip.samples])
            degrade = Augmenter(whole.rng(2), [held_out])
            voice = Voice(enrolled, whole.group)
            return rehearsal.Rehearsal.stage(self.ensemble, voice, held_out, degrade, probes=30, impostors=10)

        if member not in self._trials:
            groups = self.ensemble.groups
            job = f"rehearsal.{self._key(member)}", member, lambda staged: staged.record(member, groups)
            records = self._per_person(self.people[:_MOST_REHEARSERS], [job], stage, f"Calibrating {member.id}")
            self._trials[member] = rehearsal.play(member, records[0], groups)
        return self._trials[member]

    def _trained_confidence(self, members: Sequence[Member]) -> Confidence | None:
        """The confidence that was trained for the most of these members."""
        present = set(witnesses(members))
        trained = [self.store.pretrained(key) or {} for key in self.store.trained if key.startswith("confidence.")]
        fitting = [each for each in reversed(trained) if set(each["members"].tolist()) <= present]
        return Confidence.of(max(fitting, key=lambda each: len(each["members"]))) if fitting else None

    def _rehearsed_confidence(self, calibrations: Array) -> Confidence | None:
        members = self.ensemble.members
        shares = evidence_shares(members)
        if not shares.any():
            return None

        def fit() -> Arrays:
            return rehearsed_confidence([self._rehearse(member) for member in members], calibrations, shares).arrays()

        key = f"confidence.{digest([self._key(member) for member in members], shares.tolist())}"
        return Confidence.of(self.store.shared(key, fit))


def witnesses(members: Sequence[Member]) -> list[int]:
    """The members that tell strangers, as a stored confidence lists them: each recipe as a number."""
    shares = evidence_shares(members)
    return [int(digest(member.recipe), 16) for member, share in zip(members, shares, strict=True) if share]


def confidence_key(members: Sequence[Member]) -> str:
    return f"confidence.{digest(witnesses(members))}"


def rehearsed_confidence(trials: Sequence[rehearsal.Trials], calibrations: Array, shares: Array) -> Confidence:
    """Fit the confidence on each member's scores of the same probes."""
    scores, qualities = np.stack([each.scores for each in trials], 1), trials[0].qualities
    evidence = [shares @ log_ratios(raw, calibrations, q) for raw, q in zip(scores, qualities, strict=True)]
    return fit_confidence(np.array(evidence), trials[0].truth, qualities)
