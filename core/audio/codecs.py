"""Speech as it comes out of a lossy codec, for augmentation."""

from typing import NamedTuple

import numpy as np
import soxr

from earmark.arrays import Array
from earmark.audio.spectrum import SAMPLE_RATE


class Codec(NamedTuple):
    """An FFmpeg encoder at a low bit rate."""

    encoder: str
    sample_rate: int
    bit_rate: int

    def __call__(self, samples: Array) -> Array:
        """16 kHz samples, encoded and decoded."""
        import av

        encoder = av.CodecContext.create(self.encoder, "w")
        assert isinstance(encoder, av.AudioCodecContext)
        encoder.sample_rate, encoder.bit_rate = self.sample_rate, self.bit_rate
        encoder.layout, encoder.format = "mono", "s16p" if self.encoder == "libmp3lame" else "s16"
        decoder = av.CodecContext.create(encoder.codec.canonical_name, "r")
        assert isinstance(decoder, av.AudioCodecContext)
        decoder.sample_rate, decoder.layout = self.sample_rate, "mono"

        scaled = soxr.resample(samples / (np.abs(samples).max() + 1e-9), SAMPLE_RATE, self.sample_rate)
        frame = av.AudioFrame.from_ndarray((20_000 * scaled).astype(np.int16)[None], format="s16", layout="mono")
        frame.sample_rate = self.sample_rate
        frames = [each for packet in encoder.encode(frame) + encoder.encode(None) for each in decoder.decode(packet)]
        decoded = np.concatenate([each.to_ndarray()[0] for each in frames], dtype=np.float32)
        return np.resize(soxr.resample(decoded, frames[0].sample_rate, SAMPLE_RATE), len(samples))


# G.723.1 stands in for AMR, a coder of the same family that PyAV's wheels can only decode.
TELEPHONE_CODECS = (Codec("g723_1", 8000, 6300), Codec("libopus", 8000, 6000))
WIDEBAND_CODECS = (Codec("libopus", 16000, 10_000), Codec("libmp3lame", 16000, 16_000))
