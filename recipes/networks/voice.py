"""The voice network: mel powers in, two speaker embeddings out."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from earmark.plugins.features.voice import WIDTH
from earmark.plugins.networks.runtime import BANDS
from recipes.networks.layers import Convolution, Pair, Residual, fifth_roots, fold_bands, two_views
from recipes.networks.voice_examples import UNLABELLED

HEADS = 2
MARGIN = 0.2
SCALE = 30
_FOLDED, _SIDE, _POOLED = 128 * BANDS // 16, 192, 512  # channels: of the ResNet, the side path and each head
STATISTICS = HEADS * 2 * _POOLED
_ROWS = 8  # of a head's attention; each weighs time for its own share of the channels
_CENTRE_LENGTH = 2.0  # at which one example moves a centre by about a sixth


class VoiceNetwork(nn.Module):
    """A ResNet that is not given the long-term spectrum, which is mostly the channel's, and two heads on it.

    The first is for rooms. The second is for short noisy clips, of which that spectrum is much of what there is to
    hear, so it reaches that head alone by a side path.
    """

    def __init__(self) -> None:
        super().__init__()
        self.spectral = nn.Sequential(
            *_narrowing(2, 32, (5, 5), (2, 2)),
            *(*_narrowing(32, 32), *_blocks(32, 1)),
            *(*_narrowing(32, 64, stride=(2, 2)), *_blocks(64, 3)),
            *(*_narrowing(64, 128), *_blocks(128, 1)),
        )
        self.side = nn.Sequential(*_narrowing(BANDS, _SIDE, (1, 5), (1, 4)), Residual(_SIDE, _SIDE, (1, 3), (1, 1)))
        self.rooms = nn.Sequential(Convolution(_FOLDED, _POOLED), nn.ReLU())
        self.noise = nn.Sequential(Convolution(_FOLDED + _SIDE, _POOLED), nn.ReLU())
        self.pooling = Pooling()

    def forward(self, powers: Tensor) -> Tensor:
        """(batch, frames, BANDS) mel powers -> (batch, HEADS, WIDTH)."""
        return self.pooling.embed(self.statistics(powers))

    def statistics(self, powers: Tensor) -> Tensor:
        """(batch, frames, BANDS) mel powers -> (batch, STATISTICS, 1, 1)."""
        roots = fifth_roots(powers)
        maps = fold_bands(self.spectral(two_views(roots, long_term_spectrum=False)), _FOLDED)
        spectrum = self.side(2 * (roots[:, :, None] - 1))
        return self.pooling.forward(torch.cat([self.rooms(maps), self.noise(torch.cat([maps, spectrum], 1))], 1))


class Pooling(nn.Module):
    """Attentive statistics pooling (Okabe et al., 2018). The heads are groups of channels, and share nothing here."""

    def __init__(self) -> None:
        super().__init__()
        self.attention = nn.Sequential(
            Convolution(HEADS * _POOLED, HEADS * 64, groups=HEADS),
            nn.Tanh(),
            nn.Conv2d(HEADS * 64, HEADS * _ROWS, 1, groups=HEADS),
        )
        self.embedding = nn.Sequential(
            nn.BatchNorm2d(STATISTICS),
            nn.Dropout(0.1),
            nn.Conv2d(STATISTICS, HEADS * WIDTH, 1, groups=HEADS, bias=False),
            nn.BatchNorm2d(HEADS * WIDTH, affine=False),
        )

    def forward(self, maps: Tensor) -> Tensor:
        """(batch, HEADS * _POOLED, 1, steps) -> (batch, STATISTICS, 1, 1)."""
        batch = maps.shape[0]
        weights = self.attention(maps).permute(0, 3, 1, 2).float().softmax(1)  # (batch, steps, rows, 1)
        values = maps.permute(0, 3, 1, 2).reshape(batch, -1, HEADS * _ROWS, _POOLED // _ROWS).float()
        mean = (weighted := weights * values).sum(1)
        deviation = ((weighted * values).sum(1) - mean * mean).clamp(min=1e-4).sqrt()
        return torch.cat([mean, deviation], 2).reshape(batch, -1, 1, 1)

    def embed(self, statistics: Tensor) -> Tensor:
        return self.embedding.forward(statistics).reshape(-1, HEADS, WIDTH)


def _narrowing(inputs: int, outputs: int, kernel: Pair = (3, 3), stride: Pair = (2, 1)) -> list[nn.Module]:
    return [Convolution(inputs, outputs, kernel, stride), nn.ReLU()]


def _blocks(maps: int, count: int) -> list[nn.Module]:
    return [Residual(maps, maps, (3, 3), (3, 3)) for _ in range(count)]


class MarginSoftmax(nn.Module):
    """Additive-margin softmax (Wang et al., 2018) over (HEADS, classes, WIDTH) `centres`."""

    def __init__(self, centres: Tensor) -> None:
        super().__init__()
        self.centres = nn.ParameterList(_CENTRE_LENGTH * functional.normalize(each) for each in centres)

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        """`labels` is (batch, HEADS). A head learns nothing from an example that is `UNLABELLED` for it."""
        losses = map(_margin_loss, embeddings.unbind(1), self.centres, labels.unbind(1), strict=True)
        return torch.stack(list(losses)).mean()


def _margin_loss(embeddings: Tensor, centres: Tensor, labels: Tensor) -> Tensor:
    known = (labels != UNLABELLED).nonzero()[:, 0]
    cosines = (functional.normalize(embeddings[known].float()) @ functional.normalize(centres).T).float()
    logits = SCALE * cosines.scatter_add(1, labels[known, None], cosines.new_full((len(known), 1), -MARGIN))
    return functional.cross_entropy(logits, labels[known], reduction="sum") / len(labels)
