"""Writes a gallery's audio as a folder per speaker, which `earmark enroll --from` reads back."""

import csv
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import chain, count
from pathlib import Path

from earmark import limits
from earmark.audio.flac import from_flac
from earmark.documents import StrPath, user_path
from earmark.errors import AudioError, GalleryError, warn
from earmark.gallery.carving import carve
from earmark.gallery.database import Database, Kind, SpeakerRow
from earmark.gallery.file import DamageError
from earmark.gallery.restoring import file_name
from earmark.names import name_key, to_cell

_UNLISTED = "unnamed"
_DRAFT = ".unfinished"  # hidden from `enroll --from`, so that part of an export cannot pass for a backup
_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[._=+@-]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.IGNORECASE)


def export(database: Database, folder: Path) -> list[str]:
    """Each row is read by itself, so that damage costs only what it touches. Returns a line on each loss."""
    with _writing(database.location, folder) as writer:
        with database.lenient(), database.transaction(writing=False):
            writer.write_listed(database)
        if writer.losses:
            with database.lock:  # closing a second handle on the file would release the locks of a transaction
                writer.write_unlisted()
    return _reported(database.path, writer.losses)


def rescue(gallery: StrPath, folder: StrPath) -> list[str]:
    """`Gallery.export` by the file's path, which also serves one that is too damaged to open."""
    path, folder = user_path(gallery), user_path(folder)
    try:
        database = Database(path)
    except DamageError:
        with _writing(path, folder) as writer:
            writer.write_unlisted()
        return _reported(path, ["its first page is damaged", *writer.losses])
    with closing(database):
        return export(database, folder)


def _reported(path: Path, losses: list[str]) -> list[str]:
    for line in (lines := [f"{path}: {loss}" for loss in losses]):
        warn(line)
    return lines


@contextmanager
def _writing(path: Path, folder: Path) -> Iterator[_Writer]:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise GalleryError(f"{folder}: it is not an empty folder, and nothing is overwritten; choose a new one")
    writer = _Writer(path, draft := folder / _DRAFT)
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        draft.mkdir(0o700)
        yield writer
        with open(folder / "speakers.csv", "x", encoding="utf-8-sig", newline="", opener=_for_owner) as file:
            csv.writer(file).writerows([["speaker", "gender", "folder", "ignored"], *writer.table])
        for written in list(draft.iterdir()):
            written.move_into(folder)
    except OSError as error:
        raise GalleryError(f"{folder}: {error.strerror}; export to another place") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _for_owner(path: str, flags: int) -> int:
    """Opens a new file that, like the gallery, only its owner can read."""
    return os.open(path, flags, 0o600)


def write_recording(path: Path, flac: bytes) -> None:
    try:
        with open(path, "xb", opener=_for_owner) as file:
            file.write(flac)
    except OSError as error:
        raise GalleryError(f"{path}: {error.strerror}; choose another place to write to") from error


class _Writer:
    def __init__(self, path: Path, folder: Path) -> None:
        self._path, self._folder = path, folder
        self._taken, self._names, self._written = {"speakers.csv"}, set[str](), set[bytes]()
        self.table: list[list[str]] = []
        self.losses: list[str] = []

    def write_listed(self, database: Database) -> None:
        by_speaker = defaultdict(list)
        try:
            for recording, speaker in database.salvage().items():
                by_speaker[speaker if isinstance(speaker, int) else 0].append(recording)
        except DamageError:
            self.losses.append("the list of recordings is damaged")
        kinds = self._later_kinds(database)
        for speaker, recordings in sorted(by_speaker.items()):
            place = self._place_of(row := self._speaker(database, speaker))
            for recording in recordings:
                try:
                    name = file_name(recording, kinds.get(recording, Kind.ENROLMENT))
                    self._write(place / name, database.flac(recording))
                except AudioError, GalleryError:
                    self.losses.append(f"recording {recording} of {row.name!r} is damaged")

    def _later_kinds(self, database: Database) -> dict[int, Kind]:
        with suppress(DamageError):
            return {each.id: each.kind for each in database.later_recordings()}
        self.losses.append("the list of corrections and learnt clips is damaged, so any are written as enrolment")
        return {}

    def write_unlisted(self) -> None:
        """Whose they are is not known, so they lie in no speaker's folder."""
        before = len(self._written)
        for flac in carve(self._path):
            with suppress(AudioError):
                if _signature(flac) not in self._written:
                    self._write(self._folder / f"{_UNLISTED}-{len(self._written) - before + 1:04}.flac", flac)
        if found := len(self._written) - before:
            self.losses.append(
                f"{found} whole recordings were found without their names, and may include any that are listed "
                f"as damaged: sort {_UNLISTED}-*.flac by ear, into a folder for each person"
            )

    def _write(self, path: Path, flac: bytes) -> None:
        from_flac(flac, "")  # which checks every frame
        with open(path, "xb", opener=_for_owner) as file:
            file.write(flac)
        self._written.add(_signature(flac))

    def _speaker(self, database: Database, number: int) -> SpeakerRow:
        with suppress(DamageError):
            row = database.speaker(number)
            if row and isinstance(row.name, str) and row.name.strip("\0") and isinstance(row.gender, str | None):
                return row
        self.losses.append(f"a name is damaged, so its recordings are under 'speaker {number}'")
        return SpeakerRow(number, f"speaker {number}", None)

    def _distinct(self, name: str) -> str:
        """A gallery of format 1 may hold both Sam and sam, whom enrolling the export would make one person."""
        names = chain([name], (f"{name[: limits.NAME_LENGTH - 8]} ({number})" for number in count(2)))
        if (free := next(each for each in names if name_key(each) not in self._names)) != name:
            warn(f"{self._path}: {name!r} is exported as {free!r}, since it would be taken for an earlier name")
        self._names.add(name_key(free))
        return free

    def _place_of(self, row: SpeakerRow) -> Path:
        """A new folder. Any file system must accept its name, also one that ignores case or Unicode form."""
        place = _UNSAFE.sub("~", row.name[:60])
        while name_key(place) in self._taken:
            place += "~"
        self._taken.add(name_key(place))
        name = self._distinct(row.name)
        self.table.append([to_cell(name), to_cell(row.gender or ""), place, "yes" if row.ignored else ""])
        (self._folder / place).mkdir(0o700)
        return self._folder / place


def _signature(flac: bytes) -> bytes:
    """A FLAC file's first block, which holds its length and the MD5 of its samples."""
    return flac[:42]
