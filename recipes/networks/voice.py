"""The voice network: mel powers in, two speaker embeddings out."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from earmark.plugins.features.voice import WIDTH
from earmark.plugins.networks.runtime import BANDS
from recipes.networks.layers import Convolution, Pair, Residual, fifth_roots, two_views

HEADS = 2
_SIDE, _POOLED = 192, 512  # channels: of the side path and of each head
STATISTICS = HEADS * 2 * _POOLED
_ROWS = 8  # of a head's attention; each weighs time for its own share of the channels


class Level(NamedTuple):
    """Of the ResNet: a convolution to so many maps, and so many residual blocks."""

    maps: int
    stride: Pair
    blocks: int
    inner: int | None = None
    """The maps inside a block, if they are fewer."""


WIDE = Level(32, (2, 2), 0), Level(32, (2, 1), 1), Level(64, (2, 2), 3), Level(128, (2, 1), 1)
SHIPPED = tuple(level._replace(inner=32) for level in WIDE)
TEACHER = (
    Level(32, (1, 2), 1),
    Level(64, (2, 1), 2),
    Level(128, (2, 2), 4),
    Level(192, (2, 1), 3),
    Level(256, (2, 1), 1),
)


class VoiceNetwork(nn.Module):
    """A ResNet that is not given the long-term spectrum, which is mostly the channel's, and two heads on it.

    The first is for rooms. The second is for short noisy clips, of which that spectrum is much of what there is to
    hear, so it reaches that head alone by a side path.
    """

    def __init__(self, levels: Sequence[Level] = SHIPPED) -> None:
        super().__init__()
        self.spectral, inputs, bands = nn.Sequential(), 2, BANDS
        for maps, stride, blocks, inner in levels:
            self.spectral.extend(_narrowing(inputs, maps, (3, 3) if self.spectral else (5, 5), stride))
            self.spectral.extend(Residual(maps, inner or maps, (3, 3), (3, 3)) for _ in range(blocks))
            inputs, bands = maps, bands // stride[0]
        self.folded = inputs * bands
        self.side = nn.Sequential(*_narrowing(BANDS, _SIDE, (1, 5), (1, 4)), Residual(_SIDE, _SIDE, (1, 3), (1, 1)))
        self.rooms = nn.Sequential(Convolution(self.folded, _POOLED), nn.ReLU())
        self.noise = nn.Sequential(Convolution(self.folded + _SIDE, _POOLED), nn.ReLU())
        self.pooling = Pooling()

    def forward(self, powers: Tensor) -> Tensor:
        """(batch, frames, BANDS) mel powers -> (batch, HEADS, WIDTH)."""
        return self.pooling.embed(self.statistics(powers))

    def statistics(self, powers: Tensor) -> Tensor:
        """(batch, frames, BANDS) mel powers -> (batch, STATISTICS, 1, 1)."""
        roots = fifth_roots(powers)
        maps = _fold_bands(self.spectral(spectral_input(roots)), self.folded)
        spectrum = self.side(2 * (roots.transpose(1, 2) - 1))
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
        weights = self.attention(maps).float().softmax(3)  # (batch, rows, 1, steps)
        values = maps.permute(0, 3, 1, 2).reshape(batch, -1, HEADS * _ROWS, _POOLED // _ROWS).transpose(1, 2).float()
        with torch.autocast(maps.device.type, enabled=False):  # a difference of squares needs all its bits
            mean, squares = weights @ values, weights @ (values * values)  # ONNX Runtime multiplies faster than it sums
        return torch.cat([mean, (squares - mean * mean).clamp(min=1e-4).sqrt()], 3).reshape(batch, -1, 1, 1)

    def embed(self, statistics: Tensor) -> Tensor:
        return self.embedding.forward(statistics).reshape(-1, HEADS, WIDTH)


def spectral_input(roots: Tensor) -> Tensor:
    return two_views(roots, long_term_spectrum=False)


def _fold_bands(maps: Tensor, channels: int) -> Tensor:
    """(batch, maps, bands, time) -> (batch, bands * maps, 1, time), in the order that is cheap with channels last."""
    return maps.permute(0, 3, 2, 1).reshape(maps.shape[0], 1, -1, channels).permute(0, 3, 1, 2)


def _narrowing(inputs: int, outputs: int, kernel: Pair, stride: Pair) -> list[nn.Module]:
    return [Convolution(inputs, outputs, kernel, stride), nn.ReLU()]
