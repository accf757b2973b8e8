"""Where fitted arrays are kept, so that they are computed once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from earmark.arrays import Arrays
from earmark.fitting.people import Person
from earmark.progress import Progress, silent


class Job[T](NamedTuple):
    """Something to compute for each person."""

    key: str
    compute: Callable[[T], Arrays]
    shared: bool
    """Whether it also depends on the others, so that any change to the gallery makes it stale."""


class Cache:
    """This one lives in memory. A gallery's keeps its entries in the file."""

    def __init__(self, progress: Progress = silent) -> None:
        self.progress = progress
        self.entries: dict[str, dict[int | None, Arrays]] = {}
        """What was saved here: by key, then by the id of the person that it belongs to."""
        self.shared_keys: set[str] = set()

    def load(self, key: str) -> dict[int | None, Arrays]:
        return dict(self.entries.get(key, {}))

    def save(self, key: str, owner: int | None, arrays: Arrays, *, shared: bool) -> None:
        self.entries.setdefault(key, {})[owner] = arrays
        if shared:
            self.shared_keys.add(key)

    def get(self, key: str, compute: Callable[[], Arrays], *, shared: bool) -> Arrays:
        """Something that belongs to no one person. It is `shared` if it was fitted on them all."""
        if (arrays := self.load(key).get(None)) is None:
            self.save(key, None, arrays := compute(), shared=shared)
        return arrays

    def for_each[T](
        self, people: Sequence[Person], prepare: Callable[[Person], T], jobs: Sequence[Job[T]], description: str
    ) -> list[list[Arrays]]:
        """(jobs, people) results. A person with anything missing is prepared once, for all of the jobs."""
        kept = {job.key: self.load(job.key) for job in jobs}
        missing = [person for person in people if any(person.id not in found for found in kept.values())]
        for person in self.progress(missing, description) if missing else ():
            prepared = prepare(person)
            for key, compute, shared in jobs:
                if person.id not in kept[key]:
                    kept[key][person.id] = compute(prepared)
                    self.save(key, person.id, kept[key][person.id], shared=shared)
        return [[kept[job.key][person.id] for person in people] for job in jobs]
