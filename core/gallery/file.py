"""A gallery's SQLite file: opening it, transactions, locks and damage. It imports nothing heavy."""

import os
import sqlite3
import threading
import time
import weakref
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from earmark.errors import GalleryError
from earmark.gallery import schema
from earmark.gallery.carving import holds_recordings
from earmark.names import name_key

_CHECK = "SELECT * FROM pragma_integrity_check(?)"
# The step is random, so that neither another gallery nor a copy that has gone its own way reaches the same number.
_NEXT_REVISION = "UPDATE state SET revision = revision + 1 + (random() & 0xFFFFFF)"
_PATIENCE_SECONDS = 600
_ATTEMPT_SECONDS = 0.2  # SQLite is deaf to Ctrl-C while it waits for a lock, so it waits in short spells
_DAMAGED = "the gallery is damaged; restore a copy, or rescue its audio with `earmark export`"
_FOREIGN = "not an earmark gallery; check the path"
_FAULTS = {
    "SQLITE_READONLY": "the gallery or its folder is read-only, so nothing was changed; make it writable",
    "SQLITE_READONLY_DBMOVED": "the file was moved or replaced, so nothing was changed; open the gallery again",
    "SQLITE_FULL": "the disk is full, so nothing was changed; free some space",
    "SQLITE_IOERR": "the disk is full or failing, so nothing was changed; free some space",
    "SQLITE_BUSY": "another program keeps the gallery locked; close it and try again",
    "SQLITE_CANTOPEN": "the gallery cannot be opened; check the path and its permissions",
}


class DamageError(GalleryError):
    """Part of the file cannot be read."""


def _code(error: sqlite3.Error) -> str:
    """SQLite's primary result code, without what the extended one adds."""
    return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])


def _name_bucket(name: str) -> int:
    return zlib.crc32(name_key(name).encode(errors="replace")) & 0xFF


