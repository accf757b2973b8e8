"""What corrections and learning gain in a new room, and what a gallery's size costs.

python benchmarks/corrections.py DATA [--calibration] [--every N] [--only accuracy|speed]
"""

import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from households import Household, Speaker, households, options

from earmark import EnrolmentError, Gallery
from earmark.arrays import Array
from earmark.audio import acoustics
from earmark.audio.flac import to_flac
from earmark.audio.spectrum import SAMPLE_RATE, to_samples
from earmark.errors import collected_warnings
from earmark.gallery.database import Kind
from earmark.gallery.sealing import seal, unseal

Tally = defaultdict[tuple[str, str, bool], list[bool]]


def told(person: Speaker) -> Array:
    """The speech that corrections and learning draw on. The probes come from the rest."""
    return person.later[: len(person.later) // 2]


def enrolled(home: Household, path: Path) -> Gallery:
    gallery = Gallery.create(path)
    for member in home.people[:4]:
        gallery.enroll(member.name, home.heard(member.first, home.here, 25), SAMPLE_RATE, force=True)
    return gallery


def examiner(home: Household, tally: Tally) -> Callable[[str, Gallery], None]:
    """It asks the same 2 s clips of four members and four visitors at every stage."""
    probes = [
        (person.name, where, home.heard(person.later[len(told(person)) :], place, 2))
        for person in home.people
        for where, place in (("enrolled room", home.here), ("new room", home.there))
        for _ in range(6)
    ]

    def examine(stage: str, gallery: Gallery) -> None:
        members = gallery.speakers
        for name, where, clip in probes:
            answer = gallery.identify(clip, SAMPLE_RATE).speaker
            tally[stage, where, name in members].append(answer == name if name in members else answer is not None)

    return examine


def correct(home: Household, gallery: Gallery) -> None:
    for member in home.people[:4]:
        for speech in np.array_split(told(member), 3):
            with suppress(EnrolmentError):  # the excerpt fell into a pause
                gallery.enroll(member.name, home.heard(speech, home.there, 2), SAMPLE_RATE, force=True)


def live(home: Household, gallery: Gallery, clips: int) -> Iterator[bool]:
    """Members, visitors and a television talk in both rooms. For each clip that is learnt: whether rightly."""
    newsreader = home.people[-1]
    for _ in range(clips):
        person, place = home.people[home.rng.integers(len(home.people))], (home.here, home.there)[home.rng.integers(2)]
        clip = home.heard(told(person), place, home.rng.uniform(1.5, 5))
        if home.rng.random() < 0.3:
            television = np.resize(home.heard(newsreader.first, place, 5), len(clip))
            clip = acoustics.mix(clip, television, home.rng.uniform(0, 15))
        if kept := gallery.learn(clip, SAMPLE_RATE):
            yield gallery.speakers[kept.speaker_id - 1] == person.name


def crowded(template: Gallery, path: Path, size: int) -> Path:
    """Copies of the template's first person, with a token of audio each: only their models are read.

    Each is moved to a voice of its own, since thousands of equal scores sort ten times as slowly as real ones.
    """
    rng = np.random.default_rng(0)
    with Gallery.open(shutil.copy(template.path, path)) as gallery, (database := gallery.database).change():
        models, flac = unseal(database.cached_of(1).items()), to_flac(np.zeros(160, np.int16))
        for number in range(len(database.speakers()), size):
            speaker = database.add_speaker(f"copy {number}")
            database.add_recording(speaker, f"{number:032x}"[::-1], 20, flac, Kind.ENROLMENT)
            for key, arrays in models.items():
                if "direction" in arrays:
                    arrays["direction"] = rng.permutation(arrays["direction"])
                database.cache(key, speaker, seal(arrays), shared=False)
    return path


def cost(work: Callable[..., object], *arguments: object, **keywords: object) -> tuple[float, float]:
    """Milliseconds on the clock, and of CPU."""
    clock, cpu = time.perf_counter(), time.process_time()
    work(*arguments, **keywords)
    return 1000 * (time.perf_counter() - clock), 1000 * (time.process_time() - cpu)


def speed(home: Household, folder: Path) -> None:
    template, (member, *_, visitor) = enrolled(home, folder / "template"), home.people
    template.identifier()
    print("\n| People | Open | Correction | Next answer | Enrol 30 s |\n|---|---|---|---|---|")
    for size in (4, 1000, 10_000):
        gallery, costs = Gallery.open(crowded(template, folder / "crowd", size)), defaultdict(list)
        costs["open"].append(cost(gallery.identifier))
        for _ in range(7):
            with suppress(EnrolmentError):
                clip = home.heard(member.first, home.there, 2)
                costs["correction"].append(cost(gallery.enroll, member.name, clip, SAMPLE_RATE, force=True))
                costs["answer"].append(cost(gallery.identify, clip, SAMPLE_RATE))
        for number in range(3):
            speech = np.resize(home.heard(visitor.first, home.here, 30), to_samples(30))
            costs["enrol"].append(cost(gallery.enroll, f"new {number}", speech, SAMPLE_RATE))
        medians = (map(statistics.median, zip(*each, strict=True)) for each in costs.values())
        print(f"| {size} | " + " | ".join(f"{clock:.0f} ms ({cpu:.0f} of CPU)" for clock, cpu in medians) + " |")
        gallery.close()


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--only", choices=["accuracy", "speed"])
    parser.add_argument("--clips", type=int, default=1000, help="that each household hears while it learns")
    arguments, tally, learnt = parser.parse_args(), Tally(list), []
    with tempfile.TemporaryDirectory() as scratch, collected_warnings():
        folder = Path(scratch)
        for number, home in enumerate(households(arguments, 8) if arguments.only != "speed" else ()):
            gallery, examine = enrolled(home, folder / str(number)), examiner(home, tally)
            examine("as enrolled", gallery)
            correct(home, corrected := Gallery.open(shutil.copy(gallery.path, folder / f"{number} corrected")))
            examine("three 2 s corrections each", corrected)
            for stage in (1, 2):
                learnt += live(home, gallery, arguments.clips // 2)
                examine(f"learning, after {stage * arguments.clips // 2} clips", gallery)
        if tally:
            print("| Stage | Heard in | Members named | Strangers named |\n|---|---|---|---|")
        for stage, where in dict.fromkeys(key[:2] for key in tally):
            shares = (f"{np.mean(tally[stage, where, member]):.1%}" for member in (True, False))
            print(f"| {stage} | {where} | {' | '.join(shares)} |")
        if learnt:
            print(f"\n{len(learnt)} clips were learnt, {learnt.count(False)} of them as the wrong person.")
        if arguments.only != "accuracy":
            speed(next(households(arguments, 8)), folder)


if __name__ == "__main__":
    main()
