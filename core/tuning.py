"""Learns rule files for a place, and measures them on speech that they were not fitted to."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earmark.arrays import Array
from earmark.audio import acoustics
from earmark.audio.clip import Clip
from earmark.audio.entrance import blocks
from earmark.audio.scenes import Scene
from earmark.audio.spectrum import to_samples
from earmark.config import StrPath
from earmark.documents import word
from earmark.ensemble import Ensemble
from earmark.errors import AudioError, ConfigError, EarmarkWarning, GalleryError, ManifestError
from earmark.fuzzy.files import RuleFile
from earmark.fuzzy.fitting import Case, fit_rules, starting_rules
from earmark.fuzzy.inference import RuleSet
from earmark.fuzzy.writing import to_toml
from earmark.gallery.gallery import Gallery
from earmark.identifier import Identifier, Observation
from earmark.learning import rehearsal
from earmark.learning.preparation import Preparation, spread
from earmark.learning.store import Person, Store
from earmark.manifest import read_manifest
from earmark.progress import Progress, silent
from earmark.speech import gather_speech

Labelled = Sequence[tuple[int, Array]]
"""Speech, each with its speaker's place in `Identifier.names`."""

_SECONDS = (0.5, 0.7, 1.0, 1.6, 3.0)
_SNR_DB = (-7, 22)
_MOST_SPEAKERS = 60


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
        if not overwrite:
            refuse_existing_rules(Path(folder))
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
            for noise, rules in self.files.items():
                (Path(folder) / f"{noise}.toml").write_text(to_toml(rules), encoding="utf-8")
        except OSError as error:
            raise ConfigError(f"{folder}: {error.strerror}; choose another folder for the rules") from error


def refuse_existing_rules(folder: Path) -> None:
    if any(folder.glob("*.toml")):
        raise ConfigError(f"{folder}: it already holds .toml files; choose another folder, or ask to overwrite")


def tune(
    gallery: Gallery,
    noises: Sequence[str | Path] = (),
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
    scenes = _merged([Scene.parse(noise) for noise in noises]) or [Scene("place")]
    if clips is None:
        ensemble = gallery.ensemble()
        identifier, speech = stand_in(ensemble, gallery.people(), Store(ensemble.trained, progress))
    else:
        identifier = gallery.identifier(progress)
        speech = _labelled_speech(identifier, clips, progress)
    return tune_scenes(identifier, speech, scenes, cases=cases, seed=seed, progress=progress)


def _merged(scenes: Sequence[Scene]) -> list[Scene]:
    """Recordings that share a name are one noise."""
    merged: dict[str, Scene] = {}
    for scene in scenes:
        name = "".join(letter if letter.isalnum() else " " for letter in scene.name).strip() or "noise"
        earlier = merged[word(name)].sources if word(name) in merged else ()
        merged[word(name)] = Scene(word(name), [*earlier, *scene.sources], scene.recorded or bool(earlier))
    return list(merged.values())


def stand_in(ensemble: Ensemble, people: Sequence[Person], store: Store) -> tuple[Identifier, Labelled]:
    """An identifier that knows only part of each person's speech, and the speech that it has not heard."""
    partly, held_out = [], []
    for place, person in enumerate(spread(people, _MOST_SPEAKERS)):
        enrolled, rest = rehearsal.split([gather_speech(ensemble.estimator, person.recordings())[0]])
        partly.append(Person(person.id, person.name, person.gender, [enrolled].copy))
        held_out.append((place, rest))
    return Preparation(ensemble, partly, store).identifier(), held_out


def _labelled_speech(identifier: Identifier, clips: StrPath, progress: Progress) -> Labelled:
    known = [speaker for speaker in read_manifest(clips) if speaker.name in identifier.names]
    files = [(identifier.names.index(speaker.name), file) for speaker in known for file in speaker.files]
    speech = []
    for place, file in progress(spread(files, 2000), "Reading clips"):
        try:
            speech.append((place, next(blocks(file))))
        except AudioError as error:
            warnings.warn(f"skipped {error}", EarmarkWarning, stacklevel=2)
    if len({place for place, samples in speech if len(samples)}) < 2:
        raise ManifestError(f"{clips}: give clips of at least two enrolled people, under their enrolled names")
    return [(place, samples) for place, samples in speech if len(samples)]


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
    files, unseen = dict(ensemble.rule_files), {}
    for scene in scenes:
        heard = _listen(identifier, fit, scene, progress(range(cases), f"Fitting to {scene.name}"), rng)
        usual = Counter(identifier.rules.noise(each.signature) for _, each in heard).most_common(1)[0][0]
        start = starting_rules(ensemble.weights, ensemble.rule_files.get(scene.name) or files.get(usual or ""))
        files[scene.name] = fit_rules(start, [_case(identifier, *each) for each in heard], ensemble.fusion)
        unseen[scene.name] = _listen(identifier, check, scene, progress(range(cases * 2 // 3), "Checking"), rng)

    tuned = identifier.with_rules(RuleSet(files, ensemble.weights, Store(ensemble.trained)))
    outcomes = []
    for noise, heard in unseen.items():
        right = np.array(
            [[each.weigh(o).ranking[0] == speaker for speaker, o in heard] for each in (identifier, tuned)]
        )
        margin = 1.96 * np.diff(right.astype(float), axis=0).std() / np.sqrt(len(heard))
        detected = np.mean([tuned.rules.noise(each.signature) == noise for _, each in heard])
        outcomes.append(
            Outcome(noise, len(heard), *right.mean(1).tolist(), margin=float(margin), detected=float(detected))
        )
    return Tuning(files, outcomes)


def _listen(
    identifier: Identifier, speech: Labelled, scene: Scene, turns: Iterable[int], rng: np.random.Generator
) -> list[tuple[int, Observation]]:
    heard = []
    for turn in turns:
        speaker, samples = speech[turn % len(speech)]
        cut = acoustics.excerpt(samples, min(len(samples), to_samples(rng.choice(_SECONDS))), rng)
        observation = identifier.observe(Clip(scene.apply(cut, rng.uniform(*_SNR_DB), rng)))
        if isinstance(observation, Observation):
            heard.append((speaker, observation))
    if not heard:
        raise ManifestError(f"no speech could be heard in the noise {scene.name!r}; give more speech to tune on")
    return heard


def _case(identifier: Identifier, speaker: int, heard: Observation) -> Case:
    verdict = identifier.weigh(heard)
    eligible = verdict.eligible.tolist()
    answer = eligible.index(speaker) if speaker in eligible else None
    return Case(verdict.scores, answer, heard.snr_db, heard.seconds, heard.signature)
