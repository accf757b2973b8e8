"""The labelled speech that a site is tuned on: its own clips, or else speech held out from the enrolment."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earmark.arrays import Array
from earmark.audio.manifest import Speaker
from earmark.audio.spectrum import to_samples
from earmark.config.ensemble import Ensemble
from earmark.documents import StrPath
from earmark.errors import AudioError, ManifestError, warn
from earmark.evaluation.trials import open_clip, read_labelled
from earmark.fitting.people import Person, spread
from earmark.fitting.simulation import split
from earmark.gallery.gallery import Gallery
from earmark.names import spelt_alike
from earmark.progress import Progress
from earmark.scoring.voice_activity import SHORTEST_SECONDS

_MOST_SPEAKERS = 60
_MOST_CLIPS = 2000
_MOST_SPEECH = to_samples(6000)  # of all labelled clips together


class Labelled(NamedTuple):
    name: str
    samples: Array


def held_out(ensemble: Ensemble, people: Sequence[Person]) -> tuple[list[Person], list[Labelled]]:
    """The people with only part of their speech, and the rest of it."""
    partly, rest = [], []
    for person in spread(people, _MOST_SPEAKERS):
        enrolled, kept_back = split([np.concatenate(person.sessions(ensemble))])
        partly.append(replace(person, recordings=[enrolled].copy, later=()))
        rest.append(Labelled(person.name, kept_back))
    return partly, rest


def read_clips(gallery: Gallery, clips: StrPath, progress: Progress) -> list[Labelled]:
    speakers = _clearly_labelled(gallery, clips)
    files = spread([(speaker.name, file) for speaker in speakers for file in speaker.files], _MOST_CLIPS)
    speech, enrolled, seen = [], gallery.database.digests(), dict[str, Path]()
    for name, file in progress(files, "Reading clips"):
        try:
            digest, samples, _ = open_clip(file)
            if digest in enrolled:
                raise AudioError(f"{file}: it was also enrolled, as {enrolled[digest]!r}")
            if seen.setdefault(digest, file) is not file:  # or it would be measured on what was learnt from
                raise AudioError(f"{file}: the same audio as {seen[digest]}")
            if len(samples) < to_samples(SHORTEST_SECONDS):
                raise AudioError(f"{file}: it is shorter than {SHORTEST_SECONDS} s")
            speech.append(Labelled(name, samples[: _MOST_SPEECH // len(files)].copy()))
        except AudioError as error:
            warn(f"skipped {error}")
    if len(dict(speech).keys() & set(gallery.speakers)) < 2:
        raise ManifestError(f"{clips}: give new clips of at least two enrolled people, under their enrolled names")
    return speech


def _clearly_labelled(gallery: Gallery, clips: StrPath) -> list[Speaker]:
    """An enrolled person who is taken for a stranger would teach the rules to turn them away."""
    speakers, enrolled = read_labelled(gallery, clips), {*gallery.speakers, *gallery.ignored}
    labels = {speaker.name for speaker in speakers}
    slips = spelt_alike(sorted(labels - enrolled), sorted(enrolled - labels))
    for label, name in slips.items():
        warn(f"{clips}: skipped {label!r}, who is not enrolled; if that is {name!r}, spell it so")
    return [speaker for speaker in speakers if speaker.name not in slips]


def halves(speech: Sequence[Labelled]) -> tuple[list[Labelled], list[Labelled]]:
    """Alternate clips of each speaker, or the halves of their only one."""
    first, second = [], []
    for name in dict(speech):
        own = [each.samples for each in speech if each.name == name]
        own = own if len(own) > 1 else np.array_split(own[0], 2)
        first += [Labelled(name, samples) for samples in own[::2]]
        second += [Labelled(name, samples) for samples in own[1::2]]
    return first, second
