"""What an identification says."""

from dataclasses import asdict, dataclass, field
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
    candidates: list[Candidate] = field(default_factory=list)
    """Everyone enrolled, best first."""
    conditions: Conditions = Conditions(0.0, 0.0, None)
    gate: dict[str, float] = field(default_factory=dict)
    votes: dict[str, Vote] = field(default_factory=dict)

    def to_dict(self, top: int | None = None) -> dict[str, Any]:
        """The JSON-ready form, with the first `top` candidates or all of them."""
        return {
            "speaker": self.speaker,
            "reason": self.reason and self.reason.value,
            "confidence": self.confidence,
            "candidates": [candidate._asdict() for candidate in self.candidates[:top]],
            "conditions": asdict(self.conditions),
            "gate": dict(self.gate),
            "votes": {member: asdict(vote) for member, vote in self.votes.items()},
        }
