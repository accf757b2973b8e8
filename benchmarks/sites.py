"""What `tune` gains in a measured room, and what added members do, in households of four with four visitors.

    python benchmarks/sites.py DATA [--households N]

DATA holds `sets/`, `rooms/test/` and `microphones/test/`, with `trials.py` and `homes.py` beside it. People enrol as
they were recorded, and then speak 2 s clips in a measured room with noise at 10 to 20 dB, on another day where the
corpus has one. `tune` gets six clips of each member, and the figures are from other stretches of their speech.
"""

import argparse
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy.io import wavfile

import earmark
from earmark.arrays import Array
from earmark.audio.acoustics import mix
from earmark.tuning import tune

RATE, CLIP, GIVEN = 16_000, 32_000, 6
ADDED = {
    "a useless member added": '{ feature = "useless", classifier = "cosine" }',
    "`voice` listed twice": '{ feature = "voice", classifier = { name = "cosine", shrinkage = 0.9 } }',
}


@earmark.register
class Useless(earmark.Feature):
    name, output = "useless", "vector"

    def extract(self, clip: earmark.Clip) -> Array:
        return np.random.default_rng(clip.samples[:8].view(np.uint32)).standard_normal(32)


def households(data: Path, most: int) -> Iterator[tuple[dict[str, list[Path]], dict[str, list[Array]]]]:
    """The members' enrolment files, and everyone's clips in the room."""
    import homes
    import trials

    rooms, microphones = (sorted((data / folder / "test").iterdir()) for folder in ("rooms", "microphones"))
    for name in sorted(folder.name for folder in (data / "sets").iterdir()):
        rng, files = np.random.default_rng(list(name.encode())), dict[str, dict[str, set[str]]]()
        for row in trials.rows(data / "sets" / name / "trials.csv"):
            files.setdefault(row["speaker"], {}).setdefault(row["session"], set()).add(row["file"])
        speech = {
            speaker: np.concatenate(
                [trials.read(data / "sets" / name / file) for file in sorted(by_session[min(by_session)])]
            )
            for speaker, by_session in files.items()  # "new" sorts before "same"
        }
        people = rng.permutation([speaker for speaker in speech if len(speech[speaker]) >= (GIVEN + 1) * CLIP]).tolist()
        enrolment = {row["speaker"]: paths for row, paths in trials.enrolment(data, name)}
        for first in range(0, 4 * min(most, len(people) // 4) if len(people) >= 8 else 0, 4):
            room = homes.place(rooms[rng.integers(len(rooms))], microphones[rng.integers(len(microphones))])
            clips = {}
            for speaker in (people * 2)[first : first + 8]:
                cuts = room(speech[speaker])[: len(speech[speaker]) // CLIP * CLIP].reshape(-1, CLIP)[: 3 * GIVEN]
                noises = (trials.noise(data, rng.choice(["pink", "street", "cafe"]), CLIP, rng) for _ in cuts)
                noisy = (mix(cut, noise, rng.uniform(10, 20)) for cut, noise in zip(cuts, noises, strict=True))
                clips[speaker] = [(0.5 * each / np.abs(each).max()).astype(np.float32) for each in noisy]
            yield {speaker: enrolment[speaker] for speaker in list(clips)[:4]}, clips


def systems(
    folder: Path, enrolment: dict[str, list[Path]], clips: dict[str, list[Array]]
) -> Iterator[tuple[str, Callable[..., earmark.Result]]]:
    gallery = earmark.Gallery.create(folder / "home.earmark")
    for speaker, files in enrolment.items():
        gallery.enroll(speaker, files)
        (folder / "clips" / speaker).mkdir(parents=True)
        for number, clip in enumerate(clips[speaker][:GIVEN]):
            wavfile.write(folder / "clips" / speaker / f"{number}.wav", RATE, clip)
    yield "`default`", gallery.identify
    tune(gallery, clips=folder / "clips").save(folder / "site")
    yield "after `tune`", earmark.Gallery.open(gallery.path, folder / "site").identify
    for label, member in ADDED.items():
        (folder / "more.toml").write_text(f'extends = "default"\nmembers.new = {member}')
        gallery.rebuild(folder / "more.toml")
        yield label, gallery.identify


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--households", type=int, default=4, help="the most of each set")
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.data.resolve().parent))
    told, count = defaultdict(list), 0
    for enrolment, clips in households(arguments.data, arguments.households):
        count += 1
        with tempfile.TemporaryDirectory() as folder:
            for label, identify in systems(Path(folder), enrolment, clips):
                for speaker, own in clips.items():
                    names = [identify(clip, RATE).speaker for clip in own[GIVEN * (speaker in enrolment) :]]
                    told[label] += [(speaker in enrolment, name == speaker, name is None) for name in names]

    print("| | named | misnamed | turned away | strangers named |\n|---|--:|--:|--:|--:|")
    for label, records in told.items():
        member, right, unnamed = np.array(records).T
        rates = right[member], (~right & ~unnamed)[member], unnamed[member], ~unnamed[~member]
        print(f"| {label} |", *(f"{100 * each.mean():.1f} |" for each in rates))
    print(f"{count} households, {member.sum()} clips of members and {(~member).sum()} of strangers")


if __name__ == "__main__":
    main()
