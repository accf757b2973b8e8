"""`Listener`: chunks of live audio in, events out."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np

from earmark.arrays import Array
from earmark.audio.clip import Clip
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.errors import ConfigError
from earmark.gallery.gallery import Gallery
from earmark.live.detection import NoiseTracker, SpeechDetector
from earmark.live.steps import STEP_SECONDS, Chunk, Stepper
from earmark.result import Reason, Result

# It takes surer speech to begin an utterance than to keep one going.
_BEGINS = 0.5
_GOES_ON = 0.3
# In steps.
_ONSET = 2  # of speech in a row, which a click is not
_MARGIN = 2  # kept on each side of the speech, and kept out of the noise
_GUESSES = (5, 10, 20, 40, 80)  # doubling, so that all of them cost less than two answers
_LONGEST = 150


class Stage(StrEnum):
    BEGAN = "began"
    GUESS = "guess"
    ENDED = "ended"


@dataclass(frozen=True)
class Event:
    """An utterance gives one `began`, some guesses, and one `ended`. Times are seconds into the stream."""

    stage: Stage
    start: float
    end: float
    """Of the speech so far."""
    result: Result | None = None
    """None when the speech has only begun."""
    audio: Array | None = field(default=None, compare=False, repr=False)
    """With `ended`: the utterance at 16 kHz, from which a stranger can be enrolled."""

    def to_dict(self, top: int | None = None) -> dict[str, Any]:
        """The JSON-ready form: the times, and the fields of the result."""
        times = {"event": self.stage.value, "start": round(self.start, 3), "end": round(self.end, 3)}
        return times | (self.result.to_dict(top) if self.result else {})


@dataclass
class _Utterance:
    start: float
    end: float
    steps: list[Array]
    """The margin before it, and all since."""
    length: int
    """Steps since it began."""
    quiet: int = 0
    """Steps since the last that held speech."""
    guessed_at: int = 0


class Listener:
    """Names each utterance of one stream, in constant memory. It follows changes to the gallery, which may be empty.

    An utterance ends after `pause_seconds` without speech, or when it has lasted 15 s.
    """

    def __init__(self, gallery: Gallery, sample_rate: float, channels: int = 1, *, pause_seconds: float = 0.5) -> None:
        if not 0.2 <= pause_seconds <= 10:
            raise ConfigError(f"the pause that ends an utterance must be from 0.2 to 10 s, not {pause_seconds!r}")
        self._gallery, self._format = gallery, (sample_rate, channels)
        self._closing_steps = round(pause_seconds / STEP_SECONDS)
        self._stepper, self._detector = Stepper(*self._format), SpeechDetector(gallery.ensemble().estimator)
        self._noise = NoiseTracker()
        self._undecided = deque[Array]()  # too recent to be taken for noise: speech may be about to begin
        self._utterance: _Utterance | None = None
        self._spoken_steps = self._samples = 0
        if gallery.speakers:
            gallery.identifier()  # any fitting is done now, not while the first person waits

    def feed(self, chunk: Chunk) -> list[Event]:
        """Take the stream's next samples, however many, and give the events that they bring."""
        return [event for step in self._stepper.push(chunk) for event in self._advance(step)]

    def finish(self) -> list[Event]:
        """End the stream, and so any utterance under way. What is fed later counts as following on."""
        events = [event for step in self._stepper.flush() for event in self._advance(step)]
        if self._utterance:
            events.append(self._end(self._utterance))
        self._stepper, self._spoken_steps = Stepper(*self._format), 0
        self._undecided.clear()
        return events

    def listen(self, chunks: Iterable[Chunk]) -> Iterator[Event]:
        """`feed` each chunk, then `finish`."""
        for chunk in chunks:
            yield from self.feed(chunk)
        yield from self.finish()

    def _advance(self, step: Array) -> Iterator[Event]:
        self._samples += len(step)
        probability, now = self._detector.probability(step), self._samples / SAMPLE_RATE
        if self._utterance:
            yield from self._follow(self._utterance, step, probability > _GOES_ON, now)
        else:
            yield from self._wait(step, probability > _BEGINS, now)

    def _wait(self, step: Array, spoken: bool, now: float) -> Iterator[Event]:
        self._undecided.append(step)
        self._spoken_steps = self._spoken_steps + 1 if spoken else 0
        while len(self._undecided) > _ONSET + _MARGIN:
            self._noise.add(self._undecided.popleft())
        if self._spoken_steps == _ONSET:
            start = (self._samples - sum(map(len, list(self._undecided)[-_ONSET:]))) / SAMPLE_RATE
            self._utterance, self._spoken_steps = _Utterance(start, now, list(self._undecided), _ONSET), 0
            self._undecided.clear()
            yield Event(Stage.BEGAN, start, now)

    def _follow(self, utterance: _Utterance, step: Array, spoken: bool, now: float) -> Iterator[Event]:
        utterance.steps.append(step)
        utterance.length += 1
        utterance.quiet, utterance.end = (0, now) if spoken else (utterance.quiet + 1, utterance.end)
        if utterance.quiet == self._closing_steps or utterance.length == _LONGEST:
            yield self._end(utterance)
        elif spoken and any(utterance.guessed_at < due <= utterance.length for due in _GUESSES):
            utterance.guessed_at = utterance.length
            yield Event(Stage.GUESS, utterance.start, now, self._identify(np.concatenate(utterance.steps)))

    def _end(self, utterance: _Utterance) -> Event:
        kept = len(utterance.steps) - max(utterance.quiet - _MARGIN, 0)
        self._utterance, audio = None, np.concatenate(utterance.steps[:kept])
        self._undecided.extend(utterance.steps[kept:])
        return Event(Stage.ENDED, utterance.start, utterance.end, self._identify(audio), audio)

    def _identify(self, samples: Array) -> Result:
        if not self._gallery.speakers:
            return Result(None, Reason.UNKNOWN)
        identifier = self._gallery.identifier()
        return identifier.decide(identifier.observe(Clip(samples), self._noise.pause()))
