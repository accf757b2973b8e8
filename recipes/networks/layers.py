"""Building blocks of our networks. Maps are (batch, channels, bands, time), channels last in memory."""

import torch
from torch import Tensor, nn
from torch.nn import functional

Pair = tuple[int, int]  # (frequency, time)


class Convolution(nn.Module):
    """Convolution and batch norm. The kernel is kept as a matrix, which is what Muon updates."""

    def __init__(
        self, inputs: int, outputs: int, kernel: Pair = (1, 1), stride: Pair = (1, 1), gap: int = 1, groups: int = 1
    ) -> None:
        super().__init__()
        self.shape, self.stride, self.gap, self.groups = (outputs, *kernel, inputs // groups), stride, gap, groups
        self.padding = (kernel[0] // 2, gap * (kernel[1] // 2))
        fan_in = inputs // groups * kernel[0] * kernel[1]
        self.matrix = nn.Parameter(torch.randn(outputs, fan_in) / fan_in**0.5)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        kernel = self.matrix.view(self.shape).permute(0, 3, 1, 2)
        maps = functional.conv2d(maps, kernel, None, self.stride, self.padding, (1, self.gap), self.groups)
        return self.norm.forward(maps)


class Residual(nn.Module):
    def __init__(self, channels: int, inner: int, first: Pair, second: Pair, gap: int = 1) -> None:
        super().__init__()
        self.first = Convolution(channels, inner, first, gap=gap)
        self.second = Convolution(inner, channels, second)
        nn.init.constant_(self.second.norm.weight, 0.3)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(maps + self.branch(maps))

    def branch(self, maps: Tensor) -> Tensor:
        return self.second(torch.relu(self.first(maps)))


def fifth_roots(powers: Tensor) -> Tensor:
    """(batch, frames, bands) -> (batch, 1, bands, frames), with a mean of one. They play down what noise fills."""
    roots = torch.exp(0.2 * torch.log(powers[:, None].transpose(2, 3) + 1e-20))
    return roots / roots.mean((2, 3), keepdim=True)


def two_views(roots: Tensor, *, long_term_spectrum: bool) -> Tensor:
    """(batch, 1, bands, frames) -> (batch, 2, bands, frames): logs, and the roots themselves.

    The logs are mean-normalised in each band, which cancels the microphone. A voice network that is left the
    long-term spectrum in the roots learns to recognise the channel.
    """
    logs = torch.log(roots + 0.1)
    if not long_term_spectrum:
        roots = roots / (roots.mean(3, keepdim=True) + 0.05)
    views = torch.cat([3 * (logs - logs.mean(3, keepdim=True)), 2 * (roots - 1)], 1)
    return views.contiguous(memory_format=torch.channels_last)
