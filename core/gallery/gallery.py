"""`Gallery`: the people who can be named, and the way in for most programs."""

import threading
import warnings
from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np

from earmark import limits
from earmark.arrays import Arrays, to_bytes, under
from earmark.audio.entrance import Audio
from earmark.audio.flac import to_flac
from earmark.audio.manifest import gender_word
from earmark.config.ensemble import Ensemble
from earmark.config.parts import Member
from earmark.config.setup import Setup
from earmark.documents import StrPath
from earmark.errors import ConfigError, EarmarkError, EarmarkWarning, EnrolmentError, GalleryError, choices
from earmark.fitting.backgrounds import load_backgrounds
from earmark.fitting.cache import Cache
from earmark.fitting.enrolment import enrol
from earmark.fitting.fit import fit, members_in_use, rule_set
from earmark.fitting.people import Person
from earmark.gallery import storage
from earmark.gallery.database import Database, RecordingRow, SpeakerRow
from earmark.gallery.enrolment import Enrolment, Judge, Take, as_recordings, read_takes
from earmark.gallery.export import export
from earmark.limits import MINIMUM_SECONDS
from earmark.names import clean_name
from earmark.plugin.registry import Registry, default_registry
from earmark.progress import Progress, silent
from earmark.result import Result
from earmark.scoring.identifier import Identifier
from earmark.scoring.voice_activity import gather_speech


