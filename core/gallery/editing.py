"""Changes to who is enrolled that need no audio and no plugin. Each runs inside a `Database.change`."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter

from earmark.errors import GalleryError, choices
from earmark.fitting.corrections import LATER
from earmark.gallery.database import Database, Kind, Recording, SpeakerRow
from earmark.limits import MINIMUM_SECONDS
from earmark.names import clean_name

MOST_LEARNT = 20  # clips of one person


def rename(database: Database, old: str, new: str) -> None:
    row = database.get(old)
    if taken := [other for other in database.namesakes(new) if other.id != row.id]:
        remedy = "choose another name, or merge the two if they are one person"
        raise GalleryError(f"{database.path}: {taken[0].name!r} is already enrolled; {remedy}")
    database.update_speaker(row._replace(name=clean_name(new)))


def set_ignored(database: Database, name: str, ignored: bool) -> None:
    database.update_speaker(database.get(name)._replace(ignored=ignored))


def merge(database: Database, name: str, into: str) -> None:
    source, target = database.get(name), database.get(into)
    if source == target:
        raise GalleryError(f"{database.path}: {name!r} and {into!r} are already one person; give two names")
    if source.ignored != target.ignored:
        ignored, named = (source, target) if source.ignored else (target, source)
        raise GalleryError(
            f"{database.path}: {ignored.name!r} is ignored and {named.name!r} is not; "
            "if they are one voice, first ignore both or neither"
        )
    known = {each.digest: each for each in database.recordings(target.id)}
    for recording in database.recordings(source.id):
        copy = known.get(recording.digest)
        if copy and list(Kind).index(copy.kind) <= list(Kind).index(recording.kind):
            continue
        if copy:  # the one with the stronger claim stays
            database.remove_recording(copy.id)
        database.move_recording(recording.id, target.id)
    database.remove_speaker(source.id)
    for recording in [each for each in database.recordings(target.id) if each.kind is Kind.LEARNT][:-MOST_LEARNT]:
        database.remove_recording(recording.id)
    database.forget_models_of(target.id)
    database.update_speaker(target._replace(gender=target.gender or source.gender))


def remove(database: Database, name: str, numbers: Iterable[int] | None) -> None:
    row = database.get(name)
    if numbers is None:
        return database.remove_speaker(row.id)
    going = [database.recording(row, number) for number in numbers]
    if not (rest := [each for each in database.recordings(row.id) if each not in going]):
        return database.remove_speaker(row.id)
    enrolled = sum(each.seconds for each in rest if each.kind is Kind.ENROLMENT)
    if enrolled < MINIMUM_SECONDS and (needed := [each.id for each in going if each.kind is Kind.ENROLMENT]):
        raise GalleryError(
            f"{database.path}: without recording {choices(needed)}, {row.name!r} would have under "
            f"{MINIMUM_SECONDS:g} s of enrolment; enrol more first, or remove the person"
        )
    return drop_recordings(database, row, going)


def unlearn(database: Database, name: str | None) -> int:
    later = database.later_recordings() if name is None else database.recordings(database.get(name).id)
    learnt = sorted((each for each in later if each.kind is Kind.LEARNT), key=attrgetter("speaker_id"))
    for speaker, theirs in groupby(learnt, attrgetter("speaker_id")):
        if row := database.speaker(speaker):
            drop_recordings(database, row, list(theirs))
    return len(learnt)


def drop_recordings(database: Database, row: SpeakerRow, recordings: Sequence[Recording]) -> None:
    """With all that was derived from them."""
    for recording in recordings:
        database.remove_recording(recording.id)
    database.forget_models_of(row.id, LATER if all(each.kind is Kind.LEARNT for each in recordings) else "")
    database.update_speaker(row)
