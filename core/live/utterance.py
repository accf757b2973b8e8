"""An utterance under way, as a run of steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from earmark.arrays import Array
from earmark.audio.spectrum import HOP, SAMPLE_RATE, step_powers

MARGIN = 2  # steps kept on each side of the speech, and kept out of the noise
_BACKGROUND_DB = 10  # under the level at which most of an utterance's energy lies
_SMOOTHING, _REACH = 10, 8  # in frames


@dataclass(eq=False)
class Step:
    samples: Array
    offset: int
    """Samples of the stream before it."""
    spoken: bool
    power: float
    embeddings: dict[int, Array] = field(default_factory=dict)
    """Of those stretches of speech that end here and have been needed, by their number of steps."""


def joined(steps: Sequence[Step]) -> Array:
    return np.concatenate([step.samples for step in steps])


def foreground(audio: Array) -> Array:
    """Less its quiet ends, where a television is heard alone. They are too short for `find_speech` to leave out."""
    powers = step_powers(audio, _SMOOTHING)
    loud = np.flatnonzero(powers * powers.sum() >= powers @ powers * 10 ** (-_BACKGROUND_DB / 10))
    return audio[max(0, loud[0] - _REACH) * HOP : (loud[-1] + 1 + _REACH) * HOP]


@dataclass
class Utterance:
    steps: list[Step]
    """All since it began, so the first is spoken."""
    margin: list[Step] = field(default_factory=list)
    guessed_at: int = 0
    """Its length in steps at the last guess."""

    @property
    def quiet(self) -> int:
        """Steps since the last that held speech."""
        return next(count for count, step in enumerate(reversed(self.steps)) if step.spoken)

    @property
    def speech(self) -> list[Step]:
        """From its first spoken step to its last."""
        return self.steps[: len(self.steps) - self.quiet]

    @property
    def times(self) -> tuple[float, float]:
        last = self.speech[-1]
        return self.steps[0].offset / SAMPLE_RATE, (last.offset + len(last.samples)) / SAMPLE_RATE

    @property
    def audio(self) -> Array:
        return joined(self.margin + self.steps[: len(self.speech) + MARGIN])

    def cut(self, step: int) -> tuple[Utterance, Utterance]:
        """What comes before a spoken step, and the rest."""
        return Utterance(self.steps[:step], self.margin), Utterance(self.steps[step:])
