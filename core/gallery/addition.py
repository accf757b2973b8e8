"""Adding recordings to one person. Their models are made first, so that the transaction holds up no other writer."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from earmark import limits
from earmark.arrays import Array, Arrays
from earmark.audio.flac import to_flac
from earmark.config.ensemble import Ensemble
from earmark.errors import EnrolmentError, GalleryError
from earmark.fitting.backgrounds import load_backgrounds
from earmark.fitting.cache import Cache
from earmark.fitting.corrections import LATER, features_key
from earmark.fitting.enrolment import enrol
from earmark.fitting.fit import members_in_use, rule_set
from earmark.fitting.people import LaterClip, Person
from earmark.gallery import storage
from earmark.gallery.database import Database, Kind, Recording, SpeakerRow
from earmark.gallery.editing import drop_recordings
from earmark.gallery.sealing import seal
from earmark.gallery.takes import Take, from_pcm
from earmark.scoring.voice_activity import speech_of_each


@dataclass(frozen=True, eq=False)
class _Enrolling(Person):
    """Someone with new recordings, whose speech has been found already."""

    found: Sequence[Array] = ()

    def sessions(self, ensemble: Ensemble) -> list[Array]:
        if not self.found:
            return super().sessions(ensemble)
        return [*speech_of_each(ensemble.estimator, self.recordings()), *self.found]


@dataclass(frozen=True)
class Addition:
    database: Database
    name: str
    row: SpeakerRow | None
    """The person as they were found, with their recordings in `earlier`. None for someone new."""
    earlier: Sequence[Recording]
    takes: Sequence[Take]
    kind: Kind
    gender: str | None = None
    ignored: bool = False
    dropped: Collection[Recording] = ()
    """Later clips that make way."""
    entries: dict[str, Arrays] = field(default_factory=dict)
    """To be cached with the person's models."""
    overrules: Collection[Kind] = ()
    """Copies of the takes that other people hold as these kinds are taken from them."""
    repeated: Sequence[Take] = ()
    """Those that the person has already. They are not added, but they overrule as the others do."""

    def commit(self, ensemble: Ensemble) -> list[int]:
        """The ids of the new recordings."""
        models, flacs = self._models(ensemble) | self.entries, [to_flac(take.pcm) for take in self.takes]
        return self.database.apply(partial(self._write, models, flacs))

    def _person(self) -> Person:
        row, kept = self.row, [each for each in self.earlier if each not in self.dropped]
        later, found = storage.later_clips(self.database, row, kept) if row else [], []
        for take in self.takes:
            if self.kind is Kind.ENROLMENT:
                found.append(np.concatenate([each.clip.samples for each in take.speech]))
            else:
                later.append(
                    LaterClip(take.digest, take.seconds, self.kind is Kind.LEARNT, partial(from_pcm, take.pcm))
                )
        audio = partial(storage.enrolled_audio, self.database, row) if row else list
        return _Enrolling(0, self.name, self.gender or (row and row.gender) or None, audio, later, found=found)

    def _models(self, ensemble: Ensemble) -> dict[str, Arrays]:
        """Those of the person's models that later changes to the gallery will not undo."""
        if ensemble.gate and not ensemble.gate.independent:
            return {}
        rules = rule_set(ensemble, storage.GalleryCache(self.database, self.database.revision()))
        members = [member for member in members_in_use(ensemble, rules) if member.independent]
        features = {features_key(member, learnt) for member in members for learnt in (False, True)}
        # A later clip leaves the enrolled models as they are, and only its own features have to be computed.
        same_enrolment = self.kind is not Kind.ENROLMENT and self.row and self.gender in (None, self.row.gender)
        cache, person = Cache(), self._person()
        for key, arrays in storage.own_entries(self.database, self.row.id).items() if self.row else ():
            if key in features:
                cache.save(
                    key, 0, {c.digest: arrays[c.digest] for c in person.later if c.digest in arrays}, shared=False
                )
            elif same_enrolment and not key.startswith(LATER):
                cache.save(key, 0, arrays, shared=False)
        load_backgrounds(ensemble, members, [person], cache)
        enrol(ensemble, members, [person], cache)
        return {key: entries[0] for key, entries in cache.entries.items()}

    def _write(self, models: dict[str, Arrays], flacs: Sequence[bytes]) -> list[int]:
        database = self.database
        row = database.find(self.name)
        present = database.recordings(row.id) if row else []
        as_found = (row and row[:3]) == (self.row and self.row[:3]) and present == list(self.earlier)
        row = row or self._new_speaker()
        database.update_speaker(row._replace(gender=self.gender or row.gender, ignored=self.ignored or row.ignored))
        for recording in self.dropped:
            database.remove_recording(recording.id)
        known = {each.digest for each in database.recordings(row.id)}
        added = [
            database.add_recording(row.id, take.digest, take.seconds, flac, self.kind, take.source)
            for take, flac in zip(self.takes, flacs, strict=True)
            if take.digest not in known
        ]
        database.forget_models_of(row.id)
        for key, arrays in models.items() if as_found else ():
            database.cache(key, row.id, seal(arrays), shared=False)
        for take in (*self.takes, *self.repeated):
            self._drop_overruled(take, row)
        return added

    def _drop_overruled(self, take: Take, owner: SpeakerRow) -> None:
        """The same audio under another name was put there in error."""
        for copy in self.database.copies(take.digest):
            overruled = copy.kind in self.overrules and copy.speaker_id != owner.id
            if overruled and (row := self.database.speaker(copy.speaker_id)):
                drop_recordings(self.database, row, [copy])

    def _new_speaker(self) -> SpeakerRow:
        if self.database.speaker_count() >= limits.SPEAKERS:
            raise GalleryError(f"{self.database.path}: it holds the limit of {limits.SPEAKERS} speakers; start another")
        if self.kind is not Kind.ENROLMENT or sum(take.seconds for take in self.takes) < limits.MINIMUM_SECONDS:
            raise EnrolmentError(f"{self.name} was removed meanwhile; enrol them again with 15 to 30 s of speech")
        return SpeakerRow(self.database.add_speaker(self.name), self.name, None)
