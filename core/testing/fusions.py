"""Checks for fusions."""

from collections.abc import Iterator

import numpy as np

from earmark.arrays import Array
from earmark.plugin.contracts import Fusion
from earmark.plugin.guard import blame, checked
from earmark.testing.sounds import labelled
from earmark.testing.subject import Subject, assert_close, assert_thread_safe


def _fused(fusion: Fusion, scores: Array, weights: Array) -> Array:
    scores.flags.writeable = weights.flags.writeable = False  # the explanation of a result reads them afterwards
    with blame(fusion):
        return checked(fusion, fusion.combine(scores, weights), scores.shape[1:])


def _opinions() -> Iterator[tuple[Array, Array]]:
    rng = np.random.default_rng(0)
    for members, speakers in ((1, 3), (2, 2), (3, 5), (4, 40)):
        yield rng.normal(0, 3, (members, speakers)), rng.uniform(0.1, 1, members)


def check_takes_any_scores(subject: Subject[Fusion]) -> None:
    cases = {
        "one member and one speaker": (np.ones((1, 1)), np.ones(1)),
        "equal scores": (np.zeros((2, 3)), np.ones(2)),
        "scores in the thousands": (np.array([[3000.0, 0, -3000], [-3000, 0, 3000]]), np.ones(2)),
        "a member of weight 0": (np.eye(2), np.array([0.0, 1.0])),
    }
    for description, case in cases.items():
        with labelled(description):
            _fused(subject.new(), *case)


def check_respects_unanimity(subject: Subject[Fusion]) -> None:
    for scores, weights in _opinions():
        scores[:, 1] = scores.max(1) + 1
        assert _fused(subject.new(), scores, weights).argmax() == 1, "the first choice of every member did not win"


def check_follows_speaker_order(subject: Subject[Fusion]) -> None:
    for scores, weights in _opinions():
        flipped, fused = _fused(subject.new(), scores[:, ::-1], weights), _fused(subject.new(), scores, weights)
        assert_close(flipped[::-1], fused, "the result depends on the order in which people were enrolled")


def check_ignores_member_order(subject: Subject[Fusion]) -> None:
    for scores, weights in _opinions():
        flipped, fused = _fused(subject.new(), scores[::-1], weights[::-1]), _fused(subject.new(), scores, weights)
        assert_close(flipped, fused, "the result depends on the order of the members in the config")


def check_is_thread_safe(subject: Subject[Fusion]) -> None:
    fusion = subject.new()
    assert_thread_safe(lambda opinion: _fused(fusion, *opinion), list(_opinions()))
