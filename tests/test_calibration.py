"""Calibration and the decision, on scores whose true likelihood ratios are known."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from earmark import Quality, Trials
from earmark.plugins.calibrations.logistic import Logistic
from earmark.scoring.decision import cllr, confidence_threshold, gallery_threshold, log_ratio_threshold, posteriors
from earmark.scoring.weighting import JointModel, Weighting, audible

CLIPS = 6000


def trials(seed, speakers=4, lift=0):
    """Unit Gaussians that lie `gap` apart, 1.5 in noise and 3.5 in quiet: the true log ratio is gap * x - gap² / 2.
    `lift` is the deviation of what all of a clip's scores share."""
    rng = np.random.default_rng(seed)
    targets, quiet = rng.integers(2 * speakers, size=(CLIPS, 1)) == np.arange(speakers), rng.random((CLIPS, 1)) < 0.5
    gaps = np.where(quiet, 3.5, 1.5)
    scores = rng.standard_normal(targets.shape) + gaps * targets
    lifted = scores + lift * rng.standard_normal((CLIPS, 1))
    return Trials(lifted, targets, Quality(1.0, np.where(quiet, 25, 0), 1.0, 20.0)), gaps * scores - gaps**2 / 2


def calibrated(fitted_on, tried_on):
    return Logistic().log_ratios(tried_on.scores, tried_on.quality, Logistic().fit([fitted_on]))


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-3, 0), (50, -900)])
def test_scores_are_mapped_to_their_true_log_ratios(scale, shift):
    plain, true_ratios = trials(0, speakers=1)
    scaled = Trials(scale * plain.scores + shift, plain.targets, plain.quality)
    assert np.abs(calibrated(scaled, scaled) - true_ratios)[np.abs(true_ratios) < 3].mean() < 0.2


def test_a_speakers_own_score_does_not_teach_that_the_other_scores_matter():
    some, true_ratios = trials(0, speakers=2)
    near_the_threshold = some.counted & (np.abs(true_ratios - 2) < 2)
    assert np.abs(calibrated(some, some) - true_ratios)[near_the_threshold].mean() < 0.2


def test_one_clip_gets_the_ratios_that_it_gets_among_many():
    many, _ = trials(0)
    parameters, quality = Logistic().fit([many]), Quality(1.0, float(many.quality.snr_db[7, 0]), 1.0, np.full(4, 20))
    alone = Logistic().log_ratios(many.scores[7], quality, parameters)
    assert alone == pytest.approx(Logistic().log_ratios(many.scores, many.quality, parameters)[7])


def test_a_member_that_knows_nothing_says_nothing():
    some, _ = trials(0)
    constant = Trials(np.full(some.scores.shape, 7.0), some.targets, some.quality)
    assert np.abs(calibrated(constant, constant)).max() < 0.1


def test_what_lifts_a_whole_household_is_taken_out():
    def cost(speakers):
        (fitted_on, _), (tried_on, _) = (trials(seed, speakers, lift=2) for seed in (0, 1))
        return cllr(calibrated(fitted_on, tried_on), tried_on.targets)

    assert cost(16) < 0.6 * cost(1)


def test_cllr_by_hand():
    assert cllr(np.zeros(3), np.array([True, False, False])) == pytest.approx(1)
    assert cllr(np.log([3, 1 / 7]), np.array([True, False])) == pytest.approx((np.log2(4 / 3) + np.log2(8 / 7)) / 2)


def test_posteriors_give_a_stranger_half_of_the_prior():
    ratios = np.array([900.0, 899, -5])
    assert posteriors(ratios) == pytest.approx(special.softmax([*ratios, np.log(3)])[:3])
    assert posteriors(np.zeros(5)) == pytest.approx(0.1)


@settings(derandomize=True, deadline=None)
@given(rate=st.floats(1e-4, 0.3), speakers=st.integers(1, 100_000))
def test_the_threshold_lets_in_the_stranger_rate_in_the_worst_condition_and_no_more_in_any(rate, speakers):
    gaps = np.linspace(0.05, 12, 4000)
    pairwise = stats.norm(-(gaps**2) / 2, gaps).sf(log_ratio_threshold(rate, speakers))
    assert -np.expm1(speakers * np.log1p(-pairwise)).min() == pytest.approx(rate, rel=1e-3)


def test_a_gallery_smaller_than_a_household_is_more_cautious_than_theory():
    extra = [gallery_threshold(0.02, size) - log_ratio_threshold(0.02, size) for size in (1, 2, 4, 1000)]
    assert extra == pytest.approx([0.61, 0.305, 0, 0])
    assert confidence_threshold(0.02, 1) == pytest.approx(stats.logistic.cdf(stats.norm.isf(0.02) ** 2 / 2 + 0.61))


def test_the_extreme_rates_name_nobody_and_everybody():
    assert [confidence_threshold(rate, 4) for rate in (0, 1)] == [1, 0]


def members(*weights):
    return [SimpleNamespace(id=f"m{n}", weight=w, plugin=SimpleNamespace(open_set=True)) for n, w in enumerate(weights)]


def joint_ratios(separations, correlations, count=200_000):
    """(members, trials) calibrated ratios, and which trials are targets."""
    rng, separations, targets = np.random.default_rng(0), np.array(separations), np.arange(count) % 2 > 0
    noise = rng.multivariate_normal(np.zeros(len(separations)), correlations, count).T
    return separations[:, None] * noise + np.outer(separations**2, targets - 0.5), targets


@pytest.mark.parametrize("weights", [(1, 0, 0), (0.2, 0.9, 0.1), (1, 1, 1), (0.01, 0.01, 1)])
def test_the_fused_ratio_stays_calibrated_under_any_weights(weights):
    ratios, targets = joint_ratios([3, 2, 0.8], [[1, 0.6, 0.1], [0.6, 1, 0.3], [0.1, 0.3, 1]])
    weighting = Weighting(members(1, 1, 1), ["m0", "m1", "m2"], JointModel.fit(ratios, targets))
    fused = weighting.calibrated(weighting.fused(np.array(weights))) @ ratios
    assert cllr(fused, targets) < min(cllr(scale * fused, targets) for scale in (0.9, 1.1))


@pytest.mark.parametrize(
    ("separation", "correlation", "shares"),
    [(0, 0, (1, 0)), (3, 1, (1, 0)), (3, 0, (1, 1)), (6, 0.5, (0, 1))],
    ids=["useless", "a twin", "independent", "knows all that the first does"],
)
def test_a_member_that_no_rule_names_is_fitted_jointly(separation, correlation, shares):
    joint = JointModel(np.array([3, separation]), np.array([[1, correlation], [correlation, 1]]))
    weighting = Weighting(members(0.9, 0.5), ["m0"], joint)
    assert weighting.calibrated(weighting.fused(np.array([0.3, 0.5]))) == pytest.approx(shares, abs=1e-3)


def test_a_member_that_tells_strangers_is_never_switched_off_by_those_that_cannot():
    weights = np.array([0.01, 0.01, 0.9])
    assert audible(weights, np.array([True, True, True])).tolist() == [0, 0, 0.9]
    assert audible(weights, np.array([True, False, False])).tolist() == [0.01, 0.01, 0.9]
