"""Conversations and living rooms, assembled from the recordings of single speakers in a data folder.

The split "test" draws on the sets and the `test` folders, and is for measuring. The split "calibrate" draws on the
`calibrate` speakers and the `train` folders, and is for choosing constants.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator
from pyannote.core import Annotation, Segment
from scipy.signal import oaconvolve

import earmark
from earmark.arrays import Array
from earmark.audio import acoustics
from earmark.audio.entrance import read
from earmark.audio.spectrum import HOP, SAMPLE_RATE, loud_frames, to_samples
from earmark.diarisation import Turn

MEMBERS, GUESTS = 4, 2
_LIVED_IN = ("*house*", "*home*room*", "*lecture*", "*booth*", "seminar*")  # of rooms/train: no bunkers or stairwells
_STEADY = ("bus.*", "cafe.*", "street*", "ventilation.*")

_read = cache(read)


@dataclass(frozen=True)
class Talker:
    name: str
    enrolment_files: Sequence[Path]
    file: Path | None
    """Of what they say here. With none, their one recording is halved."""

    def enrolment(self) -> Array:
        whole = np.concatenate([_read(file) for file in self.enrolment_files])
        return whole[: to_samples(30) if self.file else len(whole) // 2]

    def speech(self) -> Array:
        return _read(self.file) if self.file else np.array_split(_read(self.enrolment_files[0]), 2)[1]


def _test_groups(data: Path) -> dict[str, list[Talker]]:
    def group(name: str, session: str) -> list[Talker]:
        folder = data / "sets" / name
        probes = {file.stem.rpartition("-")[0]: file for file in sorted(folder.glob(f"probes/*-{session}.*"))}
        return [Talker(who, sorted((folder / "enrol" / who).iterdir()), file) for who, file in probes.items()]

    later = {f"{name}, another day": group(name, "new") for name in ("readers", "callers")}
    return later | {f"{name}, same day": group(name, "same") for name in ("family", "office")}


def _calibration_groups(data: Path) -> dict[str, list[Talker]]:
    groups = defaultdict[str, list[Talker]](list)
    with (data / "background/speakers.csv").open(encoding="utf-8") as table:
        for name in (row["speaker"] for row in csv.DictReader(table) if row["use"] == "calibrate"):
            first, *later = sorted((data / "background" / name).iterdir())
            talker = Talker(name, [first], later[0] if later else None)
            if len(talker.speech()) >= to_samples(15):
                groups[name.rstrip("0123456789")].append(talker)
    return {name: talkers for name, talkers in groups.items() if len(talkers) > MEMBERS + GUESTS}


@dataclass(frozen=True)
class Scene:
    """People of one corpus in one measured room. All stand at one spot, so the room cannot tell them apart."""

    members: Sequence[Talker]
    guests: Sequence[Talker]
    broadcaster: Talker
    room: Array
    noise: Array
    seed: Sequence[int]

    def enrol(self, path: Path, config: str) -> earmark.Gallery:
        """The members, as their own microphones heard them."""
        gallery = earmark.Gallery.create(path, config)
        for member in self.members:
            gallery.enroll(member.name, member.enrolment(), SAMPLE_RATE, force=True)
        return gallery

    def heard(self, dry: Array, rng: Generator) -> Array:
        """Through the room, with noise 18 to 30 dB under speech that has an RMS of one."""
        noise = acoustics.excerpt(self.noise, len(dry), rng)
        wet = oaconvolve(dry, self.room)[: len(dry)]
        noise = noise / noise.std() * 10 ** (-rng.uniform(18, 30) / 20) * wet.std() / dry.std()
        return (0.02 * (wet + noise) * dry.std() / wet.std()).astype(np.float32)

    def conversation(self) -> tuple[Array, list[Turn]]:
        """Turns of 1 to 12 s, at levels up to 8 dB apart. One in five cuts in on the last by up to half a second."""
        rng = np.random.default_rng(self.seed)
        left = {each.name: phrases(each.speech(), rng, 3.0) for each in (*self.members, *self.guests)}
        gains = {name: 10 ** (rng.uniform(-4, 4) / 20) for name in left}
        dry, turns = np.zeros(to_samples(900), np.float32), [Turn(0, 1, None)]
        while ready := [name for name in left if left[name] and name != turns[-1].speaker]:
            words = left[name := ready[rng.integers(len(ready))]].pop(0)
            start = turns[-1].end + (rng.uniform(-0.5, 0) if rng.random() < 0.2 else rng.uniform(0, 1))
            add(dry, gains[name] * words, start)
            turns.append(Turn(start, start + len(words) / SAMPLE_RATE, name))
        return self.heard(dry[: to_samples(turns[-1].end + 1)], rng), turns[1:]


def scenes(options: argparse.Namespace) -> Iterator[tuple[str, list[Scene]]]:
    """Each group of speakers, with its scenes."""
    data, is_test = options.data, options.split == "test"
    rooms = _matching(data / "rooms/test", ["*"]) if is_test else _matching(data / "rooms/train", _LIVED_IN)
    noises = _matching(data / "noise" / ("test" if is_test else "train"), _STEADY)
    for number, (title, talkers) in enumerate((_test_groups if is_test else _calibration_groups)(data).items()):
        drawn = []
        for index in range(options.scenes):
            rng = np.random.default_rng(seed := (number, index))
            broadcaster, *people = (talkers[each] for each in rng.permutation(len(talkers))[: 1 + MEMBERS + GUESTS])
            room, noise = (_read(files[rng.integers(len(files))]) for files in (rooms, noises))
            room = room[max(0, int(np.abs(room).argmax()) - 16) :]  # without the delay, which would shift the turns
            drawn.append(Scene(people[:MEMBERS], people[MEMBERS:], broadcaster, room, noise, seed))
        yield title, drawn


def _matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return sorted({file for pattern in patterns for file in folder.glob(pattern)})


def phrases(speech: Array, rng: Generator, seconds: float, spread: float = 0.7) -> list[Array]:
    """A recording at an RMS of one, cut at quiet moments into phrases of about `seconds` and trimmed."""
    loud, found, start = loud_frames(speech), [], 0
    energy = np.convolve(speech[: len(loud) * HOP].reshape(-1, HOP).var(1), np.ones(10), "same")
    while (end := start + int(100 * np.clip(seconds * rng.lognormal(0, spread), 1, 12))) < len(loud) - 30:
        end += int(energy[end - 20 : end + 30].argmin()) - 20
        if len(spoken := start + np.flatnonzero(loud[start:end])) >= 40:
            found.append(speech[spoken[0] * HOP : (spoken[-1] + 1) * HOP] / speech.std())
        start = end
    return found


def add(track: Array, sound: Array, start: float) -> None:
    track[to_samples(start) :][: len(sound)] += sound


def annotation(turns: Sequence[Turn]) -> Annotation:
    made = Annotation()
    for track, turn in enumerate(turns):
        made[Segment(turn.start, turn.end), track] = turn.speaker
    return made


def parse_options(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder with sets/, background/, rooms/ and noise/")
    parser.add_argument("--split", choices=("test", "calibrate"), default="test")
    parser.add_argument("--scenes", type=int, default=8, help="for each group of speakers; 1 for a quick run")
    parser.add_argument("--config", default="default", help="a preset or a config file")
    return parser.parse_args()
