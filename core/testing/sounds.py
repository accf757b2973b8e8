"""The sounds that the checks play. Every call gives new clips, so that no feature comes from a cache."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np

from earmark.arrays import Array
from earmark.audio.clip import Clip
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.audio.voice import Voice
from earmark.plugin.contracts import Gate
from earmark.testing.voices import SyntheticSpeaker

SPEAKERS = 4


@cache
def speech(speaker: int, seconds: float, take: int) -> Array:
    return SyntheticSpeaker(speaker).say(seconds, take)


def voices(groups: Sequence[str] = Gate.groups) -> list[Voice]:
    """Speech to learn from, dealt into the groups in turn: for female and male, rightly."""
    return [Voice(speech(n, 8, 0), groups[n % len(groups)]) for n in range(max(SPEAKERS, len(groups)))]


def probes(speakers: int = SPEAKERS) -> list[Clip]:
    """Other words from each of those voices."""
    return [Clip(speech(speaker, 2, 1)) for speaker in range(speakers)]


def hiss(seed: int = 0) -> Array:
    """A second of white noise with an RMS of one."""
    return np.random.default_rng(seed).normal(size=SAMPLE_RATE)


def awkward_clips(shortest_seconds: float) -> dict[str, Clip]:
    """What a microphone may deliver, by description."""
    spoken, time = speech(0, 1, 1), np.arange(SAMPLE_RATE) / SAMPLE_RATE
    sounds = {
        f"{shortest_seconds} s of speech": spoken[: round(shortest_seconds * SAMPLE_RATE)],
        "20 s of speech": np.tile(spoken, 20),
        "clipped speech": np.sign(spoken),
        "speech between digital silences": np.pad(spoken, SAMPLE_RATE // 2),
        "digital silence": np.zeros(SAMPLE_RATE),
        "a pure tone": np.sin(2 * np.pi * 1000 * time),
        "white noise": hiss(),
    }
    return {description: Clip(samples) for description, samples in sounds.items()}


@contextmanager
def labelled(description: str) -> Iterator[None]:
    """Says in any failure which input it was."""
    try:
        yield
    except Exception as error:
        error.add_note(f"The input was {description}.")
        raise
