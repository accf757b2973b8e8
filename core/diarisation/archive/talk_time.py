"""Who spoke for how long."""

import csv
import io
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from earmark.diarisation.turns import Turn, stretches
from earmark.names import to_cell


class TalkTime(NamedTuple):
    """One speaker's part in one recording."""

    speaker: str
    seconds: float
    turns: int
    longest_turn_at: float
    """The place to listen, to find out who a guest is."""
    confidence: float | None
    """Of their name, where it is least; None for a guest."""


def talk_times(turns: Sequence[Turn]) -> list[TalkTime]:
    """Who spoke longest comes first."""
    by_speaker = defaultdict[str, list[Turn]](list)
    for turn in turns:
        by_speaker[str(turn.speaker)].append(turn)
    return sorted((_talk_time(*each) for each in by_speaker.items()), key=lambda each: -each.seconds)


def _talk_time(speaker: str, turns: Sequence[Turn]) -> TalkTime:
    seconds = sum(end - start for start, end, _ in stretches(turns))
    longest = max(turns, key=lambda turn: turn.end - turn.start)
    confidence = min((turn.confidence for turn in turns if turn.confidence is not None), default=None)
    return TalkTime(speaker, seconds, len(turns), longest.start, confidence)


def as_csv(by_recording: Mapping[str, Sequence[TalkTime]]) -> bytes:
    """With a byte-order mark, without which Excel misreads names that are not ASCII."""
    table = csv.writer(text := io.StringIO())
    table.writerow(["recording", *TalkTime._fields])
    for recording in sorted(by_recording):
        for speaker, seconds, turns, longest_at, confidence in by_recording[recording]:
            sureness = "" if confidence is None else f"{confidence:.3f}"
            table.writerow(
                [to_cell(recording), to_cell(speaker), f"{seconds:.1f}", turns, f"{longest_at:.1f}", sureness]
            )
    return text.getvalue().encode("utf-8-sig", "replace")
