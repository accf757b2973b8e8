"""What an ensemble measures in some speech, before anything is weighed."""

from collections.abc import Iterable
from dataclasses import dataclass

from earmark.arrays import Array
from earmark.result import Reason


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
    seconds: float
    piece_seconds: float
    """The usual length of the pieces that were pooled. A mean of their scores lies where the score of one does."""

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
