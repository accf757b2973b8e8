"""SRT and WebVTT. Only the text of cues is touched, so numbers, settings, notes and line endings stay."""

import html
import re
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise

from earmark.diarisation.transcripts.transcript import Transcript
from earmark.diarisation.turns import NUMBERED_SPEAKER, Turn
from earmark.errors import DiarisationError

_CLOCK = r"(?:\d{1,6}:)?\d{1,2}:\d{1,2}(?:[.,]\d{1,9})?"
_TIMING = re.compile(rf"[\ufeff\s]*({_CLOCK})\s*-->\s*({_CLOCK})(?!\S)")
_MEANT_AS_TIMING = re.compile(r"[\ufeff\s]*-?\d+:\d+[\d:.,]*\s*(-->|[-\u2013\u2014]+\s?>|\u2192)")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_SOUND = r"(?:applause|cough(?:s|ing)?|cross ?talk|inaudible|laugh(?:s|ing|ter)?|music|noise|silence|unintelligible)\]"
# WhisperX's form unless it captions a sound, or a diariser's number in another.
_SPEAKER = (
    rf"\[(?!{_SOUND})(?P<name>[^\[\]\r\n]+)\]: ?|\[{NUMBERED_SPEAKER}\] ?|(?!speaker \d+:\d){NUMBERED_SPEAKER}: ?"
)
_PLACEMENT, _STYLE = r"\{\\[^{}]*\}", r"<[ibu]>|<font [^<>]*>"
_LABEL = re.compile(rf"(?i)^(?P<placement>(?:{_PLACEMENT})*)(?:(?P<style>(?:{_STYLE})*)[ \t]*(?P<label>{_SPEAKER}))?")
_VOICE = re.compile(r"<v((?:\.[^\s.<>]+)*)(?:\s([^<>]*))?>")
_WORD_TIME = re.compile(rf"<({_CLOCK})>")
_SPAN = re.compile(r"<(/?)(c|i|b|u|lang|ruby|rt)(?:[.\s][^<>]*)?>")
_DEEPEST = 8  # spans within spans
_TAG = re.compile(r"<[^<>]*>")
# SRT has no escapes, so what players take for markup becomes its full-width twin.
_MARKUP = re.compile(r"[<>{}\\]|&(?=#?\w+;)")
_BRACKETS = str.maketrans("[]", "()")


@dataclass(frozen=True)
class _Cue:
    place: slice
    """Of its text in the file."""
    passages: list[Turn]


class _Subtitles(Transcript):
    def __init__(self, text: str, source: str) -> None:
        self._text, self._cues = text, [_Cue(at, self._parts(text[at], times)) for at, times in _cues(text, source)]
        self.passages = [passage for cue in self._cues for passage in cue.passages]

    def _parts(self, text: str, times: Turn) -> list[Turn]:
        """The passages of one cue."""
        return [replace(times, speaker=_name_in_label(text))]

    @abstractmethod
    def _named(self, text: str, speakers: Sequence[str]) -> str:
        """One cue's text, given the speaker of each of its passages, which is empty where unknown, but not for all."""

    def _written(self, speakers: Sequence[str | None]) -> str:
        pieces, done, remaining = [], 0, iter(speakers)
        for cue in self._cues:
            text, its = self._text[cue.place], list(islice(remaining, len(cue.passages)))
            if any(its) and not _is_dialogue(text):
                kept = [found or str(given.speaker or "") for found, given in zip(its, cue.passages, strict=True)]
                pieces += [self._text[done : cue.place.start], self._named(text, kept)]
                done = cue.place.stop
        return "".join([*pieces, self._text[done:]])


class SubRip(_Subtitles):
    """SRT has no place for a speaker, so a cue begins with `[Name]: `, as in the files of WhisperX."""

    def __init__(self, text: str, source: str) -> None:
        super().__init__(text, source)
        if "-->" not in text and text.lstrip("\ufeff").strip():
            raise DiarisationError(
                f"{source}: it has no times; give SRT, WebVTT, or a Whisper's JSON with nothing before it"
            )

    def _named(self, text: str, speakers: Sequence[str]) -> str:
        return _labelled(text, _MARKUP.sub(lambda mark: chr(ord(mark[0]) + 0xFEE0), _in_one_line(speakers[0])))


