"""Recording someone for enrolment, until they have said enough."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from earmark.arrays import Array
from earmark.audio.spectrum import to_samples
from earmark.errors import AudioError, warn
from earmark.live.meter import Meter
from earmark.plugin.contracts import ConditionEstimator

_STEP = to_samples(0.5)
_PATIENCE_SECONDS = 30  # without any more speech


def record_speech(
    chunks: Iterable[bytes], estimator: ConditionEstimator, wanted: float, show: Callable[[float], None]
) -> Array:
    """16-bit mono PCM at 16 kHz, up to where it holds the `wanted` seconds of speech or the talking has stopped.

    `show` is told the seconds so far.
    """
    pcm, meter = bytearray(), Meter(estimator)
    counted = grew_at = 0
    most = 0.0
    for chunk in _until_unplugged(chunks):
        pcm += chunk
        if (length := len(pcm) // 2) - counted < _STEP:
            continue
        show(seconds := meter.push(np.frombuffer(pcm[2 * counted : 2 * length], np.int16)))
        counted = length
        if seconds > most:
            most, grew_at = seconds, length
        if seconds >= wanted or length - grew_at > to_samples(_PATIENCE_SECONDS):
            break
    return np.frombuffer(pcm, np.int16, len(pcm) // 2)


def _until_unplugged(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """What was said before a microphone fails is kept."""
    try:
        yield from chunks
    except AudioError as error:
        warn(str(error))
