"""The conditions in which clips are heard, and the seeded making of each."""

import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earmark.arrays import Array
from earmark.audio.entrance import BLOCK_SECONDS
from earmark.audio.pauses import blocks_at_pauses
from earmark.audio.scenes import Scene
from earmark.audio.spectrum import HOP, to_samples
from earmark.documents import word
from earmark.errors import ArgumentError
from earmark.scoring.voice_activity import SHORTEST_SECONDS

Noises = str | Path | Sequence[str | Path]
"""Each is a named noise, a recording, or NAME=RECORDING."""

SNR_DB = (-5.0, 0.0, 5.0, 10.0, 20.0)
_SNR_LIMIT_DB = 100


class Condition(NamedTuple):
    """In a trial, None means that no noise was added or nothing was cut. In a summary, it means "any"."""

    noise: str | None = None
    snr_db: float | None = None
    seconds: float | None = None


def parse_noises(noises: Noises) -> list[Scene]:
    """Scenes with names that are fit for files. Recordings that share a name are one noise."""
    scenes: dict[str, Scene] = {}
    for noise in [noises] if isinstance(noises, str | Path) else noises:
        scene = Scene.parse(noise)
        name = word("".join(letter if letter.isalnum() else " " for letter in scene.name)) or "noise"
        earlier = scenes.get(name, Scene(name, (), scene.recorded))
        if earlier.recorded != scene.recorded:
            raise ArgumentError(f"{noise}: {name!r} is both a named noise and a recording; give that as NAME=RECORDING")
        scenes[name] = Scene(name, [*earlier.sources, *scene.sources], scene.recorded)
    return list(scenes.values())


def checked_seed(seed: int) -> int:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise ArgumentError(f"seed: must be a whole number from 0 up, not {seed!r}")
    return int(seed)


def _numbers(name: str, given: float | Iterable[float], low: float, high: float) -> list[float]:
    try:
        numbers = sorted(set(np.ravel(np.array(list(given) if isinstance(given, Iterator) else given, float)).tolist()))
    except TypeError, ValueError:
        numbers = [math.nan]
    if not all(low <= number <= high for number in numbers):
        raise ArgumentError(f"{name}: give numbers from {low:g} to {high:g}, not {given!r}")
    return numbers


@dataclass(frozen=True)
class Plan:
    scenes: Sequence[Scene]
    snr_db: Sequence[float]
    seconds: Sequence[float]
    """Empty, to hear each clip whole."""
    cuts: int
    seed: int

    @classmethod
    def parse(
        cls,
        noises: Noises,
        snr_db: float | Iterable[float] | None,
        seconds: float | Iterable[float],
        cuts: int,
        seed: int,
    ) -> Plan:
        scenes = parse_noises(noises) or [Scene("quiet")]
        if snr_db is not None and not any(scene.adds_noise for scene in scenes):
            raise ArgumentError("an SNR is given, but no noise to add; name one, such as white, or give a recording")
        levels = _numbers("SNR", () if snr_db is None else snr_db, -_SNR_LIMIT_DB, _SNR_LIMIT_DB) or SNR_DB
        lengths = _numbers("seconds", seconds, SHORTEST_SECONDS, BLOCK_SECONDS)
        if not isinstance(cuts, int) or cuts < 1 or (cuts > 1 and not lengths):
            raise ArgumentError(f"cuts: give a whole number from 1 up, and the seconds to cut to, not {cuts!r} alone")
        return cls(scenes, levels, lengths, cuts, checked_seed(seed))

    def renditions(self, head: Array, rest: Iterable[Array], digest: str) -> Iterator[tuple[Condition, int, Array]]:
        """What is heard of one clip, whose audio is `head` and then `rest`, with the number of each cut.

        A whole clip comes in blocks, as `identify` takes it. Chance is seeded by the clip's `digest`, so
        a trial is the same whatever other clips and conditions there are. Every noise gets the same cuts,
        and every SNR the same stretch of noise.
        """
        seed = [self.seed, int(digest, 16)]
        for index, (seconds, cut, speech) in enumerate(self._cuts(head, seed) if self.seconds else _whole(head, rest)):
            place = [to_samples(seconds), cut] if seconds else [0, index]
            for scene in self.scenes:
                for snr_db in self.snr_db if scene.adds_noise else [None]:
                    rng = np.random.default_rng([*seed, *place, zlib.crc32(scene.name.encode())])
                    audible = len(speech) >= to_samples(SHORTEST_SECONDS)
                    heard = scene.apply(speech, snr_db or 0.0, rng) if audible else speech
                    yield Condition(scene.name, snr_db, seconds), cut, heard

    def _cuts(self, samples: Array, seed: list[int]) -> Iterator[tuple[float | None, int, Array]]:
        for seconds in self.seconds:
            if (length := to_samples(seconds)) <= len(samples):
                starts, rng = _loud_starts(samples, length), np.random.default_rng([*seed, length])
                # Each cut comes from its own part of the clip, so that they overlap as little as they can.
                for cut, part in enumerate(np.array_split(starts, min(self.cuts, len(starts)))):
                    yield seconds, cut, samples[rng.choice(part) :][:length]


def _whole(head: Array, rest: Iterable[Array]) -> Iterator[tuple[float | None, int, Array]]:
    return ((None, 0, block) for block in blocks_at_pauses(chain([head], rest)))


def _loud_starts(samples: Array, length: int) -> Array:
    """Where a cut may start and not be mostly pause: it must have half the power of the average cut."""
    hops, span = samples[: len(samples) // HOP * HOP].reshape(-1, HOP), length // HOP
    energy = np.concatenate([[0], np.cumsum(hops.var(1), dtype=float)])
    powers = (energy[span:] - energy[:-span])[: (len(samples) - length) // HOP + 1]
    return HOP * np.flatnonzero(powers >= 0.5 * powers.mean())
