"""The rows of a gallery: its speakers, their recordings and the cache. It imports nothing heavy."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple

from earmark.errors import GalleryError, NotEnrolledError, choices
from earmark.gallery.file import DamageError, GalleryFile
from earmark.names import clean_name, name_key

_SOURCE_LENGTH = 1000
_SPEAKERS = "SELECT id, name, gender, ignored, changed FROM speakers"
_RECORDINGS = """
    SELECT id, speaker, seconds, added, source, coalesce(kind, 'enrolment'), digest
    FROM recordings LEFT JOIN origins ON recording = id
"""


class Kind(StrEnum):
    """How a recording came into the gallery."""

    ENROLMENT = "enrolment"
    CORRECTION = "correction"
    LEARNT = "learnt"


class SpeakerRow(NamedTuple):
    id: int
    name: str
    gender: str | None
    ignored: bool = False
    changed: int = 0
    """The revision of the gallery at which this person last changed."""


class Recording(NamedTuple):
    id: int
    speaker_id: int
    seconds: float
    """Of speech."""
    added: datetime | None
    """In UTC. None if earmark 0.1.0 added it."""
    source: str | None
    """The file that it came from, or whatever the caller called it."""
    kind: Kind
    digest: str

    def to_dict(self) -> dict[str, Any]:
        facts = {"id": self.id, "added": self.added and self.added.isoformat(), "seconds": round(self.seconds, 1)}
        return facts | {"source": self.source, "kind": self.kind.value}


class Database(GalleryFile):
    """What writes speakers or recordings must run inside a `change`."""

    def speakers(self, changed_after: int = -1) -> list[SpeakerRow]:
        """In the order of enrolment."""
        return sorted(map(SpeakerRow._make, self._select(f"{_SPEAKERS} WHERE changed > ?", changed_after)))

    def speaker(self, number: int) -> SpeakerRow | None:
        return next(map(SpeakerRow._make, self._select(f"{_SPEAKERS} WHERE id = ?", number)), None)

    def speaker_count(self) -> int:
        return self._select("SELECT count(*) FROM speakers")[0][0]

    def last_changes(self) -> dict[int, int]:
        """Each speaker's `changed`, by id."""
        return dict(self._select("SELECT id, changed FROM speakers"))

    def namesakes(self, name: str) -> list[SpeakerRow]:
        """Whoever has this name, in any case, spacing or Unicode form. Only 0.1.0 let there be more than one."""
        rows = map(SpeakerRow._make, self._select(f"{_SPEAKERS} WHERE bucket = name_bucket(?)", clean_name(name)))
        return [row for row in rows if name_key(row.name) == name_key(name)]

    def find(self, name: str) -> SpeakerRow | None:
        rows = self.namesakes(name)
        if len(found := [row for row in rows if row.name == clean_name(name)] or rows) > 1:
            exact = choices(repr(row.name) for row in rows)
            raise GalleryError(f"{self.path}: {name!r} could be any of {exact}; give the exact name, or merge them")
        return found[0] if found else None

    def get(self, name: str) -> SpeakerRow:
        if (row := self.find(name)) is None:
            enrolled = choices(row.name for row in self.speakers())
            raise NotEnrolledError(f"{self.path}: nobody called {name!r} is enrolled; the names are {enrolled}")
        return row

    def add_speaker(self, name: str) -> int:
        self._run("INSERT INTO speakers (name) VALUES ('')")
        self.update_speaker(SpeakerRow(number := self._value("SELECT last_insert_rowid()"), name, None))
        return number

    def update_speaker(self, row: SpeakerRow) -> None:
        """It also tells open galleries to load this person again."""
        self._run(
            """UPDATE speakers SET name = ?2, bucket = name_bucket(?2), gender = ?3, ignored = ?4,
                changed = (SELECT max(revision) FROM state) WHERE id = ?1""",
            *row[:4],
        )

    def remove_speaker(self, speaker: int) -> None:
        self._run("DELETE FROM speakers WHERE id = ?", speaker)

    def _recordings(self, condition: str, *values: object) -> list[Recording]:
        rows = self._select(f"{_RECORDINGS} WHERE {condition} ORDER BY id", *values)
        try:
            return [
                Recording(
                    number, speaker, float(seconds), added and datetime.fromisoformat(added), source, Kind(kind), digest
                )
                for number, speaker, seconds, added, source, kind, digest in rows
            ]
        except (TypeError, ValueError) as error:
            raise self.damage() from error

    def recordings(self, speaker: int | None = None) -> list[Recording]:
        """One person's or everyone's, oldest first."""
        return self._recordings("1") if speaker is None else self._recordings("speaker = ?", speaker)

    def later_recordings(self) -> list[Recording]:
        """Everyone's corrections and learnt clips."""
        return self._recordings("id IN (SELECT recording FROM origins WHERE kind != 'enrolment')")

    def recording(self, row: SpeakerRow, number: int) -> Recording:
        theirs = {each.id: each for each in self.recordings(row.id)}
        if isinstance(number, bool) or number not in list(theirs):
            valid = choices(theirs)
            raise NotEnrolledError(f"{self.path}: {row.name!r} has no recording {number!r}; the ids are {valid}")
        return theirs[number]

    def copies(self, digest: str) -> list[Recording]:
        """The recordings with this very audio."""
        return self._recordings("substr(digest, 1, 2) = substr(?1, 1, 2) AND digest = ?1", digest)

    def digests(self) -> dict[str, str]:
        """The digest of every recording, with the name of its speaker."""
        return dict(self._run("SELECT digest, name FROM recordings JOIN speakers ON speaker = speakers.id"))

    def flac(self, recording: int) -> bytes:
        if not (rows := self._run("SELECT CAST(flac AS BLOB) FROM recordings WHERE id = ?", recording)):
            raise NotEnrolledError(f"{self.path}: recording {recording} was removed meanwhile; try again")
        return rows[0][0] or b""

    def add_recording(
        self, speaker: int, digest: str, seconds: float, flac: bytes, kind: Kind, source: str | None = None
    ) -> int:
        columns = "recordings (speaker, digest, seconds, flac)"
        self._run(f"INSERT INTO {columns} VALUES (?, ?, ?, ?)", speaker, digest, seconds, flac)
        number, now = self._value("SELECT last_insert_rowid()"), datetime.now(UTC).isoformat(timespec="seconds")
        source = source and source.encode(errors="backslashreplace").decode()[-_SOURCE_LENGTH:]
        self._run("INSERT INTO origins (recording, kind, added, source) VALUES (?, ?, ?, ?)", number, kind, now, source)
        return number

    def move_recording(self, recording: int, speaker: int) -> None:
        self._run("UPDATE recordings SET speaker = ? WHERE id = ?", speaker, recording)

    def remove_recording(self, recording: int) -> None:
        self._run("DELETE FROM recordings WHERE id = ?", recording)

    def salvage(self) -> dict[int, int | None]:
        """The id of every recording that has left a trace, with its speaker's where that can be read."""
        for path in ("NOT INDEXED", "INDEXED BY recordings_by_speaker"):
            with suppress(DamageError):
                return dict(sorted(self._run(f"SELECT id, speaker FROM recordings {path}")))
        found: dict[int, int | None] = {}
        for number in range(1, 1 + self._value("SELECT seq FROM sqlite_sequence WHERE name = 'recordings'")):
            try:
                found.update(self._run("SELECT id, speaker FROM recordings WHERE id = ?", number))
            except DamageError:
                found[number] = None
        return found

    def cached(self, key: str, speakers: Iterable[int] | None = None) -> list[tuple[int | None, bool, bytes]]:
        """(speaker, shared, content) for everyone, or for these."""
        sql = "SELECT speaker, shared, arrays FROM cache WHERE key = ?"
        if speakers is None:
            return self._run(sql, key)
        return [row for speaker in speakers for row in self._run(f"{sql} AND speaker = ?", key, speaker)]

    def cached_of(self, speaker: int) -> dict[str, bytes]:
        """What owes nothing to anyone else, by key."""
        return dict(self._run("SELECT key, arrays FROM cache WHERE speaker = ? AND NOT shared", speaker))

    def cache(self, key: str, speaker: int | None, arrays: bytes, *, shared: bool) -> None:
        self._run("DELETE FROM cache WHERE key = ? AND speaker IS ?", key, speaker)
        self._run("INSERT INTO cache (key, speaker, shared, arrays) VALUES (?, ?, ?, ?)", key, speaker, shared, arrays)

    def forget_models_of(self, speaker: int, prefix: str = "") -> None:
        self._run("DELETE FROM cache WHERE speaker = ?1 AND substr(key, 1, length(?2)) = ?2", speaker, prefix)

    def forget_models_except(self, beginning: str, endings: tuple[str, ...]) -> None:
        """Drop people's models whose keys begin and end otherwise: older plugins made them."""
        for (key,) in self._run("SELECT DISTINCT key FROM cache WHERE speaker IS NOT NULL"):
            if not (str(key).startswith(beginning) or str(key).endswith(endings)):
                self._run("DELETE FROM cache WHERE key = ?", key)
