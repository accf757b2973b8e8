"""One person's speech, as classifiers and gates learn from it."""

from collections.abc import Sequence
from functools import cache
from itertools import cycle

import numpy as np

from earmark.arrays import Array
from earmark.audio import acoustics
from earmark.audio.augmentation import Augmenter
from earmark.audio.clip import Clip
from earmark.audio.spectrum import to_samples

_LOUD_NOISE_DB = -5, 12  # SNRs
_SPEED_SPREAD = 0.025  # more would begin to make another voice


class Voice:
    """Speech with its long pauses removed. All that it offers is seeded by the speech itself."""

    def __init__(self, samples: Array, group: str | None = None, augmenter: Augmenter | None = None) -> None:
        """`augmenter` makes the degraded cuts. Without one, their noises and rooms are synthetic."""
        self.clip, self._given_augmenter = Clip(samples), augmenter
        self.group = group
        """The gate's group, such as "female": stated or estimated. None if it is neither."""
        self._cuts: dict[tuple[object, ...], list[Clip]] = {}

    @property
    def _augmenter(self) -> Augmenter:
        return self._given_augmenter or _synthetic_augmenter()

    def rng(self, purpose: int = 0) -> np.random.Generator:
        return np.random.default_rng([len(self.clip.samples), purpose])

    def cuts(self, *, seconds: float = 1.0, count: int = 40, degraded: bool = False) -> list[Clip]:
        """Short clips spread evenly over the speech; `degraded` puts each in a random noise, room and microphone."""
        key = seconds, count, degraded
        if key not in self._cuts:
            cuts = self._excerpts(seconds, count, rng := self.rng(to_samples(seconds)))
            if degraded:
                cuts = [self._augmenter(cut, rng)[0] for cut in cuts]
            self._cuts[key] = list(map(Clip, cuts))
        return self._cuts[key]

    def cuts_varied(self, *, seconds: float = 3.0) -> list[Clip]:
        """Clips that cover the speech, played a little faster and slower in turn, as it might be on other days."""
        if (key := (seconds, "varied")) not in self._cuts:
            cuts = np.array_split(self.clip.samples, max(1, int(self.clip.seconds / seconds)))
            speeds = cycle((1 + _SPEED_SPREAD, 1 - _SPEED_SPREAD))
            varied = map(acoustics.at_speed, cuts * (2 if len(cuts) == 1 else 1), speeds, strict=False)
            self._cuts[key] = list(map(Clip, varied))
        return self._cuts[key]

    def cuts_in(self, places: Sequence[int], *, seconds: float = 2.0) -> list[Clip]:
        """A clip in each of these places: a room or a telephone, with its noise. A number is one place for everyone."""
        cuts = self._excerpts(seconds, len(places), self.rng())
        return list(map(Clip, map(self._augmenter.in_place, cuts, places, strict=True)))

    def cuts_in_noise(self, *, seconds: float = 1.0, count: int = 24) -> list[Clip]:
        """Short clips in loud noise, through the voice's own room and microphone."""
        rng = self.rng(1)
        levels = rng.permutation(np.linspace(*_LOUD_NOISE_DB, count))
        cuts = zip(self._excerpts(seconds, count, rng), levels, strict=True)
        return [Clip(acoustics.mix(cut, self._augmenter.noise(len(cut), rng), snr_db)) for cut, snr_db in cuts]

    def _excerpts(self, seconds: float, count: int, rng: np.random.Generator) -> list[Array]:
        samples, length = self.clip.samples, to_samples(seconds)
        starts = np.linspace(0, max(0, len(samples) - length), count).astype(int)
        return [acoustics.excerpt(samples[start : start + length], length, rng) for start in starts]

    def forget_cuts(self) -> None:
        """Free the memory that the cuts and their features hold."""
        self._cuts.clear()


@cache
def _synthetic_augmenter() -> Augmenter:
    return Augmenter(np.random.default_rng(0), variety=48)
