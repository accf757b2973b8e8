"""What an identification says."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple


class Reason(StrEnum):
    """Why nobody was named."""

    UNKNOWN = "unknown voice"
    IGNORED = "ignored voice"
    NO_SPEECH = "no speech"
    TOO_SHORT = "too short"


class Candidate(NamedTuple):
    name: str
    probability: float
    """That this is the speaker. What the candidates leave of one is the probability of a stranger."""


class _ListedOnDemand:
    """A field that takes a list of candidates, or a function that lists the first so many, and gives a list.

    Among thousands of people, making the list takes longer than naming the speaker, and few callers read it.
    """

    def __set__(
        self, result: object, candidates: Sequence[Candidate] | Callable[[int | None], list[Candidate]]
    ) -> None:
        vars(result)["_candidates"] = candidates

    def __get__(self, result: object, kind: type) -> list[Candidate]:
        if result is None:
            return ()  # type: ignore[return-value]  # the default, which a dataclass asks the class for
        if not isinstance(stored := vars(result)["_candidates"], list):
            stored = vars(result)["_candidates"] = stored(None) if callable(stored) else list(stored)
        return stored


@dataclass(frozen=True)
class Conditions:
    snr_db: float
    seconds: float
    """Of speech."""
    noise: str | None
    """The rule file that was used; None without speech or without rules."""


@dataclass(frozen=True)
class Vote:
    best: str | None
    weight: float


@dataclass(frozen=True)
class Result:
    speaker: str | None
    reason: Reason | None
    confidence: float = 0.0
    """The probability that the first candidate is the speaker, if half of all voices are strangers."""
    candidates: _ListedOnDemand = _ListedOnDemand()
    """Everyone enrolled, best first."""
    conditions: Conditions = Conditions(0.0, 0.0, None)
    gate: dict[str, float] = field(default_factory=dict)
    votes: dict[str, Vote] = field(default_factory=dict)

    def first(self, count: int | None) -> list[Candidate]:
        """`candidates[:count]`, without listing the rest."""
        stored = vars(self)["_candidates"]
        return stored(count) if callable(stored) else self.candidates[:count]

    def to_dict(self, top: int | None = None) -> dict[str, Any]:
        """The JSON-ready form, with the first `top` candidates or all of them."""
        return {
            "speaker": self.speaker,
            "reason": self.reason and self.reason.value,
            "confidence": self.confidence,
            "candidates": [candidate._asdict() for candidate in self.first(top)],
            "conditions": vars(self.conditions).copy(),
            "gate": dict(self.gate),
            "votes": {member: vars(vote).copy() for member, vote in self.votes.items()},
        }
