"""The voice network's last head, which says how a clip was heard. It is solved for, once the rest is trained.

Two clips from one place resemble each other, whoever speaks. So do two that have one fault, such as loud noise, and
two whose embeddings are long, as those of voices unlike any in training are. The dot product of two clips' nuisance
is the cosine that they owe to all three.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import batched

import numpy as np
import torch
from numpy.random import Generator
from scipy import linalg
from sklearn.linear_model import Ridge
from torch import Tensor, nn

from earmark import Clip
from earmark.arrays import Array
from earmark.audio import acoustics
from earmark.audio.augmentation import Augmenter
from earmark.audio.spectrum import to_samples
from earmark.plugins.features.voice import NUISANCE_WIDTH, WIDTH
from earmark.plugins.networks.runtime import mel_powers_of
from recipes.data import Data
from recipes.networks.faults import WORTHS, cuts_in, faulty_cuts
from recipes.networks.standardising import standardised
from recipes.networks.trainer import mixed_precision
from recipes.networks.voice import HEADS, STATISTICS, VoiceNetwork

# What each is worth, as a cosine, in the preset `default`: chosen on the calibration speakers.
_ONE_PLACE, _USUAL_LENGTHS = 0.14, 0.21
_PLACE_WIDTH = NUISANCE_WIDTH - 1 - len(WORTHS)
_PLACES, _PARTY = 4000, 6  # so many places are each visited by so many speakers
_FAULT_CUTS = 24_000
_CUT = to_samples(2)
_PLACE_RIDGE, _FAULT_RIDGE = 0.03, 0.1


class WithNuisance(nn.Module):
    """What the plugins run. From the pooled statistics, `place` is a linear discriminant of places, and `faults` a
    linear regression of their strengths."""

    def __init__(self, network: VoiceNetwork) -> None:
        super().__init__()
        self.network = network
        self.place, self.faults = nn.Linear(STATISTICS, _PLACE_WIDTH), nn.Linear(STATISTICS, len(WORTHS))

    def forward(self, powers: Tensor) -> Tensor:
        """(batch, frames, BANDS) mel powers -> (batch, WIDTH + NUISANCE_WIDTH + WIDTH + STATISTICS)."""
        statistics = self.network.statistics(powers)
        embeddings, flat = self.network.pooling.embed(statistics), statistics.flatten(1)
        lengths = embeddings.norm(dim=2, keepdim=True)
        rooms, noise = (embeddings / lengths).flatten(1).split(WIDTH, 1)
        discriminants = self.place(flat)
        place = discriminants * (math.sqrt(_ONE_PLACE) / discriminants.norm(dim=1, keepdim=True))
        length = lengths.sum(1) * (math.sqrt(_USUAL_LENGTHS / WIDTH) / HEADS)
        faults = self.faults(flat).relu() * flat.new_tensor([math.sqrt(worth) for worth in WORTHS])
        return torch.cat([rooms, place, length, faults, noise, flat], 1)


@torch.no_grad()
def with_nuisance(network: VoiceNetwork, speech: Sequence[Array], data: Data) -> WithNuisance:
    """From the training speakers' `speech`."""
    whole = WithNuisance(network).cpu().eval()
    _load(whole.place, *discriminant(_visits(network, speech, data), _PLACE_WIDTH))
    _load(whole.faults, *regression(*_faulty(network, speech, data)))
    return whole


def _visits(network: VoiceNetwork, speech: Sequence[Array], data: Data) -> Array:
    """(places, party, statistics). Each cut has its own faint noise, which is no part of a place."""
    rng = np.random.default_rng(0)
    augmenter = Augmenter(rng, noises=list(data.noises.values()), rooms=data.rooms, variety=200)
    parties = (cuts_in(augmenter.place(rng), speech, _PARTY, _CUT, rng) for _ in range(_PLACES))
    return np.array([_statistics(network, (_in_faint_noise(cut, augmenter, rng) for cut in each)) for each in parties])


def _faulty(network: VoiceNetwork, speech: Sequence[Array], data: Data) -> tuple[Array, Array]:
    """The statistics of cuts, and the strengths of their faults."""
    statistics, strengths = [], list[Array]()
    for batch in batched(faulty_cuts(speech, data, [_CUT] * _FAULT_CUTS, seed=1), _PARTY, strict=False):
        statistics.append(_statistics(network, (cut for cut, _ in batch)))
        strengths += (strength for _, strength in batch)
    return np.concatenate(statistics), np.array(strengths)


def _in_faint_noise(cut: Array, augmenter: Augmenter, rng: Generator) -> Array:
    return acoustics.mix(cut, augmenter.noise(len(cut), rng), rng.uniform(12, 50))


def _statistics(network: VoiceNetwork, cuts: Iterable[Array]) -> Array:
    powers = torch.from_numpy(np.array([mel_powers_of(Clip(cut)) for cut in cuts]))
    with mixed_precision("cpu"):
        return network.statistics(powers).flatten(1).float().numpy()


def _load(layer: nn.Linear, weights: Array, bias: Array) -> None:
    layer.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias)})


def regression(examples: Array, targets: Array) -> tuple[Array, Array]:
    """Ridge regression from (examples, numbers) to (examples, targets): its weights and bias."""
    standard, origin, scale = standardised(examples)
    ridge = Ridge(_FAULT_RIDGE * len(examples)).fit(standard, targets)
    weights = ridge.coef_.T / scale[:, None]
    return weights, ridge.intercept_ - origin @ weights


def discriminant(examples: Array, width: int) -> tuple[Array, Array]:
    """Fisher's, of (classes, examples, numbers): axes as long as they are reliable, and the bias that centres them."""
    (standard, origin, scale), (classes, each, numbers) = standardised(examples), examples.shape
    rows, deviations = (x.reshape(-1, numbers) for x in (standard, standard - standard.mean(1, keepdims=True)))
    within = deviations.T @ deviations / (classes * (each - 1)) + _PLACE_RIDGE * np.eye(numbers)
    ratios, axes = linalg.eigh(rows.T @ rows / len(rows), within, subset_by_index=(numbers - width, numbers - 1))
    axes = axes * np.sqrt((1 - 1 / ratios).clip(0)) / scale[:, None]
    return axes, -origin @ axes
