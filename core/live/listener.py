"""`Listener`: chunks of live audio in, events out."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from os import PathLike
from typing import Any

import numpy as np

from earmark.arrays import Array
from earmark.audio.clip import Clip
from earmark.errors import ArgumentError, AudioError
from earmark.fitting.pairs import pair_scorer
from earmark.gallery.gallery import Gallery, check_gallery
from earmark.live.changes import CHECK_EVERY, likeliest_change
from earmark.live.detection import NoiseTracker, SpeechDetector
from earmark.live.steps import STEP_SECONDS, Chunk, Stepper
from earmark.live.utterance import MARGIN, Step, Utterance, foreground
from earmark.result import Reason, Result

# It takes surer speech to begin an utterance than to keep one going.
_BEGINS = 0.5
_GOES_ON = 0.3
# In steps.
_ONSET = 2  # of speech in a row, which a click is not
_GUESSES = (5, 10, 20, 40, 80)  # doubling, so that all of them cost less than two answers
_LONGEST = 150
# The log-likelihood ratios under which a change of speaker is taken.
_CHANGED = -3.0
_CHANGED_AT_END = -1.0  # when no more evidence will come
_CHANGED_IF_DISOWNED = 2.0
_DISOWNED = 0.1  # the probability that one side alone gives to the name of the whole or of the other
_SURROUND = 8  # channels: rows as short as this are frames, and no chunks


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


class Listener:
    """Names each utterance of one stream, in constant memory. It follows changes to the gallery, which may be empty.

    An utterance ends after `pause_seconds` without speech, when the speaker changes, or when it has lasted 15 s.
    """

    def __init__(self, gallery: Gallery, sample_rate: float, channels: int = 1, *, pause_seconds: float = 0.5) -> None:
        check_gallery(gallery)
        if not 0.2 <= pause_seconds <= 10:
            raise ArgumentError(f"the pause that ends an utterance must be from 0.2 to 10 s, not {pause_seconds!r}")
        self._gallery, self._format = gallery, (sample_rate, channels)
        self._closing_steps = round(pause_seconds / STEP_SECONDS)
        self._stepper, self._detector = Stepper(*self._format), SpeechDetector(gallery.ensemble().estimator)
        self._noise, self._scorer = NoiseTracker(), pair_scorer(gallery.registry)
        self._undecided = deque[Step]()  # too recent to be taken for noise: speech may be about to begin
        self._utterance: Utterance | None = None
        self._samples = 0
        if not gallery.is_empty:
            gallery.identifier()  # any fitting is done now, not while the first person waits

    def feed(self, chunk: Chunk) -> list[Event]:
        """Take the stream's next samples, however many, and give the events that they bring."""
        return [event for step in self._stepper.push(chunk) for event in self._advance(step)]

    def finish(self) -> list[Event]:
        """End the stream, and so any utterance under way. What is fed later counts as following on."""
        events = [event for step in self._stepper.flush() for event in self._advance(step)]
        if self._utterance:
            events += self._close(self._utterance)
        self._stepper = Stepper(*self._format)
        self._undecided.clear()
        return events

    def listen(self, chunks: Iterable[Chunk]) -> Iterator[Event]:
        """`feed` each chunk, then `finish`."""
        shape: tuple[int, ...] = getattr(chunks, "shape", ())
        is_one = len(shape) == 1 or (len(shape) == 2 and shape[1] != self._format[1] and shape[1] <= _SURROUND)
        if is_one or isinstance(chunks, str | PathLike | bytes):
            raise AudioError("a listener takes chunks of samples; put one in a list, or give a file to label_recording")
        try:
            for chunk in chunks:
                yield from self.feed(chunk)
        except AudioError:  # such as a microphone that is pulled out: what it had heard is still answered
            yield from self.finish()
            raise
        yield from self.finish()

    def _advance(self, samples: Array) -> Iterator[Event]:
        spoken = self._detector.probability(samples) > (_GOES_ON if self._utterance else _BEGINS)
        step = Step(samples, self._samples, spoken, float(samples.var(dtype=np.float64)))
        self._samples += len(samples)
        return self._follow(self._utterance, step) if self._utterance else self._wait(step)

    def _wait(self, step: Step) -> Iterator[Event]:
        self._undecided.append(step)
        while len(self._undecided) > _ONSET + MARGIN:
            self._noise.add(self._undecided.popleft().samples)
        margin, onset = (recent := list(self._undecided))[:-_ONSET], recent[-_ONSET:]
        if sum(each.spoken for each in onset) == _ONSET:
            self._utterance = Utterance(onset, margin)
            self._undecided.clear()
            yield Event(Stage.BEGAN, *self._utterance.times)

    def _follow(self, utterance: Utterance, step: Step) -> Iterator[Event]:
        utterance.steps.append(step)
        if utterance.quiet == self._closing_steps or len(utterance.steps) == _LONGEST:
            yield from self._close(utterance)
        elif step.spoken:
            is_due = not sum(each.spoken for each in utterance.steps) % CHECK_EVERY
            if is_due and (change := likeliest_change(self._scorer, utterance.steps)) and change.log_ratio < _CHANGED:
                earlier, utterance = utterance.cut(change.step)
                self._utterance = utterance
                yield from (self._answer(earlier), Event(Stage.BEGAN, *utterance.times))
            if any(utterance.guessed_at < due <= len(utterance.steps) for due in _GUESSES):
                utterance.guessed_at = len(utterance.steps)
                yield Event(Stage.GUESS, *utterance.times, self._identify(utterance.audio))

    def _close(self, utterance: Utterance) -> list[Event]:
        self._utterance = None
        self._undecided.extend(utterance.steps[len(utterance.speech) + MARGIN :])
        whole, change = self._answer(utterance), likeliest_change(self._scorer, utterance.steps)
        if not change or change.log_ratio >= _CHANGED_IF_DISOWNED:
            return [whole]
        # Two short stretches say little about each other. An enrolment says more about each.
        earlier, later = map(self._answer, utterance.cut(change.step))
        names = {each.result.speaker for each in (whole, earlier, later) if each.result}
        if change.log_ratio < _CHANGED_AT_END or _disowns(earlier, names) or _disowns(later, names):
            return [earlier, Event(Stage.BEGAN, later.start, later.end), later]
        return [whole]

    def _answer(self, utterance: Utterance) -> Event:
        return Event(Stage.ENDED, *utterance.times, self._identify(audio := utterance.audio), audio)

    def _identify(self, samples: Array) -> Result:
        if self._gallery.is_empty:
            return Result(None, Reason.UNKNOWN)
        identifier = self._gallery.identifier()
        return identifier.decide(identifier.observe(Clip(foreground(samples)), self._noise.pause()))


def _disowns(part: Event, names: Collection[str | None]) -> bool:
    candidates = part.result.candidates if part.result else []
    return any(each.name in names and each.probability < _DISOWNED for each in candidates)
