"""A fusion plugin."""

from pydantic import Field

import earmark
from earmark.arrays import Array


class ReciprocalRank(earmark.Fusion):
    """Each member gives a speaker its weight, divided by the speaker's place in its ranking."""

    name = "reciprocal-rank"

    class Options(earmark.Options):
        offset: float = Field(1.0, gt=0, description="what the first place counts as; more flattens the places")

    def combine(self, scores: Array, weights: Array) -> Array:
        ahead = (scores[:, None, :] > scores[:, :, None]).sum(2)  # (members, speakers)
        return weights @ (1 / (self.options.offset + ahead))
