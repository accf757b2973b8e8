"""A corpus, and which of its speakers are held out to calibrate."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from earmark.arrays import Array
from earmark.audio.entrance import read
from earmark.audio.manifest import Speaker
from earmark.audio.spectrum import to_samples
from earmark.errors import AudioError, ManifestError, warn
from earmark.progress import Progress, silent

FEWEST_SPEAKERS = 4
_HELD_OUT_SHARE = 0.08
_ENOUGH_TO_CALIBRATE = to_samples(18)
_MOST_SPEECH = to_samples(600)  # of one speaker


@dataclass(frozen=True)
class Corpus:
    """Decoded recordings by speaker, one for each session."""

    recordings: Mapping[str, Sequence[Array]]
    genders: Mapping[str, str | None]
    held_out: Sequence[Sequence[str]]
    """Those who calibrate, so nothing may be trained on them. Each is tried only against their own population."""

    @classmethod
    def read(cls, speakers: Sequence[Speaker], progress: Progress = silent) -> Corpus:
        recordings: dict[str, list[Array]] = {}
        for speaker in progress(speakers, "Reading the corpus"):
            kept: list[Array] = []
            for file in speaker.files:
                try:
                    if sum(map(len, kept)) < _MOST_SPEECH:
                        kept.append(read(file))
                except AudioError as error:
                    warn(f"skipped {error}")
            if kept:
                recordings[speaker.name] = kept
        if len(recordings) < FEWEST_SPEAKERS:
            raise ManifestError(f"the corpus has {len(recordings)} speakers; give at least {FEWEST_SPEAKERS}")
        held_out = _hold_out(recordings)
        # Two populations, if they can be had: what is calibrated on one is then judged on the other.
        populations = [held_out[::2], held_out[1::2]] if len(held_out) >= 4 else [held_out]
        return cls(recordings, {speaker.name: speaker.gender for speaker in speakers}, populations)

    @property
    def training_speakers(self) -> list[str]:
        return sorted(set(self.recordings).difference(*self.held_out))


def _hold_out(recordings: Mapping[str, Sequence[Array]]) -> list[str]:
    """Always the same people. A quarter have several recordings, which show how a voice changes between sessions."""
    quota = max(round(_HELD_OUT_SHARE * len(recordings)), min(16, len(recordings) // 2))
    brief = {name for name, files in recordings.items() if sum(map(len, files)) < _ENOUGH_TO_CALIBRATE}
    order = sorted(recordings, key=lambda name: (name in brief, zlib.crc32(name.encode())))
    repeated = [name for name in order if len(recordings[name]) > 1][: quota // 4]
    rest = sorted((n for n in order if n not in repeated), key=lambda n: (n in brief, len(recordings[n]) > 1))
    return repeated + rest[: quota - len(repeated)]
