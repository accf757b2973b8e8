"""How well `listen` names commands with a television on, and when a visitor follows a member without a pause.

python benchmarks/live.py DATA [--scenes 1]
"""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.random import Generator
from staging import Scene, add, parse_options, phrases, scenes

import earmark
from earmark.arrays import Array
from earmark.audio.spectrum import SAMPLE_RATE, to_samples
from earmark.diarisation import Turn
from earmark.live import Event, Listener, Stage

TELEVISION_DB = -15
COLUMNS = {
    "Television: commands that `identify` names, cut out": ("identified", "commands"),
    "with two seconds of television on either side": ("identified in a window", "commands"),
    "that `listen` names": ("named", "commands"),
    "Its own utterances that get a name": ("broadcasts named", "broadcasts"),
    "Handover: visitors given the member's name": ("visitors misnamed", "handovers"),
    "members named": ("members named", "handovers"),
    "One speaker: cut in two without a pause": ("cut", "sentences"),
    "Share of a core, television on": ("processor", "seconds"),
}

Line = Sequence[tuple[str, Array]]
"""Phrases that follow one another without a pause, each with its speaker."""


def performed(scene: Scene, lines: Sequence[Line], rng: Generator, television: bool) -> tuple[Array, list[Turn]]:
    dry, turns, now = np.zeros(to_samples(20 * len(lines)), np.float32), [], 0.0
    for line in lines:
        now += rng.uniform(2, 5) if television else 1.5
        for speaker, words in line:
            add(dry, words / words.std(), now)
            turns.append(Turn(now, now := now + len(words) / SAMPLE_RATE, speaker))
    dry = dry[: to_samples(now + 2)]
    if television:
        programme = scene.broadcaster.speech()
        dry += np.resize(programme / programme.std(), len(dry)) * 10 ** (TELEVISION_DB / 20)
    return scene.heard(dry, rng), turns


def streams(scene: Scene) -> Iterator[tuple[Array, list[Turn]]]:
    """Commands over a television; members followed by visitors; and members alone for as long as the two."""
    rng = np.random.default_rng(scene.seed)

    def said(talkers: Sequence, seconds: float, each: int) -> list[tuple[str, Array]]:
        return [(one.name, words) for one in talkers for words in phrases(one.speech(), rng, seconds, 0.25)[:each]]

    yield performed(scene, [[command] for command in said(scene.members, 2, 3)], rng, television=True)
    pairs = zip(said(scene.members, 2.2, 2), said(scene.guests, 2.2, 4), strict=False)
    yield performed(scene, list(pairs), rng, television=False)
    yield performed(scene, [[sentence] for sentence in said(scene.members, 4.4, 2)], rng, television=False)


def answers(gallery: earmark.Gallery, audio: Array) -> list[Event]:
    chunks = np.array_split(audio, len(audio) // to_samples(0.05))
    return [event for event in Listener(gallery, SAMPLE_RATE).listen(chunks) if event.stage is Stage.ENDED]


def shared_seconds(event: Event, turn: Turn) -> float:
    return min(event.end, turn.end) - max(event.start, turn.start)


def name_given(events: Sequence[Event], turn: Turn) -> str | None:
    """By the utterance that holds most of a turn."""
    best = max(events, key=lambda event: shared_seconds(event, turn), default=None)
    return best.result.speaker if best and best.result and shared_seconds(best, turn) > 0 else None


def measure(gallery: earmark.Gallery, recordings: Sequence[tuple[Array, list[Turn]]]) -> Counter[str]:
    (television, commands), (handovers, pairs), (alone, sentences) = recordings
    counts = Counter(commands=len(commands), handovers=len(pairs) // 2, sentences=len(sentences))
    for turn in commands:
        cut_out = television[to_samples(turn.start) : to_samples(turn.end)]
        counts["identified"] += gallery.identify(cut_out, SAMPLE_RATE).speaker == turn.speaker
        window = television[to_samples(turn.start - 2) : to_samples(turn.end + 2)]
        counts["identified in a window"] += gallery.identify(window, SAMPLE_RATE).speaker == turn.speaker

    started, events = time.process_time(), answers(gallery, television)
    counts.update({"processor": time.process_time() - started, "seconds": len(television) / SAMPLE_RATE})
    counts["named"] = sum(name_given(events, turn) == turn.speaker for turn in commands)
    broadcasts = [event for event in events if all(shared_seconds(event, turn) <= 0 for turn in commands)]
    counts["broadcasts"] = len(broadcasts)
    counts["broadcasts named"] = sum(bool(event.result and event.result.speaker) for event in broadcasts)

    events = answers(gallery, handovers)
    for member, visitor in zip(pairs[::2], pairs[1::2], strict=True):
        counts["members named"] += name_given(events, member) == member.speaker
        counts["visitors misnamed"] += name_given(events, visitor) == member.speaker

    events = answers(gallery, alone)
    cuts = [later.start for earlier, later in pairwise(events) if later.start - earlier.end < 0.45]
    counts["cut"] = sum(any(turn.start < cut < turn.end for cut in cuts) for turn in sentences)
    return counts


def row(title: str, counts: Counter[str]) -> str:
    return (
        f"| {title} | {' | '.join(f'{counts[part] / (counts[whole] or 1):.1%}' for part, whole in COLUMNS.values())} |"
    )


def main() -> None:
    options, overall = parse_options(__doc__), Counter[str]()
    print(f"| Speakers | {' | '.join(COLUMNS)} |\n|---{'|--:' * len(COLUMNS)}|")
    for title, group in scenes(options):
        counts = Counter[str]()
        for scene in group:
            with tempfile.TemporaryDirectory() as folder, scene.enrol(Path(folder, "g"), options.config) as gallery:
                counts += measure(gallery, list(streams(scene)))
        print(row(title, counts), flush=True)
        overall += counts
    print(row("**all**", overall))
    print(f"\n{overall['commands']} commands, {overall['handovers']} handovers, {overall['sentences']} sentences.")


if __name__ == "__main__":
    main()
