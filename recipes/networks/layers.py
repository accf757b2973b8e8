"""Building blocks of our networks. Maps are (batch, channels, bands, time), channels last in memory."""

import torch
from torch import Tensor, nn
from torch.nn import functional

Pair = tuple[int, int]  # (frequency, time)


class Convolution(nn.Module):
    """Convolution and batch norm. The kernel is kept as a matrix, which is what Muon updates."""

    def __init__(self, inputs: int, outputs: int, kernel: Pair = (1, 1), stride: Pair = (1, 1), gap: int = 1) -> None:
        super().__init__()
        self.shape, self.stride, self.gap = (outputs, *kernel, inputs), stride, gap
        self.padding = (kernel[0] // 2, gap * (kernel[1] // 2))
        fan_in = inputs * kernel[0] * kernel[1]
        self.matrix = nn.Parameter(torch.randn(outputs, fan_in) / fan_in**0.5)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        kernel = self.matrix.view(self.shape).permute(0, 3, 1, 2)
        maps = functional.conv2d(maps, kernel, None, self.stride, self.padding, (1, self.gap))
        return self.norm.forward(maps)


class Residual(nn.Module):
    def __init__(self, channels: int, inner: int, first: Pair, second: Pair, gap: int = 1) -> None:
        super().__init__()
        self.first = Convolution(channels, inner, first, gap=gap)
        self.second = Convolution(inner, channels, second)
        nn.init.constant_(self.second.norm.weight, 0.3)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(maps + self.second(torch.relu(self.first(maps))))


def two_views(powers: Tensor, *, long_term_spectrum: bool) -> Tensor:
    """(batch, frames, bands) -> (batch, 2, bands, frames): logs and fifth roots, both blind to gain.

    The logs are mean-normalised in each band, which cancels the microphone. The roots play down the valleys that
    noise fills. A voice network that is left the long-term spectrum in them learns to recognise the channel.
    """
    roots = torch.exp(0.2 * torch.log(powers.transpose(1, 2) + 1e-20))
    roots = roots / roots.mean((1, 2), keepdim=True)
    logs = torch.log(roots + 0.1)
    if not long_term_spectrum:
        roots = roots / (roots.mean(2, keepdim=True) + 0.05)
    views = torch.stack([3 * (logs - logs.mean(2, keepdim=True)), 2 * (roots - 1)], 1)
    return views.contiguous(memory_format=torch.channels_last)


def fold_bands(maps: Tensor) -> Tensor:
    """(batch, channels, bands, time) -> (batch, bands * channels, 1, time)."""
    return maps.permute(0, 3, 2, 1).flatten(2).unsqueeze(1).permute(0, 3, 1, 2)
