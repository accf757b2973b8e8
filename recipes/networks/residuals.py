"""The directions in which the voice network's statistics hardly vary, for `earmark.plugins.networks.novelty`."""

from collections.abc import Sequence

import numpy as np

from earmark import Clip
from earmark.arrays import Array, Arrays
from earmark.audio.spectrum import to_samples
from earmark.plugins.features.voice import VoiceEmbedding
from recipes.data import Data
from recipes.networks.faults import faulty_cuts
from recipes.networks.standardising import standardised

_CUTS = 16_000
_SECONDS = 0.5, 1, 2, 2, 2, 4  # in turn, so that no length is new
_MINOR_SHARE = 0.75  # of the principal components
_WIDTH = 256
_RIDGE = 0.05


def fit_residuals(speech: Sequence[Array], data: Data) -> Arrays:
    """On the network as it ships: in these directions, rounding to 8 bits would itself be something new."""
    feature, lengths = VoiceEmbedding(), np.resize([to_samples(each) for each in _SECONDS], _CUTS).tolist()
    cuts = faulty_cuts(speech, data, lengths, seed=2)
    return minor_projection(np.concatenate([feature.statistics([Clip(cut)]) for cut, _ in cuts]), _WIDTH)


def minor_projection(examples: Array, width: int) -> Arrays:
    """Whitens the minor components of (examples, numbers), and keeps their dot products in `width` random axes."""
    (standard, origin, scale), minor = standardised(examples), int(_MINOR_SHARE * examples.shape[1])
    variances, components = np.linalg.eigh(np.cov(standard.T))
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((minor, width))).Q
    axes = components[:, :minor] / np.sqrt(variances[:minor] + _RIDGE) @ rotation
    axes /= np.sqrt(np.square(standard @ axes).sum(1).mean())
    return {"origin": origin, "scale": scale, "axes": axes.astype(np.float16)}
