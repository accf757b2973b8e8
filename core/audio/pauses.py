"""Blocks that end in pauses, so that a few words in a long recording are heard whole."""

from collections.abc import Iterable, Iterator

import numpy as np

from earmark.arrays import Array
from earmark.audio.entrance import BLOCK_SECONDS
from earmark.audio.spectrum import HOP, step_powers, to_samples

_LONGEST, _SHORTEST = to_samples(BLOCK_SECONDS), to_samples(BLOCK_SECONDS - 6)
_PAUSE_STEPS = 100  # so that a gap between two words is no pause


def split_at_pauses(samples: Array) -> list[Array]:
    """Blocks of at most `BLOCK_SECONDS`. More sound after these samples would change only the last."""
    whole = []
    while len(samples) > _LONGEST:
        powers = step_powers(samples[_SHORTEST:_LONGEST], _PAUSE_STEPS)[_PAUSE_STEPS // 2 : -_PAUSE_STEPS // 2]
        end = _SHORTEST + HOP * (_PAUSE_STEPS // 2 + int(powers.argmin()))
        whole.append(samples[:end])
        samples = samples[end:]
    return [*whole, samples]


def blocks_at_pauses(pieces: Iterable[Array]) -> Iterator[Array]:
    """`split_at_pauses` for a recording that comes in pieces of any length."""
    rest: list[Array] = []
    for piece in pieces:
        *whole, last = split_at_pauses(np.concatenate([*rest, piece]) if rest else piece)
        yield from whole
        rest = [last]
    yield from rest
