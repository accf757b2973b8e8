"""From a recording alone to named turns: a diariser finds the turns, and the gallery names them."""

import math
import os
import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import count
from numbers import Integral, Real
from typing import Any

from earmark.arrays import Array
from earmark.audio.encoded import AudioFile
from earmark.audio.entrance import Audio, blocks, rereadable
from earmark.diarisation.naming import Naming, name_speakers
from earmark.diarisation.turns import Turn
from earmark.errors import ArgumentError, PluginError, collected_warnings
from earmark.fitting.pairs import pair_scorer
from earmark.gallery.gallery import Gallery, check_gallery
from earmark.plugin.diariser import Conversation, Diariser
from earmark.plugin.guard import blame
from earmark.plugin.registry import Registry
from earmark.progress import Progress, silent

DEFAULT_DIARISER = "clustering"


def label_recording(
    gallery: Gallery,
    audio: Audio,
    sample_rate: float | None = None,
    *,
    diariser: Diariser | str = DEFAULT_DIARISER,
    speakers: int | None = None,
    each_turn: bool = False,
    split: bool = True,
    progress: Progress = silent,
) -> Naming[list[Turn]]:
    """Who speaks when, by name. `diariser` is a plugin or its name, and `speakers` their number if it is known."""
    check_gallery(gallery)
    if speakers is not None and not (isinstance(speakers, Integral) and speakers > 0):
        raise ArgumentError(f"speakers must be how many people speak, such as 3, not {speakers!r}")
    plugin, identifier = diariser_of(diariser, gallery.registry), gallery.identifier(progress)
    with rereadable(audio) as audio:
        conversation = Conversation(
            _reported(blocks(audio, sample_rate), audio, progress),
            pair_scorer(gallery.registry),
            lambda clip: identifier.decide(identifier.observe(clip, foreground=None)).speaker,
            speakers,
            progress,
        )
        with collected_warnings():  # naming reads the audio again, and gives them
            turns, split = turns_found(plugin, conversation), split and speakers is None
        naming = name_speakers(gallery, audio, turns, sample_rate, each_turn=each_turn, split=split, progress=progress)
    return _with_guests(naming, turns, identifier.names)


def diariser_of(diariser: Diariser | str, registry: Registry, **options: object) -> Diariser:
    if isinstance(diariser, Diariser):
        return diariser
    if not isinstance(diariser, str):
        remedy = "for a pipeline of pyannote's, give its output to `name_speakers`"
        raise ArgumentError(f"diariser must be a plugin or its name, not a {type(diariser).__name__}; {remedy}")
    plugin: Any = registry.find(Diariser.kind, diariser).plugin
    with blame(f"{Diariser.kind} {diariser!r}"):
        return plugin(options)


def turns_found(diariser: Diariser, conversation: Conversation) -> list[Turn]:
    """What a diariser finds, checked and in order of time."""
    with blame(diariser):
        found = sorted((start, end, str(cluster), cluster) for start, end, cluster in diariser.diarise(conversation))
    for start, end, _, cluster in found:
        timed = isinstance(start, Real) and isinstance(end, Real) and 0 <= start <= end < math.inf
        if not (timed and isinstance(cluster, Integral | str) and cluster != ""):
            raise PluginError(f"{diariser} returned the turn {(start, end, cluster)}; mend it or choose another")
    return [Turn(float(start), float(end), cluster, origin=str(diariser)) for start, end, _, cluster in found]


def guest_labels(taken: Iterable[str], first: int = 1) -> Iterator[tuple[int, str]]:
    """guest-1, guest-2 and so on with their numbers, without any that someone is enrolled under."""
    names = set(taken)
    return ((number, label) for number in count(first) if (label := f"guest-{number}") not in names)


def is_guest(label: str) -> bool:
    return re.fullmatch(r"guest-\d+", label) is not None


def _with_guests(naming: Naming[list[Turn]], found: list[Turn], enrolled: Iterable[str]) -> Naming[list[Turn]]:
    """Strangers who have only a number are numbered afresh, in the order in which they first speak."""
    guests, labels = dict[Hashable, str](), guest_labels(enrolled)
    for before, after in zip(found, naming.turns, strict=True):
        if after.confidence is None and not isinstance(before.speaker, str) and after.speaker not in guests:
            guests[after.speaker] = next(labels)[1]
    turns = [
        turn if turn.confidence is not None else replace(turn, speaker=guests.get(turn.speaker, turn.speaker))
        for turn in naming.turns
    ]
    voices = {guests.get(label, label): voice for label, voice in naming.strangers.items()}
    return replace(naming, diarisation=turns, turns=turns, strangers=voices)


def _reported(recording: Iterator[Array], audio: Audio, progress: Progress) -> Iterator[Array]:
    """A file's length in seconds is not known until it has been read, so its progress is counted in bytes."""
    if not isinstance(audio, AudioFile):
        yield from recording
        return
    start, size = audio.file.tell(), audio.file.seek(0, os.SEEK_END)
    audio.file.seek(start)
    steps, done = iter(progress(range(100), "Finding turns")), 0
    for block in recording:
        yield block
        while done < 100 * audio.file.tell() // size:
            done = next(steps, 99) + 1
