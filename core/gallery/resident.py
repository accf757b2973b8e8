"""What an open gallery holds in memory, and how that follows the file: only those who changed are read again."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from earmark.arrays import Arrays
from earmark.config.ensemble import Ensemble
from earmark.errors import EarmarkError, GalleryError
from earmark.fitting.fit import fit
from earmark.fitting.people import Person
from earmark.gallery import storage
from earmark.gallery.database import Database
from earmark.plugin.registry import Registry
from earmark.progress import Progress, silent
from earmark.scoring.identifier import Identifier

_Held = dict[str, tuple[dict[int | None, Arrays], set[int]]]
"""By key: people's entries, and the ids of those who have changed since they were read."""


class Resident:
    def __init__(
        self, database: Database, registry: Registry, rules: str | Path | None, stranger_rate: float | None
    ) -> None:
        self.database, self.registry, self._rules, self._stranger_rate = database, registry, rules, stranger_rate
        self._lock = threading.RLock()
        self.clear()

    def clear(self) -> None:
        with self._lock:
            self._revision, self._changes = -1, dict[int, int]()
            self._people: dict[int, Person] = {}
            self._held: _Held = {}
            self._identifiers: dict[bool, Identifier] = {}
            self._assembled: tuple[object, Ensemble] | None = None

    def assemble(self) -> Ensemble:
        return Ensemble(storage.unpack(self.database), self.registry, self._rules)

    def ensemble(self) -> Ensemble:
        """One that is kept for as long as the config and the plugins stay. Only its independent parts may be loaded."""
        source = self.database.setup(), list(self.registry.entries)
        if (assembled := self._assembled) is None or assembled[0] != source:
            assembled = self._assembled = source, self.assemble()
        return assembled[1]

    def let_go(self) -> None:
        """Keep nothing in memory of what has just been erased."""
        if self._people:
            self.follow()

    def follow(self) -> None:
        with self._lock:
            if self.database.revision() == self._revision:
                return
            with self.database.transaction(writing=False):
                revision, present = self.database.revision(), self.database.last_changes()
                # Not only the later changes: a copy that was put back has earlier ones.
                first = min((change for _, change in present.items() - self._changes.items()), default=revision + 1)
                changed = storage.people(self.database, self.database.speakers(changed_after=first - 1))
            stale = (self._people.keys() - present) | {person.id for person in changed}
            for entries, unread in self._held.values():
                unread |= stale
                for speaker in stale:
                    entries.pop(speaker, None)
            people = self._people | {person.id: person for person in changed}
            self._people = {speaker: people[speaker] for speaker in sorted(people.keys() & present)}
            self._revision, self._changes, self._identifiers = revision, present, {}

    @contextmanager
    def snapshot(self, progress: Progress = silent) -> Iterator[tuple[list[Person], storage.GalleryCache]]:
        """The people now enrolled, and their cache."""
        with self._lock:
            self.follow()
            yield list(self._people.values()), _HeldCache(self.database, self._revision, progress, self._held)

    def identifier(self, progress: Progress = silent, *, learnt: bool = True) -> Identifier:
        """Without `learnt`, it knows people only by what somebody vouched for."""
        with self._lock:
            while True:
                self.follow()
                if learnt in self._identifiers:
                    return self._identifiers[learnt]
                try:
                    return self._identifiers.setdefault(learnt, self._fit(progress, learnt))
                except EarmarkError:
                    if self.database.revision() == self._revision:  # else another process removed what was being read
                        raise

    def _fit(self, progress: Progress, learnt: bool) -> Identifier:
        ensemble = self.ensemble()
        # A part that is trained on the gallery gets a new background, which older identifiers must not see.
        if not all(part.independent for part in (ensemble.gate, *ensemble.members) if part):
            ensemble = self.assemble()
        with self.snapshot(progress) as (people, cache):
            if not people:
                raise GalleryError(f"{self.database.path}: nobody is enrolled; enrol someone first")
            people = people if learnt else [_unlearnt(person) if person.later else person for person in people]
            identifier = fit(ensemble, people, cache, stranger_rate=self._stranger_rate)
            cache.tidy(ensemble)
        return identifier


def _unlearnt(person: Person) -> Person:
    return replace(person, later=[clip for clip in person.later if not clip.learnt])


class _HeldCache(storage.GalleryCache):
    """Keeps each person's own entries in memory from one revision to the next."""

    def __init__(self, database: Database, revision: int, progress: Progress, held: _Held) -> None:
        super().__init__(database, revision, progress)
        self._held = held

    def load(self, key: str) -> dict[int | None, Arrays]:
        entries, unread = self._held.pop(key, ({}, None))
        found, shared = self._read(key, unread)
        entries.update(self.entries.get(key, {}) | found)
        if not (shared or key in self.shared_keys or None in entries):
            self._held[key] = entries, set()
        return dict(entries)

    def save(self, key: str, owner: int | None, arrays: Arrays, *, shared: bool) -> None:
        super().save(key, owner, arrays, shared=shared)
        if shared or owner is None:
            self._held.pop(key, None)
        elif key in self._held:
            self._held[key][0][owner] = arrays
