"""Labelled examples for a gate to learn from."""

from collections.abc import Sequence

import numpy as np

from earmark import Gate, Voice
from earmark.arrays import Array


def gate_examples(gate: Gate, voices: Sequence[Voice]) -> tuple[Array, Array]:
    """Features and group numbers of clean and degraded cuts, from the voices whose group is stated."""
    stated = [voice for voice in voices if voice.group in gate.groups]
    count = min(max(3, 1200 // len(stated)), 12)
    features, labels = [], []
    for voice in stated:
        cuts = voice.cuts(count=count) + voice.cuts(count=count, degraded=True)
        features += [gate.feature(cut) for cut in cuts]
        labels += [gate.groups.index(str(voice.group))] * len(cuts)
        voice.forget_cuts()
    return np.array(features), np.array(labels)
