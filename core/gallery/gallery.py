"""`Gallery`: the people who can be named, and the way in for most programs."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, Self

from earmark.audio.entrance import Audio
from earmark.config.ensemble import Ensemble
from earmark.config.setup import Setup
from earmark.documents import StrPath, user_path
from earmark.errors import ArgumentError, GalleryError, warn
from earmark.fitting.people import Person
from earmark.fuzzy.files import is_shipped
from earmark.gallery import editing, storage
from earmark.gallery.database import Database, Recording
from earmark.gallery.enrolment import Enrolment, enroll
from earmark.gallery.export import export
from earmark.gallery.learning import learn
from earmark.gallery.rebuilding import rebuild
from earmark.gallery.resident import Resident
from earmark.gallery.restoring import enroll_restoring
from earmark.gallery.takes import as_recordings
from earmark.plugin.registry import Registry, default_registry
from earmark.progress import Progress, silent
from earmark.result import Result
from earmark.scoring.identifier import Identifier


class Gallery:
    """Enrolled voices in one file. Threads may share a gallery, and it follows what other processes change."""

    def __init__(
        self, database: Database, registry: Registry, rules: StrPath | None = None, stranger_rate: float | None = None
    ) -> None:
        """Use `create` or `open`."""
        is_number = isinstance(stranger_rate, Real) and not isinstance(stranger_rate, bool)
        if stranger_rate is not None and not (is_number and 0 <= stranger_rate <= 1):
            raise ArgumentError(f"stranger_rate must be from 0 to 1, such as 0.05 for 5%, not {stranger_rate!r}")
        self.path, self.registry, self.stranger_rate = database.path, registry, stranger_rate
        self.rules = rules if rules is None or isinstance(rules, str) else Path(rules)
        # A shipped set goes by its name, since another machine has it elsewhere.
        self._rules = self.rules if rules is None or is_shipped(rules, registry) else user_path(rules).absolute()
        self.database = database
        self._resident = Resident(database, registry, self._rules, stranger_rate)

    @classmethod
    def create(
        cls, path: StrPath, config: StrPath = "default", *, exist_ok: bool = False, registry: Registry | None = None
    ) -> Self:
        """A new gallery, for a preset's name or a config file. With `exist_ok`, an existing one is opened."""
        registry = registry or default_registry()
        setup = Setup.load(config, registry)
        Ensemble(setup, registry, fetch=True)
        database = Database(user_path(path), storage.pack(setup))
        if not database.created and not exist_ok:
            raise GalleryError(f"{path}: a gallery is already there; use Gallery.open, or choose another name")
        return cls(database, registry)

    @classmethod
    def open(
        cls,
        path: StrPath,
        rules: StrPath | None = None,
        stranger_rate: float | None = None,
        *,
        registry: Registry | None = None,
    ) -> Self:
        """`rules`, a folder, and `stranger_rate`, the share of strangers that may be named, hold for this use only."""
        gallery = cls(Database(user_path(path)), registry or default_registry(), rules, stranger_rate)
        if rules is not None:
            gallery.ensemble()  # a mistake in them is refused now
        return gallery

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Gallery.open({str(self.path)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A gallery travels to another process by its path, and is opened there with the installed plugins."""
        return type(self).open, (self.database.location.resolve(), self._rules, self.stranger_rate)

    @property
    def speakers(self) -> list[str]:
        """The names that can be answered, in the order of enrolment."""
        return [row.name for row in self.database.speakers() if not row.ignored]

    @property
    def ignored(self) -> list[str]:
        """The names of the voices to ignore."""
        return [row.name for row in self.database.speakers() if row.ignored]

    @property
    def is_empty(self) -> bool:
        """Whether it knows no voice, not even one to ignore."""
        return not self.database.speaker_count()

    def people(self) -> list[Person]:
        """Everyone, ignored voices too, with their stated gender and a way to their audio."""
        return storage.people(self.database, self.database.speakers())

    def ensemble(self) -> Ensemble:
        """The gallery's config, newly assembled."""
        return self._resident.assemble()

    def identify(self, audio: Audio, sample_rate: float | None = None) -> Result:
        """Name the one person who speaks in a file, or in samples at `sample_rate`."""
        return self.identifier().identify(audio, sample_rate)

    def identifier(self, progress: Progress = silent) -> Identifier:
        """The ensemble, ready for the people now enrolled. Call it early to spare the first answer any fitting."""
        return self._resident.identifier(progress)

    def enroll(
        self,
        name: str,
        audio: Audio | Sequence[Audio],
        sample_rate: float | None = None,
        *,
        gender: str | None = None,
        force: bool = False,
        source: str | None = None,
        ignored: bool = False,
        apart_from: Collection[str] = (),
    ) -> Enrolment:
        """Add a person, or more of their speech. Give 15 to 30 s in all; a new person needs 3 s.

        A recording of another voice, or of two, is left out unless the caller vouches for it with `force`. A short
        clip that is vouched for is a correction. `source` is listed in place of the file's name. With `ignored`, the
        voice is one to `ignore`. `apart_from` are other people, for whose names this one is no slip.
        """
        enroll_these = partial(
            enroll,
            self._resident,
            name,
            sample_rate=sample_rate,
            gender=gender,
            force=force,
            source=source,
            ignored=ignored,
            apart_from=apart_from,
        )
        enrolment = enroll_restoring(self._resident, as_recordings(audio), enroll_these)
        for note in enrolment.warnings:
            warn(note)
        return enrolment

    def ignore(self, name: str, audio: Audio | Sequence[Audio] | None = None, sample_rate: float | None = None) -> None:
        """Name nobody for this voice, such as the robot's own. `audio` enrols it first."""
        if audio is None:
            self._edit(editing.set_ignored, name, True)
        else:
            self.enroll(name, audio, sample_rate, ignored=True)

    def unignore(self, name: str) -> None:
        self._edit(editing.set_ignored, name, False)

    def learn(self, audio: Audio, sample_rate: float | None = None, *, source: str | None = None) -> Recording | None:
        """Keep the first 5 s of a clip as more of its speaker's voice, if it is clear and the name beyond doubt."""
        return learn(self._resident, audio, sample_rate, source)

    def unlearn(self, name: str | None = None) -> int:
        """Erase all that was learnt, of one person or of everyone. Returns the number of clips."""
        return self._edit(editing.unlearn, name)

    def recordings(self, name: str) -> list[Recording]:
        """A person's recordings, oldest first."""
        with self.database.transaction(writing=False):
            return self.database.recordings(self.database.get(name).id)

    def audio(self, name: str, recording: int) -> bytes:
        """One of them, as a FLAC file."""
        with self.database.transaction(writing=False):
            return self.database.flac(self.database.recording(self.database.get(name), recording).id)

    def rename(self, old: str, new: str) -> None:
        self._edit(editing.rename, old, new)

    def merge(self, name: str, into: str) -> None:
        """Make two people one, who has the name `into` and the recordings of both."""
        self._edit(editing.merge, name, into)

    def remove(self, name: str, recording: int | Iterable[int] | None = None) -> None:
        """Erase a person's name and audio, or some of their recordings, and all that was derived from it.

        A person goes with the last of their recordings.
        """
        several = isinstance(recording, Iterable) and not isinstance(recording, str)
        self._edit(editing.remove, name, recording if several or recording is None else [recording])

    def _edit[T](self, edit: Callable[..., T], *arguments: object) -> T:
        outcome = self.database.apply(lambda: edit(self.database, *arguments))
        self._resident.let_go()
        return outcome

    def rebuild(self, config: StrPath | None = None, progress: Progress = silent) -> None:
        """Make every model again from the stored audio, under another config if one is given."""
        rebuild(self.database, self.registry, config, progress)
        self._resident.clear()

    def export(self, folder: StrPath) -> list[str]:
        """Write everyone's audio as FLAC, a folder each, with a speakers.csv. Returns and warns of what is damaged."""
        return export(self.database, user_path(folder))


def check_gallery(gallery: object) -> None:
    """For the functions that take one. Its path is the usual slip."""
    if not isinstance(gallery, Gallery):
        raise ArgumentError(f"gallery must be a Gallery, not a {type(gallery).__name__}; pass Gallery.open(path) first")
