"""The built-in diariser: agglomerative clustering of embeddings, then Viterbi resegmentation."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from earmark import Conversation, Diariser
from earmark.arrays import Array
from earmark.audio.spectrum import to_samples
from earmark.plugins.diarisers.both_heads import BothHeads
from earmark.plugins.diarisers.cells import cells_of
from earmark.plugins.diarisers.section import Cluster, Section
from earmark.scoring.voiceprints import LEAST_VARIANCE

_SECTION_SECONDS = 300  # held in memory at a time
_REMEMBERED_CELLS = 2000  # from which the variance of one voice is judged
_BRIDGED_SECONDS = 1.2  # a pause that does not end a turn


class ClusteringDiariser(Diariser):
    """Clusters earmark's own embeddings round the enrolled voices. It needs no download, and finds no overlap."""

    name = "clustering"

    def diarise(self, conversation: Conversation) -> Iterable[tuple[float, float, int]]:
        conversation = replace(conversation, scorer=BothHeads(conversation.scorer))
        clusters, variances, offset = list[Cluster](), deque[float](maxlen=_REMEMBERED_CELLS), 0
        for samples in _sections(conversation.blocks):
            if cells := cells_of(samples, conversation.scorer):
                variances.extend(cells.variances())
                variance = max(float(np.median(variances or 1)), LEAST_VARIANCE)
                clusters = Section(conversation, samples, cells, variance, clusters).clustered(offset)
            offset += len(samples)
        return _bridged(sorted((*turn, number) for number, cluster in enumerate(clusters) for turn in cluster.turns))


def _sections(blocks: Iterable[Array]) -> Iterator[Array]:
    held: list[Array] = []
    for block in blocks:
        held.append(block)
        if sum(map(len, held)) >= to_samples(_SECTION_SECONDS):
            held[:] = [np.concatenate(held)]
            yield held.pop()
    if held:
        yield np.concatenate(held)


def _bridged(turns: Iterable[tuple[float, float, int]]) -> list[tuple[float, float, int]]:
    found: list[tuple[float, float, int]] = []
    for start, end, cluster in turns:
        goes_on = found and found[-1][2] == cluster and start - found[-1][1] <= _BRIDGED_SECONDS
        found.append((found.pop()[0] if goes_on else start, end, cluster))
    return found
