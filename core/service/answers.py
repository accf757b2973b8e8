"""The latest answers with their audio, to be played and corrected. They are never written to disk."""

import secrets
import threading
from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException

from earmark import limits
from earmark.arrays import Array
from earmark.audio.spectrum import to_samples
from earmark.gallery.database import Recording
from earmark.gallery.takes import to_pcm
from earmark.result import Result
from earmark.scoring.explanation import Explainer

_CANDIDATES = 5


class Source(StrEnum):
    UPLOAD = "upload"
    STREAM = "stream"
    WYOMING = "wyoming"


People = Mapping[str, int]
"""Each speaker's id, by name. A name that is given up may pass to someone else."""


class Correction(NamedTuple):
    name: str
    speaker_id: int | None
    recordings: Collection[Recording]
    """What the gallery holds of it. An id would not do, since a backup that is put back gives it out again."""


@dataclass(eq=False)
class Answer:
    result: Result
    source: Source
    pcm: Array
    is_whole: bool
    """Whether `pcm` is all that was heard. Its start alone may be someone else's."""
    explainer: Explainer | None
    """Of the rules and threshold that gave it; None if nobody was enrolled."""
    mentioned: Collection[tuple[str, int | None]]
    """The name and id of everyone in the result."""
    correction: Correction | None = None
    id: str = field(default_factory=lambda: secrets.token_hex(8))  # no count, which would start again with the service
    time: datetime = field(default_factory=lambda: datetime.now(UTC))

    def mentions_only(self, people: People) -> bool:
        corrected = [(correction.name, correction.speaker_id)] if (correction := self.correction) else []
        return all(person in people.items() for person in [*self.mentioned, *corrected])

    def to_dict(self, *, explain: bool = False) -> dict[str, Any]:
        explainer = self.explainer if explain else None
        return {
            "id": self.id,
            "time": self.time.isoformat(timespec="milliseconds"),
            "source": self.source.value,
            "corrected_to": self.correction and self.correction.name,
            "threshold": self.explainer and self.explainer.threshold,
        } | (explainer.to_dict(self.result) if explainer else self.result.to_dict())


class Answers:
    """Threads may share it."""

    def __init__(self, most: int) -> None:
        self._kept, self._lock = deque[Answer](maxlen=most), threading.Lock()

    def add(
        self, result: Result, source: Source, samples: Array, explainer: Explainer | None, people: People
    ) -> Answer | None:
        if not self._kept.maxlen:
            return None
        brief = replace(result, candidates=result.first(_CANDIDATES))
        names = [*(name for name, _ in brief.candidates), *(vote.best for vote in brief.votes.values())]
        mentioned = {(name, people.get(name)) for name in names if name}
        pcm = to_pcm(samples[: to_samples(limits.ANSWER_SECONDS)])
        answer = Answer(brief, source, pcm, len(pcm) == len(samples), explainer, mentioned)
        with self._lock:
            self._kept.appendleft(answer)
        return answer

    def latest(self) -> list[Answer]:
        """Newest first."""
        with self._lock:
            return list(self._kept)

    def get(self, answer_id: str) -> Answer:
        for answer in self.latest():
            if answer.id == answer_id:
                return answer
        raise HTTPException(404, f"the answer {answer_id!r} is not kept; GET /answers lists those that are")

    def forget(self, unwanted: Collection[Answer]) -> None:
        with self._lock:
            self._kept = deque((answer for answer in self._kept if answer not in unwanted), self._kept.maxlen)
