"""The gallery's SQLite file. It deals in rows and bytes, and imports nothing heavy."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from earmark.errors import GalleryError, choices

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"earm")
_PATIENCE_SECONDS = 600
_ATTEMPT_SECONDS = 0.2  # SQLite is deaf to Ctrl-C while it waits for a lock, so it waits in short spells

# `secure_delete` wipes what is deleted, but not the copies that SQLite leaves behind when it moves rows
# between pages. A page's worth of padding pushes all that is personal onto overflow pages, which never move.
_PADDING = "padding BLOB DEFAULT (zeroblob(4096))"
_SCHEMA = f"""
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT};
    CREATE TABLE state (revision INTEGER NOT NULL);
    INSERT INTO state VALUES (0);
    CREATE TABLE setup (name TEXT PRIMARY KEY, content BLOB NOT NULL);
    CREATE TABLE speakers (id INTEGER PRIMARY KEY AUTOINCREMENT, {_PADDING}, name TEXT NOT NULL, gender TEXT);
    CREATE TABLE recordings (
        id INTEGER PRIMARY KEY AUTOINCREMENT, speaker INTEGER NOT NULL REFERENCES speakers ON DELETE CASCADE,
        {_PADDING}, digest TEXT NOT NULL, seconds REAL NOT NULL, flac BLOB NOT NULL);
    CREATE INDEX recordings_by_speaker ON recordings (speaker);
    CREATE TABLE cache (
        key TEXT NOT NULL, speaker INTEGER REFERENCES speakers ON DELETE CASCADE, shared INTEGER NOT NULL,
        {_PADDING}, arrays BLOB NOT NULL);
    CREATE INDEX cache_by_key ON cache (key, speaker);
    CREATE INDEX cache_by_speaker ON cache (speaker);
    CREATE INDEX cache_of_everyone ON cache (shared) WHERE shared
"""
_FAULTS = {
    "SQLITE_NOTADB": "not an earmark gallery; check the path",
    "SQLITE_CORRUPT": "the gallery is damaged; restore a copy, or rescue its audio with `earmark export`",
    "SQLITE_READONLY": "the gallery or its folder is read-only, so nothing was changed; make it writable",
    "SQLITE_FULL": "the disk is full, so nothing was changed; free some space",
    "SQLITE_IOERR": "the disk is full or failing, so nothing was changed; free some space",
    "SQLITE_BUSY": "another program keeps the gallery locked; close it and try again",
    "SQLITE_CANTOPEN": "the gallery cannot be opened; check the path and its permissions",
}


def _code(error: sqlite3.Error) -> str:
    """SQLite's primary result code, without what the extended one adds."""
    return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])


class SpeakerRow(NamedTuple):
    id: int
    name: str
    gender: str | None


class RecordingRow(NamedTuple):
    digest: str
    seconds: float
    """Of speech."""
    flac: bytes


