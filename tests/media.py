"""Audio and video files built in memory, with the faults that real ones have."""

import io
from dataclasses import dataclass, field

import av
import numpy as np
import soxr

RATE = 16_000


@dataclass
class Track:
    """`parts` are (start in seconds, samples at 16 kHz); samples are (samples,) or (samples, channels)."""

    parts: list
    codec: str
    rate: int = 48_000
    layout: str = "mono"
    disposition: int = 0
    tags: dict = field(default_factory=dict)


def muxed(container, *tracks, picture_seconds=0, tags=None):
    with av.open(buffer := io.BytesIO(), "w", format=container) as file:
        file.metadata.update(tags or {})
        video = picture_seconds and file.add_stream("flv" if container == "flv" else "mpeg4", 5, width=32, height=32)
        streams = [file.add_stream(track.codec, track.rate, layout=track.layout) for track in tracks]
        for stream, track in zip(streams, tracks, strict=True):
            stream.disposition = track.disposition
            stream.metadata.update(track.tags)
        for stream, track in zip(streams, tracks, strict=True):
            file.mux(_packets(stream, track))
        for number in range(5 * picture_seconds):
            image = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), format="rgb24")
            image.pts = number
            file.mux(video.encode(image))
    return buffer.getvalue()


def _packets(stream, track):
    """Encoded without a break, and then stamped, as by a recorder that lost its input for a while."""
    parts = [soxr.resample(samples.astype(np.float32), RATE, track.rate) for _, samples in track.parts]
    frame = av.AudioFrame.from_ndarray(np.concatenate(parts).reshape(1, -1), format="flt", layout=track.layout)
    frame.sample_rate, frame.pts = track.rate, 0
    packets = [*stream.encode(frame), *stream.encode(None)]
    offsets = np.cumsum([0, *map(len, parts[:-1])]) / track.rate
    for packet in packets:
        part = max(np.searchsorted(offsets, float(packet.pts * packet.time_base), "right") - 1, 0)
        packet.pts = packet.dts = packet.pts + round((track.parts[part][0] - offsets[part]) / packet.time_base)
    return packets


def encoded(container, codec, samples, rate=48_000, layout="mono"):
    return muxed(container, Track([(0, samples)], codec, rate, layout))
