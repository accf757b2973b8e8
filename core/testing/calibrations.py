"""Checks for calibrations, on scores whose targets lie three deviations above the rest, on an arbitrary scale."""

from functools import lru_cache
from itertools import product

import numpy as np

from earmark.arrays import Array, Arrays
from earmark.plugin.contracts import Calibration, Quality, Trials
from earmark.plugin.guard import blame, checked, checked_arrays
from earmark.scoring.decision import cllr
from earmark.testing.sounds import labelled
from earmark.testing.subject import Subject, assert_close, assert_thread_safe, stored

_USUAL = Quality(1.0, 15.0, 1.0, 20.0)


def _trials(speakers: int) -> Trials:
    rng, clips = np.random.default_rng(speakers), (1000, 1)
    targets = rng.integers(2 * speakers, size=clips) == np.arange(speakers)
    measures = rng.uniform(0.3, 8, clips), rng.uniform(-5, 30, clips), rng.random(clips), rng.uniform(3, 30, speakers)
    return Trials(40 + 7 * (rng.standard_normal(targets.shape) + 3 * targets), targets, Quality(*measures))


@lru_cache(1)
def _parameters(subject: Subject[Calibration]) -> Arrays:
    with blame(calibration := subject.new()):
        return stored(checked_arrays(calibration, calibration.fit([_trials(1), _trials(4)])))


def _ratios(subject: Subject[Calibration], scores: Array, quality: Quality = _USUAL) -> Array:
    with blame(calibration := subject.new()):
        return checked(calibration, calibration.log_ratios(scores, quality, _parameters(subject)), scores.shape)


def check_lowers_the_cost(subject: Subject[Calibration]) -> None:
    unseen = _trials(3)
    cost = cllr(_ratios(subject, unseen.scores, unseen.quality), unseen.targets)
    assert cost < 0.35, f"Cllr is {cost:.2f} where the true ratios have 0.24; are they natural logs?"


def check_follows_speaker_order(subject: Subject[Calibration]) -> None:
    scores = _trials(4).scores[0]
    flipped = _ratios(subject, scores[::-1])
    assert_close(flipped[::-1], _ratios(subject, scores), "the result depends on the order of enrolment")


def check_takes_any_quality(subject: Subject[Calibration]) -> None:
    for measures in product((0.1, 1e5), (-30.0, 100.0), (0.0, 1.0), (0.5, 1e4)):
        with labelled(f"the quality {measures}"):
            _ratios(subject, np.array([40.0]), Quality(*measures))


def check_is_thread_safe(subject: Subject[Calibration]) -> None:
    calibration, parameters = subject.new(), _parameters(subject)
    assert_thread_safe(lambda scores: calibration.log_ratios(scores, _USUAL, parameters), list(_trials(4).scores[:4]))
