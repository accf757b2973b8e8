"""Put names on a meeting's turns.

The meeting is staged from the demo's three synthetic voices, of which two are enrolled. With your own recording,
the turns would come from `read_rttm("meeting.rttm")["meeting"]` or from a pyannote pipeline.
"""

import tempfile
from pathlib import Path

import numpy as np

import earmark
from earmark.arrays import Array
from earmark.audio.entrance import read
from earmark.cli.demo import VOICES
from earmark.diarisation import Turn, format_rttm, name_speakers

RATE = 16_000


def stage_a_meeting() -> tuple[Array, list[Turn]]:
    """A recording, and the turns that a diariser would find in it."""
    audio, turns = np.zeros(0, np.float32), []
    for number, voice in enumerate(("john", "ljspeech", "cori")):
        start = len(audio) / RATE
        audio = np.append(audio, read(VOICES / f"{voice}-probe.opus"))
        turns.append(Turn(start, len(audio) / RATE, f"SPEAKER_{number:02d}"))
    return audio, turns


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, earmark.Gallery.create(Path(folder, "team.earmark")) as gallery:
        gallery.enroll("Cori", VOICES / "cori-enrol.opus")
        gallery.enroll("Zoë Li", VOICES / "ljspeech-enrol.opus")
        audio, turns = stage_a_meeting()
        naming = name_speakers(gallery, audio, turns, sample_rate=RATE)

    for cluster, result in naming.results.items():
        print(f"{cluster} is {result.speaker} ({result.confidence:.2f})" if result.speaker else f"{cluster} is a guest")
    print(format_rttm(naming.turns, "meeting"), end="")


if __name__ == "__main__":
    main()
