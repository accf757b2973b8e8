"""The replies, described for OpenAPI. The JSON itself comes from the code that the command line uses."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from earmark.gallery.database import Kind
from earmark.result import Conditions, Reason, Vote
from earmark.service.answers import Source


class _Reply(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Fault(_Reply):
    error: str
    """The cause and the remedy."""


class Health(_Reply):
    status: str
    version: str
    speakers: int
    streams: int


class Candidate(_Reply):
    name: str
    probability: float


class Rule(_Reply):
    snr_db: str
    seconds: str
    strength: float
    weights: dict[str, str]


class _Result(_Reply):
    speaker: str | None
    reason: Reason | None
    """Why nobody was named."""
    confidence: float
    """The probability that the first candidate is the speaker, if half of all voices are strangers."""
    candidates: list[Candidate]
    conditions: Conditions
    gate: dict[str, float]
    votes: dict[str, Vote]
    rules: list[Rule] = Field(default_factory=list)
    """Only in an explanation."""


class Identification(_Result):
    warnings: list[str] = Field(default_factory=list)
    """Only where damaged audio was skipped."""


class Answer(_Result):
    id: str
    time: datetime
    source: Source
    corrected_to: str | None
    threshold: float | None
    """The confidence that a name needed."""


class Correction(Answer):
    warnings: list[str]
    """Such as that a new name has the voice of someone who is enrolled."""


class Speaker(_Reply):
    name: str
    gender: str | None
    recordings: int
    seconds: float
    """Of speech."""
    ignored: bool
    learnt: int


class Recording(_Reply):
    id: int
    kind: Kind
    seconds: float
    """Of speech."""
    added: datetime | None
    source: str | None


class Enrolment(_Reply):
    name: str
    added_seconds: float
    total_seconds: float
    enough: bool
    recordings: list[int]
    """The ids of those that were added."""
    warnings: list[str]
    left_out: list[str]
    correction: bool
