"""Transcripts, read so that they can be written again with nothing changed but their speakers."""

import re

from earmark import limits
from earmark.diarisation.transcripts.subtitles import SubRip, WebVTT
from earmark.diarisation.transcripts.transcript import Transcript
from earmark.diarisation.transcripts.whisper import WhisperJSON
from earmark.documents import StrPath, read_text, user_path
from earmark.errors import DiarisationError

__all__ = ["SUFFIXES", "Transcript", "read_transcript"]

SUFFIXES = (".json", ".vtt", ".srt")

_JSON = re.compile(r"""[\ufeff\s]*(\[\s*)?(\{\s*["'}]|\])""")
_WEBVTT = re.compile(r"[\ufeff\s]*WEBVTT", re.IGNORECASE)


def read_transcript(path: StrPath) -> Transcript:
    """SRT, WebVTT, or the JSON of Whisper and its kin. The content decides which, not the extension."""
    text = read_text(user_path(path), limits.TABLE_BYTES, DiarisationError, verbatim=True)
    kind = WhisperJSON if _JSON.match(text) else WebVTT if _WEBVTT.match(text) else SubRip
    return kind(text, str(path))
