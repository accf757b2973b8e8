"""Calibration: on scores whose true likelihood ratios are known, and in a gallery."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from conftest import speech

import earmark
from earmark.audio.acoustics import mix, white_noise
from earmark.scoring.calibration import (
    brevity,
    fit_allowance,
    fit_confidence,
    fit_member,
    log_ratios,
    posteriors,
    quality,
)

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


def test_the_allowance_moves_the_even_odds_to_where_they_are_for_brief_enrolments():
    """Brief models score their owners 3, not 4. The odds are then even at 1.5, where a full model's ratio is -2."""
    scores, _, truth, qualities = trials(0)
    calibration, quiet = fit_member(scores, truth, qualities), qualities[:, 1] > 0
    brief = scores - quiet[:, None] * (truth[:, None] == np.arange(SPEAKERS))
    allowance = fit_allowance(calibration, brief, truth, qualities)
    assert [allowance @ quality(25, 1), allowance @ quality(0, 1)] == pytest.approx([2, 0], abs=0.4)  # less the ridge


def test_brevity_runs_from_the_least_enrolment_to_the_recommended():
    assert brevity(np.array([0, 3, 45**0.5, 15, np.inf])) == pytest.approx([1, 1, 0.5, 0, 0])


@pytest.fixture(scope="module")
def confidence():
    return fit_confidence(*trials(0)[1:])


def named(confidence, evidence, qualities, rate):
    best = [posteriors(confidence.ratios(row, q)).max() for row, q in zip(evidence, qualities, strict=True)]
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
        posteriors(confidence.ratios(evidence + lift, quality(25, 1)))[0] for lift in (0, 3, np.eye(16)[0] * 3)
    )
    assert lifted - plain < 0.6 * (alone - plain)


def odds(gallery):
    """In logs, that a noisy half-second of john's is his."""
    clip = speech("john", "other")[16_000:24_000]
    result = gallery.identify(mix(clip, white_noise(len(clip), np.random.default_rng(0)), 10), 16_000)
    return np.log(result.confidence / (1 - result.confidence))


def test_a_gallery_allows_for_a_brief_enrolment(tmp_path):
    with earmark.Gallery.create(tmp_path / "g") as gallery:
        gallery.enroll("john", speech("john", "enrol")[:80_000], 16_000)
        as_brief = odds(gallery)
    with closing(sqlite3.connect(gallery.path)) as connection, connection:
        connection.execute("UPDATE recordings SET seconds = 20")
    with earmark.Gallery.open(gallery.path) as gallery:
        assert 0.05 < as_brief - odds(gallery) < 1


class Constant(earmark.Feature):
    name, output = "constant", "vector"

    def extract(self, clip):
        return np.ones(3)


def test_a_new_member_that_knows_nothing_hardly_moves_the_confidence(tmp_path):
    registry = earmark.Registry()
    registry.register(Constant)
    member = 'members.new = { feature = "constant", classifier = "cosine", weight = 0.3 }'
    (tmp_path / "more.toml").write_text(f'extends = "default"\n{member}')
    with earmark.Gallery.create(tmp_path / "g", registry=registry) as gallery:
        gallery.enroll("john", speech("john", "enrol"), 16_000)
        before = odds(gallery)
        gallery.rebuild(tmp_path / "more.toml")
        assert odds(gallery) == pytest.approx(before, rel=0.1)


@pytest.mark.parametrize(
    ("member", "says"),
    [
        ('{ feature = "voice", classifier = { name = "cosine", cuts = 8 } }', [2 / 5**0.5, 1 / 5**0.5]),
        ('{ feature = "mfcc", classifier = { name = "gmm", components = 4 } }', [2 / 3, 1 / 3]),
    ],
    ids=["no background", "a background from the gallery"],
)
def test_a_member_whose_background_has_heard_the_household_gets_no_extra_say(gallery, tmp_path, member, says):
    """The preset's weights sum to 1, and a new member's is 0.5."""
    (tmp_path / "more.toml").write_text(f'extends = "default"\nmembers.new = {member}')
    gallery.rebuild(tmp_path / "more.toml")
    assert gallery.identifier()._says == pytest.approx(says)
