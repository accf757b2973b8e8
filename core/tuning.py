"""Learns rule files for a place, and measures them on speech that they were not fitted to."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earmark.arrays import Array
from earmark.audio.clip import Clip
from earmark.audio.manifest import read_manifest
from earmark.audio.scenes import Scene
from earmark.audio.spectrum import SAMPLE_RATE, to_samples
from earmark.config.ensemble import Ensemble
from earmark.documents import StrPath, word, write_file
from earmark.errors import AudioError, ConfigError, EarmarkWarning, GalleryError, ManifestError, choices
from earmark.evaluation.plan import Noises, checked_seed, parse_noises
from earmark.evaluation.statistics import difference
from earmark.evaluation.trials import open_clip
from earmark.fitting import rehearsal
from earmark.fitting.preparation import Preparation, spread
from earmark.fitting.store import Person, Store
from earmark.fuzzy.files import RuleFile, toml_files
from earmark.fuzzy.fitting import Case, fit_rules, starting_rules
from earmark.fuzzy.inference import RuleSet, never_picked
from earmark.fuzzy.writing import to_toml
from earmark.gallery.gallery import Gallery
from earmark.progress import Progress, silent
from earmark.scoring.identifier import Identifier, Observation
from earmark.scoring.voice_activity import SHORTEST_SECONDS, gather_speech

Labelled = Sequence[tuple[int, Array]]
"""Speech, each with its speaker's place in `Identifier.names`."""

_SECONDS = (0.5, 0.7, 1.0, 1.6, 3.0)
_SNR_DB = (-7, 22)
_MOST_SPEAKERS = 60
_MOST_CLIPS = 2000
_MOST_SPEECH = to_samples(6000)  # of all labelled clips together


class _Heard(NamedTuple):
    speaker: int
    stretch: str
    """Names the second of speech that the cut is centred in. Cuts that share it are no independent trials."""
    observation: Observation


@dataclass(frozen=True)
class Outcome:
    """How one noise fared, on clips that the rules were not fitted to."""

    noise: str
    clips: int
    before: float
    after: float
    """The share of clips whose first candidate is right."""
    margin: float
    """Half the width of the 95% interval of `after - before`."""
    detected: float
    """The share of clips for which the new file is picked."""

    @property
    def better(self) -> bool:
        return self.after - self.before > self.margin


@dataclass(frozen=True)
class Tuning:
    files: dict[str, RuleFile]
    """The complete set: the current rules, and those learnt."""
    outcomes: list[Outcome]

    def save(self, folder: StrPath, *, overwrite: bool = False) -> None:
        folder = Path(folder).expanduser()
        if not overwrite:
            refuse_existing_rules(folder)
        # A file that is replaced keeps its spelling, or the set would hold two for one noise.
        present = {word(path.stem): path for path in toml_files(folder)}
        for noise, rules in self.files.items():
            write_file(present.pop(noise, folder / f"{noise}.toml"), to_toml(rules).encode())
        if present:
            _warn(f"{folder}: {choices(p.name for p in present.values())} will be read as part of the new set, too")


def refuse_existing_rules(folder: Path) -> None:
    if folder.is_file():
        raise ConfigError(f"{folder}: it is a file; name a folder for the rules")
    if toml_files(folder):
        raise ConfigError(f"{folder}: it already holds .toml files; choose another folder, or pass --overwrite")


def _warn(doubt: str) -> None:
    warnings.warn(doubt, EarmarkWarning, stacklevel=3)


def tune(
    gallery: Gallery,
    noises: Noises = (),
    clips: StrPath | None = None,
    *,
    cases: int = 1500,
    seed: int = 0,
    progress: Progress = silent,
) -> Tuning:
    """Learn a rule file for each noise: a recording, NAME=RECORDING or a named noise.

    The speech comes from labelled `clips` if given, or else is held out from the enrolment audio.
    Clips with no noises are taken as they are, and give the file "place".
    """
    if not noises and clips is None:
        raise ConfigError("there is nothing to tune to; give noise recordings, labelled clips from the place, or both")
    if len(gallery.speakers) < 2:
        raise GalleryError(f"{gallery.path}: rules choose between people, so enrol at least two before tuning")
    scenes, seed = parse_noises(noises) or [Scene("place")], checked_seed(seed)
    if clips is None:
        ensemble = gallery.ensemble()
        identifier, speech = stand_in(ensemble, gallery.people(), Store(ensemble.trained, progress))
    else:
        identifier = gallery.identifier(progress)
        speech = _labelled_speech(gallery, identifier.names, clips, progress)
    return tune_scenes(identifier, speech, scenes, cases=cases, seed=seed, progress=progress)


def stand_in(ensemble: Ensemble, people: Sequence[Person], store: Store) -> tuple[Identifier, Labelled]:
    """An identifier that knows only part of each person's speech, and the speech that it has not heard."""
    partly, held_out = [], []
    for place, person in enumerate(spread(people, _MOST_SPEAKERS)):
        enrolled, rest = rehearsal.split([gather_speech(ensemble.estimator, person.recordings())[0]])
        partly.append(Person(person.id, person.name, person.gender, [enrolled].copy, len(enrolled) / SAMPLE_RATE))
        held_out.append((place, rest))
    return Preparation(ensemble, partly, store).identifier(), held_out


