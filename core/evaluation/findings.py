"""What an evaluation found."""

from dataclasses import dataclass, field

from earmark.evaluation.plan import Condition
from earmark.evaluation.summary import Change, Comparison, Summary
from earmark.evaluation.trials import Trial


@dataclass(frozen=True)
class Findings:
    gallery: str
    source: str
    """The folder or table of the clips."""
    speakers: list[str]
    """Everyone enrolled."""
    strangers: list[str]
    """The speakers of clips who are not enrolled."""
    clips: int
    """How many were heard."""
    skipped: dict[str, str]
    """The clips that could not be read, each with its error."""
    warnings: list[str]
    conditions: list[Condition]
    seed: int
    rank: int
    """The k of every `rank_k`."""
    stranger_rate: float
    systems: list[Summary]
    """The gallery as it is, and then what it is compared with."""
    comparison: list[Comparison]
    change: Change | None
    trials: list[Trial] = field(repr=False)
