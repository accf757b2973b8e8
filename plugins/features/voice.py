"""earmark's own voice embeddings."""

from collections.abc import Sequence
from itertools import islice

from pydantic import BaseModel

from earmark import Clip, Feature
from earmark.arrays import Array, mean_direction
from earmark.plugins.networks.runtime import NETWORKS, Network, mel_powers_of, windows

_LONGEST_FRAMES = 400


class VoiceEmbedding(Feature):
    """A unit vector from a small network that was trained to hear past the room and the microphone."""

    name = "voice"
    output = "vector"

    def __init__(self, options: BaseModel | None = None) -> None:
        super().__init__(options)
        self.network = Network(NETWORKS / f"{self.name}.onnx")

    def fingerprint(self) -> str:
        return self.network.digest

    def extract(self, clip: Clip) -> Array:
        return mean_direction([self.network(window) for window in windows(mel_powers_of(clip), _LONGEST_FRAMES)])

    def extract_batch(self, clips: Sequence[Clip]) -> list[Array]:
        by_clip = [windows(mel_powers_of(clip), _LONGEST_FRAMES) for clip in clips]
        embeddings = iter(self.network.batch([window for each in by_clip for window in each]))
        return [mean_direction(list(islice(embeddings, len(each)))) for each in by_clip]


class NoisyVoiceEmbedding(VoiceEmbedding):
    """A unit vector from a small network that was trained on short, noisy speech. It also hears the channel."""

    name = "noisy-voice"
