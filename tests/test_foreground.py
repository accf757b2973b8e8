"""The talker is named, and not a fainter voice that goes on for longer."""

import numpy as np
import pytest
from conftest import NAMES, speech

import earmark
from earmark.audio.flac import to_flac
from earmark.audio.pauses import blocks_at_pauses, split_at_pauses
from earmark.batch import identify_files
from earmark.diarisation import Turn, name_speakers
from earmark.gallery.takes import to_pcm
from earmark.live.meter import Meter
from earmark.plugins.conditions.scene import SceneEstimator
from earmark.scoring.foreground import Foreground
from earmark.scoring.voice_activity import find_speech

RATE = 16_000
NEAR, FAR = NAMES[:2]


def over_television(seconds, at, *, near=NEAR, down_db=20):
    """Two seconds of one voice, over another that talks throughout."""
    far, words = np.resize(speech(FAR, "other"), seconds * RATE), speech(near, "probe")
    sound = far / far.std() * 10 ** (-down_db / 20)
    sound[at * RATE :][: len(words)] += words / words.std()
    return 0.05 * sound


@pytest.mark.parametrize(("seconds", "at"), [(6, 0), (6, 4), (15, 7), (45, 1), (45, 19), (45, 42)])
def test_the_talker_is_named_wherever_they_speak(gallery, seconds, at):
    result = gallery.identify(sound := over_television(seconds, at), RATE)
    assert result.speaker == NEAR
    assert result.conditions.seconds < 3.5
    assert next(identify_files(gallery, [to_flac(to_pcm(sound))])).speaker == NEAR


def test_a_stranger_does_not_get_the_name_of_someone_in_the_background(gallery):
    gallery.remove(NEAR)
    assert gallery.identify(over_television(30, 3), RATE).reason == earmark.Reason.UNKNOWN


def test_a_shared_background_does_not_make_two_people_one():
    one, other = over_television(30, 1), over_television(30, 25, near=NAMES[2])
    assert earmark.compare(one, other, RATE).log_ratio < 0
    assert earmark.compare(one, speech(NEAR, "other"), RATE).log_ratio > 0


@pytest.mark.parametrize("seconds", [8, 12, 30])
def test_a_correction_teaches_the_talker_alone(gallery, seconds):
    gallery.remove(FAR)
    done = gallery.enroll(NEAR, over_television(seconds, 3), RATE, force=True)
    assert (done.correction, done.added_seconds < 3.5) == (True, True)
    assert gallery.identify(speech(FAR, "probe"), RATE).speaker is None


def test_a_short_enrolment_that_begins_loudly_is_kept_whole(gallery):
    gallery.remove(NEAR)
    words = speech(NEAR, "other").copy()
    words[: 2 * RATE] *= 5
    assert gallery.enroll(NEAR, words, RATE).added_seconds > 6


def test_a_meter_counts_what_enrolment_finds(gallery):
    gallery.remove(NEAR)
    sound = np.resize(speech(FAR, "enrol"), 45 * RATE) / 30
    words = speech(NEAR, "other")
    sound[RATE:][: len(words)] += words
    meter = Meter(gallery.ensemble().estimator)
    *_, seconds = map(meter.push, np.array_split(sound, 13))
    assert seconds == pytest.approx(gallery.enroll(NEAR, sound, RATE, force=True).added_seconds, abs=0.2)
    assert seconds < 10


def test_an_enrolment_leaves_out_a_television_in_its_pauses(gallery):
    gallery.remove(NEAR)
    gallery.remove(FAR)
    phrases = speech(NEAR, "enrol")[: 18 * RATE].reshape(6, -1)
    sound = np.hstack([phrases, 0 * phrases]).ravel() / phrases.std()
    sound += np.resize(far := speech(FAR, "enrol"), len(sound)) / far.std() / 6
    assert 15 < gallery.enroll(NEAR, sound / 20, RATE).added_seconds < 22
    assert gallery.identify(speech(FAR, "probe"), RATE).speaker is None


def test_a_murmur_far_from_clear_speech_is_left_out():
    probabilities = np.repeat([0.6, 1, 0.6, 1, 0.6], [300, 50, 100, 50, 300])
    clip = earmark.Clip(np.random.default_rng(0).normal(size=160 * 803))
    kept = Foreground(0.4).frames(clip, probabilities, probabilities > 0.5, 1.0, lambda _: 0.0)
    assert np.array_equal(np.flatnonzero(kept), np.arange(280, 520))


@pytest.mark.parametrize("seconds", [0.2, 1.0])
def test_a_loud_noise_is_no_foreground(gallery, seconds):
    words = speech(NEAR, "other").copy()
    words[RATE:][: int(seconds * RATE)] += np.random.default_rng(0).normal(0, 6 * words.std(), int(seconds * RATE))
    assert gallery.identify(words, RATE).conditions.seconds > 5


def test_a_turn_is_heard_whole(gallery):
    naming = name_speakers(gallery, over_television(8, 0), [Turn(0, 8, "A")], RATE, split=False)
    assert naming.results["A"].conditions.seconds > 6


@pytest.mark.parametrize(("least_seconds", "dominant"), [(0, 100), (1, 100), (2, 10), (5, 1), (11, 0)])
def test_the_dominant_power_by_hand(least_seconds, dominant):
    powers, seconds = np.array([1.0, 100, 10]), np.array([6.0, 1, 3])  # with energies of 6, 100 and 30
    assert Foreground(least_seconds).dominant_power(powers, seconds) == dominant


@pytest.mark.parametrize("at", [13, 19, 39])
def test_a_few_words_in_a_long_recording_are_heard_whole(gallery, at):
    sound = np.random.default_rng(0).normal(0, 1e-4, 45 * RATE)
    words = speech(NEAR, "probe")
    sound[at * RATE :][: len(words)] += words
    alone = gallery.identify(sound[(at - 3) * RATE : (at + 5) * RATE], RATE)
    assert gallery.identify(sound, RATE).confidence == pytest.approx(alone.confidence, abs=0.01)
    assert len([block for block in split_at_pauses(sound) if np.abs(block).max() > 0.01]) == 1


@pytest.mark.parametrize("seed", range(8))
def test_blocks_do_not_depend_on_the_pieces_in_which_a_recording_comes(seed):
    rng = np.random.default_rng(seed)
    sound = rng.normal(size=rng.integers(70 * RATE))
    blocks = list(blocks_at_pauses(np.split(sound, np.sort(rng.integers(len(sound), size=seed)))))
    assert list(map(len, blocks)) == list(map(len, split_at_pauses(sound)))
    assert np.array_equal(np.concatenate(blocks), sound) and max(map(len, blocks)) <= 20 * RATE


@pytest.mark.parametrize("above_db", [0, 12])
@pytest.mark.parametrize("hz", [440, 660, 1200])
def test_a_chime_before_a_command_is_not_heard_with_it(hz, above_db):
    words, time = speech(NEAR, "probe"), np.arange(int(0.3 * RATE)) / RATE
    chime = np.concatenate([np.exp(-6 * time) * np.sin(2 * np.pi * note * time) for note in (hz, 1.25 * hz)])
    chime *= words.std() / chime.std() * 10 ** (above_db / 20)
    sounds = [np.concatenate([start, np.zeros(RATE // 3), words]) for start in (chime, 0 * chime)]
    hiss = np.random.default_rng(0).normal(0, words.std() / 20, len(sounds[0]))
    chimed, plain = (find_speech(SceneEstimator(), earmark.Clip(sound + hiss)) for sound in sounds)
    assert chimed.clip.seconds == pytest.approx(plain.clip.seconds, abs=0.15)
