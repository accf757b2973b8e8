"""Checks for features."""

import numpy as np

from earmark.audio.clip import Clip
from earmark.audio.spectrum import to_samples
from earmark.plugin.contracts import Feature
from earmark.plugin.guard import blame, checked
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


def check_batches_agree_with_single_clips(subject: Subject[Feature]) -> None:
    """People are enrolled from batches, and named from single clips."""

    def clips() -> list[Clip]:
        return [Clip(clip.samples[: to_samples(seconds)]) for clip, seconds in zip(probes(3), (1, 2, 1), strict=True)]

    for together, alone in zip(subject.new().batch(clips()), map(subject.new(), clips()), strict=True):
        agree = together.shape == alone.shape and np.linalg.norm(together - alone) <= 0.05 * np.linalg.norm(alone)
        assert agree, "extract_batch and extract give different features"


def check_novelty_is_a_number(subject: Subject[Feature]) -> None:
    with blame(feature := subject.new().with_nuisance):
        checked(feature, [feature.novelty(probes(count)) for count in (1, 3)], (2,))


def check_is_thread_safe(subject: Subject[Feature]) -> None:
    assert_thread_safe(subject.new().extract, probes())
