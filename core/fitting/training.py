"""Background models and calibration from a corpus: what `earmark train` makes, and what ships."""

import warnings
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import tomli_w

from earmark import limits
from earmark.arrays import Array, Arrays
from earmark.audio.augmentation import Augmenter
from earmark.audio.entrance import read
from earmark.audio.manifest import Speaker
from earmark.audio.spectrum import to_samples
from earmark.audio.voice import Voice
from earmark.config.ensemble import Ensemble, GatePart, Member
from earmark.errors import AudioError, EarmarkWarning, ManifestError
from earmark.fitting import rehearsal
from earmark.fitting.preparation import confidence_key, rehearsed_confidence, voice_of, witnesses
from earmark.fitting.store import to_bytes
from earmark.fuzzy.writing import to_toml
from earmark.progress import Progress, silent
from earmark.scoring.calibration import fit_allowance, fit_member
from earmark.scoring.identifier import evidence_shares
from earmark.scoring.voice_activity import gather_speech

FEWEST_SPEAKERS = 4
_HELD_OUT_SHARE = 0.08
_ENOUGH_TO_REHEARSE = to_samples(18)
_MOST_SPEECH = to_samples(600)  # of one speaker


@dataclass(frozen=True)
class Corpus:
    """Decoded recordings by speaker. Those in `held_out` calibrate, so nothing may be trained on them."""

    recordings: Mapping[str, Sequence[Array]]
    genders: Mapping[str, str | None]
    held_out: Sequence[str]

    @classmethod
    def read(cls, speakers: Sequence[Speaker], progress: Progress = silent) -> "Corpus":
        recordings: dict[str, list[Array]] = {}
        for speaker in progress(speakers, "Reading the corpus"):
            kept: list[Array] = []
            for file in speaker.files:
                try:
                    if sum(map(len, kept)) < _MOST_SPEECH:
                        kept.append(read(file))
                except AudioError as error:
                    warnings.warn(f"skipped {error}", EarmarkWarning, stacklevel=2)
            if kept:
                recordings[speaker.name] = kept
        if len(recordings) < FEWEST_SPEAKERS:
            raise ManifestError(f"the corpus has {len(recordings)} speakers; give at least {FEWEST_SPEAKERS}")
        return cls(recordings, {speaker.name: speaker.gender for speaker in speakers}, _hold_out(recordings))

    @property
    def teachers(self) -> list[str]:
        return sorted(set(self.recordings) - set(self.held_out))


