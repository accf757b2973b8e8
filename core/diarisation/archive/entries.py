"""The recordings of a folder, each with the files that lie beside it."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from earmark.audio.manifest import audio_files
from earmark.diarisation.transcripts import SUFFIXES
from earmark.errors import warn

_RTTM = ".rttm"
# As in .en, .pt-BR or Zoom's .transcript, and not the .info of a download.
_VARIANT = re.compile(r"\.([a-z]{2,3}([-_]\w+)*|transcript)", re.IGNORECASE)


@dataclass
class Entry:
    audio: Path
    name: str
    """Of the recording, from the top of the folder."""
    output: str
    """Of its named RTTM, from the top of the output folder."""
    rttm: Path | None = None
    transcripts: list[Path] = field(default_factory=list)

    def named(self, transcript: Path) -> str:
        """Where one of its transcripts goes with its names, from the top of the output folder."""
        return Path(self.output).with_name(transcript.name).as_posix()

    @cached_property
    def state(self) -> dict[str, list[int]]:
        """What changes when any of its files does. Read once, so that a change during the work is seen next time."""
        files = [file for file in (self.audio, self.rttm, *self.transcripts) if file and file.exists()]
        return {file.name: stamp_of(file) for file in files}


def stamp_of(file: Path) -> list[int]:
    """What changes when a file is edited or replaced."""
    return [(status := file.stat()).st_size, status.st_mtime_ns]


def entries_of(folder: Path) -> list[Entry]:
    """`talk.srt`, `talk.en.vtt` and `talk.m4a.json` belong to `talk.m4a`, and so does `talk.rttm`."""
    recordings = audio_files([folder])
    stems = Counter(_key(file.with_suffix("")) for file in recordings)
    entries, owners = [], dict[str, Entry]()
    for file in recordings:
        name, is_alone = file.relative_to(folder), stems[_key(file.with_suffix(""))] == 1
        output = name.with_name((name.stem if is_alone else name.name) + _RTTM)
        entries.append(entry := Entry(file, name.as_posix(), output.as_posix()))
        owners.setdefault(_key(file.with_suffix("")), entry)
        owners[_key(file)] = entry
    places = sorted({file.parent for file in recordings})
    for file in (file for place in places for file in sorted(place.iterdir()) if file.is_file()):
        stem, suffix = file.with_suffix(""), file.suffix.casefold()
        if suffix in SUFFIXES and _key(stem) not in owners and _VARIANT.fullmatch(stem.suffix):
            stem = stem.with_suffix("")
        if suffix not in (_RTTM, *SUFFIXES):
            continue
        if not (owner := owners.get(_key(stem))):
            if suffix not in (_RTTM, ".json"):  # which is often no transcript
                warn(f"{file}: no recording beside it has that name, so it is left out; name the two alike")
            continue
        if stems[_key(stem)] > 1:
            warn(f"{file}: several recordings have that name, and it goes with {owner.audio.name}; if not, rename it")
        if suffix == _RTTM:
            owner.rttm = file
        else:
            owner.transcripts.append(file)
    return entries


def _key(path: Path) -> str:
    """Names that differ only in case are one file on many disks."""
    return str(path.with_name(path.name.casefold()))
