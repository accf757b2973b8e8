"""Where one speaker gives way to another without a pause, as when someone talks over a television."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from earmark.arrays import Array, unit
from earmark.audio.clip import Clip
from earmark.live.steps import STEP_SECONDS
from earmark.live.utterance import Step, joined
from earmark.plugin.diariser import VoiceScorer

# In steps of speech.
CHECK_EVERY = 3
_WINDOW = 8
_LEAST = 8  # on each side of a change of level
_COMPARED = 30  # at most, on each side of a change
_REACH = 2  # from where the voice changes to the dip between two words

_USUAL_DB = 10.0  # by which one person's level changes
_RATIO_PER_DB = 1.2  # the log-likelihood ratio for a change that each further decibel brings
_WORTH_A_LOOK = 1.0  # the log-likelihood ratio of the windows, under which the two sides are compared whole


class Change(NamedTuple):
    step: int
    """The index of the first step after it."""
    log_ratio: float
    """For one speaker on both sides against two, by the voice and the level together."""


def likeliest_change(scorer: VoiceScorer, steps: Sequence[Step]) -> Change | None:
    """In the latest seconds of an utterance. None if nothing suggests one."""
    spoken = [index for index, step in enumerate(steps) if step.spoken]
    del spoken[: max(0, len(spoken) - 2 * _COMPARED) // CHECK_EVERY * CHECK_EVERY]  # so that the windows stay put
    speech = [steps[index] for index in spoken]
    powers = np.array([step.power for step in speech]) + 1e-30
    cuts = filter(None, {_level_change(powers), _voice_change(scorer, speech, powers)})
    changes = (Change(spoken[cut], _log_ratio(scorer, speech, powers, cut)) for cut in cuts)
    return min(changes, key=lambda change: change.log_ratio, default=None)


def _embedding(scorer: VoiceScorer, speech: Sequence[Step]) -> Array:
    """Kept, since one check after another suspects the same place."""
    if len(speech) not in (known := speech[-1].embeddings):
        known[len(speech)] = scorer.embed([Clip(joined(speech))])[0]
    return known[len(speech)]


def _decibels_apart(powers: Array, cut: int) -> float:
    return abs(10 * np.log10(powers[:cut].mean() / powers[cut:].mean()))


def _level_change(powers: Array) -> int | None:
    """The likeliest change in the variance of the signal, if it is more than one person's."""
    if not len(before := np.arange(_LEAST, len(powers) - _LEAST + 1)):
        return None
    after, first, second = len(powers) - before, powers.cumsum()[before - 1], powers[::-1].cumsum()[::-1][before]
    cut = int(before[np.argmin(before * np.log(first / before) + after * np.log(second / after))])
    return cut if _decibels_apart(powers, cut) > _USUAL_DB else None


def _voice_change(scorer: VoiceScorer, speech: Sequence[Step], powers: Array) -> int | None:
    """Where the windows that lie wholly before differ most from those wholly after, moved to the nearest dip."""
    ends = range(_WINDOW, len(speech) + 1, CHECK_EVERY)
    straddling = -(-_WINDOW // CHECK_EVERY) - 1
    if (cuts := len(ends) - straddling - 1) < 1:
        return None
    embeddings = np.array([_embedding(scorer, speech[end - _WINDOW : end]) for end in ends])
    counts = np.arange(1, cuts + 1)
    before = embeddings.cumsum(0)[:cuts] / counts[:, None]
    after = embeddings[::-1].cumsum(0)[::-1][-cuts:] / counts[::-1, None]
    steps = _WINDOW + CHECK_EVERY * (counts - 1)  # behind each mean
    best = int((np.square(before - after).sum(1) / (1 / steps + 1 / steps[::-1])).argmax())  # Ward's criterion
    seconds = STEP_SECONDS * np.array([[ends[best]], [len(speech) - ends[best]]])
    if scorer.log_ratios(unit(before[[best]]), unit(after[[best]]), *seconds).item() > _WORTH_A_LOOK:
        return None
    near = ends[best] - _REACH
    return near + int(powers[near : near + 2 * _REACH + 1].argmin())


def _log_ratio(scorer: VoiceScorer, speech: Sequence[Step], powers: Array, cut: int) -> float:
    sides = speech[max(0, cut - _COMPARED) : cut], speech[cut : cut + _COMPARED]
    embeddings = (_embedding(scorer, side)[None] for side in sides)
    by_voice = scorer.log_ratios(*embeddings, *(np.array([STEP_SECONDS * len(side)]) for side in sides)).item()
    return by_voice - _RATIO_PER_DB * max(0.0, _decibels_apart(powers, cut) - _USUAL_DB)
