"""What an ensemble measures in some speech, before anything is weighed."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from earmark.arrays import Array
from earmark.result import Reason
from earmark.scoring.foreground import OF_CLIP, Stretch


@dataclass(frozen=True)
class Observation:
    """Adding two pools their speech."""

    scores: Array
    """(members, speakers), raw."""
    amounts: Array
    """(members,): how much speech is behind each row of scores. It is 0 for a member that was not run."""
    gate: Array
    snr_db: float
    bandwidth: float
    signature: Array
    presence: float
    level: float
    """The RMS of the speech."""
    seconds: float
    piece_seconds: float
    """The usual length of the pieces that were pooled. A mean of their scores lies where the score of one does."""

    @property
    def stretch(self) -> Stretch:
        return Stretch(self.level, self.seconds, self.presence, self.snr_db)

    def __add__(self, other: Observation) -> Observation:
        share = float(other.amounts.max() / (self.amounts.max() + other.amounts.max()))
        amounts = self.amounts + other.amounts
        return Observation(
            self.scores + (other.amounts / amounts.clip(1e-12))[:, None] * (other.scores - self.scores),
            amounts,
            self.gate + share * (other.gate - self.gate),
            self.snr_db + share * (other.snr_db - self.snr_db),
            self.bandwidth + share * (other.bandwidth - self.bandwidth),
            self.signature + share * (other.signature - self.signature),
            self.presence + share * (other.presence - self.presence),
            self.level + share * (other.level - self.level),
            self.seconds + other.seconds,
            self.piece_seconds + share * (other.piece_seconds - self.piece_seconds),
        )


def pool(heard: Iterable[Observation | Reason]) -> Observation | Reason:
    """All the speech as one observation, or the reason why there is none."""
    pooled: Observation | Reason = Reason.TOO_SHORT
    for each in heard:
        if isinstance(each, Observation):
            pooled = pooled + each if isinstance(pooled, Observation) else each
        elif pooled is Reason.TOO_SHORT:
            pooled = each
    return pooled


def pool_foreground(blocks: Iterable[Observation | Reason]) -> Observation | Reason:
    """`pool` the blocks of one recording, less those in which only the background speaks."""
    nothing: Observation | Reason = Reason.TOO_SHORT
    by_level = dict[int, Observation]()  # so that memory does not grow with the recording
    for each in blocks:
        if isinstance(each, Observation):
            decibels = round(20 * math.log10(each.level + 1e-30))
            by_level[decibels] = by_level[decibels] + each if decibels in by_level else each
        else:
            nothing = pool([nothing, each])
    heard = list(by_level.values())
    return pool([nothing, *OF_CLIP.among(heard, [each.stretch for each in heard])])
