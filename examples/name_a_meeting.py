"""Put names in a meeting's subtitles, from its recording alone.

The meeting is staged from the demo's three synthetic voices, of which two are enrolled. With your own recording, the
transcript would come from Whisper or from your meeting software.
"""

import tempfile
from pathlib import Path

import numpy as np

import earmark
from earmark.arrays import Array
from earmark.audio.entrance import read
from earmark.cli.demo import VOICES
from earmark.diarisation import label_recording, read_transcript

RATE = 16_000
SUBTITLES = """1
00:00:00,000 --> 00:00:08,000
(the first speaker's words)

2
00:00:08,000 --> 00:00:16,000
(the second's)

3
00:00:16,000 --> 00:00:24,000
(the third's)
"""


def voice(name: str) -> list[Array]:
    """Eight seconds for the meeting, and the rest to enrol from."""
    return np.split(read(VOICES / f"{name}-enrol.opus"), [8 * RATE])


def main() -> None:
    john, zoe, cori = map(voice, ("john", "ljspeech", "cori"))
    with tempfile.TemporaryDirectory() as folder, earmark.Gallery.create(Path(folder, "team.earmark")) as gallery:
        gallery.enroll("Zoë Li", zoe[1], RATE)
        gallery.enroll("Cori", cori[1], RATE)
        (subtitles := Path(folder, "meeting.srt")).write_text(SUBTITLES, encoding="utf-8")

        turns = label_recording(gallery, np.concatenate([john[0], zoe[0], cori[0]]), RATE).turns
        print(read_transcript(subtitles).with_speakers(turns), end="")


if __name__ == "__main__":
    main()
