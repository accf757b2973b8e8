"""Corrections and learnt clips say so in the names that `export` gives them, and come back as what they were."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from earmark.audio.encoded import name_of
from earmark.audio.entrance import Audio
from earmark.gallery.addition import Addition
from earmark.gallery.database import Kind
from earmark.gallery.editing import MOST_LEARNT
from earmark.gallery.enrolment import Enrolment
from earmark.gallery.resident import Resident
from earmark.gallery.takes import Take, read_takes
from earmark.limits import CORRECTION_SECONDS

_LATER_FILE = re.compile(rf"\d{{6,}}-({Kind.CORRECTION}|{Kind.LEARNT})\.flac")
_MISNAMED = "left out, as it is not the short clip that its name says; rename it to enrol it"


def file_name(recording: int, kind: Kind) -> str:
    return f"{recording:06}.flac" if kind is Kind.ENROLMENT else f"{recording:06}-{kind}.flac"


def _kind_of(audio: Audio) -> Kind:
    later = _LATER_FILE.fullmatch(Path(name_of(audio) or "").name)
    return Kind(later[1]) if later else Kind.ENROLMENT


def enroll_restoring(
    resident: Resident, recordings: Sequence[Audio], enroll: Callable[[Sequence[Audio]], Enrolment]
) -> Enrolment:
    """`enroll` the other recordings, and then restore the later clips. With no others, they are the enrolment."""
    files = {kind: [each for each in recordings if _kind_of(each) is kind] for kind in Kind}
    if len(enrolled := files.pop(Kind.ENROLMENT)) in (0, len(recordings)):
        return enroll(recordings)
    estimator = resident.ensemble().estimator
    later = {kind: read_takes(estimator, each, None, known=()) for kind, each in files.items()}  # a bad one stops all
    enrolment = enroll(enrolled)
    for kind, (takes, notes, _) in later.items():
        clips = [take.as_clip(estimator) for take in takes]
        misnamed = [clip.label for clip in clips if not 0 < clip.seconds <= CORRECTION_SECONDS]
        warnings = *enrolment.warnings, *notes, *(f"{label}: {_MISNAMED}" for label in misnamed)
        enrolment = replace(enrolment, warnings=warnings, left_out=(*enrolment.left_out, *misnamed))
        enrolment = _restore(resident, enrolment, [clip for clip in clips if clip.label not in misnamed], kind)
    return enrolment


def _restore(resident: Resident, enrolment: Enrolment, takes: Sequence[Take], kind: Kind) -> Enrolment:
    """Add later clips to the person who has just been enrolled. They were screened when they first came."""
    row = (database := resident.database).get(enrolment.name)
    earlier = database.recordings(row.id)
    known = {each.digest for each in earlier}
    new = [take for take in takes if take.digest not in known]
    if kind is Kind.LEARNT:
        del new[MOST_LEARNT - sum(each.kind is kind for each in earlier) :]
    if not new:
        return enrolment
    ids = Addition(database, row.name, row, earlier, new, kind).commit(resident.ensemble())
    vouched = sum(take.seconds for take in new) if kind is Kind.CORRECTION else 0
    return replace(
        enrolment,
        added_seconds=enrolment.added_seconds + vouched,
        total_seconds=enrolment.total_seconds + vouched,
        recordings=(*enrolment.recordings, *ids),
    )