def _labelled_speech(gallery: Gallery, names: Sequence[str], clips: StrPath, progress: Progress) -> Labelled:
    speakers, enrolled = read_manifest(clips), gallery.database.digests()
    if strangers := [speaker.name for speaker in speakers if speaker.name not in names]:
        _warn(f"{clips}: the clips of {choices(strangers, 8)} are not used, since nobody is enrolled by such a name")
    files = [(names.index(each.name), file) for each in speakers if each.name in names for file in each.files]
    files, speech = spread(files, _MOST_CLIPS), []
    for place, file in progress(files, "Reading clips"):
        try:
            digest, samples, _ = open_clip(file)
        except AudioError as error:
            _warn(f"skipped {error}")
            continue
        if digest in enrolled:
            _warn(f"skipped {file}: it was also enrolled, as {enrolled[digest]!r}")
        elif len(samples) < to_samples(SHORTEST_SECONDS):
            _warn(f"skipped {file}: it is shorter than {SHORTEST_SECONDS} s")
        else:
            speech.append((place, samples[: _MOST_SPEECH // len(files)].copy()))
    if len(dict(speech)) < 2:
        raise ManifestError(f"{clips}: give new clips of at least two enrolled people, under their enrolled names")
    return speech


def _halves(speech: Labelled) -> tuple[Labelled, Labelled]:
    """Speech to fit to and speech to check on: alternate clips of each speaker, or the halves of their only one."""
    fit, check = [], []
    for speaker in dict(speech):
        own = [samples for place, samples in speech if place == speaker]
        own = own if len(own) > 1 else np.array_split(own[0], 2)
        fit += [(speaker, samples) for samples in own[::2]]
        check += [(speaker, samples) for samples in own[1::2]]
    return fit, check


def tune_scenes(
    identifier: Identifier, speech: Labelled, scenes: Sequence[Scene], *, cases: int, seed: int, progress: Progress
) -> Tuning:
    ensemble, rng = identifier.ensemble, np.random.default_rng(seed)
    fit, check = _halves(speech)
    files, unseen = _current_rules(ensemble), {}
    for scene in scenes:
        heard = _listen(identifier, fit, scene, progress(range(cases), f"Fitting to {scene.name}"), rng)
        usual = Counter(identifier.rules.noise(each.observation.signature) for each in heard).most_common(1)[0][0]
        start = starting_rules(ensemble.weights, ensemble.rule_files.get(scene.name) or files.get(usual or ""))
        files[scene.name] = fit_rules(start, [_case(identifier, each) for each in heard], ensemble.fusion)
        unseen[scene.name] = _listen(identifier, check, scene, progress(range(cases * 2 // 3), "Checking"), rng)

    for doubt in [*_idle_weights(ensemble), *never_picked(files, ensemble.noise)]:
        _warn(doubt)
    tuned = identifier.with_rules(RuleSet(files, ensemble.weights, Store(ensemble.trained), ensemble.noise))
    return Tuning(files, [_outcome(noise, heard, identifier, tuned) for noise, heard in unseen.items()])


def _current_rules(ensemble: Ensemble) -> dict[str, RuleFile]:
    """A shipped set may name members that this config lacks. The user's own copy of it may not."""
    members = set(map(word, ensemble.weights))
    return {
        noise: rules if members.issuperset(rules.members) else starting_rules(ensemble.weights, rules)
        for noise, rules in ensemble.rule_files.items()
    }


def _idle_weights(ensemble: Ensemble) -> Iterator[str]:
    count = len(ensemble.members)
    opinions, rising = np.eye(count), np.linspace(0.1, 1, count)  # each member favours another speaker
    if np.array_equal(ensemble.fusion.combine(opinions, rising), ensemble.fusion.combine(opinions, rising[::-1])):
        cause = f"{ensemble.fusion} uses no weights" if count > 1 else "the config has one member"
        yield f"{cause}, so rules can do little or nothing; they need several members and a weighted fusion"


def _outcome(noise: str, heard: Sequence[_Heard], current: Identifier, tuned: Identifier) -> Outcome:
    before, after = (
        np.array([identifier.weigh(each.observation).ranking[0] == each.speaker for each in heard])
        for identifier in (current, tuned)
    )
    margin = difference(before, after, np.array([each.stretch for each in heard])).margin
    detected = np.mean([tuned.rules.noise(each.observation.signature) == noise for each in heard])
    return Outcome(noise, len(heard), float(before.mean()), float(after.mean()), margin, float(detected))


def _listen(
    identifier: Identifier, speech: Labelled, scene: Scene, turns: Iterable[int], rng: np.random.Generator
) -> list[_Heard]:
    heard = []
    for turn in turns:
        speaker, samples = speech[piece := turn % len(speech)]
        length = min(len(samples), to_samples(rng.choice(_SECONDS)))
        start = rng.integers(len(samples) - length + 1)
        observation = identifier.observe(Clip(scene.apply(samples[start : start + length], rng.uniform(*_SNR_DB), rng)))
        if isinstance(observation, Observation):
            heard.append(_Heard(speaker, f"{piece}:{(start + length // 2) // to_samples(1)}", observation))
    if not heard:
        raise ManifestError(f"no speech could be heard in the noise {scene.name!r}; give more speech to tune on")
    return heard


def _case(identifier: Identifier, heard: _Heard) -> Case:
    speaker, _, observation = heard
    verdict = identifier.weigh(observation)
    eligible = verdict.eligible.tolist()
    answer = eligible.index(speaker) if speaker in eligible else None
    return Case(verdict.scores, answer, observation.snr_db, observation.seconds, observation.signature)
