"""One pass over a recording, which measures the speech of its clusters and of its turns."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from earmark.arrays import Array
from earmark.audio.clip import Clip
from earmark.audio.entrance import Audio
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.diarisation.channels import by_channel
from earmark.diarisation.excerpts import blocks_under, excerpts
from earmark.diarisation.turns import Span, Turn, clearest_spans
from earmark.progress import Progress
from earmark.result import Reason
from earmark.scoring.identifier import Identifier
from earmark.scoring.observation import Observation, pool
from earmark.scoring.pairs import PairScorer
from earmark.scoring.voiceprints import Voiceprint, voiceprint

_ENOUGH_ALONE_SECONDS = 1.0  # what an identification needs
_AMPLE_SECONDS = 120  # of one cluster; more changes no answer


@dataclass(frozen=True)
class _OneTurn:
    index: int


class Evidence:
    """What has been measured so far. `audio` must be `rereadable`."""

    def __init__(
        self, audio: Audio, sample_rate: float | None, identifier: Identifier, scorer: PairScorer, progress: Progress
    ) -> None:
        self._audio, self._sample_rate, self._progress = audio, sample_rate, progress
        self._identifier, self._scorer = identifier, scorer
        self.observations: dict[Hashable, Observation | Reason] = {}
        """By owner."""
        self.voices: dict[int, Voiceprint] = {}
        """By the index of each turn that holds speech of its speaker alone."""
        self.seconds = 0.0
        """The length of the recording."""

    def gather(self, turns: Sequence[Turn], owners: Sequence[Hashable], only: Collection[Hashable] = ()) -> None:
        """Measure everything; or, where owners have changed, `only` the observations of some."""
        self.observations |= dict.fromkeys(only or owners, Reason.TOO_SHORT)
        for channel, indices in by_channel(turns, self._audio, self._sample_rate).items():
            theirs = [turns[index] for index in indices]
            spans = clearest_spans(theirs, [owners[index] for index in indices], _ENOUGH_ALONE_SECONDS)
            if only:
                spans = [span for span in spans if span.owner in only]
            else:
                spans += clearest_spans(theirs, [_OneTurn(index) for index in indices], 0)
            recording = blocks_under(theirs, self._audio, self._sample_rate, self._progress, channel)
            self._measure(self._timed(recording), sorted(spans, key=lambda span: span.start))

    def _timed(self, recording: Iterable[Array]) -> Iterator[Array]:
        self.seconds = 0.0
        for block in recording:
            self.seconds += len(block) / SAMPLE_RATE
            yield block

    def _measure(self, recording: Iterable[Array], spans: Sequence[Span]) -> None:
        seconds, seen = defaultdict[Hashable, float](float), Counter[Hashable]()
        for span in spans:
            seconds[span.owner] += span.end - span.start
        for owner, samples in excerpts(recording, spans):
            if isinstance(owner, _OneTurn):
                if voice := voiceprint(self._scorer, samples):
                    self.voices[owner.index] = self.voices[owner.index] + voice if owner.index in self.voices else voice
            elif not seen[owner] % math.ceil(seconds[owner] / _AMPLE_SECONDS):  # evenly through the recording
                heard = self._identifier.observe(Clip(samples), foreground=None)  # all of a turn gets the name
                self.observations[owner] = pool([self.observations[owner], heard])
            seen[owner] += 1