class Database:
    """Threads may share one. Given `setup`, a missing gallery is created with it, and `created` says so."""

    def __init__(self, path: Path, setup: Mapping[str, bytes] | None = None) -> None:
        self.path, self.lock, self.created = path, threading.RLock(), False
        if setup is not None and not path.exists():
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
            except OSError as error:
                raise GalleryError(f"{path}: {error.strerror}; choose another place for the gallery") from error
        if not path.is_file():
            raise GalleryError(f"{path}: there is no such gallery; `earmark enroll` or Gallery.create makes one")
        with self._faults():
            # By path, since a URI cannot name a Windows share. SQLite falls back to reading by itself.
            self._connection = sqlite3.connect(
                path.resolve(), timeout=_ATTEMPT_SECONDS, isolation_level=None, check_same_thread=False
            )
        weakref.finalize(self, self._connection.close).atexit = False
        for pragma in ("secure_delete = ON", "foreign_keys = ON", "trusted_schema = OFF"):
            self._run(f"PRAGMA {pragma}")
        if setup is not None and self._is_blank():
            self._initialise(setup)
        if self._value("PRAGMA application_id") != _APPLICATION_ID:
            raise GalleryError(f"{path}: {_FAULTS['SQLITE_NOTADB']}")
        if (found := self._value("PRAGMA user_version")) > FORMAT:
            raise GalleryError(f"{path}: a newer earmark wrote it (format {found}, not {FORMAT}); upgrade earmark")

    def _is_blank(self) -> bool:
        return not self._value("SELECT count(*) FROM sqlite_master")

    def _initialise(self, setup: Mapping[str, bytes]) -> None:
        with self.transaction():
            if self._is_blank():  # another writer may have come first
                with suppress(OSError):  # a memory card or a share may have no owners
                    self.path.chmod(0o600)
                for statement in _SCHEMA.split(";"):
                    self._run(statement)
                self.replace_setup(setup)
                self.created = True

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            with self.lock:
                yield
        except sqlite3.ProgrammingError as error:
            raise GalleryError(f"{self.path}: {error} Open the gallery again.") from error
        except sqlite3.Error as error:
            raise GalleryError(f"{self.path}: {_FAULTS.get(_code(error), _FAULTS['SQLITE_CORRUPT'])}") from error

    def _run(self, sql: str, *values: object) -> list[Any]:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with self._faults():
            while True:
                try:
                    return self._connection.execute(sql, values).fetchall()
                except sqlite3.OperationalError as error:
                    if _code(error) != "SQLITE_BUSY" or time.monotonic() > deadline:
                        raise

    def _value(self, sql: str, *values: object) -> Any:
        return self._run(sql, *values)[0][0]

    @contextmanager
    def transaction(self, *, writing: bool = True) -> Iterator[None]:
        """All of it happens or none does, on a gallery that nobody else changes meanwhile."""
        with self._faults(), self._connection:  # which rolls back on any exception
            self._run("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield
            self._run("COMMIT")

    @contextmanager
    def change(self) -> Iterator[None]:
        """A transaction that alters who is enrolled, and so drops whatever was fitted on everyone."""
        with self.transaction():
            self._run("DELETE FROM cache WHERE shared")
            self._run("UPDATE state SET revision = revision + 1")
            yield

    def delete_if_unused(self) -> None:
        """Undo the creation, if this object did it and nothing has been changed since."""
        if not self.created:
            return
        try:
            with self.transaction():  # so that nobody can enrol into a file that is about to go
                if not self.revision():
                    self.path.unlink()
        except PermissionError:  # Windows deletes no file that is open, whether here or in another program
            self.close()
            with suppress(PermissionError):
                self.path.unlink()

    def close(self) -> None:
        with self.lock:
            self._connection.close()

    def revision(self) -> int:
        return self._value("SELECT max(revision) FROM state")

    def setup(self) -> dict[str, bytes]:
        return dict(self._run("SELECT name, content FROM setup ORDER BY name"))

    def replace_setup(self, setup: Mapping[str, bytes]) -> None:
        self._run("DELETE FROM cache")
        self._run("DELETE FROM setup")
        for name, content in setup.items():
            self._run("INSERT INTO setup VALUES (?, ?)", name, content)

    def speakers(self) -> list[SpeakerRow]:
        return [SpeakerRow(*row) for row in self._run("SELECT id, name, gender FROM speakers ORDER BY id")]

    def find(self, name: str) -> SpeakerRow | None:
        rows = self._run("SELECT id, name, gender FROM speakers WHERE name = ?", name)
        return SpeakerRow(*rows[0]) if rows else None

    def get(self, name: str) -> SpeakerRow:
        if (row := self.find(name)) is None:
            enrolled = choices(row.name for row in self.speakers())
            raise GalleryError(f"{self.path}: nobody called {name!r} is enrolled; the names are {enrolled}")
        return row

    def totals(self) -> dict[int, tuple[int, float]]:
        """Each speaker's number of recordings and seconds of speech."""
        rows = self._run("SELECT speaker, count(*), sum(seconds) FROM recordings GROUP BY speaker")
        return {speaker: (count, seconds) for speaker, count, seconds in rows}

    def add_speaker(self, name: str) -> int:
        self._run("INSERT INTO speakers (name) VALUES (?)", name)
        return self._value("SELECT last_insert_rowid()")

    def update_speaker(self, row: SpeakerRow) -> None:
        self._run("UPDATE speakers SET name = ?, gender = ? WHERE id = ?", row.name, row.gender, row.id)

    def remove_speaker(self, speaker: int) -> None:
        self._run("DELETE FROM speakers WHERE id = ?", speaker)

    def recordings(self, speaker: int) -> list[RecordingRow]:
        rows = self._run("SELECT digest, seconds, flac FROM recordings WHERE speaker = ? ORDER BY id", speaker)
        return [RecordingRow(*row) for row in rows]

    def digests(self) -> dict[str, str]:
        """The digest of every recording, with the name of its speaker."""
        return dict(self._run("SELECT digest, name FROM recordings JOIN speakers ON speaker = speakers.id"))

    def add_recordings(self, speaker: int, recordings: Iterable[RecordingRow]) -> None:
        self._run("DELETE FROM cache WHERE speaker = ?", speaker)
        for row in recordings:
            self._run("INSERT INTO recordings (speaker, digest, seconds, flac) VALUES (?, ?, ?, ?)", speaker, *row)

    def cached(self, key: str) -> dict[int | None, bytes]:
        return dict(self._run("SELECT speaker, arrays FROM cache WHERE key = ?", key))

    def cache(self, key: str, speaker: int | None, arrays: bytes, *, shared: bool) -> None:
        self._run("DELETE FROM cache WHERE key = ? AND speaker IS ?", key, speaker)
        self._run("INSERT INTO cache (key, speaker, shared, arrays) VALUES (?, ?, ?, ?)", key, speaker, shared, arrays)

    def forget_models_except(self, endings: tuple[str, ...]) -> None:
        """Drop people's models whose keys end otherwise: older plugins made them."""
        for (key,) in self._run("SELECT DISTINCT key FROM cache WHERE speaker IS NOT NULL"):
            if not key.endswith(endings):
                self._run("DELETE FROM cache WHERE key = ?", key)
