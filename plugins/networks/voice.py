"""The voice network: mel powers in, a speaker embedding out."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from earmark.plugins.networks.layers import Convolution, Residual, fold_bands, two_views
from earmark.plugins.networks.runtime import BANDS

WIDTH = 192
MARGIN = 0.2
SCALE = 30
_MAPS = 32
_CHANNELS = 256


class VoiceNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.spectral = nn.Sequential(
            Convolution(2, _MAPS, (5, 5), (2, 2)),
            nn.ReLU(),
            Convolution(_MAPS, _MAPS, (3, 3), (2, 1)),
            nn.ReLU(),
            *(Residual(_MAPS, _MAPS, (3, 3), (3, 3)) for _ in range(2)),
            Convolution(_MAPS, 2 * _MAPS, (3, 3), (2, 1)),
            nn.ReLU(),
        )
        self.temporal = nn.Sequential(
            Convolution(2 * _MAPS * BANDS // 8, _CHANNELS),
            nn.ReLU(),
            *(Residual(_CHANNELS, _CHANNELS, (1, 3), (1, 1), gap) for gap in (1, 2, 3)),
            Convolution(_CHANNELS, 512),
            nn.ReLU(),
        )
        self.attention = nn.Sequential(Convolution(512, 64), nn.Tanh(), nn.Conv2d(64, 8, 1))
        self.embedding = nn.Sequential(
            nn.BatchNorm1d(1024),
            nn.Dropout(0.1),
            nn.Linear(1024, WIDTH, bias=False),
            nn.BatchNorm1d(WIDTH, affine=False),
        )

    def forward(self, powers: Tensor) -> Tensor:
        """(batch, frames, BANDS) mel powers -> (batch, WIDTH)."""
        maps = self.spectral(two_views(powers))  # (batch, maps, bands, steps)
        maps = self.temporal(fold_bands(maps))
        # Each of eight heads weighs time for its own share of the channels.
        weights = self.attention(maps).permute(0, 3, 1, 2).float().softmax(1)  # (batch, steps, 8, 1)
        values = maps.permute(0, 3, 1, 2).reshape(powers.shape[0], -1, 8, 64).float()
        mean = (weights * values).sum(1)
        deviation = ((weights * values * values).sum(1) - mean * mean).clamp(min=1e-4).sqrt()
        return self.embedding.forward(torch.cat([mean, deviation], 1).flatten(1))


class MarginSoftmax(nn.Module):
    """Additive-margin softmax (Wang et al., 2018), with a margin that grows over the first steps."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.centres = nn.Parameter(0.05 * torch.randn(classes, WIDTH))

    def forward(self, embeddings: Tensor, labels: Tensor, step: int) -> Tensor:
        cosines = functional.normalize(embeddings.float()) @ functional.normalize(self.centres).T
        penalty = torch.zeros_like(cosines).scatter_(1, labels[:, None], MARGIN * min(1, step / 2000))
        return functional.cross_entropy(SCALE * (cosines - penalty), labels)
