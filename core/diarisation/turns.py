"""Speaker turns, and who talks alone or over whom."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from earmark import limits
from earmark.errors import DiarisationError

_LATEST_SECONDS = 2 * 3600 * limits.HOURS
_ROUNDING_SECONDS = 0.15  # turns that merely touch can overlap by a tenth of a second once their times are rounded
NUMBERED_SPEAKER = r"(?:speaker|spkr?)(?:[ _-]?\d+|[ _-][a-z])"
DOUBT = "?"  # follows a name that the voice is not known to have
# Each may be followed by the mark of a part that was split off.
_PLACEHOLDER = re.compile(rf"(guest-\d+|{NUMBERED_SPEAKER}|speaker|spkr?)(-\d+)*", re.IGNORECASE)
_BARE_PLACEHOLDER = re.compile(r"(S?\d+|[A-Z]|(?i:unknown))?(-\d+)*")


@dataclass(frozen=True)
class Turn:
    """One speaker's stretch of a recording, in seconds."""

    start: float
    end: float
    speaker: Hashable
    confidence: float | None = None
    """That `speaker` is the right name, where earmark gave it."""
    channel: str = "1"
    """RTTM's field, as it came. `channels.by_channel` says what it means."""
    origin: str = field(default="the diarisation", compare=False, repr=False)
    """Where messages say that it came from."""

    def __post_init__(self) -> None:
        if not -_LATEST_SECONDS < self.start <= self.end < _LATEST_SECONDS:
            times = f"from {self.start:g} to {self.end:g} s"
            raise DiarisationError(f"{self.origin}: a turn cannot run {times}; give its times in seconds")


class Span(NamedTuple):
    start: float
    end: float
    owner: Hashable


def is_placeholder(label: str) -> bool:
    """Whether it is surely nobody's name, like guest-1, SPEAKER_00, spk_1 or Ann?."""
    return label.endswith(DOUBT) or _PLACEHOLDER.fullmatch(label) is not None


def is_name(label: Hashable) -> bool:
    """Whether it says who speaks. A bare 1 or A may be someone's id, but is far more often a diariser's."""
    return isinstance(label, str) and not (is_placeholder(label) or _BARE_PLACEHOLDER.fullmatch(label))


def stretches(turns: Sequence[Turn]) -> Iterator[tuple[float, float, list[int]]]:
    """(start, end, the indices of the turns under way), in order, for each stretch in which those stay the same."""
    edges = sorted((time, index) for index, turn in enumerate(turns) for time in (turn.start, turn.end))
    under_way: set[int] = set()
    for (start, index), (end, _) in pairwise(edges):
        under_way ^= {index}
        if under_way and end > start:
            yield start, end, sorted(under_way)


def clearest_spans(turns: Sequence[Turn], owners: Sequence[Hashable], enough_seconds: float) -> list[Span]:
    """Each owner's speech, in order of time. Overlapped speech is left out if `enough_seconds` remain without it.

    `owners` says whose each turn is: its cluster's, or its own.
    """
    found, alone = [], defaultdict[Hashable, float](float)
    for start, end, indices in stretches(turns):
        overlapped = len({turns[index].speaker for index in indices}) > 1
        for owner in dict.fromkeys(owners[index] for index in indices):
            found.append((Span(start, end, owner), overlapped))
            alone[owner] += 0 if overlapped else end - start
    return [span for span, overlapped in found if not overlapped or alone[span.owner] < enough_seconds]


def rivals(turns: Sequence[Turn], owners: Sequence[Hashable]) -> dict[Hashable, set[Hashable]]:
    """For each owner, those who talk at the same time, and so cannot be the same person."""
    found: dict[Hashable, set[Hashable]] = {owner: set() for owner in owners}
    talking: list[tuple[Turn, Hashable]] = []
    for turn, owner in sorted(zip(turns, owners, strict=True), key=lambda pair: pair[0].start):
        talking = [pair for pair in talking if pair[0].end > turn.start]
        for earlier, other in talking:
            if earlier.speaker != turn.speaker and min(earlier.end, turn.end) - turn.start > _ROUNDING_SECONDS:
                found[owner].add(other)
                found[other].add(owner)
        talking.append((turn, owner))
    return found