def _hold_out(recordings: Mapping[str, Sequence[Array]]) -> list[str]:
    """Always the same people. A quarter have several recordings, which show how a voice changes between sessions."""
    quota = max(round(_HELD_OUT_SHARE * len(recordings)), min(16, len(recordings) // 2))
    brief = {name for name, files in recordings.items() if sum(map(len, files)) < _ENOUGH_TO_REHEARSE}
    order = sorted(recordings, key=lambda name: (name in brief, zlib.crc32(name.encode())))
    repeated = [name for name in order if len(recordings[name]) > 1][: quota // 4]
    rest = sorted((n for n in order if n not in repeated), key=lambda n: (n in brief, len(recordings[n]) > 1))
    return repeated + rest[: quota - len(repeated)]


def train(
    ensemble: Ensemble,
    corpus: Corpus,
    noises: Sequence[Array] = (),
    rooms: Sequence[Array] = (),
    progress: Progress = silent,
) -> dict[str, Arrays]:
    """All that the ensemble can learn beforehand, by the names under which a store looks for it."""
    trained = train_backgrounds(ensemble, corpus, progress)
    return trained | calibrate(ensemble, corpus, noises, rooms, progress)


def train_backgrounds(ensemble: Ensemble, corpus: Corpus, progress: Progress = silent) -> dict[str, Arrays]:
    voices = []
    for name in progress(corpus.teachers, "Finding speech"):
        speech, seconds = gather_speech(ensemble.estimator, corpus.recordings[name])
        if seconds >= 1:
            voices.append(voice_of(speech, corpus.genders[name]))
    if len(voices) < 2:
        raise ManifestError("the corpus holds too little speech; give 15 s or more for each speaker")
    trained = {}
    for part in progress([part for part in (ensemble.gate, *ensemble.members) if part], "Training background models"):
        trained[f"background.{part.recipe}"] = background = part.train(voices)
        part.load(background)
        for voice in voices:
            if isinstance(part, GatePart) and voice.group not in ensemble.groups:
                voice.group = part.group(part.enroll(voice))
            voice.forget_cuts()
    return {key: background for key, background in trained.items() if background}


def calibrate(
    ensemble: Ensemble, corpus: Corpus, noises: Sequence[Array], rooms: Sequence[Array], progress: Progress = silent
) -> dict[str, Arrays]:
    """Calibrate members whose backgrounds are loaded, on the held-out speakers."""
    trials, of_brief = rehearse(ensemble, corpus, noises, rooms, progress)
    calibrations = np.array([fit_member(each.scores, each.truth, each.qualities) for each in trials])
    trained = {}
    for member, calibration in zip(ensemble.members, calibrations, strict=True):
        trained[f"calibration.{member.recipe}"] = arrays = {"member": calibration}
        if brief := of_brief.get(member):
            arrays["allowance"] = fit_allowance(calibration, brief.scores, brief.truth, brief.qualities)
    if (shares := evidence_shares(ensemble.members)).any():
        confidence = rehearsed_confidence(trials, calibrations, shares)
        trained[confidence_key(ensemble.members)] = confidence.arrays() | {
            "members": np.array(witnesses(ensemble.members))
        }
    return trained


def rehearse(
    ensemble: Ensemble, corpus: Corpus, noises: Sequence[Array], rooms: Sequence[Array], progress: Progress = silent
) -> tuple[list[rehearsal.Trials], dict[Member, rehearsal.Trials]]:
    """Each member's scores of the held-out speakers' probes; and those of each that tells strangers, when everyone
    enrols as briefly as is allowed."""
    speech = {
        name: [found for each in corpus.recordings[name] if len(found := gather_speech(ensemble.estimator, [each])[0])]
        for name in corpus.held_out
    }
    speech = {name: sessions for name, sessions in speech.items() if sum(map(len, sessions)) >= to_samples(2)}
    if len(speech) < 2:
        raise ManifestError("the corpus holds too little speech to calibrate on; give 15 s or more for each speaker")
    talkers = [corpus.recordings[name][0] for name in corpus.teachers]
    degrade = Augmenter(np.random.default_rng(0), talkers, noises, rooms, variety=200)
    full: dict[Member, list[Arrays]] = {member: [] for member in ensemble.members}
    brief: dict[Member, list[Arrays]] = {member: [] for member in ensemble.members if member.plugin.open_set}
    for name in progress(list(speech), "Calibrating"):
        enrolled, held_out = rehearsal.split(speech[name])
        voice = Voice(enrolled, corpus.genders[name])
        if ensemble.gate:
            voice.group = ensemble.gate.group(ensemble.gate.enroll(voice))
        staged = rehearsal.Rehearsal.stage(ensemble, voice, held_out, degrade, probes=100, impostors=0)
        briefly = replace(staged, voice=Voice(enrolled[: to_samples(limits.MINIMUM_SECONDS)], voice.group))
        for records, run in (full, staged), (brief, briefly):
            for member, of_member in records.items():
                of_member.append(run.record(member, ensemble.groups))
    return (
        [rehearsal.play(member, each, ensemble.groups) for member, each in full.items()],
        {member: rehearsal.play(member, each, ensemble.groups) for member, each in brief.items()},
    )


def save_trained(trained: Mapping[str, Arrays], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for key, arrays in trained.items():
        (folder / f"{key}.safetensors").write_bytes(to_bytes(arrays))


def _described(part: GatePart | Member) -> dict[str, object]:
    return {
        role: {"name": plugin.name, **plugin.options.model_dump(mode="json", exclude_unset=True)}
        for role, plugin in (("feature", part.plugin.feature), ("classifier", part.plugin))
    }


def save_config(ensemble: Ensemble, trained: Mapping[str, Arrays], folder: Path) -> Path:
    """Write the models, and a config that uses them. The folder can then be moved as a whole."""
    save_trained(trained, folder / "background")
    table = ensemble.setup.table(ensemble.registry) | {"background": "background"}
    # As validated, so that a model's path no longer depends on the folder of the old config.
    table["members"] = {member.id: _described(member) | {"weight": member.weight} for member in ensemble.members}
    if ensemble.gate:
        table["gate"] = _described(ensemble.gate) | {"hard": ensemble.gate.hard}
    if ensemble.setup.rule_files:
        table["rules"] = "./rules"
        (folder / "rules").mkdir(exist_ok=True)
        for noise, rules in ensemble.rule_files.items():
            (folder / "rules" / f"{noise}.toml").write_text(to_toml(rules), encoding="utf-8")
    (folder / "config.toml").write_text(tomli_w.dumps(table), encoding="utf-8")
    return folder / "config.toml"
