"""Calibration, on scores whose true likelihood ratios are known."""

import numpy as np
import pytest

from earmark.learning.calibration import fit_confidence, fit_member, log_ratios, quality

SPEAKERS = 40


def trials(seed, probes=3000):
    """Unit Gaussians that lie `gap` apart, 1.5 in noise and 4 in quiet: the true log ratio is gap * x - gap**2 / 2."""
    rng = np.random.default_rng(seed)
    truth, quiet = np.arange(probes) % SPEAKERS, rng.random(probes) < 0.5
    gaps = np.where(quiet, 4, 1.5)[:, None]
    scores = rng.standard_normal((probes, SPEAKERS)) + gaps * (truth[:, None] == np.arange(SPEAKERS))
    return scores, gaps * scores - gaps**2 / 2, truth, np.array([quality(25 if each else 0, 1) for each in quiet])


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-3, 0), (50, -900)])
def test_a_member_is_mapped_to_its_true_log_ratio(scale, shift):
    scores, true_ratios, truth, qualities = trials(0)
    raw = scale * scores + shift
    calibration = fit_member(raw, truth, qualities)
    found = [log_ratios(row[None], calibration[None], q)[0] for row, q in zip(raw, qualities, strict=True)]
    near_the_threshold = np.abs(true_ratios) < 3
    assert np.abs(found - true_ratios)[near_the_threshold].mean() < 0.2


def test_a_member_that_knows_nothing_says_nothing():
    _, _, truth, qualities = trials(0, 200)
    calibration = fit_member(np.full((200, SPEAKERS), 7.0), truth, qualities)
    assert log_ratios(np.full((1, 3), 7.0), calibration[None], qualities[0]) == pytest.approx(0, abs=0.2)


@pytest.fixture(scope="module")
def confidence():
    return fit_confidence(*trials(0)[1:])


def named(confidence, evidence, qualities, rate):
    best = [confidence.probabilities(row, q).max() for row, q in zip(evidence, qualities, strict=True)]
    return np.mean(np.array(best) > confidence.threshold(rate, evidence.shape[1]))


@pytest.mark.parametrize("size", [1, 4, 1000])
def test_strangers_stay_within_the_rate_at_any_size(confidence, size):
    gap, qualities = 4, [quality(25, 1)] * 1000
    strangers = gap * np.random.default_rng(1).standard_normal((1000, size)) - gap**2 / 2
    assert named(confidence, strangers, qualities, 0.03) <= 0.03
    strangers[:, 0] += gap**2
    assert named(confidence, strangers, qualities, 0.03) > 0.4


def test_what_lifts_the_whole_household_counts_for_less(confidence):
    evidence = np.append(2.0, np.full(15, -8.0))
    plain, lifted, alone = (
        confidence.probabilities(evidence + lift, quality(25, 1))[0] for lift in (0, 3, np.eye(16)[0] * 3)
    )
    assert lifted - plain < 0.6 * (alone - plain)
