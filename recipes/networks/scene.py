"""The scene network: for every 40 ms of a clip, whether someone speaks and at what SNR."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from earmark.plugins.networks.runtime import BANDS
from recipes.networks.layers import Convolution, Residual, fifth_roots, two_views

CHANNELS = 48
_FOLDED = 16 * BANDS // 4


class SceneNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.spectral = nn.Sequential(
            Convolution(2, 16, (5, 3), (2, 2)), nn.ReLU(), Convolution(16, 16, (3, 3), (2, 2)), nn.ReLU()
        )
        self.local = nn.Sequential(
            Convolution(_FOLDED, CHANNELS), nn.ReLU(), Residual(CHANNELS, CHANNELS, (1, 3), (1, 3))
        )
        self.whole = nn.Conv2d(2 * CHANNELS, CHANNELS, 1)
        self.verdict = nn.Sequential(Residual(CHANNELS, CHANNELS, (1, 3), (1, 3), 2), nn.Conv2d(CHANNELS, 2, 1))

    def forward(self, powers: Tensor) -> Tensor:
        """(batch, frames, BANDS) mel powers -> (batch, 2, steps): log odds of speech, SNR in tens of dB."""
        maps = self.spectral(two_views(fifth_roots(powers), long_term_spectrum=True))
        maps = self.local(maps.reshape(maps.shape[0], _FOLDED, 1, -1))
        summary = torch.cat([maps.mean(3, keepdim=True), maps.amax(3, keepdim=True)], 1)
        return self.verdict.forward(maps + self.whole(summary))[:, :, 0]


class SceneLoss(nn.Module):
    def forward(self, network: nn.Module, powers: Tensor, targets: Tensor) -> Tensor:
        (log_odds, estimate), (speech, snr_db) = network(powers).float().unbind(1), targets.unbind(1)
        error = functional.smooth_l1_loss(estimate, snr_db / 10, reduction="none", beta=0.3)
        return functional.binary_cross_entropy_with_logits(log_odds, speech) + 0.5 * (speech * error).mean()
