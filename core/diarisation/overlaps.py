"""The dominant speaker where several people talk at once."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from earmark.arrays import Array
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.config.ensemble import Ensemble
from earmark.config.setup import Setup
from earmark.diarisation.turns import Span, Turn, stretches
from earmark.fitting.fit import fit
from earmark.fitting.people import Person
from earmark.plugin.registry import default_registry
from earmark.scoring.voice_activity import SHORTEST_SECONDS, gather_speech

_PIECE_SECONDS = 1.5  # at most, since the louder of two talkers changes from phrase to phrase
_MOST_PIECES = 40  # for one person
_ENOUGH_TO_JUDGE_SECONDS = 1.0  # of a talker's speech alone
_ODDS = 30  # for one talker, against all the others


class Overlap(NamedTuple):
    start: float
    talkers: frozenset[str]


def overlaps(turns: Sequence[Turn], wanted: Collection[str]) -> Iterator[Span]:
    """Short spans, each owned by its `Overlap`, in which any of the `wanted` speakers talks with others."""
    pieces = Counter[str]()
    for start, end, indices in stretches(turns):
        talkers = frozenset(str(turns[index].speaker) for index in indices)
        if len(talkers) > 1 and end - start >= SHORTEST_SECONDS:
            edges = np.linspace(start, end, 1 + math.ceil((end - start) / _PIECE_SECONDS)).tolist()
            for left, right in pairwise(edges):
                if any(talker in wanted and pieces[talker] < _MOST_PIECES for talker in talkers):
                    pieces.update(talkers)
                    yield Span(left, right, Overlap(left, talkers))


def dominant_speakers(pieces: Mapping[Overlap, Array], alone: Mapping[str, Array]) -> Iterator[tuple[str, Array]]:
    """(talker, samples) for each piece in which one voice clearly dominates, judged by what each says `alone`.

    A piece is passed over if any of its talkers says too little alone, since theirs might be the voice.
    """
    ensemble = Ensemble(Setup("default"), default_registry())
    everyone = sorted({talker for overlap in pieces for talker in overlap.talkers})
    seconds = {talker: gather_speech(ensemble.estimator, [alone[talker]])[1] for talker in everyone}
    known = [talker for talker in everyone if seconds[talker] >= _ENOUGH_TO_JUDGE_SECONDS]
    if not (pieces := {overlap: samples for overlap, samples in pieces.items() if overlap.talkers.issubset(known)}):
        return
    people = [Person(number, name, None, [alone[name]].copy) for number, name in enumerate(known)]
    identifier = fit(ensemble, people)
    for overlap, samples in pieces.items():
        talkers = [
            each for each in identifier.identify(samples, SAMPLE_RATE).candidates if each.name in overlap.talkers
        ]
        if talkers and talkers[0].probability > _ODDS * sum(other.probability for other in talkers[1:]):
            yield talkers[0].name, samples
