"""What the formats share: stretches of text with times, and whose each one is."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from earmark.arrays import Array
from earmark.diarisation.annotations import Diarisation, turns_of
from earmark.diarisation.turns import Turn, is_name

_REACH_SECONDS = 1.0  # a recogniser and a diariser seldom disagree on a time by more
_CONTEXT_WEIGHT = 1e-3


class Transcript(ABC):
    """A file's text, with the times of its cues, segments and words."""

    passages: list[Turn]
    """Every stretch of text that has times, with the speaker that the file gives it, or None."""

    def with_speakers(self, turns: Diarisation) -> str:
        """The file's text, in which each passage has the speaker who talks most during it."""
        turns = turns_of(turns)
        names = {str(turn.speaker) for turn in turns if turn.confidence is not None or is_name(turn.speaker)}
        speakers = speakers_during(self.passages, turns)
        for at, passage in enumerate(self.passages):
            if speakers[at] and speakers[at] not in names and is_name(passage.speaker):  # no name is lost to a number
                speakers[at] = str(passage.speaker)
        return self._written(speakers)

    @abstractmethod
    def _written(self, speakers: Sequence[str | None]) -> str:
        """`speakers` follows `passages`. Where it has None, the passage is left as it was."""


def speakers_during(passages: Sequence[Turn], turns: Sequence[Turn]) -> list[str | None]:
    """Who talks most in each passage. The second on either side settles ties, and passages that fall in a pause."""
    by_speaker = defaultdict[str, list[Turn]](list)
    for turn in turns:
        by_speaker[str(turn.speaker)].append(turn)
    times = np.array([(passage.start, passage.end) for passage in passages]).reshape(-1, 2)
    widened = times + np.array([-_REACH_SECONDS, _REACH_SECONDS])
    most, speakers = np.full(len(times), 1e-9), np.full(len(times), None)
    for speaker, theirs in by_speaker.items():
        seconds = _seconds_within(times, theirs) + _CONTEXT_WEIGHT * _seconds_within(widened, theirs)
        speakers[seconds > most] = speaker
        most = np.maximum(most, seconds)
    return speakers.tolist()


def _seconds_within(times: Array, turns: Sequence[Turn]) -> Array:
    """How much of each (start, end) the turns cover, read from their running total."""
    starts, ends = np.array(sorted((turn.start, turn.end) for turn in turns)).T
    ends = np.maximum.accumulate(ends)
    starts[1:] = np.maximum(starts[1:], ends[:-1])
    totals = np.repeat(np.append(0, np.cumsum(ends - starts)), 2)[1:-1]
    return np.diff(np.interp(times, np.column_stack([starts, ends]).ravel(), totals))[:, 0]
