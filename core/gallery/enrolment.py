"""Enrolment: what is kept of the recordings offered for a person, and what the caller is told."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from earmark.audio.entrance import Audio
from earmark.audio.manifest import gender_word
from earmark.config.ensemble import Ensemble
from earmark.errors import FORCE_OPTION, EnrolmentError, GalleryError, choices
from earmark.gallery.addition import Addition
from earmark.gallery.database import Kind
from earmark.gallery.resident import Resident
from earmark.gallery.takes import read_takes
from earmark.gallery.vetting import Vetting
from earmark.limits import CORRECTION_SECONDS, MINIMUM_SECONDS, RECOMMENDED_SECONDS
from earmark.names import clean_name

_FORCE = f"if it is this person alone, enrol it with {FORCE_OPTION}"
_CLIPPED = "it is heavily clipped, which makes a voice hard to recognise; if you can, record it again with less gain"


@dataclass(frozen=True)
class Enrolment:
    """What `Gallery.enroll` found."""

    name: str
    """As the gallery spells it."""
    added_seconds: float
    total_seconds: float
    """Of speech, as are `added_seconds`. What was learnt does not count."""
    warnings: tuple[str, ...] = ()
    recordings: tuple[int, ...] = ()
    """The ids of those that were added."""
    left_out: tuple[str, ...] = ()
    """Those that were refused for the voice in them, as the warnings call them."""
    correction: bool = False
    """Whether they were taken for a correction, which counts for more than its length."""

    @property
    def enough(self) -> bool:
        return self.total_seconds >= RECOMMENDED_SECONDS[0]

    def to_dict(self) -> dict[str, Any]:
        fields = {key: list(value) if isinstance(value, tuple) else value for key, value in vars(self).items()}
        return fields | {"enough": self.enough}


def enroll(
    resident: Resident,
    name: str,
    recordings: Sequence[Audio],
    sample_rate: float | None,
    *,
    gender: str | None = None,
    force: bool = False,
    source: str | None = None,
    ignored: bool = False,
    apart_from: Collection[str] = (),
) -> Enrolment:
    database, ensemble = resident.database, resident.ensemble()
    row = database.find(name)
    name, earlier = (row.name, database.recordings(row.id)) if row else (clean_name(name), [])
    gender = known_gender(ensemble, name, gender)
    vouched = {each.digest: each.seconds for each in earlier if each.kind is not Kind.LEARNT}
    takes, notes, repeated = read_takes(ensemble.estimator, recordings, sample_rate, vouched, source)
    kind = Kind.ENROLMENT
    if force and takes and any(each.kind is Kind.ENROLMENT for each in earlier):
        clips = [take.as_clip(ensemble.estimator) for take in takes]
        if all(0 < clip.seconds <= CORRECTION_SECONDS for clip in clips):
            kind, takes = Kind.CORRECTION, clips

    vetting = Vetting(resident, name, row)
    refused = {} if force else vetting.refusals(takes)
    notes[:0] = [f"{take.label}: left out, as {reason}" for take, reason in refused.items()]
    takes = [take for take in takes if take not in refused]
    added = sum(take.seconds for take in takes)
    total = added + sum(vouched.values())
    if total < MINIMUM_SECONDS or not (takes or ((repeated or gender) and not refused)):
        raise EnrolmentError(_shortfall(name, added, notes, new=not row, given=bool(recordings), refused=bool(refused)))
    if force and (meant := vetting.meant(takes)) and meant not in apart_from:  # two names would share their clips
        remedy = f"to correct {meant!r}, spell it so; for someone new, give 15 to 30 s of speech, or do not force it"
        raise EnrolmentError(f"{name}: nobody has that name yet, and it sounds like {meant!r}; {remedy}")
    notes[: len(refused)] = [f"{note}; {_FORCE}" for note in notes[: len(refused)]]
    notes += [f"{take.label}: {_CLIPPED}" for take in takes if take.is_clipped]
    overrules = (Kind.LEARNT, Kind.CORRECTION) if force else (Kind.LEARNT,)
    notes += vetting.copies(takes + repeated, overrules) + vetting.doubts(takes, vouched=force)

    now_vouched = [each for each in earlier if each.digest in {take.digest for take in takes}]
    entries = {vetting.key: voice.to_arrays()} if (voice := vetting.voiceprint(takes)) else {}
    addition = Addition(
        database, name, row, earlier, takes, kind, gender, ignored, now_vouched, entries, overrules, repeated
    )
    ids = addition.commit(ensemble)
    left_out = tuple(take.label for take in refused)
    return Enrolment(name, added, total, tuple(notes), tuple(ids), left_out, kind is Kind.CORRECTION)


def known_gender(ensemble: Ensemble, name: str, stated: str | None) -> str | None:
    if (gender := gender_word(stated)) and ensemble.gate and gender not in ensemble.groups:
        valid = choices(ensemble.gate.plugin.groups)
        raise GalleryError(f"{name}: the gate knows no gender {gender!r}; choose from {valid}, or leave it out")
    return gender


def _shortfall(name: str, added: float, notes: Sequence[str], *, new: bool, given: bool, refused: bool) -> str:
    needed = f"nobody has that name yet: a new person needs {MINIMUM_SECONDS:g} s" if new else "none was added"
    if refused:
        return "; ".join([f"{name}: nothing was enrolled", *notes[:3], _FORCE])
    found = f"{added:.1f} s of speech was found" if given else "no recordings were given"
    return "; ".join([f"{name}: {found}, and {needed}", *notes[:3], "give 15 to 30 s of their speech"])
