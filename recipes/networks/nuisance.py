"""The voice network's last head, which says how a clip was heard. It is solved for, once the rest is trained.

Two clips from one place resemble each other, whoever speaks. So do two whose embeddings are long, as those of voices
unlike any in training are. The dot product of two clips' nuisance is the cosine that they owe to both.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy import linalg
from torch import Tensor, nn

from earmark import Clip
from earmark.arrays import Array
from earmark.audio import acoustics
from earmark.audio.augmentation import Augmenter
from earmark.audio.spectrum import to_samples
from earmark.plugins.features.voice import NUISANCE_WIDTH, WIDTH
from earmark.plugins.networks.runtime import mel_powers_of
from recipes.data import Data
from recipes.networks.trainer import mixed_precision
from recipes.networks.voice import HEADS, STATISTICS, VoiceNetwork

# What each is worth, as a cosine, in the preset `default`: chosen on the calibration speakers.
_ONE_PLACE, _USUAL_LENGTHS = 0.14, 0.21
_PLACE_WIDTH = NUISANCE_WIDTH - 1
_PLACES, _PARTY = 4000, 6  # so many places are each visited by so many speakers
_CUT = to_samples(2)
_RIDGE = 0.03


class WithNuisance(nn.Module):
    """What the plugins run. `place` is a linear discriminant of places, on the pooled statistics."""

    def __init__(self, network: VoiceNetwork) -> None:
        super().__init__()
        self.network, self.place = network, nn.Linear(STATISTICS, _PLACE_WIDTH)

    def forward(self, powers: Tensor) -> Tensor:
        """(batch, frames, BANDS) mel powers -> (batch, WIDTH + NUISANCE_WIDTH + WIDTH)."""
        statistics = self.network.statistics(powers)
        embeddings = self.network.pooling.embed(statistics)
        lengths = embeddings.norm(dim=2, keepdim=True)
        rooms, noise = (embeddings / lengths).flatten(1).split(WIDTH, 1)
        discriminants = self.place(statistics.flatten(1))
        place = discriminants * (math.sqrt(_ONE_PLACE) / discriminants.norm(dim=1, keepdim=True))
        length = lengths.sum(1) * (math.sqrt(_USUAL_LENGTHS / WIDTH) / HEADS)
        return torch.cat([rooms, place, length, noise], 1)


@torch.no_grad()
def with_nuisance(network: VoiceNetwork, speech: Sequence[Array], data: Data) -> WithNuisance:
    """From the training speakers' `speech`."""
    whole = WithNuisance(network).cpu().eval()
    with mixed_precision("cpu"):
        visits = [network.statistics(torch.from_numpy(party)).flatten(1) for party in _parties(speech, data)]
    origin, axes = discriminant(torch.stack(visits).float().numpy(), _PLACE_WIDTH)
    whole.place.load_state_dict({"weight": torch.tensor(axes.T), "bias": torch.tensor(-origin @ axes)})
    return whole


def _parties(speech: Sequence[Array], data: Data) -> Iterator[Array]:
    """The mel powers of a party in each place. Each cut has its own noise, which is no part of a place."""
    rng, shares = np.random.default_rng(0), np.array([len(each) for each in speech]) ** 0.8
    augmenter = Augmenter(rng, noises=list(data.noises.values()), rooms=data.rooms, variety=200)
    for _ in range(_PLACES):
        place, party = augmenter.place(rng), rng.choice(len(speech), _PARTY, p=shares / shares.sum())
        cuts = [place(acoustics.excerpt(speech[at], _CUT, rng))[:_CUT] for at in party]
        noisy = [acoustics.mix(cut, augmenter.noise(len(cut), rng), rng.uniform(12, 50)) for cut in cuts]
        yield np.array([mel_powers_of(Clip(cut)) for cut in noisy])


def discriminant(examples: Array, width: int) -> tuple[Array, Array]:
    """Fisher's, of (classes, examples, numbers): their mean, and axes that are as long as they are reliable."""
    origin, scale = examples.mean((0, 1)), examples.std((0, 1)) + 1e-2
    standard, (classes, each, numbers) = (examples - origin) / scale, examples.shape
    rows, deviations = (x.reshape(-1, numbers) for x in (standard, standard - standard.mean(1, keepdims=True)))
    within = deviations.T @ deviations / (classes * (each - 1)) + _RIDGE * np.eye(numbers)
    ratios, axes = linalg.eigh(rows.T @ rows / len(rows), within, subset_by_index=(numbers - width, numbers - 1))
    return origin, axes * np.sqrt((1 - 1 / ratios).clip(0)) / scale[:, None]
