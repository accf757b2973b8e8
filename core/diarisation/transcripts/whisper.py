"""The JSON of Whisper and its kin. Each segment and word gains a `speaker`, as WhisperX gives them."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from earmark.diarisation.transcripts.transcript import Transcript
from earmark.diarisation.turns import Turn
from earmark.errors import DiarisationError

_SEGMENTS = ("segments", "transcription", "chunks")  # as Whisper, whisper.cpp and Transformers call them
_LISTS = (*_SEGMENTS, "word_segments", "words")  # WhisperX repeats the words, and OpenAI's service lists them apart
_CHARACTERS_PER_SECOND = 20  # of fast speech
_INDENT = re.compile(r"[\[{](\r?\n)([ \t]*)")
_WHITESPACE = "\ufeff \t\r\n"

Entry = dict[str, Any]


class WhisperJSON(Transcript):
    def __init__(self, text: str, source: str) -> None:
        self._text, self._source = text, source
        self.passages = [times for entries in self._lists(self._parsed()) for _, times in entries if times]

    def _parsed(self) -> Any:
        try:
            return json.loads(self._text.lstrip("\ufeff"))
        except (ValueError, RecursionError) as error:
            raise DiarisationError(f"{self._source}: not valid JSON ({error}); export it again") from error

    def _lists(self, document: Any) -> Iterator[list[tuple[Entry, Turn | None]]]:
        """Every list of segments or of words, each entry with its times if it has any."""
        top = _top_of(document)
        if all(top.get(key) is None for key in _LISTS):
            remedy = "give the JSON of Whisper, WhisperX, whisper.cpp or Transformers, or export SRT or WebVTT"
            raise DiarisationError(f'{self._source}: it has no "segments"; {remedy}')
        for key in _LISTS:
            yield (entries := self._entries(top.get(key), key))
            for index, (entry, _) in enumerate(entries if key == "segments" else ()):
                yield self._entries(entry.get("words"), f"segments[{index}].words", entry.get("speaker"))

    def _entries(self, found: Any, path: str, speaker: object = None) -> list[tuple[Entry, Turn | None]]:
        """`speaker` is that of the segment which holds them."""
        if found is not None and not (isinstance(found, list) and all(isinstance(each, dict) for each in found)):
            raise DiarisationError(f"{self._source}, {path}: not a list of objects; export the transcript again")
        entries = [
            (each, _times(each, f"{self._source}, {path}[{index}]", each.get("speaker", speaker)))
            for index, each in enumerate(found or ())
        ]
        if path in _SEGMENTS and entries and not any(times for _, times in entries):
            raise DiarisationError(f'{self._source}: no segment has a "start" and an "end"; export it with times')
        return entries

    def _written(self, speakers: Sequence[str | None]) -> str:
        document, remaining = self._parsed(), iter(speakers)
        for entries in self._lists(document):
            own = [next(remaining) if times else None for _, times in entries]
            # WhisperX gives numerals no times. They go with the word before, or else with the first that has a speaker.
            speaker = next(filter(None, own), None)
            for (entry, times), its in zip(entries, own, strict=True):
                if speaker := its if times or "word" not in entry else speaker:
                    entry["speaker"] = speaker
        top = _top_of(document)
        for segment in (segments := top.get("segments") or ()):
            _lend_speaker(segment)
        _mirror([word for segment in segments for word in segment.get("words") or ()], top.get("word_segments") or ())
        return _laid_out_like(self._text, document)


def _top_of(document: Any) -> Entry:
    """A bare list is one of segments."""
    return {"segments": document} if isinstance(document, list) else document


def _times(entry: Entry, origin: str, speaker: object = None) -> Turn | None:
    match entry:
        case {"offsets": {"from": start, "to": end}}:
            per_second = 1000
        case {"timestamp": [start, end]}:  # with no end where the recording stops in mid-sentence
            per_second = 1
            if end is None and isinstance(start, int | float):
                end = start + len(str(entry.get("text", ""))) / _CHARACTERS_PER_SECOND
        case _:
            start, end, per_second = entry.get("start"), entry.get("end"), 1
    if any(time is None or time != time for time in (start, end)):  # NaN is how pandas leaves one out
        return None
    if not (isinstance(start, int | float) and isinstance(end, int | float) and max(abs(start), abs(end)) < 1e300):
        raise DiarisationError(f"{origin}: its times are not numbers; export the transcript again")
    name = speaker if isinstance(speaker, str) and speaker else None
    return Turn(start / per_second, max(start, end) / per_second, name, origin=origin)


def _lend_speaker(segment: Entry) -> None:
    """Words that all lack times are the segment's speaker's."""
    words = segment.get("words") or ()
    if "speaker" in segment and not any(_times(word, "") for word in words):
        for word in words:
            word["speaker"] = segment["speaker"]


def _mirror(words: Sequence[Entry], copies: Sequence[Entry]) -> None:
    """WhisperX's second list of the words has no segments to go by, and must agree with the first."""
    if [word.get("word") for word in words] == [copy.get("word") for copy in copies]:
        for word, copy in zip(words, copies, strict=True):
            if "speaker" in word:
                copy["speaker"] = word["speaker"]


def _laid_out_like(text: str, document: Any) -> str:
    """With the original's indent, line endings and escaping, so that a diff shows the speakers alone."""
    body = text.strip(_WHITESPACE)
    before, _, after = text.partition(body)
    indented = _INDENT.match(body)
    newline, indent = indented.groups() if indented else ("\n", None)
    colon = ": " if '": ' in body else ":"
    comma = ", " if colon == ": " and not indented else ","
    written = json.dumps(document, ensure_ascii=body.isascii(), indent=indent, separators=(comma, colon))
    # Half of a surrogate pair cannot be encoded, and its Python escape is JSON's too.
    return before + written.replace("\n", newline).encode(errors="backslashreplace").decode() + after
