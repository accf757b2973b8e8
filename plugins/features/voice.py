"""earmark's own voice embeddings: the two heads of one network, which is run once for both."""

from collections.abc import Sequence
from itertools import islice

from pydantic import BaseModel

from earmark import Clip, Feature
from earmark.arrays import Array, mean_direction
from earmark.plugins.networks.runtime import NETWORKS, Network, mel_powers_of, windows

_LONGEST_FRAMES = 400
_HEADS = object()  # the key under which a clip keeps them


class VoiceEmbedding(Feature):
    """A unit vector from a small network that was trained to hear past the room and the microphone."""

    name = "voice"
    output = "vector"
    head = 0

    def __init__(self, options: BaseModel | None = None) -> None:
        super().__init__(options)
        self.network = Network(NETWORKS / "voice.onnx")

    def fingerprint(self) -> str:
        return self.network.digest

    def extract(self, clip: Clip) -> Array:
        if _HEADS not in clip.features:
            clip.features[_HEADS] = mean_direction(list(map(self.network, _windows_of(clip))))
        return clip.features[_HEADS][self.head]

    def extract_batch(self, clips: Sequence[Clip]) -> list[Array]:
        new = {clip: _windows_of(clip) for clip in clips if _HEADS not in clip.features}
        embeddings = iter(self.network.batch([window for each in new.values() for window in each]))
        for clip, its_windows in new.items():
            clip.features[_HEADS] = mean_direction(list(islice(embeddings, len(its_windows))))
        return [self.extract(clip) for clip in clips]


class NoisyVoiceEmbedding(VoiceEmbedding):
    """A unit vector from the same network's head for short, noisy speech. It also hears the channel."""

    name = "noisy-voice"
    head = 1


def _windows_of(clip: Clip) -> list[Array]:
    return windows(mel_powers_of(clip), _LONGEST_FRAMES)
