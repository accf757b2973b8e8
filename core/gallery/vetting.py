"""Which of the recordings offered under a name are let in, given the voices that the gallery knows."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property

from earmark.arrays import Arrays
from earmark.errors import AudioError, GalleryError
from earmark.fitting.pairs import pair_scorer
from earmark.fitting.people import spread
from earmark.gallery import screening, storage
from earmark.gallery.database import Kind, SpeakerRow
from earmark.gallery.resident import Resident
from earmark.gallery.schema import VOICEPRINT
from earmark.gallery.takes import Take
from earmark.gallery.voiceprints import pieces
from earmark.limits import CORRECTION_SECONDS
from earmark.names import spelt_alike
from earmark.scoring.foreground import OF_CLIP, OF_ENROLMENT
from earmark.scoring.voice_activity import Speech, sure_speech
from earmark.scoring.voiceprints import Voiceprint, log_ratio, pooled

_MOST_RECORDINGS = 20  # behind a voiceprint that has to be made again
_MOST_CAUGHT_UP = 20  # other people's missing voiceprints that one enrolment waits for


class Vetting:
    """`row` is None for a new person."""

    def __init__(self, resident: Resident, name: str, row: SpeakerRow | None) -> None:
        self._resident, self._database, self._name, self._row = resident, resident.database, name, row
        self._scorer = pair_scorer(resident.registry)
        self.key = VOICEPRINT + self._scorer.version
        self._pieces: dict[Take, list[Voiceprint]] = {}
        self._splits: dict[Take, screening.Split] = {}

    def _pieces_in(self, speech: Sequence[Speech]) -> list[Voiceprint]:
        return pieces(self._scorer, speech, screening.PIECE_SECONDS, screening.MOST_PIECES)

    def _pieces_of(self, take: Take) -> list[Voiceprint]:
        if take not in self._pieces:
            self._pieces[take] = self._pieces_in(take.speech)
        return self._pieces[take]

    def _voice_of(self, take: Take) -> Voiceprint:
        return pooled(self._pieces_of(take))

    def _split(self, take: Take) -> screening.Split:
        if take not in self._splits:
            self._splits[take] = screening.split(self._scorer, self._pieces_of(take))
        return self._splits[take]

    def _from_audio(self, row: SpeakerRow) -> Voiceprint | None:
        found = []
        vouched = [each for each in self._database.recordings(row.id) if each.kind is not Kind.LEARNT]
        for recording in spread(vouched, _MOST_RECORDINGS):
            samples = storage.samples_of(self._database, row, recording)
            foreground = OF_ENROLMENT if recording.kind is Kind.ENROLMENT else OF_CLIP
            found += self._pieces_in(list(sure_speech(self._scorer.estimator, [samples], foreground)))
        return pooled(found) if found else None

    @cached_property
    def _known(self) -> Voiceprint | None:
        if self._row is None:
            return None
        stored = storage.own_entries(self._database, self._row.id).get(self.key)
        return Voiceprint.from_arrays(stored) if stored else self._from_audio(self._row)

    @cached_property
    def _others(self) -> dict[str, Arrays]:
        """Everyone else's voiceprint, by name."""
        with self._resident.snapshot() as (people, cache):
            stored = cache.load(self.key)
            others = [person for person in people if person.name != self._name]
            for person in [person for person in others if person.id not in stored][:_MOST_CAUGHT_UP]:
                with suppress(AudioError, GalleryError):  # damage to their audio need not stop this person
                    if voice := self._from_audio(SpeakerRow(person.id, person.name, person.gender)):
                        stored[person.id] = voice.to_arrays()
                        cache.save(self.key, person.id, stored[person.id], shared=False)
        return {person.name: stored[person.id] for person in others if person.id in stored}

    def refusals(self, takes: Sequence[Take]) -> dict[Take, str]:
        """The recordings to leave out, each with the reason."""
        mixed = [take for take in takes if self._split(take).is_two_voices]
        reasons = dict.fromkeys(mixed, "it seems to hold more than one voice")
        voices = {take: self._voice_of(take) for take in takes if take not in reasons}
        rest = "the rest of " * (self._known is None)
        for take in screening.other_voices(self._scorer, voices, self._known):
            reasons[take] = f"it does not sound like {rest}{self._name}'s speech"
        for take, voice in voices.items():
            if self._known and log_ratio(self._scorer, voice, self._known) < 0 and (twin := self._twin(voice)):
                reasons[take] = f"it sounds like {twin!r}, not like {self._name}"
        return reasons

    def _twin(self, voice: Voiceprint) -> str | None:
        return screening.twin(self._scorer, voice, self._others)

    def meant(self, takes: Sequence[Take]) -> str | None:
        """The enrolled person whom a new name is probably a slip for. A few seconds are too little to tell by voice
        alone, but with the spelling the ratio need only favour them."""
        if self._row or not (voice := self.voiceprint(takes)) or voice.seconds > CORRECTION_SECONDS:
            return None
        if (other := spelt_alike([self._name], self._others).get(self._name)) is None:
            return None
        return other if log_ratio(self._scorer, voice, Voiceprint.from_arrays(self._others[other])) > 0 else None

    def copies(self, takes: Sequence[Take], overruled: Collection[Kind]) -> list[str]:
        """A note on each that someone else holds. Those of the `overruled` kinds are about to be taken from them."""
        notes = []
        for take in takes:
            for copy in self._database.copies(take.digest):
                if (row := self._database.speaker(copy.speaker_id)) and row.name != self._name:
                    stays = f"already enrolled as {row.name!r}; if it is not theirs, remove their recording {copy.id}"
                    notes.append(f"{take.label}: {f'moved from {row.name!r}' if copy.kind in overruled else stays}")
        return notes

    def doubts(self, takes: Sequence[Take], *, vouched: bool) -> list[str]:
        """About the voices in recordings that are let in."""
        doubts = []
        for take in [] if vouched else takes[:_MOST_RECORDINGS]:
            rest = self._known or self.voiceprint([other for other in takes if other is not take])
            if self._split(take).may_be_two_voices:
                doubts.append(f"{take.label} may hold more than one voice; if it does, remove it")
            elif rest and screening.is_doubtful(self._scorer, self._voice_of(take), rest, len(takes)):
                doubts.append(
                    f"{take.label} is not much like {self._name}'s other speech; if it is someone else, remove it"
                )
        unheard = self._row is None and not any(self._database.copies(take.digest) for take in takes)
        if unheard and (voice := self.voiceprint(takes)) and (twin := self._twin(voice) or self.meant(takes)):
            doubts.append(
                f"{self._name} sounds like {twin!r}, who is already enrolled; if they are one person, merge them"
            )
        return doubts

    def voiceprint(self, takes: Sequence[Take]) -> Voiceprint | None:
        """The person's, once these are added."""
        prints = [*filter(None, [self._known]), *(piece for take in takes for piece in self._pieces_of(take))]
        return pooled(prints) if prints else None
