"""The downmix loses nobody, and adds no channel that would only spoil the sound."""

import numpy as np
import pytest
from conftest import speech
from hypothesis import given, settings
from hypothesis import strategies as st
from media import RATE, encoded
from scipy import signal

from earmark import AudioError
from earmark.audio.entrance import Converter, read

VOICES = [speech(name, "other")[RATE : 6 * RATE] for name in ("john", "cori", "ljspeech")]
JOHN = VOICES[0]


def noise(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def likeness(first, second):
    return np.corrcoef(first, second)[0, 1]


RUMBLES = {
    "tone": lambda: np.sin(2 * np.pi * 50 * np.arange(len(JOHN)) / RATE),
    "noise": lambda: signal.lfilter(*signal.butter(2, 120, fs=RATE), noise(len(JOHN))),
    "bursts": lambda: RUMBLES["noise"]() * np.sin(np.arange(len(JOHN)) / 3000) ** 4,
    "hiss": lambda: noise(len(JOHN)),
}


@pytest.mark.parametrize("rumble", RUMBLES)
@pytest.mark.parametrize(("channels", "voice", "loud"), [(6, 2, 3), (3, 1, 0), (2, 1, 0)])
def test_a_louder_channel_without_speech_is_left_out(rumble, channels, voice, loud):
    sound, samples = RUMBLES[rumble](), 1e-4 * noise((len(JOHN), channels), 1)
    samples[:, voice] += JOHN
    samples[:, loud] += 10 * JOHN.std() / sound.std() * sound
    assert likeness(read(samples, RATE), JOHN) > 0.999


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.permutations(range(5)), st.floats(-30, 0), st.sampled_from([0, 0.03]), st.booleans())
def test_a_quiet_person_who_says_little_on_their_own_channel(places, decibels, bleed, live):
    turns = [(0, VOICES[0]), (5, VOICES[2][:RATE] * 10 ** (decibels / 20)), (6, VOICES[1])]
    samples = 1e-5 * noise((11 * RATE, 5))
    for place, (start, words) in zip(places, turns, strict=False):
        samples[start * RATE + 40 :][: len(words) - 40] += bleed * words[:-40, None]
        samples[start * RATE :][: len(words), place] += words
    converter = Converter(RATE, "a meeting")
    heard = np.concatenate([converter.push(piece) for piece in np.split(samples, 110 if live else 1)])
    for start, words in turns:
        turn = heard[start * RATE :][: len(words)]
        assert likeness(turn, words) > 0.9 and turn.std() > 0.7 * words.std()


def test_a_third_microphone_that_is_labelled_lfe():
    samples = np.zeros((3, len(JOHN), 3))
    for place, words in enumerate(VOICES):
        samples[place, :, place] = words / 2
    heard = read(encoded("wav", "pcm_s16le", samples.reshape(-1, 3), RATE, "2.1"))
    assert likeness(heard, np.concatenate(VOICES)) > 0.999


@pytest.mark.parametrize("channels", [2, 4, 8])
def test_of_spaced_microphones_one_is_used(channels):
    samples = np.stack([np.roll(JOHN, 37 * place) for place in range(channels)], 1)
    samples = samples + 1e-3 * noise(samples.shape)
    np.testing.assert_allclose(read(samples, RATE), samples[:, 0], atol=1e-6)


def test_one_channel_alone():
    samples = np.stack(VOICES)
    np.testing.assert_array_equal(read(samples, RATE, channel=2), VOICES[2])
    with pytest.raises(AudioError, match="no channel 3; choose from 0 to 2"):
        read(samples, RATE, channel=3)
