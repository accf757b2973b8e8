"""The voice networks: mel powers in, a speaker embedding out."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from earmark.plugins.networks.runtime import BANDS
from recipes.networks.layers import Convolution, Pair, Residual, fold_bands, two_views

WIDTH = 192
MARGIN = 0.2
SCALE = 30


class VoiceNetwork(nn.Module):
    """`spectral` layers over bands and time, `temporal` ones that give 512 channels, then attentive pooling."""

    def __init__(
        self, spectral: Sequence[nn.Module], temporal: Sequence[nn.Module], *, long_term_spectrum: bool
    ) -> None:
        super().__init__()
        self.long_term_spectrum = long_term_spectrum
        self.spectral, self.temporal = nn.Sequential(*spectral), nn.Sequential(*temporal)
        self.attention = nn.Sequential(Convolution(512, 64), nn.Tanh(), nn.Conv2d(64, 8, 1))
        self.embedding = nn.Sequential(
            nn.BatchNorm1d(1024),
            nn.Dropout(0.1),
            nn.Linear(1024, WIDTH, bias=False),
            nn.BatchNorm1d(WIDTH, affine=False),
        )

    def forward(self, powers: Tensor) -> Tensor:
        """(batch, frames, BANDS) mel powers -> (batch, WIDTH)."""
        maps = self.spectral(
            two_views(powers, long_term_spectrum=self.long_term_spectrum)
        )  # (batch, maps, bands, steps)
        maps = self.temporal(fold_bands(maps))
        # Each of eight heads weighs time for its own share of the channels.
        weights = self.attention(maps).permute(0, 3, 1, 2).float().softmax(1)  # (batch, steps, 8, 1)
        values = maps.permute(0, 3, 1, 2).reshape(powers.shape[0], -1, 8, 64).float()
        mean = (weights * values).sum(1)
        deviation = ((weights * values * values).sum(1) - mean * mean).clamp(min=1e-4).sqrt()
        return self.embedding.forward(torch.cat([mean, deviation], 1).flatten(1))


def tdnn() -> VoiceNetwork:
    """For short noisy clips, of which the long-term spectrum is much of what there is to hear."""
    spectral = [*_narrowing(2, 32, (5, 5), (2, 2)), *_narrowing(32, 32), *_blocks(32, 2), *_narrowing(32, 64)]
    delays = [Residual(256, 256, (1, 3), (1, 1), gap) for gap in (1, 2, 3)]
    return VoiceNetwork(
        spectral,
        [Convolution(64 * BANDS // 8, 256), nn.ReLU(), *delays, Convolution(256, 512), nn.ReLU()],
        long_term_spectrum=True,
    )


def resnet() -> VoiceNetwork:
    """For rooms: it is not given the long-term spectrum, which is mostly the channel's."""
    spectral = [
        *_narrowing(2, 32, (5, 5), (2, 2)),
        *(*_narrowing(32, 32), *_blocks(32, 1)),
        *(*_narrowing(32, 64, stride=(2, 2)), *_blocks(64, 3)),
        *(*_narrowing(64, 128), *_blocks(128, 1)),
    ]
    return VoiceNetwork(spectral, [Convolution(128 * BANDS // 16, 512), nn.ReLU()], long_term_spectrum=False)


def _narrowing(inputs: int, outputs: int, kernel: Pair = (3, 3), stride: Pair = (2, 1)) -> list[nn.Module]:
    return [Convolution(inputs, outputs, kernel, stride), nn.ReLU()]


def _blocks(maps: int, count: int) -> list[nn.Module]:
    return [Residual(maps, maps, (3, 3), (3, 3)) for _ in range(count)]


class MarginSoftmax(nn.Module):
    """Additive-margin softmax (Wang et al., 2018) over `centres`, one for each class."""

    def __init__(self, centres: Tensor) -> None:
        super().__init__()
        self.centres = nn.Parameter(0.7 * functional.normalize(centres))

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        cosines = (functional.normalize(embeddings.float()) @ functional.normalize(self.centres).T).float()
        penalty = torch.zeros_like(cosines).scatter_(1, labels[:, None], MARGIN)
        return functional.cross_entropy(SCALE * (cosines - penalty), labels)
