"""The parts of an `Adaptation`, from what was heard at a site."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from earmark.arrays import Array
from earmark.config.parts import Member
from earmark.config.site_voices import SiteVoice
from earmark.fitting.people import Person, spread
from earmark.scoring.decision import log_ratio_threshold
from earmark.scoring.identifier import Identifier
from earmark.tuning.hearing import STRETCH_SECONDS, Heard, vector_members

_MOST_REFERENCES = 20  # people whose enrolment is heard again, to see how the site differs
_FALSE_REFUSALS = 0.005  # of a person's own clips, as mislabelled
_FALSE_MEMBERS = 0.02  # of strangers, as enrolled people under another name
# A mean log-likelihood ratio. In a new room, about 1 in 30 calibration speakers miss it and 1 in 20 strangers pass.
_BELIEVED = -0.5
# In log odds. A site's few voices may all be unalike by chance, so they can lower the bar only a little.
_MOST_LENIENCY, _MOST_CAUTION = 1.5, 3.0
_DOUBTED_VOICES = 4

Enrolled = Mapping[str, Mapping[Member, Array]]
"""For each person, each member's mean vector over their enrolment."""


def enrolled_vectors(identifier: Identifier, people: Sequence[Person], heard: Collection[str]) -> Enrolled:
    vectors = {}
    for person in spread([person for person in people if person.name in heard], _MOST_REFERENCES):
        voice = person.voice(identifier.ensemble)
        cuts = voice.cuts(seconds=2, count=math.ceil(voice.clip.seconds / 2)) + voice.cuts(count=8, degraded=True)
        vectors[person.name] = {
            each: np.mean(each.plugin.feature.batch(cuts), 0) for each in vector_members(identifier)
        }
    return vectors


def channel_offsets(heard: Sequence[Heard], enrolled: Enrolled) -> dict[Member, Array]:
    """How far the site moves each member's vectors from the enrolment's, on average over people. What is peculiar to
    a few people is doubted."""
    shifts = defaultdict[Member, list[Array]](list)
    for name, vectors in enrolled.items():
        if cuts := [each for each in heard if each.name == name]:
            for member, here in _mean_vectors(cuts).items():
                shifts[member].append(here - vectors[member])
    return {member: (np.sum(each, 0) / (len(each) + 0.5)).astype(np.float32) for member, each in shifts.items()}


def doubted_labels(identifier: Identifier, heard: Sequence[Heard]) -> dict[str, str]:
    """The enrolled people whose clips, taken together, do not seem to be theirs, each with the reason."""
    doubts = {}
    for speaker in sorted({each.speaker for each in heard if each.speaker is not None}):
        ratios = _mean_ratios(identifier, [each for each in heard if each.speaker == speaker])
        if (best := int(ratios.argmax())) != speaker and ratios[best] > _BELIEVED:
            doubts[identifier.names[speaker]] = f"sound more like {identifier.names[best]!r}"
        elif ratios[speaker] <= _BELIEVED:
            doubts[identifier.names[speaker]] = "do not sound like their enrolment"
    return doubts


def members_as_strangers(identifier: Identifier, heard: Sequence[Heard]) -> dict[str, str]:
    """For each stranger whose clips, taken together, sound like an enrolled person's: that person."""
    found = {}
    for name in sorted({each.name for each in heard if each.speaker is None}):
        ratios = _mean_ratios(identifier, [each for each in heard if each.name == name])
        likeliest = identifier.names[int(ratios.argmax())]
        if ratios.max() > log_ratio_threshold(_FALSE_MEMBERS, len(ratios)) and likeliest not in identifier.ignored:
            found[name] = likeliest
    return found


def encrypted_voices(identifier: Identifier, people: Sequence[Person], heard: Sequence[Heard]) -> dict[str, bytes]:
    """A stretch that is surely another's is left out, or a wrong label would lend them a name."""
    stretches = defaultdict[tuple[int, str], list[Heard]](list)
    for each in heard:
        if each.speaker is not None and each.vectors:
            stretches[each.speaker, each.stretch].append(each)
    believed = defaultdict[int, list[list[Heard]]](list)
    for (speaker, _), cuts in stretches.items():
        ratios = _mean_ratios(identifier, cuts)
        if ratios.argmax() == speaker and ratios[speaker] > -log_ratio_threshold(_FALSE_REFUSALS):
            believed[speaker].append(cuts)
    voices = {}
    for speaker, own in believed.items():
        vectors = _mean_vectors([each for cuts in own for each in cuts])
        voice = SiteVoice({member.id: vector for member, vector in vectors.items()}, STRETCH_SECONDS * len(own))
        later = {clip.digest for clip in people[speaker].later}  # which come and go
        key, digest = next(pair for pair in people[speaker].digests.items() if pair[1] not in later)
        voices[key] = voice.encrypted(digest)
    return voices


def score_offset(identifier: Identifier, heard: Sequence[Heard]) -> float:
    """What brings strangers to their rate.

    Enrolled people, taken for strangers, can raise the bar but not lower it: the channel offset is their own mean, and
    taking it off sets them further apart than real strangers are.
    """
    if not 0 < identifier.stranger_rate < 1:
        return 0.0
    margins = np.array([each.stranger_margin(identifier) for each in heard])
    real = np.array([each.speaker is None for each in heard])
    slack = -max(np.quantile(some, 1 - identifier.stranger_rate) for some in (margins, margins[real]) if len(some))
    voices = len({each.name for each in heard if each.speaker is None})
    slack = float(np.clip(slack, -_MOST_CAUTION, _MOST_LENIENCY))
    return slack * voices / (voices + _DOUBTED_VOICES) if slack > 0 else slack


def _mean_ratios(identifier: Identifier, cuts: Sequence[Heard]) -> Array:
    return np.mean([identifier.weigh(each.under(identifier)).log_ratios for each in cuts], 0)


def _mean_vectors(cuts: Sequence[Heard]) -> dict[Member, Array]:
    seconds = [each.observation.seconds for each in cuts]
    return {member: np.average([each.vectors[member] for each in cuts], 0, seconds) for member in cuts[0].vectors}
