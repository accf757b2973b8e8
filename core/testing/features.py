"""Checks for features."""

import numpy as np

from earmark.plugin.contracts import Feature
from earmark.testing.sounds import awkward_clips, labelled, probes
from earmark.testing.subject import Subject, assert_close, assert_thread_safe


def check_takes_any_sound(subject: Subject[Feature]) -> None:
    feature = subject.new()
    width = feature(probes()[0]).shape[-1]
    for description, clip in awkward_clips(0.1).items():
        with labelled(description):
            assert feature(clip).shape[-1] == width, "the width changes from clip to clip"


def check_depends_on_the_voice(subject: Subject[Feature]) -> None:
    woman, man = map(subject.new(), probes(2))
    assert not np.array_equal(woman, man), "two voices give the same features"


def check_is_repeatable(subject: Subject[Feature]) -> None:
    *_, after_others = map(subject.new(), probes())
    assert_close(after_others, subject.new()(probes()[-1]), "the features depend on earlier clips, or on chance")


def check_is_thread_safe(subject: Subject[Feature]) -> None:
    assert_thread_safe(subject.new().extract, probes())
