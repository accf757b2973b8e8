"""pyannote's `Annotation` and `DiarizeOutput` as turns, and back. They are known by their shape, not imported."""

import copy
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import tee
from typing import Any

import numpy as np

from earmark.arrays import Array
from earmark.diarisation.turns import Turn
from earmark.errors import DiarisationError

Diarisation = Any
"""A `DiarizeOutput`, an `Annotation`, or a list of `Turn`."""


def turns_of(diarisation: Diarisation) -> list[Turn]:
    annotation: Any = getattr(diarisation, "speaker_diarization", diarisation)
    if hasattr(annotation, "itertracks"):
        return [Turn(segment.start, segment.end, label) for segment, _, label in annotation.itertracks(True)]
    if isinstance(diarisation, Iterable) and not isinstance(diarisation, str | Mapping):
        checked, turns = tee(diarisation)
        if all(isinstance(turn, Turn) for turn in checked):
            return list(turns)
    raise DiarisationError(
        f"{type(diarisation).__name__} is not a diarisation; give pyannote's output, or a list of turns such as "
        "naming.turns or read_rttm(path)[recording]"
    )


def relabelled(diarisation: Diarisation, named: Sequence[Turn]) -> Diarisation:
    """A copy with the speakers of `named`, which is in the order of `turns_of`."""
    if hasattr(diarisation, "itertracks"):
        annotation = diarisation.empty()
        for (segment, track), turn in zip(diarisation.itertracks(), named, strict=True):
            annotation[segment, track] = turn.speaker
        return annotation
    if not hasattr(diarisation, "speaker_diarization"):
        return list(named)

    output, by_cluster = copy.copy(diarisation), defaultdict[Hashable, list[Turn]](list)
    for before, after in zip(turns_of(diarisation), named, strict=True):
        by_cluster[before.speaker].append(after)
    output.speaker_diarization = relabelled(diarisation.speaker_diarization, named)
    if (exclusive := getattr(output, "exclusive_speaker_diarization", None)) is not None:
        output.exclusive_speaker_diarization = relabelled(exclusive, _counterparts(turns_of(exclusive), by_cluster))
    if (embeddings := getattr(output, "speaker_embeddings", None)) is not None:
        rows = dict(zip(diarisation.speaker_diarization.labels(), embeddings, strict=False))
        merged = _merged(rows, by_cluster)
        ordered = [merged[label] for label in output.speaker_diarization.labels()]
        output.speaker_embeddings = np.array(ordered, embeddings.dtype).reshape(-1, embeddings.shape[1])
    return output


def _counterparts(exclusive: Sequence[Turn], by_cluster: dict[Hashable, list[Turn]]) -> list[Turn]:
    """For each exclusive turn, the named turn of its cluster that it was cut from."""
    times = {label: np.array([(turn.start, turn.end) for turn in turns]).T for label, turns in by_cluster.items()}

    def counterpart(turn: Turn) -> Turn:
        starts, ends = times[turn.speaker]
        return by_cluster[turn.speaker][np.argmax(ends.clip(max=turn.end) - starts.clip(min=turn.start))]

    return [counterpart(turn) if turn.speaker in times else turn for turn in exclusive]


def _merged(rows: dict[Hashable, Array], by_cluster: dict[Hashable, list[Turn]]) -> dict[Hashable, Array]:
    """Each new label's embedding: the mean of its clusters', weighted by the time that they give it."""
    sums, seconds = defaultdict[Hashable, Any](float), defaultdict[Hashable, float](float)
    for cluster, turns in by_cluster.items():
        for turn in turns:
            sums[turn.speaker] += (turn.end - turn.start) * rows[cluster].astype(float)
            seconds[turn.speaker] += turn.end - turn.start
    return {label: sums[label] / seconds[label] for label in sums}
