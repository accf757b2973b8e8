"""Hum and rumble below the voice change no answer."""

import numpy as np
import pytest
from conftest import NAMES, speech

import earmark
from earmark.audio.rumble import has_rumble, without_rumble

RATE = 16_000


def sine(hz, length, rms=1.0):
    return rms * np.sqrt(2) * np.sin(2 * np.pi * hz * np.arange(length) / RATE + 1)


@pytest.mark.parametrize("hz", [20, 50, 60])
@pytest.mark.parametrize("above_db", [-10, 10])
def test_a_voice_under_hum_is_the_same_voice(hz, above_db):
    words = speech(NAMES[0], "probe")
    hummed = words + sine(hz, len(words), words.std() * 10 ** (above_db / 20))
    assert earmark.embed(hummed, RATE) @ earmark.embed(words, RATE) > 0.98
    assert earmark.Clip(hummed).level == pytest.approx(words.std(), rel=0.03)


@pytest.mark.parametrize("hz", [5, 50, 60])
def test_hum_alone_is_no_speech(gallery, hz):
    assert gallery.identify(sine(hz, 2 * RATE, 0.1), RATE).reason == earmark.Reason.NO_SPEECH


@pytest.mark.parametrize("name", NAMES)
def test_clean_speech_is_left_as_it_is(name):
    words = speech(name, "other")
    assert not any(has_rumble(part - part.mean(), part.var()) for part in np.array_split(words, 8))


@pytest.mark.parametrize(("hz", "gain"), [(50, 0), (60, 0), (77.5, 0.5), (95, 1), (1000, 1)])
def test_the_response_by_hand(hz, gain):
    assert without_rumble(sine(hz, 3 * RATE))[RATE:-RATE].std() == pytest.approx(gain, abs=0.01)
