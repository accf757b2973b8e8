"""RTTM, the text in which diarisers exchange turns.

Its fields cannot hold a space, so names are percent-encoded as far as they must be: "Zoë%20Li".
"""

import os
import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from earmark import limits
from earmark.diarisation.annotations import Diarisation, turns_of
from earmark.diarisation.turns import NUMBERED_SPEAKER, Turn
from earmark.documents import read_text, user_path
from earmark.errors import DiarisationError, choices, warn
from earmark.names import name_key

_LAYOUT = "SPEAKER recording 1 start duration <NA> <NA> speaker <NA> <NA>"
_OTHER_TYPES = {
    *("SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH"),
    *("FILLER", "EDIT", "IP", "SU", "CB", "A/P", "SPKR-INFO"),
}
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_PLACE = re.compile(rf"(?:\d+|[A-Z]|<NA>) {_NUMBER} {_NUMBER}", re.IGNORECASE)  # channel, start, duration
# A name typed in an editor may hold spaces: it is all that precedes the last two fields, which may be missing.
_SPEAKER = re.compile(
    rf"({NUMBERED_SPEAKER}|.+?)(?:(?: <NA>| {_NUMBER}){{2}}| <NA>| [01]?\.\d+)?(?:(?: ;;|(?<=>) #).*)?", re.IGNORECASE
)
# pandas, with which pyannote reads RTTM, takes these for missing values.
_MISSING = re.compile(r"#?N/?A|-?NaN|None|null|-?1\.#(IND|QNAN)", re.IGNORECASE)


def read_rttm(path: str | os.PathLike[str]) -> dict[str, list[Turn]]:
    """The turns of each recording in a file, in the file's order."""
    recordings = defaultdict[str, list[Turn]](list)
    text = read_text(user_path(path), limits.TABLE_BYTES, DiarisationError)
    # Files that were joined keep their byte-order marks.
    for number, line in enumerate(text.replace("\ufeff", "").split("\n"), 1):
        fields = line.split()
        if fields and not fields[0].startswith((";", "#")) and fields[0].upper() not in _OTHER_TYPES:
            fields = _with_whole_id(fields)
            turn = _turn(fields, f"{path}, line {number}")
            recordings[_decoded(fields[1])].append(turn)
    return dict(recordings)


def _with_whole_id(fields: list[str]) -> list[str]:
    """Scripts write "team meeting" as the id of team meeting.wav. The channel and times show where such an id ends."""
    after_times = next((at for at in range(5, len(fields)) if fields[at].upper() == "<NA>"), 5)
    end = after_times - 3
    if end > 2 and _PLACE.fullmatch(" ".join(fields[end:after_times])):
        return [fields[0], " ".join(fields[1:end]).strip('"'), *fields[end:]]
    return fields


def _turn(fields: list[str], origin: str) -> Turn:
    if fields[0].upper() != "SPEAKER" or len(fields) < 8 or re.fullmatch(_NUMBER, fields[5]):
        raise DiarisationError(f"{origin}: not a line of RTTM; write `{_LAYOUT}`, or begin a comment with ;;")
    for what, given in ("start", fields[3]), ("duration", fields[4]):
        if not re.fullmatch(_NUMBER, given) or (what == "duration" and float(given) < 0):
            raise DiarisationError(f"{origin}: {given[:40]!r} is not a {what}; give it in seconds, such as 12.5")
    match = _SPEAKER.fullmatch(" ".join(fields[7:]))
    if not match or "<NA>" in match[1].upper():
        raise DiarisationError(f"{origin}: the speaker is missing, or there are too many fields; write `{_LAYOUT}`")
    start, speaker = float(fields[3]), _decoded(re.sub(r'^"(.+)"$', r"\1", match[1]))
    return Turn(start, start + float(fields[4]), speaker, channel=_decoded(fields[2]), origin=origin)


def turns_for(audio: Path, rttm: Path, recording: str | None = None) -> tuple[str, list[Turn]]:
    """The id and turns of one `recording`: by default the file's only one, or the one that is named like the audio."""
    recordings = read_rttm(rttm)
    if not recordings:
        return recording or audio.stem, []
    if recording is None and len(recordings) == 1:
        _warn_of_another(audio, rttm, next(iter(recordings)))
        return recordings.popitem()
    for wanted in [audio.stem, audio.name] if recording is None else [recording]:
        if (key := unicodedata.normalize("NFC", wanted)) in recordings:
            return key, recordings[key]
    remedy = f"pass --recording with one of {choices(recordings)}"
    if recording is not None:
        raise DiarisationError(f"{rttm}: it has no recording {recording!r}; {remedy}")
    second = list(recordings.values())[1][0]
    raise DiarisationError(f"{second.origin}: a second recording begins, and none is called {audio.stem!r}; {remedy}")


def _warn_of_another(audio: Path, rttm: Path, recording: str) -> None:
    """Many diarisers write one id for every file, so only the name of a neighbouring recording is a sign."""
    other = audio.parent / (recording + audio.suffix)
    if name_key(recording) != name_key(audio.stem) and other.is_file():
        warn(f"{rttm}: its turns are those of {other}, and not of {audio}; is it the right file?")


def format_rttm(turns: Diarisation, recording: str) -> str:
    """A line for each turn, with the confidence of a name in the field that RTTM has for it."""
    lines = []
    for turn in turns_of(turns):
        channel = turn.channel if turn.channel == "<NA>" else _encoded(turn.channel)
        place = f"{_encoded(recording)} {channel} {_seconds(turn.start)} {_seconds(turn.end - turn.start)}"
        confidence = "<NA>" if turn.confidence is None else f"{turn.confidence:.3f}"
        lines.append(f"SPEAKER {place} <NA> <NA> {_encoded(str(turn.speaker))} {confidence} <NA>\n")
    return "".join(lines)


def _seconds(time: float) -> str:
    return np.format_float_positional(round(time, 9), min_digits=3)


def _encoded(text: str) -> str:
    """One printable field, which every reader takes for text."""

    def escape(character: str) -> str:
        return "".join(f"%{byte:02X}" for byte in character.encode(errors="replace"))

    text = re.sub("%(?=[0-9A-Fa-f]{2})", "%25", text)
    text = "".join(each if each.isprintable() and each not in ' "<' else escape(each) for each in text)
    return escape(text[0]) + text[1:] if _MISSING.fullmatch(text) else text


def _decoded(field: str) -> str:
    with suppress(UnicodeDecodeError):  # then the percent sign was meant as one
        field = unquote(field, errors="strict")
    return unicodedata.normalize("NFC", field)