class GalleryFile:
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
        self.location = path.absolute()
        """Where it lies, whatever becomes of the working folder. `path` is for messages."""
        self._connect(setup)

    def _connect(self, setup: Mapping[str, bytes] | None = None) -> None:
        with self._faults():
            self._status: os.stat_result | None = self.location.stat()  # first, or a newer file could go unnoticed
            # By path, since a URI cannot name a Windows share. SQLite falls back to reading by itself.
            self._connection = sqlite3.connect(
                self.location.resolve(), timeout=_ATTEMPT_SECONDS, isolation_level=None, check_same_thread=False
            )
        self._close = weakref.finalize(self, self._connection.close)
        self._close.atexit = False
        self._connection.create_function("name_bucket", 1, _name_bucket, deterministic=True)
        for pragma in ("secure_delete = ON", "foreign_keys = ON", "trusted_schema = OFF"):
            self._run(f"PRAGMA {pragma}")
        if setup is not None and self._is_blank():
            self._initialise(setup)
        with self.lenient():  # or a file that was cut short could not be opened to rescue it
            if self._value("PRAGMA application_id") != schema.APPLICATION_ID:
                raise self._unrecognised()
            if (found := self._format()) > schema.FORMAT:
                newer = f"a newer earmark wrote it (format {found}, not {schema.FORMAT})"
                raise GalleryError(f"{self.path}: {newer}; upgrade earmark")

    def _follow_path(self) -> None:
        """Take up a file that was moved over this one, as rsync does. SQLite would go on reading the old one."""
        if not self._was_replaced():
            return
        with self._faults():
            if not self._connection.in_transaction and self._was_replaced():  # another thread may have come first
                self._close()
                try:
                    self._connect()
                except GalleryError:
                    self._status = None  # so that it is refused the next time too
                    raise

    def _was_replaced(self) -> bool:
        try:
            status = self.location.stat()
        except OSError:  # nothing has taken its place
            return False
        return not (self._status and os.path.samestat(status, self._status))

    def _format(self) -> int:
        return self._value("PRAGMA user_version")

    def _is_blank(self) -> bool:
        return not self._value("SELECT count(*) FROM sqlite_master")

    def _initialise(self, setup: Mapping[str, bytes]) -> None:
        with self.transaction():
            if self._is_blank():  # another writer may have come first
                with suppress(OSError):  # a memory card or a share may have no owners
                    self.location.chmod(0o600)
                self._run_all(schema.FORMAT_1)
                self._run_all(schema.UPGRADE)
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
            if _code(error) == "SQLITE_NOTADB":
                raise self._unrecognised() from error
            if fault := _FAULTS.get(getattr(error, "sqlite_errorname", "")) or _FAULTS.get(_code(error)):
                raise GalleryError(f"{self.path}: {fault}") from error
            raise self.damage() from error

    def _unrecognised(self) -> GalleryError:
        """A gallery that has lost its header still has its recordings."""
        return self.damage() if holds_recordings(self.location) else GalleryError(f"{self.path}: {_FOREIGN}")

    def damage(self) -> DamageError:
        return DamageError(f"{self.path}: {_DAMAGED}")

    def _run(self, sql: str, *values: object) -> list[Any]:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with self._faults():
            while True:
                try:
                    return self._connection.execute(sql, values).fetchall()
                except sqlite3.OperationalError as error:
                    if _code(error) != "SQLITE_BUSY" or time.monotonic() > deadline:
                        raise

    def _run_all(self, statements: str) -> None:
        for statement in statements.split(";"):
            self._run(statement)

    def _select(self, sql: str, *values: object) -> list[Any]:
        """A query on the tables of the present format, whichever format the file has."""
        self._follow_path()
        return self._run(sql if self._format() == schema.FORMAT else schema.AS_IF_UPGRADED + sql, *values)

    def _value(self, sql: str, *values: object) -> Any:
        return self._run(sql, *values)[0][0]

    @contextmanager
    def transaction(self, *, writing: bool = True) -> Iterator[None]:
        """All of it happens or none does, on a gallery that nobody else changes meanwhile."""
        self._follow_path()
        with self._faults(), self._connection:  # which rolls back on any exception
            self._run("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield
            self._run("COMMIT" if writing else "ROLLBACK")  # after damage was met, even a reader cannot commit

    @contextmanager
    def change(self) -> Iterator[None]:
        """A transaction that alters who is enrolled, and so drops whatever was fitted on everyone."""
        self._wipe_lost_pages()
        with self.transaction():
            if self._format() < schema.FORMAT:
                self._run_all(schema.UPGRADE)
            self._run("DELETE FROM cache WHERE shared")
            self._run(_NEXT_REVISION)
            yield

    def apply[T](self, edit: Callable[[], T]) -> T:
        """Run `edit` as one `change`; again, if it ran into damage that could be healed."""
        try:
            with self.change():
                return edit()
        except DamageError:
            if not self.heal():
                raise
        with self.change():
            return edit()

    @contextmanager
    def lenient(self) -> Iterator[None]:
        """Meanwhile SQLite reads what there is of a file that was cut short, and lets its schema be edited."""
        with self.lock:
            self._run("PRAGMA writable_schema = ON")
            try:
                yield
            finally:
                self._run("PRAGMA writable_schema = RESET")

    def heal(self) -> bool:
        """Replace the cache with an empty one, if all else is whole and the file can be written."""
        try:
            with self.transaction():
                tables = self._run("SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'cache'")
                whole = {name for (name,) in tables if self._value(_CHECK, name) == "ok"}
                if len(whole) < len(tables) or not whole >= {"state", "setup", "speakers", "recordings"}:
                    return False
                with self.lenient():  # DROP TABLE would have to read the damaged pages
                    self._run("DELETE FROM sqlite_master WHERE tbl_name = 'cache'")
                self._run_all(schema.CACHE)
                self._run("CREATE TABLE IF NOT EXISTS unwiped (unused)")
            self._wipe_lost_pages()
        except GalleryError:
            return False
        return True

    def _wipe_lost_pages(self) -> None:
        """The pages of a replaced cache belong to no table, so a removal would leave its person's models in them."""
        with self.lock:
            if self._run("SELECT 1 FROM sqlite_master WHERE name = 'unwiped'"):
                self._run("VACUUM")
                self._run("DROP TABLE IF EXISTS unwiped")

    def delete_if_unused(self) -> None:
        """Undo the creation, if this object did it and nothing has been changed since."""
        if not self.created:
            return
        try:
            with self.transaction():  # so that nobody can enrol into a file that is about to go
                if not self.revision():
                    self.location.unlink()
        except PermissionError:  # Windows deletes no file that is open, whether here or in another program
            self.close()
            with suppress(PermissionError):
                self.location.unlink()

    def close(self) -> None:
        with self.lock:
            self._close()

    def last_written(self) -> int:
        """In nanoseconds, for a worker that is about to open the file by its location."""
        try:
            return self.location.stat().st_ctime_ns
        except OSError as error:
            raise GalleryError(f"{self.path}: {error.strerror}, so no worker can open it; use jobs=1") from error

    def revision(self) -> int:
        self._follow_path()
        return self._value("SELECT max(revision) FROM state")

    def setup(self) -> dict[str, bytes]:
        return dict(self._select("SELECT name, content FROM setup ORDER BY name"))

    def replace_setup(self, setup: Mapping[str, bytes]) -> None:
        self._run("DELETE FROM cache WHERE key NOT GLOB ?", f"{schema.VOICEPRINT}*")
        self._run("DELETE FROM setup")
        self._run("UPDATE speakers SET changed = (SELECT max(revision) FROM state)")
        for name, content in setup.items():
            self._run("INSERT INTO setup VALUES (?, ?)", name, content)
