"""The order of the candidates. Among thousands, sorting costs more than all else, so it waits until it is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earmark.arrays import Array
from earmark.result import Candidate


@dataclass(frozen=True, eq=False)
class Ranking:
    """Its arrays are by speaker."""

    names: Sequence[str]
    merits: Array
    """What the fusion made of each; -inf for one whom the gate shuts out."""
    tiebreaks: Array
    """Counts and votes tie often. These then decide, so that the order of enrolment never does."""
    probabilities: Array

    @cached_property
    def best(self) -> int:
        tied = (self.merits == self.merits.max()).nonzero()[0]
        return int(tied[self.tiebreaks[tied].argmax()])

    @property
    def confidence(self) -> float:
        return float(self.probabilities[self.best])

    @cached_property
    def order(self) -> Array:
        """Every speaker's number, best first."""
        falling = self.merits[order := (-self.merits).argsort()]
        return np.lexsort((-self.tiebreaks, -self.merits)) if np.count_nonzero(falling[:-1] == falling[1:]) else order

    def first(self, count: int | None = None) -> list[Candidate]:
        """Nobody is given a greater probability than those before them."""
        order = np.array([self.best]) if count == 1 else self.order[:count]
        probabilities = np.minimum.accumulate(self.probabilities[order])
        return list(map(Candidate, map(self.names.__getitem__, order.tolist()), probabilities.tolist(), strict=True))
