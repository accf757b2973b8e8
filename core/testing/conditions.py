"""Checks for condition estimators."""

import numpy as np

from earmark.audio.clip import Clip
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.plugin.contracts import ConditionEstimator
from earmark.plugin.guard import blame, checked
from earmark.scoring.voice_activity import gather_speech
from earmark.testing.sounds import awkward_clips, hiss, labelled, probes, speech
from earmark.testing.subject import Subject, assert_thread_safe


def check_takes_any_sound(subject: Subject[ConditionEstimator]) -> None:
    estimator = subject.new()
    with blame(estimator):
        length = len(estimator.estimate(probes()[0]).signature)
    for description, clip in awkward_clips(0.2).items():
        for pause in (None, Clip(0.01 * hiss())) if clip.level else ():  # silence never reaches an estimator
            with labelled(f"{description}, {'with' if pause else 'without'} a pause"), blame(estimator):
                hearing = estimator.estimate(clip, pause)
                checked(estimator, hearing.snr_db, ())
                checked(estimator, hearing.signature, (length,))
                spoken = checked(estimator, hearing.speech, (len(clip.spectrum),))
            assert 0 <= spoken.min() <= spoken.max() <= 1, f"the speech in {description} is not a probability"


def check_tells_speech_from_noise(subject: Subject[ConditionEstimator]) -> None:
    in_speech, in_noise = (gather_speech(subject.new(), [sound])[1] for sound in (speech(0, 2, 1), hiss()))
    assert in_speech > 1, f"{in_speech:.1f} s of speech was found in 2 s of it, so nobody could enrol"
    assert in_noise < 0.5, f"{in_noise:.1f} s of speech was found in 1 s of white noise"


def check_snr_falls_with_noise(subject: Subject[ConditionEstimator]) -> None:
    spoken = Clip(speech(1, 2, 1)[:SAMPLE_RATE]).samples
    found = [subject.new().estimate(Clip(spoken + hiss() / 10 ** (snr_db / 20))).snr_db for snr_db in (20, 10, 0)]
    assert (np.diff(found) < -3).all(), f"20, 10 and 0 dB were judged to be {np.round(found, 1)}"


def check_is_thread_safe(subject: Subject[ConditionEstimator]) -> None:
    estimator = subject.new()
    assert_thread_safe(lambda clip: estimator.estimate(clip).speech, probes())
