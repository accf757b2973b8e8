"""The latest answers with their audio, to be played and corrected. They are never written to disk."""

import secrets
import threading
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException

from earmark import limits
from earmark.arrays import Array
from earmark.audio.spectrum import to_samples
from earmark.gallery.takes import to_pcm
from earmark.result import Result
from earmark.scoring.explanation import Explainer

_CANDIDATES = 5


class Source(StrEnum):
    UPLOAD = "upload"
    STREAM = "stream"
    WYOMING = "wyoming"


class Correction(NamedTuple):
    name: str
    recordings: Collection[int]
    """Those that it added to the gallery."""


@dataclass(eq=False)
class Answer:
    result: Result
    source: Source
    pcm: Array
    explainer: Explainer | None
    """Of the rules and threshold that gave it; None if nobody was enrolled."""
    correction: Correction | None = None
    id: str = field(default_factory=lambda: secrets.token_hex(8))  # no count, which would start again with the service
    time: datetime = field(default_factory=lambda: datetime.now(UTC))

    @property
    def names(self) -> set[str]:
        """Everyone whom it mentions."""
        votes = [vote.best for vote in self.result.votes.values()]
        mentioned = [*(name for name, _ in self.result.candidates), *votes, self.correction and self.correction.name]
        return {name for name in mentioned if name}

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

    def add(self, result: Result, source: Source, samples: Array, explainer: Explainer | None) -> Answer | None:
        if not self._kept.maxlen:
            return None
        brief = replace(result, candidates=result.first(_CANDIDATES))
        answer = Answer(brief, source, to_pcm(samples[: to_samples(limits.ANSWER_SECONDS)]), explainer)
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
