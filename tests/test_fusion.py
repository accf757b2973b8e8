"""The fusion rules, against sums worked on paper."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from earmark.plugin.registry import default_registry

POSTERIORS = np.array([[0.5, 0.3, 0.2], [0.1, 0.6, 0.3], [0.4, 0.25, 0.35]])
WEIGHTS = np.array([1.0, 0.5, 0.25])
# Each member has an offset of its own, which no posterior or rank may notice.
SCORES = np.log(POSTERIORS) + np.array([[3], [-7], [0]])


def fuse(name, scores, weights):
    return default_registry().find("fusion", name).plugin().combine(scores, weights)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sum", [1.0, 1.15, 0.85]),
        ("product", np.array([0.02, 0.045, 0.021]) / 0.086),
        ("max", [0.5, 0.6, 0.35]),
        ("min", [0.1, 0.25, 0.2]),
        ("median", [0.4, 0.3, 0.3]),
        ("majority-vote", [2, 1, 0]),
        ("borda", [2 + 0 + 2, 1 + 2 + 0, 0 + 1 + 1]),
        ("weighted-borda", [2 + 0 + 0.5, 1 + 1 + 0, 0 + 0.5 + 0.25]),
    ],
)
def test_rule_matches_the_sum_on_paper(name, expected):
    np.testing.assert_allclose(fuse(name, SCORES, WEIGHTS), expected)


def test_weighted_score_is_the_weighted_sum():
    assert fuse("weighted-score", np.array([[2, -1], [-4, 6], [8, 0]]), WEIGHTS).tolist() == [2 - 2 + 2, -1 + 3 + 0]


@pytest.mark.parametrize(("name", "expected"), [("borda", [1, 1, 0]), ("majority-vote", [1, 1, 0])])
def test_tied_speakers_get_the_same_points(name, expected):
    assert fuse(name, np.array([[5.0, 5.0, 1.0]]), np.ones(1)).tolist() == expected


whole_scores = arrays(float, (3, 5), elements=st.integers(-9, 9))
seeded = settings(max_examples=40, derandomize=True, deadline=None)


@seeded
@given(whole_scores, st.sampled_from(["borda", "weighted-borda", "majority-vote"]))
def test_rank_rules_read_only_the_order(scores, name):
    assert np.array_equal(fuse(name, scores, WEIGHTS), fuse(name, np.exp(scores), WEIGHTS))


@seeded
@given(whole_scores, st.sampled_from(["weighted-borda", "weighted-score"]))
def test_a_member_of_weight_zero_has_no_say(scores, name):
    assert np.array_equal(fuse(name, scores, np.array([1, 0.5, 0])), fuse(name, scores[:2], WEIGHTS[:2]))
