"""Deciding several voices together, so that two who talk at once never share a name."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from itertools import count

from earmark.result import Candidate, Reason, Result

Accepts = Callable[[float], bool]
"""Whether a confidence earns a name."""

_LEAST = 1e-15  # of a probability found by subtraction


@dataclass(frozen=True)
class Claim:
    """One voice's result, and the probability that it is speech at all, of which strangers get what is left."""

    result: Result
    presence: float

    def _stranger(self) -> float:
        return max(self.presence - sum(candidate.probability for candidate in self.result.candidates), _LEAST)

    @property
    def odds(self) -> float:
        """For the first candidate against anyone else. Unlike the confidence, it tells the sure from the surer."""
        others = sum(candidate.probability for candidate in self.result.candidates[1:])
        return self.result.confidence / (others + self._stranger())

    def without(self, name: str | None, accepts: Accepts, ignored: Collection[str]) -> Claim:
        """Bayes' rule, given that the voice is not `name`."""
        left = [candidate for candidate in self.result.candidates if candidate.name != name]
        if len(left) == len(self.result.candidates):
            return self
        scale = self.presence / (sum(candidate.probability for candidate in left) + self._stranger())
        left = [Candidate(candidate.name, scale * candidate.probability) for candidate in left]
        confidence = left[0].probability if left else 0.0
        speaker, reason = (left[0].name, None) if left and accepts(confidence) else (None, Reason.UNKNOWN)
        if speaker in ignored:
            speaker, reason = None, Reason.IGNORED
        result = replace(self.result, speaker=speaker, reason=reason, confidence=confidence, candidates=left)
        return Claim(result, self.presence)


def decide_jointly(
    claims: Mapping[Hashable, Claim],
    rivals: Mapping[Hashable, Collection[Hashable]],
    accepts: Accepts,
    ignored: Collection[str] = (),
) -> dict[Hashable, Result]:
    """The surest voice takes its name, its rivals are judged again without that name, and so on."""
    claims, settled, order = dict(claims), set(), count()
    waiting: list[tuple[float, int, Hashable, Claim]] = []

    def queue(owner: Hashable) -> None:
        if claims[owner].result.speaker and rivals[owner]:
            heappush(waiting, (-claims[owner].odds, next(order), owner, claims[owner]))

    for owner in claims:
        queue(owner)
    while waiting:
        *_, surest, claim = heappop(waiting)
        if claim is claims[surest] and surest not in settled:  # else it has been judged again since
            settled.add(surest)
            for rival in (owner for owner in rivals[surest] if owner not in settled):
                claims[rival] = claims[rival].without(claim.result.speaker, accepts, ignored)
                queue(rival)
    return {owner: claim.result for owner, claim in claims.items()}
