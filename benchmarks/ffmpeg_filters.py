"""FFmpeg's audio filters, which stand in for the processing in real devices."""

from collections.abc import Callable
from contextlib import suppress

import av
import numpy as np

from earmark.arrays import Array
from earmark.audio.spectrum import SAMPLE_RATE

_LEVEL = 0.05  # the RMS at which they get the sound


def through_ffmpeg(name: str, settings: str) -> Callable[[Array], Array]:
    def record(sound: Array) -> Array:
        graph = av.filter.Graph()
        source = graph.add_abuffer(sample_rate=SAMPLE_RATE, format="flt", layout="mono")
        stages = graph.add(name, settings), graph.add("aformat", "flt"), graph.add("abuffersink")
        graph.link_nodes(source, *stages).configure()
        frame = av.AudioFrame.from_ndarray((_LEVEL * sound / sound.std()).astype(np.float32)[None], "flt", "mono")
        frame.sample_rate = SAMPLE_RATE
        graph.push(frame)
        graph.push(None)
        pieces = []
        with suppress(EOFError):
            while True:
                pieces.append(graph.pull().to_ndarray()[0])
        return np.concatenate(pieces)

    return record