class Gallery:
    """Enrolled voices in one file. Threads may share a gallery, and it follows what other processes change."""

    def __init__(
        self, database: Database, registry: Registry, rules: StrPath | None = None, stranger_rate: float | None = None
    ) -> None:
        """Use `create` or `open`."""
        is_number = isinstance(stranger_rate, Real) and not isinstance(stranger_rate, bool)
        if stranger_rate is not None and not (is_number and 0 <= stranger_rate <= 1):
            raise ConfigError(f"stranger_rate must be from 0 to 1, such as 0.05 for 5%, not {stranger_rate!r}")
        self.path, self.registry, self.stranger_rate = database.path, registry, stranger_rate
        self.rules = rules if rules is None or isinstance(rules, str) else Path(rules)
        self.database = database
        self._ready: tuple[int, Identifier] | None = None
        self._preparing = threading.Lock()

    @classmethod
    def create(
        cls, path: StrPath, config: StrPath = "default", *, exist_ok: bool = False, registry: Registry | None = None
    ) -> Self:
        """A new gallery, for a preset's name or a config file. With `exist_ok`, an existing one is opened."""
        registry = registry or default_registry()
        setup = Setup.load(config, registry)
        Ensemble(setup, registry, fetch=True)
        database = Database(Path(path).expanduser(), storage.pack(setup))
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
        gallery = cls(Database(Path(path).expanduser()), registry or default_registry(), rules, stranger_rate)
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
        rules = Path(self.rules).resolve() if self.rules and Path(self.rules).is_dir() else self.rules
        return type(self).open, (self.path.resolve(), rules, self.stranger_rate)

    @property
    def speakers(self) -> list[str]:
        """The names, in the order of enrolment."""
        return [row.name for row in self.database.speakers()]

    def people(self) -> list[Person]:
        """Everyone, with their stated gender and a way to their audio."""
        return storage.people(self.database)

    def ensemble(self) -> Ensemble:
        """The gallery's config, newly assembled."""
        return Ensemble(storage.unpack(self.database), self.registry, self.rules)

    def identify(self, audio: Audio, sample_rate: float | None = None) -> Result:
        """Name the one person who speaks in a file, or in samples at `sample_rate`."""
        return self.identifier().identify(audio, sample_rate)

    def identifier(self, progress: Progress = silent) -> Identifier:
        """The ensemble, ready for the people now enrolled. Call it early to spare the first answer any fitting."""
        with self._preparing:
            while True:
                revision = self.database.revision()
                if self._ready and self._ready[0] == revision:
                    return self._ready[1]
                try:
                    self._ready = revision, self._prepare(revision, progress)
                    return self._ready[1]
                except EarmarkError:
                    if self.database.revision() == revision:  # else another process removed what was being read
                        raise

    def _prepare(self, revision: int, progress: Progress) -> Identifier:
        ensemble, people = self.ensemble(), self.people()
        if not people:
            raise GalleryError(f"{self.path}: nobody is enrolled; enrol someone first")
        cache = storage.GalleryCache(self.database, revision, progress)
        identifier = fit(ensemble, people, cache, stranger_rate=self.stranger_rate)
        cache.tidy(ensemble)
        return identifier

    def enroll(
        self, name: str, audio: Audio | Sequence[Audio], sample_rate: float | None = None, *, gender: str | None = None
    ) -> Enrolment:
        """Add a person, or more of their speech. Give 15 to 30 s in all; a new person needs 3 s."""
        name, ensemble, gender = clean_name(name), self.ensemble(), gender_word(gender)
        if gender and ensemble.gate and gender not in ensemble.groups:
            valid = choices(ensemble.gate.plugin.groups)
            raise GalleryError(f"{name}: the gate knows no gender {gender!r}; choose from {valid}, or leave it out")
        before = self._state_of(name)
        row, earlier = before
        known = [recording.digest for recording in earlier]
        takes, notes, repeated = read_takes(ensemble.estimator, as_recordings(audio), sample_rate, known)
        added = sum(take.seconds for take in takes)
        total = added + sum(recording.seconds for recording in earlier)
        if total < MINIMUM_SECONDS or not (takes or repeated or gender):
            needed = "none was added" if earlier else f"a new person needs {MINIMUM_SECONDS:g} s"
            found = "; ".join([f"{name}: {added:.1f} s of speech was found, and {needed}", *notes[:3]])
            raise EnrolmentError(f"{found}; give 15 to 30 s of their speech")

        # The slow work comes before the transaction, so that it holds up no other writer.
        old = storage.audio_of(self.database, row) if row else []
        person = Person(0, name, gender or (row and row.gender) or None, lambda: old + [take.samples for take in takes])
        models = self._model_alone(ensemble, person, cache := Cache())
        notes += self._doubts(ensemble, name, models, takes, old)
        recordings = [RecordingRow(take.digest, take.seconds, to_flac(take.pcm)) for take in takes]
        with self.database.change():
            self._add(name, gender, recordings, cache if self._state_of(name) == before else None)
        for note in notes:
            warnings.warn(note, EarmarkWarning, stacklevel=2)
        return Enrolment(name, added, total, tuple(notes))

    def _state_of(self, name: str) -> tuple[SpeakerRow | None, list[RecordingRow]]:
        row = self.database.find(name)
        return row, self.database.recordings(row.id) if row else []

    def _add(self, name: str, gender: str | None, recordings: list[RecordingRow], models: Cache | None) -> None:
        row, earlier = self._state_of(name)
        if row is None:
            if len(self.database.speakers()) >= limits.SPEAKERS:
                raise GalleryError(f"{self.path}: it holds the limit of {limits.SPEAKERS} speakers; start another")
            if sum(recording.seconds for recording in recordings) < MINIMUM_SECONDS:
                raise EnrolmentError(f"{name} was removed meanwhile; enrol them again with 15 to 30 s of speech")
            row = SpeakerRow(self.database.add_speaker(name), name, None)
        self.database.update_speaker(row._replace(gender=gender or row.gender))
        known = {recording.digest for recording in earlier}
        self.database.add_recordings(row.id, [recording for recording in recordings if recording.digest not in known])
        for key, entries in models.entries.items() if models else ():
            self.database.cache(key, row.id, to_bytes(entries[0]), shared=False)

    def _model_alone(self, ensemble: Ensemble, person: Person, cache: Cache) -> dict[Member, Arrays]:
        """Fit those of a person's models that later changes to the gallery will not undo."""
        if ensemble.gate and not ensemble.gate.independent:
            return {}
        rules = rule_set(ensemble, storage.GalleryCache(self.database, self.database.revision()))
        members = [member for member in members_in_use(ensemble, rules) if member.independent]
        load_backgrounds(ensemble, members, [person], cache)
        return {member: models[0] for member, models in enrol(ensemble, members, [person], cache).models.items()}

    def _doubts(
        self, ensemble: Ensemble, name: str, own: dict[Member, Arrays], takes: Sequence[Take], old: Sequence[np.ndarray]
    ) -> list[str]:
        """Use the person's models to question the recordings."""
        owners = self.database.digests()
        doubts = [f"{t.source}: already enrolled as {owners[t.digest]!r}" for t in takes if t.digest in owners]
        able = [member for member in own if member.plugin.open_set and member.trained(ensemble.calibration_role)]
        if not able or not takes:
            return doubts
        member = max(able, key=lambda member: member.weight)
        judge = Judge(
            member, ensemble.calibration, under("parameters.", member.trained(ensemble.calibration_role) or {})
        )
        speech = [(take.source, take.speech) for take in takes]
        if old:
            speech.append(("what was enrolled before", gather_speech(ensemble.estimator, old)[0]))
        if odd := judge.odd_one_out(speech, own[member]):
            doubts.append(f"{odd} does not sound like the rest of {name}'s speech; is it the same person?")
        if not old:
            models = storage.GalleryCache(self.database).load(f"model.{member.key}")
            named = {row.name: models[row.id] for row in self.database.speakers() if row.id in models}
            if double := judge.double(np.concatenate([take.speech for take in takes]), named):
                doubts.append(f"{name} sounds like {double!r}, who is already enrolled; are they the same person?")
        return doubts

    def rename(self, old: str, new: str) -> None:
        with self.database.change():
            row, new = self.database.get(clean_name(old)), clean_name(new)
            if self.database.find(new) not in (None, row):
                raise GalleryError(f"{self.path}: {new!r} is already enrolled; choose another name")
            self.database.update_speaker(row._replace(name=new))

    def remove(self, name: str) -> None:
        """Erase a person's name and audio, and all that was derived from them."""
        with self.database.change():
            self.database.remove_speaker(self.database.get(clean_name(name)).id)
        self._ready = None

    def rebuild(self, config: StrPath | None = None, progress: Progress = silent) -> None:
        """Make every model again from the stored audio, under another config if one is given."""
        setup = storage.unpack(self.database) if config is None else Setup.load(config, self.registry)
        ensemble, revision, people = Ensemble(setup, self.registry, fetch=True), self.database.revision(), self.people()
        # In memory first: a config that cannot be fitted must not replace one that works.
        cache = Cache(progress)
        if people:
            fit(ensemble, people, cache)
        with self.database.change():
            unchanged = self.database.revision() == revision + 1
            self.database.replace_setup(self.database.setup() if config is None else storage.pack(setup))
            for key, entries in cache.entries.items() if unchanged else ():
                for owner, arrays in entries.items():
                    self.database.cache(key, owner, to_bytes(arrays), shared=key in cache.shared_keys)

    def export(self, folder: StrPath) -> None:
        """Write everyone's audio as FLAC, a folder each, with a speakers.csv."""
        export(self.database, Path(folder).expanduser())
