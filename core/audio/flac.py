"""The FLAC in which a gallery keeps its recordings. Damage to it is an error: nothing is skipped."""

import io

import numpy as np

from earmark.arrays import Array
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.errors import AudioError


def to_flac(pcm: Array) -> bytes:
    """Encode 16-bit mono samples at 16 kHz, losslessly."""
    import av

    with av.open(buffer := io.BytesIO(), "w", format="flac") as container:
        stream = container.add_stream("flac", SAMPLE_RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(pcm[None], format="s16", layout="mono")
        frame.sample_rate = SAMPLE_RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return buffer.getvalue()


def from_flac(flac: bytes, source: str) -> Array:
    """What `to_flac` was given, as float32 from -1 to 1."""
    import av

    damaged = AudioError(f"{source}: damaged; restore a copy of the gallery, or enrol this person again")
    try:
        with av.open(io.BytesIO(flac), "r", format="flac") as container:
            stream = container.streams.audio[0]
            stream.codec_context.options = {"err_detect": "crccheck+explode"}
            pcm = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(stream)])
            if len(pcm) != stream.duration or pcm.dtype != np.int16:
                raise damaged
    except (av.FFmpegError, ValueError) as error:
        raise damaged from error
    return pcm / np.float32(32768)
