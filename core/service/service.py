"""What HTTP, the streams and Wyoming share: one gallery, its recent answers, and the threads that work on them."""

import io
from contextlib import suppress
from functools import lru_cache

from earmark import limits
from earmark.arrays import Array
from earmark.audio.encoded import AudioFile
from earmark.audio.flac import to_flac
from earmark.errors import FORCE_OPTION, EarmarkError, EnrolmentError, GalleryError, NotEnrolledError
from earmark.gallery.database import Kind
from earmark.gallery.enrolment import Enrolment
from earmark.gallery.gallery import Gallery
from earmark.gallery.takes import recording_digest
from earmark.result import Reason, Result
from earmark.scoring.explanation import Explainer
from earmark.service.answers import Answer, Answers, Correction, People, Source
from earmark.service.capacity import Lane, Quota


class Service:
    """Its methods block, so they are called through a lane: those that change the gallery, through `changing`."""

    def __init__(self, gallery: Gallery, recent: int = limits.RECENT_ANSWERS) -> None:
        self.gallery, self._answers = gallery, Answers(recent)
        self.uploads, self.streams = Quota(limits.UPLOADS, "uploads"), Quota(limits.STREAMS, "streams")
        self.answering, self.listening, self.changing = Lane(2), Lane(2), Lane(1)
        self._explainer = lru_cache(maxsize=1)(Explainer)
        self._known: tuple[int | None, People] = None, {}  # as of a revision

    def close(self) -> None:
        for lane in (self.answering, self.listening, self.changing):
            lane.close()

    def explainer(self) -> Explainer:
        identifier = self.gallery.identifier()
        return self._explainer(identifier.rules, identifier.threshold)

    def remember(self, result: Result, source: Source, samples: Array) -> Answer | None:
        """Keep an answer, unless there was no speech to correct."""
        if result.reason in (Reason.NO_SPEECH, Reason.TOO_SHORT):
            return None
        explainer = self.explainer() if result.first(1) else None
        return self._answers.add(result, source, samples, explainer, self._people())

    def _people(self) -> People:
        if (revision := self.gallery.database.revision()) != (known := self._known)[0]:
            known = self._known = revision, {row.name: row.id for row in self.gallery.database.speakers()}
        return known[1]

    def answers(self) -> Answers:
        """None of them mentions a person or claims a correction that has since gone, here or by another program."""
        kept, people = self._answers.latest(), self._people()
        self._answers.forget([answer for answer in kept if not answer.mentions_only(people)])
        for answer in kept:
            if (correction := answer.correction) and not self._stands(correction) and answer.correction is correction:
                answer.correction = None
        return self._answers

    def _stands(self, correction: Correction) -> bool:
        return all(each in self.gallery.database.copies(each.digest) for each in correction.recordings)

    def remove(self, name: str, recording: int | None = None) -> None:
        self.gallery.remove(name, recording=recording)
        self.answers()  # which forgets the person now, not at the next request

    def correct(self, answer_id: str, name: str | None) -> Answer:
        """Enrol the answer's audio under `name`, in place of any earlier correction. None only takes that back."""
        answer = self.answers().get(answer_id)
        earlier, correction = answer.correction, None
        if name is not None:  # first, so that a refusal leaves the earlier correction standing
            enrolment = self._enroll(answer, name)
            if earlier and earlier.name == enrolment.name and not enrolment.recordings:
                return answer
            person = self._people().get(enrolment.name)
            # Another answer to the same clip may have been corrected first.
            copies = self.gallery.database.copies(recording_digest(answer.pcm))
            theirs = [each for each in copies if each.speaker_id == person]
            held = [each for each in theirs if each.id in enrolment.recordings or each.kind is Kind.CORRECTION]
            correction = Correction(enrolment.name, person, held)
        try:
            self._take_back(earlier)
        except GalleryError:  # one clip must not stay under two names
            self._take_back(correction)
            raise
        answer.correction = correction
        return answer

    def _enroll(self, answer: Answer, name: str) -> Enrolment:
        label = "a corrected answer" if answer.is_whole else "the start of a corrected answer"
        try:
            return self.gallery.enroll(name, AudioFile(io.BytesIO(to_flac(answer.pcm)), label), force=answer.is_whole)
        except EnrolmentError as error:  # a correction has no such option
            raise EnrolmentError(str(error).replace(FORCE_OPTION, "POST /speakers/NAME?force=true")) from error

    def _take_back(self, correction: Correction | None) -> None:
        if correction and self._stands(correction):
            with suppress(NotEnrolledError):  # it was removed meanwhile
                for recording in correction.recordings:
                    self.gallery.remove(correction.name, recording.id)

    def message(self, fault: EarmarkError | str) -> str:
        """An error or a warning as a client may see it: in its terms, and without where the gallery lies."""
        return str(fault).removeprefix(f"{self.gallery.path}: ").replace(FORCE_OPTION, "?force=true")
