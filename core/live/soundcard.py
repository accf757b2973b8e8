"""The sound card, through the optional sounddevice."""

from typing import Any

import soxr

from earmark.arrays import Array
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.errors import AudioError


def load_sounddevice(user: str) -> Any:
    """`user` is what messages say needs it."""
    try:
        import sounddevice
    except ImportError as error:
        raise AudioError(f"{user} needs sounddevice; install earmark[microphone]") from error
    except OSError as error:
        raise AudioError(f"{user} needs PortAudio; install it (on Debian, libportaudio2)") from error
    except Exception as error:  # a PortAudioError, since importing starts PortAudio
        raise AudioError(f"{user}: {error}; check that the sound system is running") from error
    return sounddevice


def play(samples: Array) -> None:
    """Play 16 kHz audio to its end, on the default output and at that output's own rate."""
    sounddevice = load_sounddevice("playing (--out writes a file instead)")
    try:
        rate = sounddevice.query_devices(kind="output")["default_samplerate"]
        sounddevice.play(soxr.resample(samples, SAMPLE_RATE, rate), rate, blocking=True)
    except sounddevice.PortAudioError as error:
        raise AudioError(f"playing: {error}; write the recording to a file with --out") from error
