"""A robot's loop: it greets the people it knows, and offers to enrol a stranger.

python robot.py                  a staged visit by two synthetic voices; type a name when asked
python robot.py home.earmark     your microphone (earmark[microphone]) and a gallery that lasts
"""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

import earmark
from earmark.arrays import Array
from earmark.audio.entrance import read
from earmark.cli.demo import VOICES
from earmark.live import Event, Listener, Stage, microphone

RATE = 16_000
ENROLMENT_SECONDS = 15


def converse(gallery: earmark.Gallery, events: Iterable[Event]) -> None:
    utterances, greeted = (event for event in events if event.stage is Stage.ENDED), set()
    for utterance in utterances:
        assert utterance.result is not None  # only `began` comes without one
        name = utterance.result.speaker
        if name and name not in greeted:
            print(f"Hello, {name}!")
            greeted.add(name)
        elif utterance.result.reason is earmark.Reason.UNKNOWN:
            offer_to_enrol(gallery, utterances)


def offer_to_enrol(gallery: earmark.Gallery, utterances: Iterator[Event]) -> None:
    """Nothing of a stranger's is stored unless they agree by giving a name."""
    print("I do not know your voice. Type your name if I may remember it, or just press Enter.")
    if not (name := sys.stdin.readline().strip()):
        return
    print(f"Please talk to me for {ENROLMENT_SECONDS} seconds, {name}.")
    speech: list[Array] = []
    while sum(map(len, speech)) < ENROLMENT_SECONDS * RATE and (utterance := next(utterances, None)):
        assert utterance.audio is not None
        speech.append(utterance.audio)
    try:
        gallery.enroll(name, speech, sample_rate=RATE)
        print(f"Thank you, {name}. I shall know you from now on.")
    except earmark.GalleryError as error:
        print(f"That did not work: {error}")


def staged_visit() -> Iterator[Array]:
    """Cori speaks; then a stranger says a sentence, talks at length, and speaks once more."""
    rng = np.random.default_rng(0)
    for part in "cori-probe", "john-probe", "john-enrol", "john-probe":
        sound = np.pad(read(VOICES / f"{part}.opus"), RATE)
        yield from np.array_split(sound + rng.normal(0, 0.002, len(sound)), len(sound) // 1024)


def main() -> None:
    if len(sys.argv) > 1:
        with earmark.Gallery.create(sys.argv[1], exist_ok=True) as gallery, suppress(KeyboardInterrupt):
            converse(gallery, Listener(gallery, RATE).listen(microphone(RATE)))
        return
    with tempfile.TemporaryDirectory() as folder, earmark.Gallery.create(Path(folder, "robot.earmark")) as gallery:
        gallery.enroll("Cori", VOICES / "cori-enrol.opus")
        converse(gallery, Listener(gallery, RATE).listen(staged_visit()))


if __name__ == "__main__":
    main()
