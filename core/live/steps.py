"""Chunks of any size become steps of one size, so that nothing later can depend on the chunking."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from earmark import limits
from earmark.arrays import Array
from earmark.audio.entrance import Converter, as_samples, checked_rate
from earmark.audio.spectrum import to_samples
from earmark.errors import AudioError

STEP_SECONDS = 0.1

Chunk = bytes | bytearray | memoryview | ArrayLike
"""Samples as (samples,) or (samples, channels), or the bytes of 16-bit little-endian PCM."""

_SOURCE = "the live audio"


class Stepper:
    """One stream's chunks in, 16 kHz mono steps out."""

    def __init__(self, sample_rate: float, channels: int) -> None:
        if not (isinstance(channels, int | np.integer) and 1 <= channels <= limits.CHANNELS):
            raise AudioError(f"{_SOURCE}: channels must be from 1 to {limits.CHANNELS}, not {channels!r}")
        self._channels, self._converter = channels, Converter(sample_rate, _SOURCE)
        # The converter chooses among the channels anew for each piece, so its pieces have one size too.
        self._raw = _Buffer(channels * round(STEP_SECONDS * checked_rate(sample_rate, _SOURCE)))
        self._converted = _Buffer(to_samples(STEP_SECONDS))
        self._bytes = b""

    def push(self, chunk: Chunk) -> Iterator[Array]:
        for piece in self._raw.push(self._interleaved(chunk)):
            yield from self._converted.push(self._converter.push(piece.reshape(-1, self._channels)))

    def flush(self) -> Iterator[Array]:
        """What is left. The last step is shorter."""
        if frames := len(self._raw.rest) // self._channels:
            rest = self._raw.rest[: frames * self._channels].reshape(frames, -1)
            yield from self._converted.push(self._converter.push(rest))
        yield from self._converted.push(self._converter.flush())
        if len(self._converted.rest):
            yield self._converted.rest

    def _interleaved(self, chunk: Chunk) -> Array:
        if isinstance(chunk, bytes | bytearray | memoryview):
            data = self._bytes + bytes(chunk)
            self._bytes = data[len(data) // 2 * 2 :]
            return np.frombuffer(data, "<i2", len(data) // 2)
        samples, shape = as_samples(chunk), np.shape(chunk)
        if shape[1:] == (self._channels,) and shape[0] < self._channels:
            return samples.T.ravel()  # so few samples that they were taken for the channels
        is_interleaved = samples.shape[1] == 1 and shape[1:] != (1,)
        if samples.shape[1] != self._channels and not is_interleaved:
            raise AudioError(f"{_SOURCE}: a chunk has {samples.shape[1]} channels; pass channels={samples.shape[1]}")
        return samples.ravel()


class _Buffer:
    """Gives out what it is given, in pieces of one size."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.rest: Array = np.zeros(0, np.float32)

    def push(self, samples: Array) -> Array:
        """(pieces, size). All is copied, since sound cards reuse their buffers."""
        # An empty array must not change the type: unsigned samples are known by it.
        held = np.concatenate([part for part in (self.rest, samples) if len(part)] or [self.rest])
        whole = len(held) // self._size * self._size
        self.rest = held[whole:].copy()
        return held[:whole].reshape(-1, self._size)
