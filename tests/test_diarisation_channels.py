"""RTTM's channel field: each turn is heard on the channel that it names."""

import io

import numpy as np
import pytest
import soundfile
from conftest import speech

from earmark.diarisation import DiarisationError, Turn, name_speakers, speech_by_speaker

RATE = 16_000
CALL = np.stack([0.2 * speech("john", "other")[: 4 * RATE], speech("cori", "other")[: 4 * RATE]], 1)


def both_talking(near, far):
    return [Turn(0, 4, "near", channel=near), Turn(0, 4, "far", channel=far)]


@pytest.mark.parametrize("channels", ["12", "01", "AB", "ab"])
def test_two_who_talk_at_once_on_their_own_channels(gallery, channels):
    named = name_speakers(gallery, CALL, both_talking(*channels), RATE).turns
    assert [(turn.speaker, turn.channel) for turn in named] == list(zip(["john", "cori"], channels, strict=True))


def test_each_is_enrolled_from_their_own_channel_even_of_a_stream():
    class Stream(io.BytesIO):
        def seekable(self):
            return False

    soundfile.write(file := io.BytesIO(), CALL, RATE, "FLOAT", format="WAV")
    found = speech_by_speaker(Stream(file.getvalue()), both_talking("1", "2"))
    np.testing.assert_array_equal(np.stack([found["near"], found["far"]], 1), CALL)


@pytest.mark.parametrize("channel", ["1", "0", "<NA>"])
def test_a_diarisers_one_channel_is_the_downmix(channel):
    only_right = CALL * [0, 1]
    np.testing.assert_allclose(speech_by_speaker(only_right, [Turn(0, 4, "a", None, channel)], RATE)["a"], CALL[:, 1])


def test_a_mono_recording_is_the_mix_of_the_channels_named():
    turns = [Turn(0, 2, "near", channel="1"), Turn(1, 4, "far", channel="2")]
    np.testing.assert_array_equal(speech_by_speaker(CALL[:, 0], turns, RATE)["far"], CALL[2 * RATE :, 0])


def test_a_channel_that_the_recording_lacks():
    with pytest.raises(DiarisationError, match="on channel 3, but the audio array has 2 channels"):
        speech_by_speaker(CALL, both_talking("1", "3"), RATE)
