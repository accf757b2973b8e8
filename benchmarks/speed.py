"""Times every interface of the `default` preset, on small and large inputs, and prints a Markdown table.

    python benchmarks/speed.py --data DATA [GROUP...]

DATA/sets/readers gives the people and the speech. Run it on an idle machine with two cores or more.
Memory is the peak resident size of the process. It needs Linux.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import soundfile
from corrections import crowded

import earmark
from earmark.arrays import Array
from earmark.audio.entrance import read
from earmark.audio.manifest import read_manifest
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.gallery.takes import to_pcm

Rows = Iterator[tuple[str, str]]


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def python(*arguments: object, repeats: int = 1, stdin: Path = Path(os.devnull)) -> Cost:
    """The median cost of a new process. GNU time starts it, since a child of ours would inherit our peak memory."""
    costs = []
    for _ in range(repeats):
        command = ["/usr/bin/time", "-f", "%U %S %M", sys.executable, *map(str, arguments)]
        with stdin.open("rb") as source:
            started = time.perf_counter()
            done = subprocess.run(command, stdin=source, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
        user, system, kilobytes = map(float, done.stderr.split()[-3:])
        costs.append(Cost(time.perf_counter() - started, user + system, kilobytes / 1024))
    return sorted(costs, key=lambda cost: cost.seconds)[repeats // 2]


def command(*arguments: object, repeats: int = 1, stdin: Path = Path(os.devnull)) -> Cost:
    return python("-m", "earmark", *arguments, repeats=repeats, stdin=stdin)


def seconds_of(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


class Inputs:
    """Galleries and recordings, each made when first needed."""

    def __init__(self, data: Path, folder: Path) -> None:
        self.readers, self.folder = data / "sets/readers", folder
        self.people = read_manifest(self.readers / "enrol")
        self.speech = {p.name: read(self.readers / f"probes/{p.name}-same.opus") for p in self.people}

    def gallery(self, size: int) -> Path:
        if not (path := self.folder / f"{size}.earmark").exists():
            with earmark.Gallery.create(path) as gallery:
                for person in self.people[:size]:
                    gallery.enroll(person.name, person.files)
        return path

    def crowd(self, size: int) -> Path:
        """The 40 people many times over. Time and memory depend on the number of models, not on whose they are."""
        if not (path := self.folder / f"crowd-{size}.earmark").exists():
            crowded(earmark.Gallery.open(self.gallery(40)), path, size)
        return path

    def cuts(self, seconds: float, count: int) -> Iterator[tuple[str, Array]]:
        rng, length = np.random.default_rng(0), round(seconds * SAMPLE_RATE)
        for name, samples in islice(cycle(self.speech.items()), count):
            start = rng.integers(len(samples) - length)
            yield name, samples[start : start + length]

    def clips(self, count: int) -> Path:
        """A folder per speaker, of one-second WAV files."""
        if not (folder := self.folder / f"clips-{count}").exists():
            for number, (name, samples) in enumerate(self.cuts(1, count)):
                (folder / name).mkdir(parents=True, exist_ok=True)
                soundfile.write(folder / name / f"{number}.wav", samples, SAMPLE_RATE)
        return folder

    def meeting(self, minutes: int) -> Path:
        """Six people in turns of five seconds, as WAV, with .rttm and headerless .raw beside it."""
        if not (path := self.folder / f"meeting-{minutes}.wav").exists():
            turns = list(islice(((n, x) for n, x in self.cuts(5, 10**6) if n <= self.people[5].name), 12 * minutes))
            pcm = np.concatenate([to_pcm(samples) // 2 for _, samples in turns])
            soundfile.write(path, pcm, SAMPLE_RATE)
            pcm.tofile(path.with_suffix(".raw"))
            lines = (f"SPEAKER {path.stem} 1 {5 * at} 5 <NA> <NA> x{n} <NA> <NA>\n" for at, (n, _) in enumerate(turns))
            path.with_suffix(".rttm").write_text("".join(lines))
        return path


def start(inputs: Inputs) -> Rows:
    base = python("-c", "import numpy, scipy.fft, pydantic", repeats=7)
    yield '`python -c "import numpy, scipy.fft, pydantic"`', str(base)
    clip, gallery = next(inputs.clips(1).glob("*/*.wav")), inputs.gallery(40)
    for arguments in (["identify", gallery, clip], ["speakers", gallery], ["--help"]):
        cost = command(*arguments, repeats=7)
        yield f"`earmark {arguments[0]}`, from process start", f"{cost} ({cost.seconds / base.seconds:.1f} times that)"
    yield (
        "`earmark identify`, 10,000 people, from process start",
        str(command("identify", inputs.crowd(10_000), clip, repeats=3)),
    )


def scale(inputs: Inputs) -> Rows:
    newcomers = [np.resize(samples[::-1], 30 * SAMPLE_RATE) for samples in list(inputs.speech.values())[:5]]
    for people, original in (("40", inputs.gallery(40)), ("10,000", inputs.crowd(10_000))):
        path = shutil.copy(original, inputs.folder / "scratch.earmark")
        opening = seconds_of(lambda path: earmark.Gallery.open(path).identifier(), path)
        yield f"Opening {people} people, ready to answer", f"{opening:.2f} s"
        with earmark.Gallery.open(path) as gallery:
            gallery.identifier()
            times = [
                statistics.mean(seconds_of(gallery.identify, x, SAMPLE_RATE) for _, x in inputs.cuts(seconds, 200))
                for seconds in (0.5, 1, 3)
            ]
            yield (
                f"`identify` among {people}: 0.5, 1 and 3 s",
                ", ".join(f"{1000 * each:.2f}" for each in times) + " ms",
            )
            times = [
                seconds_of(partial(gallery.enroll, force=True), f"new {at}", x, SAMPLE_RATE)
                for at, x in enumerate(newcomers)
            ]
            yield f"Enrolling 30 s beside {people}", f"{statistics.median(times):.2f} s"
            times = [seconds_of(gallery.remove, f"new {at}") for at in range(len(newcomers))]
            yield f"Removing one from {people}", f"{1000 * statistics.median(times):.0f} ms"


def long(inputs: Inputs) -> Rows:
    gallery, meeting = inputs.gallery(6), inputs.meeting(90)
    yield "`earmark identify`, a 90-minute file", str(command("identify", gallery, meeting))
    cost = command("label", gallery, meeting, "--rttm", meeting.with_suffix(".rttm"))
    yield "`earmark label`, 90 minutes from RTTM", f"{cost} ({5400 / cost.seconds:.0f} times real time)"
    for minutes in (6, 60):
        cost = command("listen", gallery, "--json", stdin=inputs.meeting(minutes).with_suffix(".raw"))
        share = cost.processor_seconds / 60 / minutes
        yield f"`earmark listen`, {minutes} minutes of talk", f"{share:.1%} of a core, {cost.megabytes:.0f} MB"


def batch(inputs: Inputs) -> Rows:
    gallery = inputs.gallery(40)
    yield "`earmark evaluate`, 1,000 one-second files", str(command("evaluate", gallery, inputs.clips(1000)))
    for count in (1000, 10_000):
        alone = command("identify", gallery, inputs.clips(count), "--csv")
        yield f"`earmark identify`, {count:,} one-second files", str(alone)
    shared = command("identify", gallery, inputs.clips(10_000), "--csv", "--jobs", 2)
    yield "`earmark identify --jobs 2` on those", f"{shared} ({10_000 / shared.seconds:.0f} files a second)"


def learn(inputs: Inputs) -> Rows:
    tuning = command("tune", inputs.gallery(6), "--noise", "street", "--out", inputs.folder / "rules")
    yield "`earmark tune`, 6 people, one noise", str(tuning)
    training = command("train", inputs.readers / "enrol", "--config", "telephone", "--out", inputs.folder / "trained")
    yield "`earmark train --config telephone`, 40 people, 20 minutes", str(training)


def main() -> None:
    groups = {group.__name__: group for group in (start, scale, long, batch, learn)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("groups", nargs="*", default=list(groups), help=", ".join(groups))
    parser.add_argument("--data", type=Path, required=True)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", earmark.EarmarkWarning)  # the newcomers are known voices, played backwards
    with tempfile.TemporaryDirectory() as folder:
        inputs = Inputs(arguments.data, Path(folder))
        print("| Work | Measured |\n|---|---|")
        for name in arguments.groups:
            for work, measured in groups[name](inputs):
                print(f"| {work} | {measured} |", flush=True)


if __name__ == "__main__":
    main()