class WebVTT(_Subtitles):
    """A speaker is a voice span, `<v Name>`. A cue whose words have times gets one at each change of speaker."""

    def _parts(self, text: str, times: Turn) -> list[Turn]:
        if _is_labelled(text):  # visibly, and so for all of its words
            return [replace(times, speaker=(name := _name_in_label(text)) and html.unescape(name))]
        inner = sorted(min(max(_seconds(time), times.start), times.end) for time in _WORD_TIME.findall(text))
        edges, speaker, parts = pairwise([times.start, *inner, times.end]), None, []
        for (start, end), words in zip(edges, _WORD_TIME.split(text)[::2], strict=True):
            speaker = next((name.strip() for _, name in _VOICE.findall(words)), None) or speaker
            parts.append(Turn(start, end, html.unescape(speaker) if speaker else None, origin=times.origin))
        return parts

    def _named(self, text: str, speakers: Sequence[str]) -> str:
        names = [html.escape(_in_one_line(speaker), quote=False) for speaker in speakers]
        if _is_labelled(text):
            return _labelled(text, names[0])
        if len(names) > 1:
            return _voiced_by_word(text, names)
        if len(voices := _VOICE.findall(text)) > 1:  # nothing says when one gives way to the next
            return text
        return _VOICE.sub(lambda voice: f"<v{voice[1]} {names[0]}>", text) if voices else f"<v {names[0]}>{text}"


def _voiced_by_word(text: str, names: Sequence[str]) -> str:
    """Spans must nest, so those that are open at a change of voice are closed and opened again."""
    first, *rest = _WORD_TIME.split(text)
    stamps, spans = ["", *(f"<{time}>" for time in rest[::2])], deque[re.Match[str]](maxlen=_DEEPEST)
    pieces, speaking, classes = [], "", ""
    for stamp, marked, name in zip(stamps, [first, *rest[1::2]], names, strict=True):
        classes = given[1] if (given := _VOICE.search(marked)) else classes
        words, voice = _VOICE.sub("", marked).replace("</v>", ""), f"<v{classes} {name}>"
        if name and voice != speaking and _TAG.sub("", words).strip():
            closing = "".join(f"</{span[2]}>" for span in reversed(spans)) + ("</v>" if speaking else "")
            stamp, speaking = closing + stamp + voice + "".join(span[0] for span in spans), voice
        pieces += [stamp, words]
        classes = "" if marked.rstrip().endswith("</v>") else classes
        _follow_spans(words, spans)
    return "".join(pieces) + ("</v>" if speaking else "")


def _follow_spans(words: str, opened: deque[re.Match[str]]) -> None:
    """Keeps the tags that are still open. An end tag closes those within its span too, as </ruby> does an <rt>."""
    for tag in _SPAN.finditer(words):
        if not tag[1]:
            opened.append(tag)
            continue
        closed = None
        while opened and closed != tag[2]:
            closed = opened.pop()[2]


def _is_labelled(text: str) -> bool:
    return bool((label := _LABEL.match(text)) and label["label"])


def _is_dialogue(text: str) -> bool:
    """Whether a later line of a cue has a label of its own. Nothing says when that speaker takes over."""
    return any(map(_is_labelled, _LINE.findall(text)[1:]))


def _name_in_label(text: str) -> str | None:
    return label["name"] if (label := _LABEL.match(text)) else None


def _labelled(text: str, name: str) -> str:
    label = f"[{name.translate(_BRACKETS)}]: "
    return _LABEL.sub(lambda start: start.expand(r"\g<placement>\g<style>") + label, text, count=1)


def _in_one_line(name: str) -> str:
    return " ".join(name.split())


def _seconds(clock: str) -> float:
    return sum(float(part) * 60**power for power, part in enumerate(reversed(clock.replace(",", ".").split(":"))))


def _cues(text: str, source: str) -> Iterator[tuple[slice, Turn]]:
    """Where each cue's text lies, and its times. The text ends at an empty line, or else at the next cue."""
    lines = list(_LINE.finditer(text))
    timed = [number for number, line in enumerate(lines) if _MEANT_AS_TIMING.match(line[0]) or _is_timed(line[0])]
    for number, following in pairwise([*timed, len(lines)]):
        origin = f"{source}, line {number + 1}"
        if not (timing := _TIMING.match(lines[number][0])):
            found = lines[number][0].strip()[:60]
            example = "00:01:02,500 --> 00:01:04,000, or in WebVTT with points"
            raise DiarisationError(f"{origin}: `{found}` is not a cue's times; write {example}")
        start, end = map(_seconds, timing.groups())
        if body := _body(lines[number + 1 : following], is_last=following == len(lines)):
            place = slice(body[0].start(), body[-1].start() + len(body[-1][0].rstrip("\r\n")))
            yield place, Turn(start, max(start, end), None, origin=origin)


def _is_timed(line: str) -> bool:
    """Whether an arrow stands between what look like times, however they are spelt. Speech may hold an arrow too."""
    before, arrow, after = line.partition("-->")
    return bool(arrow) and all(":" in side and any(map(str.isdigit, side)) for side in (before[-20:], after[:20]))


def _body(lines: list[re.Match[str]], is_last: bool) -> list[re.Match[str]]:
    """A cue's own lines, of all those between its times and the next cue's."""
    if not is_last and lines and lines[-1][0].strip("\ufeff \t\r\n").isdecimal():
        lines = lines[:-1]  # the next cue's number
    body: list[re.Match[str]] = []
    for line in lines:
        if line[0].strip():
            body.append(line)
        elif body or not line[0].strip("\r\n"):
            break
    return body
