"""Microphones that are less obliging than a laptop's. sounddevice is a stand-in."""

import sys
import types
from contextlib import contextmanager
from itertools import islice

import numpy as np
import pytest

from earmark import AudioError
from earmark.live.sources import microphone


class PortAudioError(Exception):
    pass


def tone(rate):
    return 10_000 * np.sin(2 * np.pi * 440 * np.arange(int(rate)) / rate)


@pytest.fixture
def card(monkeypatch):
    """It records at 44.1 kHz only."""

    @contextmanager
    def stream(samplerate, blocksize, device, channels, dtype, *, callback):
        if samplerate != 44_100:
            raise PortAudioError("Error opening RawInputStream: Invalid sample rate [PaErrorCode -9997]")
        for block in np.repeat(tone(samplerate), channels).astype(dtype).reshape(-1, blocksize * channels):
            callback(block.data, blocksize, None, types.SimpleNamespace(input_overflow=False))
        yield

    def query_devices(device=None, kind=None):
        usb = {"name": "USB mic", "max_input_channels": 2, "default_samplerate": 44_100.0}
        return usb if kind else [usb]

    module = types.SimpleNamespace(PortAudioError=PortAudioError, RawInputStream=stream, query_devices=query_devices)
    monkeypatch.setitem(sys.modules, "sounddevice", module)
    return module


@pytest.mark.parametrize("channels", [1, 2])
def test_it_is_opened_at_its_own_rate_and_gives_the_rate_asked_for(card, channels):
    heard = np.frombuffer(b"".join(islice(microphone(16_000, channels), 20)), np.int16).reshape(-1, channels)
    np.testing.assert_allclose(heard[100:14_000, -1], tone(16_000)[100:14_000], atol=10)


def test_devices_that_cannot_even_be_listed(card):
    def query_devices(*_):
        raise PortAudioError("Error querying device -1")

    card.query_devices = query_devices
    with pytest.raises(AudioError, match=r"none was found .Error querying device -1"):
        next(microphone(16_000))
