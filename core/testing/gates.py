"""Checks for gates. What one instance learnt passes through storage to another."""

import numpy as np

from earmark.config.parts import GatePart
from earmark.plugin.contracts import Gate
from earmark.testing.sounds import awkward_clips, labelled, probes, voices
from earmark.testing.subject import Subject, assert_thread_safe


def _gate(subject: Subject[Gate]) -> GatePart:
    gate = GatePart(subject.new())
    gate.load(subject.background)
    return gate


def check_gives_probabilities(subject: Subject[Gate]) -> None:
    gate = _gate(subject)
    for description, clip in awkward_clips(0.2).items():
        with labelled(description):
            found = gate.probabilities(clip)
            assert found.min() >= 0 and np.isclose(found.sum(), 1), f"{found} are not probabilities that sum to one"


def check_tells_the_groups_apart(subject: Subject[Gate]) -> None:
    gate, taught = _gate(subject), [voice.group for voice in voices(subject.plugin.groups)]
    found = [gate.group(gate.probabilities(clip)) for clip in probes(len(taught))]
    assert np.mean(np.array(found) == np.array(taught)) > 0.5, (
        f"voices that were taught as {taught} came out as {found}"
    )


def check_is_thread_safe(subject: Subject[Gate]) -> None:
    assert_thread_safe(_gate(subject).probabilities, probes())
