"""Checks for diarisers."""

from collections import Counter
from collections.abc import Hashable

import numpy as np

from earmark.arrays import Array
from earmark.audio.entrance import blocks
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.diarisation.labelling import turns_found
from earmark.diarisation.turns import Turn
from earmark.fitting.pairs import pair_scorer
from earmark.plugin.diariser import Conversation, Diariser
from earmark.plugin.registry import default_registry
from earmark.testing.sounds import awkward_clips, labelled, speech
from earmark.testing.subject import Subject

_TURN_SECONDS = 6
_ORDER = (0, 1, 0, 1)


def _dialogue() -> Array:
    """A woman and a man by turns, without a pause."""
    return np.concatenate([speech(speaker, _TURN_SECONDS, take) for take, speaker in enumerate(_ORDER)])


def _turns(diariser: Diariser, samples: Array, speakers: int | None = None) -> list[Turn]:
    conversation = Conversation(blocks(samples, SAMPLE_RATE), pair_scorer(default_registry()), speakers=speakers)
    return turns_found(diariser, conversation)


def check_takes_any_sound(subject: Subject[Diariser]) -> None:
    for description, clip in awkward_clips(0.01).items():
        with labelled(description):
            turns = _turns(subject.new(), clip.samples)
        assert all(turn.start < clip.seconds for turn in turns), f"a turn starts after the end of {description}"
        assert clip.level or not turns, f"someone was found to speak in {description}"


def check_tells_two_voices_apart(subject: Subject[Diariser]) -> None:
    turns, clusters = _turns(subject.new(), _dialogue()), []
    for start in range(0, _TURN_SECONDS * len(_ORDER), _TURN_SECONDS):
        seconds = Counter[Hashable]()
        for turn in turns:
            seconds[turn.speaker] += round(max(0, min(turn.end, start + _TURN_SECONDS) - max(turn.start, start)))
        assert seconds.total(), f"nobody was found to speak from {start} s on"
        clusters.append(seconds.most_common(1)[0][0])
    assert clusters[0] == clusters[2] != clusters[1] == clusters[3], f"two voices by turns were given to {clusters}"


def check_finds_no_more_speakers_than_stated(subject: Subject[Diariser]) -> None:
    found = {turn.speaker for turn in _turns(subject.new(), _dialogue(), speakers=1)}
    assert len(found) == 1, f"{len(found)} speakers were found where the user said one"


def check_is_repeatable(subject: Subject[Diariser]) -> None:
    diariser = subject.new()
    first, second = (_turns(diariser, _dialogue()) for _ in range(2))
    assert first == second, "one recording gave two results; seed what is random, and keep nothing on `self`"
