import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_curve

from earmark.evaluation.statistics import difference, error_tradeoff, rate


@pytest.mark.parametrize(("hits", "trials"), [(0, 12), (1, 1), (7, 20), (199, 200), (50, 50)])
def test_independent_trials_get_wilsons_interval(hits, trials):
    found = rate(np.arange(trials) < hits, np.arange(trials))
    expected = stats.binomtest(hits, trials).proportion_ci(method="wilson")
    assert (found.value, found.low, found.high) == pytest.approx((hits / trials, *expected))


@pytest.mark.parametrize("hits", [0, 7, 20])
def test_repeating_each_clip_narrows_nothing(hits):
    outcomes, clips = np.arange(20) < hits, np.arange(20)
    once, often = rate(outcomes, clips), rate(outcomes.repeat(9), clips.repeat(9))
    assert (often.low, often.high) == pytest.approx((once.low, once.high))


def test_intervals_cover_the_truth_when_clips_differ_in_difficulty():
    rng, clips, covered = np.random.default_rng(0), np.arange(40).repeat(15), []
    for _ in range(400):
        ease = rng.beta(1.4, 0.6, 40)[clips]  # 0.7 on average
        before = rng.random(len(clips)) < ease
        after = before & (rng.random(len(clips)) < rng.beta(0.9, 0.1, 40)[clips])  # loses a tenth of the hits
        share, gain = rate(before, clips), difference(before, after, clips)
        covered.append((share.low <= 0.7 <= share.high, gain.low <= -0.07 <= gain.high))
    assert np.mean(covered, 0) == pytest.approx([0.94, 0.91], abs=0.04)


def test_a_difference_has_the_interval_of_a_paired_test():
    before, after = np.random.default_rng(1).random((2, 3000)) < [[0.6], [0.7]]
    found = difference(before, after, np.arange(3000))
    expected = stats.ttest_rel(after.astype(float), before.astype(float)).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-4)


def test_a_few_trials_prove_neither_a_gain_nor_equality():
    same = np.ones(5, bool)
    assert difference(same, same, np.arange(5)).high > 0.3
    assert difference(np.arange(50) > 2, np.ones(50, bool), np.arange(50)).low < 0


@pytest.mark.parametrize("seed", range(5))
def test_the_tradeoff_is_scikit_learns_roc_curve(seed):
    rng = np.random.default_rng(seed)
    members, strangers = rng.beta(3, 1, 60).round(1), np.append(rng.beta(1, 3, 40).round(1), 0)  # with ties
    _, let_in, turned_away = error_tradeoff(members, strangers)
    false, true, _ = roc_curve([1] * 60 + [0] * 41, np.append(members, strangers), drop_intermediate=False)
    np.testing.assert_allclose(let_in[::-1], false[:-1])
    np.testing.assert_allclose(turned_away[::-1], 1 - true[:-1], atol=1e-12)


@pytest.mark.parametrize("count", [1, 2, 4])
def test_many_cuts_of_a_few_clips_prove_little(count):
    rng, clips, held = np.random.default_rng(0), np.arange(count).repeat(25), []
    for _ in range(400):
        before, after = rng.random((2, len(clips))) < rng.beta(4, 1, (2, count))[:, clips]  # both 0.8 on average
        share, gain = rate(before, clips), difference(before, after, clips)
        held.append((share.low <= 0.8 <= share.high, gain.low <= 0 <= gain.high))
    assert np.mean(held, 0).min() > 0.92
