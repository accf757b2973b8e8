"""earmark's own voice embedding."""

from pydantic import BaseModel

from earmark import Clip, Feature
from earmark.arrays import Array, mean_direction
from earmark.plugins.networks.runtime import TRAINED, Network, mel_powers_of, windows


class VoiceEmbedding(Feature):
    """A unit vector from two small networks that were trained on short, noisy speech."""

    name = "voice"
    output = "vector"

    def __init__(self, options: BaseModel | None = None) -> None:
        super().__init__(options)
        self.network = Network(TRAINED / "voice.onnx")

    def fingerprint(self) -> str:
        return self.network.digest

    def extract(self, clip: Clip) -> Array:
        return mean_direction([self.network(window) for window in windows(mel_powers_of(clip), 400)])
