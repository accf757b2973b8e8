"""Does the default threshold keep strangers out of a gallery of one, and of a thousand?

    python benchmarks/gallery_size.py --data DATA [--every N]

DATA holds `background/` and `sets/`, with `trials.py` beside it. Half of each set is enrolled and the other
half are the strangers. The crowd that fills the large gallery is background speakers, some at another speed.
"""

import argparse
import sys
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import numpy as np

from earmark.arrays import Array
from earmark.audio.acoustics import at_speed
from earmark.audio.entrance import blocks, read
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.config import Setup
from earmark.ensemble import Ensemble
from earmark.learning.preparation import Preparation
from earmark.learning.store import Person, Store
from earmark.manifest import read_manifest
from earmark.registry import default_registry

SETS = ("family", "office", "readers")


def crowd(data: Path) -> Iterator[list[Array]]:
    for speed in (1, 1.1):
        for speaker in read_manifest(data / "background"):
            yield [at_speed(next(blocks(speaker.files[0], seconds=10)), speed)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--every", type=int, default=5, help="use one trial in this many")
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.data.parent))
    import trials

    ensemble, numbers = Ensemble(Setup("default"), default_registry()), count()
    store, members, clips = Store(ensemble.trained), {}, {}
    for name in SETS:
        enrolled = read_manifest(arguments.data / "sets" / name / "enrol")[::2]
        members[name] = [Person(next(numbers), p.name, None, list(map(read, p.files)).copy) for p in enrolled]
        rows = trials.rows(arguments.data / "sets" / name / "trials.csv")[:: arguments.every]
        clips[name] = [(row["speaker"], trials.waveform(arguments.data, name, row)) for row in rows]
    everyone = [person for people in members.values() for person in people]
    known = {person.name for person in everyone}
    everyone += [
        Person(n := next(numbers), str(n), None, a.copy) for a in islice(crowd(arguments.data), 1000 - len(known))
    ]
    large = Preparation(ensemble, everyone, store).identifier()

    print("| Set | People enrolled | Members named | Misnamed | Strangers named |\n|---|--:|--:|--:|--:|")
    for name in SETS:
        alone = {person.name: Preparation(ensemble, [person], store).identifier() for person in members[name]}
        hosts = list(alone.values())
        for size in (1, 1000):
            answers = []
            for turn, (speaker, samples) in enumerate(clips[name]):
                identifier = large if size > 1 else alone.get(speaker, hosts[turn % len(hosts)])
                said = identifier.identify(samples, SAMPLE_RATE).speaker
                answers.append((speaker in known, said is not None, said == speaker))
            member, named, right = np.array(answers).T
            shares = right[member], (named & ~right)[member], named[~member]
            print(f"| {name} | {size:,} |", *(f"{100 * share.mean():.1f} |" for share in shares))


if __name__ == "__main__":
    main()
