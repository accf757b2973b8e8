"""A robot's loop: it greets whom it knows, asks when it is unsure, takes corrections, and ignores its own voice.

python robot.py                            a staged visit by synthetic voices; type the answers to its questions
python robot.py home.earmark [VOICE.wav]   your microphone (earmark[microphone]), and a gallery that lasts;
                                           VOICE.wav is 15 s or more of the robot's own speech, recorded in the room

Typing stands in for speech recognition, and printing for speech.
"""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

import earmark
from earmark.arrays import Array
from earmark.audio.acoustics import at_speed
from earmark.audio.entrance import read
from earmark.cli.demo import VOICES
from earmark.live import Listener, Stage, microphone
from earmark.names import name_key

RATE = 16_000
ENROLMENT_SECONDS = 15
PATIENCE = 20  # utterances, for those seconds
WORTH_ASKING = 0.1  # the probability of the likeliest person

Utterance = tuple[earmark.Result, Array]


def utterances(gallery: earmark.Gallery, chunks: Iterable[Array | bytes]) -> Iterator[Utterance]:
    """What people say. The robot hears itself too, and the gallery knows that voice."""
    for event in Listener(gallery, RATE).listen(chunks):
        if event.stage is Stage.ENDED and event.result and event.audio is not None:
            is_long = event.end - event.start >= 1  # about a scrap it is not worth asking
            if event.result.reason is earmark.Reason.IGNORED:
                print("(That was my own voice.)")
            elif event.result.speaker or (event.result.reason is earmark.Reason.UNKNOWN and is_long):
                yield event.result, event.audio


def converse(gallery: earmark.Gallery, heard: Iterator[Utterance]) -> None:
    greeted = set()
    for result, audio in heard:
        if result.speaker in greeted:
            continue
        name = result.speaker or ask_who(gallery, result)
        try:
            if name in gallery.speakers and name != result.speaker:
                gallery.enroll(name, audio, RATE, force=True)  # a correction, so that next time it need not ask
            elif name and name not in gallery.speakers:
                print(f"Please talk to me for {ENROLMENT_SECONDS} seconds, {name}.")
                name = gallery.enroll(name, speech_for_enrolment(audio, heard), RATE).name
        except earmark.EarmarkError as error:
            print(f"That did not work: {error}")
            continue
        if name:
            print(f"Hello, {name}!")
            greeted.add(name)


def ask_who(gallery: earmark.Gallery, result: earmark.Result) -> str:
    """Nothing of anyone's is stored unless they agree by answering."""
    likely = [name for name, chance in result.candidates if chance > WORTH_ASKING and name in gallery.speakers]
    if likely:
        print(f"Is that you, {likely[0]}? Type yes or your name if I may remember your voice, or just press Enter.")
    else:
        print("I do not know your voice. Type your name if I may remember it, or just press Enter.")
    answer = sys.stdin.readline().strip()
    if answer.casefold() in ("y", "yes"):
        return likely[0] if likely else ""
    known = (name for name in gallery.speakers if name_key(name) == name_key(answer))
    return "" if answer.casefold() in ("n", "no") else next(known, answer)


def speech_for_enrolment(agreed: Array, heard: Iterator[Utterance]) -> list[Array]:
    """More of the voice that agreed, and not of a television or of someone who chips in."""
    speech: list[Array] = []
    for result, audio in islice(heard, PATIENCE):
        if not result.speaker and earmark.compare(agreed, audio, RATE).probability > 0.5:
            speech.append(audio)
        if sum(map(len, speech)) >= ENROLMENT_SECONDS * RATE:
            break
    return speech


def staged_visit() -> Iterator[Array]:
    """The robot's own voice; Cori, with a cold and then without; and a stranger, who goes on to talk at length."""
    parts = ("ljspeech-probe", 1), ("cori-probe", 0.9), ("cori-probe", 1), ("john-probe", 1), ("john-enrol", 1)
    for part, speed in parts:
        sound = np.pad(at_speed(read(VOICES / f"{part}.opus"), speed), RATE)
        yield from np.array_split(sound, len(sound) // 1024)


def main() -> None:
    if len(sys.argv) > 1:
        with earmark.Gallery.create(sys.argv[1], exist_ok=True) as gallery, suppress(KeyboardInterrupt):
            if len(sys.argv) > 2:
                gallery.ignore("the robot", sys.argv[2])
            converse(gallery, utterances(gallery, microphone(RATE)))
        return
    with tempfile.TemporaryDirectory() as folder, earmark.Gallery.create(Path(folder, "robot.earmark")) as gallery:
        gallery.enroll("Cori", VOICES / "cori-enrol.opus")
        gallery.ignore("the robot", VOICES / "ljspeech-enrol.opus")
        converse(gallery, utterances(gallery, staged_visit()))


if __name__ == "__main__":
    main()
