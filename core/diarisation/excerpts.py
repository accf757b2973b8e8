"""Cutting each speaker's speech out of a recording, in one pass and constant memory."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from earmark.arrays import Array
from earmark.audio.entrance import BLOCK_SECONDS, Audio, blocks, describe
from earmark.audio.spectrum import SAMPLE_RATE, to_samples
from earmark.diarisation.turns import Span, Turn
from earmark.errors import DiarisationError, warn
from earmark.progress import Progress, silent

# pyannote pads a recording to fill its last window, and may find turns in the padding: usually up to a step of
# that window, and in a very short recording up to its whole length.
_USUAL_OVERRUN_SECONDS = 1.5
_LONGEST_OVERRUN_SECONDS = 10


def blocks_under(
    turns: Sequence[Turn],
    audio: Audio,
    sample_rate: float | None,
    progress: Progress = silent,
    channel: int | None = None,
) -> Iterator[Array]:
    """The recording's blocks. After the last, when its length is known, the turns are checked against it."""
    seconds, last = 0.0, max((turn.end for turn in turns), default=0)
    steps = iter(progress(range(int(last / BLOCK_SECONDS)), "Naming"))
    for block in blocks(audio, sample_rate, channel=channel):
        next(steps, None)
        seconds += len(block) / SAMPLE_RATE
        yield block
    deque(steps, 0)  # progress is told of the end, also when the recording ends before its turns
    check_fit(turns, seconds, audio)


def check_fit(turns: Sequence[Turn], seconds: float, audio: Audio, what: str = "turn") -> None:
    """Refuse turns, or a transcript's passages, that cannot be those of a recording of this length."""
    late = [turn for turn in turns if turn.end > seconds + _USUAL_OVERRUN_SECONDS]
    ending = f"but {describe(audio)} ends at {seconds:.2f} s"
    for turn in late:
        if turn.start > seconds + _LONGEST_OVERRUN_SECONDS:
            remedy = f"give the recording that these {what}s belong to"
            raise DiarisationError(f"{turn.origin}: a {what} starts at {turn.start:.2f} s, {ending}; {remedy}")
    if late:
        doubt = f"{late[0].origin}: a {what} lasts until {late[0].end:.2f} s, {ending}; is it the right recording?"
        warn(doubt)


def excerpts(recording: Iterable[Array], spans: Sequence[Span]) -> Iterator[tuple[Hashable, Array]]:
    """(owner, samples): each owner's spans, given in order of time, joined into stretches of about a block."""
    to_come = Counter(span.owner for span in spans)
    held, sizes = defaultdict[Hashable, list[Array]](list), Counter[Hashable]()
    for owner, piece, finished in _pieces(recording, spans):
        held[owner].append(piece)
        sizes[owner] += len(piece)
        to_come[owner] -= finished
        if sizes[owner] >= to_samples(BLOCK_SECONDS) or not to_come[owner]:
            del sizes[owner]
            yield owner, np.concatenate(held.pop(owner))
    for owner, pieces in held.items():  # theirs ran past the end
        yield owner, np.concatenate(pieces)


def _pieces(recording: Iterable[Array], spans: Sequence[Span]) -> Iterator[tuple[Hashable, Array, bool]]:
    """(owner, samples, whether the span ends here) for the part of each span that lies in each block."""
    waiting, offset = deque((to_samples(span.start), to_samples(span.end), span.owner) for span in spans), 0
    for block in recording:
        edge, unfinished = offset + len(block), []
        while waiting and waiting[0][0] < edge:
            start, stop, owner = span = waiting.popleft()
            # A copy, since a view would keep its whole block alive.
            yield owner, block[max(start - offset, 0) : max(stop - offset, 0)].copy(), stop <= edge
            if stop > edge:
                unfinished.append(span)
        waiting.extendleft(reversed(unfinished))
        offset = edge
