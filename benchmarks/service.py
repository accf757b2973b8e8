"""What `earmark serve` adds to a 1 s clip, and how it holds 20 live streams while people enrol. It prints a table.

    python benchmarks/service.py --data DATA [--quick]

DATA/sets/readers gives the people and the speech. Run it on an idle machine with two cores, which the service and
its clients then share. It needs Linux.
"""

import argparse
import asyncio
import http.client
import io
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import cycle, islice
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
import soundfile
from websockets.asyncio.client import connect

import earmark
from earmark.arrays import Array
from earmark.audio.entrance import read
from earmark.audio.manifest import read_manifest
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.gallery.takes import to_pcm

STREAMS = 20
CHUNK_SECONDS = 0.1
Rows = Iterator[tuple[str, str]]


class Served:
    def __init__(self, port: int, pid: int) -> None:
        self.port, self._process = port, Path(f"/proc/{pid}")
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def request(self, method: str, path: str, body: bytes | None = None) -> None:
        self.connection.request(method, path, body)
        with self.connection.getresponse() as response:
            reply = response.read()
        if response.status >= 400:
            raise RuntimeError(f"{method} {path}: {reply.decode()}")

    def processor_seconds(self) -> float:
        user, system = (self._process / "stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def megabytes(self) -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", (self._process / "status").read_text())[0]) / 1024


@contextmanager
def served(gallery: Path) -> Iterator[Served]:
    command = [sys.executable, "-m", "earmark", "serve", gallery, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = next(filter(None, (re.search(r":(\d+)/ ", line) for line in process.stderr)))[1]
            with closing((service := Served(int(port), process.pid)).connection):
                yield service
        finally:
            process.terminate()


def wav(samples: Array) -> bytes:
    soundfile.write(file := io.BytesIO(), samples, SAMPLE_RATE, format="WAV")
    return file.getvalue()


def added_time(service: Served, gallery: earmark.Gallery, voices: Sequence[Array], count: int) -> Rows:
    """Each clip goes to both in turn, so that both meet the same state of the machine."""
    rng, times, warm_up = np.random.default_rng(0), [], 20
    for number, samples in enumerate(islice(cycle(voices), warm_up + count)):
        if number == warm_up:
            times, theirs = [], service.processor_seconds()
        start = rng.integers(len(samples) - SAMPLE_RATE)
        clip = wav(samples[start : start + SAMPLE_RATE])
        began, ours = time.perf_counter(), time.process_time()
        gallery.identify(clip)
        between, ours = time.perf_counter(), time.process_time() - ours
        service.request("POST", "/identify", clip)
        times.append((between - began, time.perf_counter() - between, ours))
    direct, remote, processor = 1000 * np.array(times).T
    added = 1000 * (service.processor_seconds() - theirs) / count - processor.mean()
    yield "A 1 s WAV: `gallery.identify`, `POST /identify`", f"{np.median(direct):.1f} ms, {np.median(remote):.1f} ms"
    yield (
        "Added by the service: median, 95th centile",
        "{:.1f} ms, {:.1f} ms".format(*np.percentile(remote - direct, [50, 95])),
    )
    yield "Added processor time, in the service", f"{added:.1f} ms"


async def stream(port: int, samples: Array, seconds: int, delay: float) -> tuple[list[float], list[str | None]]:
    """Sends at the pace of speech. Gives how long after its audio each guess came, and the final answers."""
    pcm = to_pcm(np.resize(samples, seconds * SAMPLE_RATE)).reshape(-1, round(CHUNK_SECONDS * SAMPLE_RATE))
    lags, answers = [], []
    await asyncio.sleep(delay)
    async with connect(f"ws://127.0.0.1:{port}/listen", proxy=None) as socket, asyncio.TaskGroup() as tasks:
        began = time.perf_counter()

        async def speak() -> None:
            for number, chunk in enumerate(pcm, 1):
                await asyncio.sleep(began + number * CHUNK_SECONDS - time.perf_counter())
                await socket.send(chunk.tobytes())
            await socket.send("end")

        tasks.create_task(speak())
        async for message in socket:
            if (event := json.loads(message))["event"] == "guess":
                lags.append(time.perf_counter() - began - event["end"])
            elif event["event"] == "ended":
                answers.append(event["speaker"])
    return lags, answers


def enrol_until(service: Served, newcomers: Sequence[bytes], deadline: float) -> list[float]:
    """One recording after another, with no rest. Gives the time that each took."""
    times = []
    for recording in cycle(newcomers):
        if (began := time.perf_counter()) > deadline:
            break
        service.request("POST", "/speakers/newcomer", recording)
        times.append(time.perf_counter() - began)
        service.request("DELETE", "/speakers/newcomer")
    return times


def live_streams(service: Served, voices: dict[str, Array], newcomers: Sequence[bytes], seconds: int) -> Rows:
    names = list(islice(cycle(voices), STREAMS))

    async def together() -> list:
        streams = (stream(service.port, voices[name], seconds, at / STREAMS * 1.1) for at, name in enumerate(names))
        enrolling = asyncio.to_thread(enrol_until, service, newcomers, time.perf_counter() + seconds)
        return await asyncio.gather(enrolling, *streams)

    began, processor = time.perf_counter(), service.processor_seconds()
    enrolments, *outcomes = asyncio.run(together())
    cores = (service.processor_seconds() - processor) / (time.perf_counter() - began)
    lags = 1000 * np.percentile([lag for each, _ in outcomes for lag in each], [50, 99, 100])
    right = [answer == name for name, (_, answers) in zip(names, outcomes, strict=True) for answer in answers]
    yield (
        f"{STREAMS} streams of {seconds} s during enrolments: delay of a guess; median, 99th centile, worst",
        "{:.0f} ms, {:.0f} ms, {:.0f} ms".format(*lags),
    )
    yield "Utterances named rightly", f"{sum(right)} of {len(right)}"
    yield "Enrolments meanwhile", f"{len(enrolments)}, of {np.median(enrolments):.1f} s each"
    yield "The service's load and peak memory", f"{cores:.2f} cores, {service.megabytes():.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--quick", action="store_true", help="5 people, 200 clips and 10 s, not 20, 1,000 and 60 s")
    arguments = parser.parse_args()
    size, clips, seconds = (5, 200, 10) if arguments.quick else (20, 1000, 60)
    warnings.simplefilter("ignore", earmark.EarmarkWarning)
    readers = arguments.data / "sets/readers"
    people = read_manifest(readers / "enrol")
    voices = {person.name: read(readers / f"probes/{person.name}-same.opus") for person in people[:size]}
    newcomers = [wav(np.concatenate([read(file) for file in person.files])) for person in people[-3:]]
    with tempfile.TemporaryDirectory() as folder, earmark.Gallery.create(Path(folder) / "home.earmark") as gallery:
        for person in people[:size]:
            gallery.enroll(person.name, person.files)
        with served(gallery.path) as service:
            print("| Work | Measured |\n|---|---|")
            for rows in (
                added_time(service, gallery, list(voices.values()), clips),
                live_streams(service, voices, newcomers, seconds),
            ):
                for work, measured in rows:
                    print(f"| {work} | {measured} |", flush=True)


if __name__ == "__main__":
    main()
