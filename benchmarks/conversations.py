"""How well `label` names conversations of four members and two guests, and what an hour costs.

python benchmarks/conversations.py DATA [--scenes 1]

The diarisation error rate is pyannote.metrics', with no collar and with overlapped speech counted.
"""

import tempfile
import time
import tracemalloc
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
from pyannote.core import Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from staging import Scene, annotation, parse_options, scenes

import earmark
from earmark.arrays import Array
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.diarisation import Turn, label_recording, name_speakers

COLUMNS = {
    "Members' time named": ("named", "members"),
    "misnamed": ("misnamed", "members"),
    "Guests' time named": ("guests named", "guests"),
    "Diarisation error": ("diarisation error", "total"),
    "missed": ("missed detection", "total"),
    "false alarm": ("false alarm", "total"),
    "confusion": ("confusion", "total"),
    "Two people in one given cluster: time misnamed": ("merged misnamed", "merged"),
    "with `--no-split`": ("unsplit misnamed", "merged"),
}


def scores(truth: Sequence[Turn], found: Sequence[Turn], members: Collection[str]) -> Counter[str]:
    """In seconds. Where two talk at once, the name of either is no mistake."""
    reference, hypothesis = annotation(truth), annotation(found)
    whole = Timeline([reference.get_timeline().extent() | hypothesis.get_timeline().extent()])
    errors = DiarizationErrorRate()(reference, hypothesis, uem=whole, detailed=True)
    seconds = Counter({key: errors[key] for key in ("total", "missed detection", "false alarm", "confusion")})
    seconds["diarisation error"] = seconds.total() - seconds["total"]
    given = {name: hypothesis.label_timeline(name).support() for name in members}
    wrongly = Timeline([each for name in given for each in given[name].extrude(reference.label_timeline(name))])
    for speaker in reference.labels():
        spoke, is_member = reference.label_timeline(speaker), speaker in members
        seconds["members" if is_member else "guests"] += spoke.duration()
        seconds["misnamed" if is_member else "guests named"] += spoke.crop(wrongly).duration()
        seconds["named"] += spoke.crop(given[speaker]).duration() if is_member else 0
    return seconds


def merged(gallery: earmark.Gallery, scene: Scene, audio: Array, truth: Sequence[Turn]) -> Counter[str]:
    """With the true turns, in which a member's cluster holds a guest too, and another's a third member."""
    pairs = {scene.guests[0].name: scene.members[0].name, scene.members[2].name: scene.members[1].name}
    clusters = [replace(turn, speaker=f"#{pairs.get(turn.speaker, turn.speaker)}") for turn in truth]
    seconds = Counter[str]()
    for key, split in ("merged misnamed", True), ("unsplit misnamed", False):
        for true, named in zip(
            truth, name_speakers(gallery, audio, clusters, SAMPLE_RATE, split=split).turns, strict=True
        ):
            if true.speaker in (*pairs, *pairs.values()):
                seconds["merged"] += split * (true.end - true.start)
                seconds[key] += (named.confidence is not None and named.speaker != true.speaker) * (
                    true.end - true.start
                )
    return seconds


def cost(gallery: earmark.Gallery, audio: Array, minutes: int, folder: str) -> str:
    """Of one conversation, repeated in a FLAC file. Memory is traced in a run of its own, since that is slow."""
    with soundfile.SoundFile(path := Path(folder, "long.flac"), "w", SAMPLE_RATE, 1) as file:
        for start in range(0, minutes * 60 * SAMPLE_RATE, len(audio)):
            file.write(audio[: minutes * 60 * SAMPLE_RATE - start] / np.abs(audio).max())
    started = time.process_time()
    label_recording(gallery, path)
    seconds = time.process_time() - started
    tracemalloc.start()
    label_recording(gallery, path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{minutes} minutes take {seconds:.1f} s of one core, and at most {peak / 1e6:.0f} MB beside the models."


def row(title: str, seconds: Counter[str]) -> str:
    return f"| {title} | {' | '.join(f'{seconds[part] / seconds[whole]:.1%}' for part, whole in COLUMNS.values())} |"


def main() -> None:
    options, overall, costs = parse_options(__doc__), Counter[str](), []
    print(f"| Speakers | {' | '.join(COLUMNS)} |\n|---{'|--:' * len(COLUMNS)}|")
    for title, group in scenes(options):
        seconds = Counter[str]()
        for scene in group:
            audio, truth = scene.conversation()
            with tempfile.TemporaryDirectory() as folder, scene.enrol(Path(folder, "g"), options.config) as gallery:
                seconds += scores(truth, label_recording(gallery, audio, SAMPLE_RATE).turns, gallery.speakers)
                seconds += merged(gallery, scene, audio, truth)
                costs = costs or [cost(gallery, audio, m, folder) for m in ((15, 60) if options.scenes > 1 else (5,))]
        print(row(title, seconds), flush=True)
        overall += seconds
    print(row("**all**", overall), "", *costs, sep="\n")


if __name__ == "__main__":
    main()
