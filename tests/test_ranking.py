import numpy as np
import pytest

from earmark.scoring.ranking import Ranking


@pytest.mark.parametrize("seed", range(20))
def test_the_order_is_pythons_own_sort_and_the_best_is_its_first(seed):
    rng = np.random.default_rng(seed)
    names = [f"person {number}" for number in range(rng.integers(1, 30))]
    merits = rng.choice([-np.inf, 0, 1, 2], len(names)) if seed % 2 else rng.standard_normal(len(names))
    tiebreaks, probabilities = rng.integers(3, size=len(names)), rng.random(len(names))
    expected = sorted(range(len(names)), key=lambda at: (-merits[at], -tiebreaks[at]))

    ranking = Ranking(names, merits, tiebreaks, probabilities)
    listed = ranking.first()
    assert [name for name, _ in listed] == [names[at] for at in expected]
    assert [each for _, each in listed] == [min(probabilities[expected[: rank + 1]]) for rank in range(len(names))]
    assert ranking.first(1) == listed[:1] == [(names[ranking.best], ranking.confidence)]
    assert ranking.first(3) == listed[:3]
