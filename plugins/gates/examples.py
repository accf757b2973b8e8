"""Labelled examples for a gate to learn from."""

from collections.abc import Sequence

import numpy as np

from earmark import Gate, Voice
from earmark.arrays import Array, Arrays


def gate_examples(gate: Gate, voices: Sequence[Voice]) -> tuple[Array, Array, Arrays]:
    """Clean and degraded cuts of the voices whose group is stated: their standardised features, their group
    numbers, and the "centre" and "scale" that standardised them."""
    stated = [voice for voice in voices if voice.group in gate.groups]
    count = min(max(3, 1200 // len(stated)), 12)
    features, labels = [], []
    for voice in stated:
        cuts = voice.cuts(count=count) + voice.cuts(count=count, degraded=True)
        features += [gate.feature(cut) for cut in cuts]
        labels += [gate.groups.index(str(voice.group))] * len(cuts)
        voice.forget_cuts()
    centre, scale = np.mean(features, 0), np.std(features, 0) + 1e-12
    return (features - centre) / scale, np.array(labels), {"centre": centre, "scale": scale}
