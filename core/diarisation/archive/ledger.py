"""What an archive remembers between runs, in one hidden SQLite file in its output folder."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from earmark.diarisation.archive.talk_time import TalkTime
from earmark.diarisation.labelling import is_guest
from earmark.errors import DiarisationError
from earmark.scoring.voiceprints import Voiceprint

FILE_NAME = ".earmark-archive"
_FORMAT = 1


@dataclass(frozen=True)
class Record:
    """One labelled recording."""

    audio: str
    """Its absolute path."""
    output: str
    """Its named RTTM, from the top of the output folder."""
    key: str
    """Of all that its results depend on."""
    files: list[str]
    """All of its results."""
    errors: list[str]
    talk: list[TalkTime]
    model: str
    guests: dict[str, Voiceprint]
    """By their label; only `model` can compare them."""
    last_guest: int
    """The highest number given so far. None is given twice, even after its guest has been enrolled."""
    stamp: list[int]
    """Of the audio in which the turns of `output` were found."""

    @property
    def unheard_guests(self) -> list[str]:
        """The labels of those who say too little for a voiceprint, in the order in which they were given."""
        labels = (each.speaker for each in self.talk if each.confidence is None and each.speaker not in self.guests)
        return sorted(filter(is_guest, labels), key=lambda label: (len(label), label))


class Ledger:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.records: dict[str, Record] = {}
        """By the recording's name."""
        self._names_by_file = defaultdict[str, set[str]](set)
        for name, record in connection.execute("SELECT name, record FROM recordings ORDER BY name"):
            self._index(os.fsdecode(name), _parsed(record))

    def keep(self, name: str, record: Record) -> None:
        text = json.dumps(asdict(record), default=np.ndarray.tolist)
        self._connection.execute("REPLACE INTO recordings VALUES (?, ?)", (os.fsencode(name), text))
        self._index(name, record)

    def _index(self, name: str, record: Record) -> None:
        for file in self.records[name].files if name in self.records else ():
            self._names_by_file[file].discard(name)
        for file in record.files:
            self._names_by_file[file].add(name)
        self.records[name] = record

    def owners_of(self, files: Iterable[str]) -> dict[str, Record]:
        """The records that have any of these among their results."""
        return {name: self.records[name] for file in files for name in self._names_by_file[file]}

    def digest_of(self, file: str) -> str | None:
        """Of what earmark last wrote under this name, for whichever recording."""
        query = "SELECT max(digest) FROM written WHERE name = ?"
        return self._connection.execute(query, (os.fsencode(file),)).fetchone()[0]

    def note_written(self, file: str, digest: str) -> None:
        self._connection.execute("REPLACE INTO written VALUES (?, ?)", (os.fsencode(file), digest))


@contextmanager
def open_ledger(folder: Path) -> Iterator[Ledger]:
    """It stays locked meanwhile, since two runs would give one number to two guests."""
    path = folder / FILE_NAME
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)  # it holds voiceprints
    except OSError as error:
        raise DiarisationError(f"{folder}: {error.strerror}; choose another folder to write to") from error
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as connection:
            connection.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA secure_delete = ON; PRAGMA journal_mode = TRUNCATE;"
                "BEGIN EXCLUSIVE; CREATE TABLE IF NOT EXISTS recordings (name BLOB PRIMARY KEY, record TEXT);"
                "CREATE TABLE IF NOT EXISTS written (name BLOB PRIMARY KEY, digest TEXT); COMMIT"
            )
            if connection.execute("PRAGMA user_version").fetchone()[0] > _FORMAT:
                raise DiarisationError(f"{path}: written by a newer earmark; upgrade, or choose another folder")
            connection.execute(f"PRAGMA user_version = {_FORMAT}")
            yield Ledger(connection)
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise DiarisationError(f"{folder}: another earmark is working in it; wait for that to end") from error
        raise DiarisationError(f"{path}: {error}; check the disk, or choose another folder to write to") from error


def _parsed(text: str) -> Record:
    fields = json.loads(text)
    guests = {label: _voiceprint(voice) for label, voice in fields["guests"].items()}
    return Record(**fields | {"talk": [TalkTime(*each) for each in fields["talk"]], "guests": guests})


def _voiceprint(fields: dict[str, Any]) -> Voiceprint:
    fields |= {key: np.array(value, np.float32) for key, value in fields.items() if isinstance(value, list)}
    return Voiceprint(**fields)
