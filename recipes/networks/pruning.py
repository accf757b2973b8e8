"""A faster voice network from a trained one: residual blocks lose inner channels, and the rest make up for them.

Channels go as in the optimal brain surgeon (Hassibi and Stork, 1993), a whole channel at a time, and each block is then
solved for by least squares (He, Zhang and Sun, 2017).
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from recipes.networks.layers import Convolution, Residual, fifth_roots
from recipes.networks.voice import VoiceNetwork, spectral_input

_RIDGE = 1e-4


@torch.no_grad()
def prune(wide: VoiceNetwork, narrow: VoiceNetwork, batches: Sequence[Tensor]) -> None:
    """Give `narrow` the weights with which it is most like `wide` on these mel powers."""
    shapes = {key: each.shape for key, each in narrow.eval().state_dict().items()}
    shared = {key: each for key, each in wide.eval().state_dict().items() if each.shape == shapes[key]}
    narrow.load_state_dict(shared, strict=False)
    wanted = got = [spectral_input(fifth_roots(powers)) for powers in batches]
    for model, layer in zip(wide.spectral, narrow.spectral, strict=True):
        if isinstance(model, Residual) and isinstance(layer, Residual):
            # The targets include what earlier blocks have lost, so that errors do not add up.
            targets = [maps + model.branch(maps) - own for maps, own in zip(wanted, got, strict=True)]
            _solve(layer, model.first, got, targets)
        wanted, got = list(map(model, wanted)), list(map(layer, got))


def _solve(block: Residual, first: Convolution, inputs: Sequence[Tensor], targets: Sequence[Tensor]) -> None:
    """Choose among the channels of `first`, so that the block's branch comes nearest to the targets."""
    second, kernel = block.second, block.second.shape[1:3]
    patches = (functional.unfold(first(maps).relu(), kernel, padding=second.padding) for maps in inputs)
    rows, wanted = (torch.cat([each.flatten(2).mT.flatten(0, 1) for each in side]) for side in (patches, targets))
    taps, origin = kernel[0] * kernel[1], rows.mean(0)
    kept, weights = best_groups(rows - origin, wanted - wanted.mean(0), taps, len(block.first.matrix))
    block.first.load_state_dict({key: each[kept] if each.dim() else each for key, each in first.state_dict().items()})
    bias = wanted.mean(0) - origin.view(-1, taps)[kept].flatten() @ weights.flatten(0, 1)

    norm = second.norm
    assert norm.running_mean is not None and norm.running_var is not None
    gain = norm.weight / (norm.running_var + norm.eps).sqrt()
    second.matrix.copy_(weights.permute(2, 1, 0).flatten(1) / gain[:, None])
    norm.running_mean.copy_((norm.bias - bias) / gain)


def best_groups(rows: Tensor, targets: Tensor, size: int, count: int) -> tuple[Tensor, Tensor]:
    """The `count` groups of `size` adjacent columns that predict the targets best, found by dropping the least
    missed one at a time, and their (count, size, targets) weights."""
    covariance, products = (rows.T @ rows).double(), (rows.T @ targets).double()
    covariance += _RIDGE * covariance.diagonal().mean() * torch.eye(len(covariance))
    groups = torch.arange(len(covariance)).view(-1, size)
    while True:
        columns = groups.flatten()
        inverse = covariance[columns][:, columns].inverse()
        weights = (inverse @ products[columns]).view(len(groups), size, -1)
        if len(groups) == count:
            return groups[:, 0] // size, weights.float()
        own = inverse.reshape(len(groups), size, len(groups), size).diagonal(0, 0, 2).permute(2, 0, 1)
        missed = (weights * torch.linalg.solve(own, weights)).sum((1, 2))
        groups = groups[torch.arange(len(groups)) != missed.argmin()]
