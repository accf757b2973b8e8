"""The training loop of every network: one stage, which goes on from given weights."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.overrides import TorchFunctionMode
from torch.utils.data import DataLoader

from earmark.arrays import Array

WEIGHT_DECAY = 0.1
_WARM_UP_STEPS = 150
# Batches differ in length and noise, which batch norm hides in training and cannot in use. So it stops learning here.
_NORMS_FIXED_FROM = 0.5


def _suits_bfloat16(device: str) -> bool:
    """On processors without AVX-512, torch's kernels for it are far slower than float32's."""
    return device != "cpu" or torch.backends.cpu.get_cpu_capability() == "AVX512"


def mixed_precision(device: str) -> torch.autocast:
    return torch.autocast(device, torch.bfloat16, _suits_bfloat16(device))


class ProductsInFloat32(TorchFunctionMode):
    """For Muon, which has no option for it, and would otherwise take nine tenths of a step on such a processor."""

    def __torch_function__(
        self, function: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if function in (torch.addmm, torch.Tensor.matmul):
            args = [matrix.float() for matrix in args]
        return function(*args, **kwargs or {})


class Examples(Protocol):
    def __getitem__(self, step: int) -> tuple[Array, Array]: ...


@dataclass(frozen=True)
class Stage:
    """It ends at whichever limit comes first, and the learning rate has fallen to nothing by then."""

    steps: float
    minutes: float
    learning_rate: float
    workers: int = 0
    """Processes that make the examples."""


class Trainer:
    """Muon on the kernels and AdamW on the rest. `average` is a running average of the weights.

    `loss` takes the network, a batch of inputs and their targets. `imitating` another network is a regression with
    endless examples, so it needs no dropout or weight decay, and AdamW alone does as well.
    """

    def __init__(self, network: nn.Module, loss: nn.Module, *, imitating: bool = False) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network, self.loss = network.to(self.device).train(not imitating), loss.to(self.device)
        self.average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.996), use_buffers=True)
        self._norms = [each for each in network.modules() if isinstance(each, nn.BatchNorm2d) and each.training]
        for norm in self._norms:
            norm.momentum = 0.01
        named = [each for each in (*network.named_parameters(), *loss.named_parameters()) if each[1].requires_grad]
        kernels = [weights for name, weights in named if name.endswith("matrix")]
        others = [weights for name, weights in named if not name.endswith("matrix")]
        self.optimisers: list[torch.optim.Optimizer] = (
            [torch.optim.AdamW(kernels + others, weight_decay=0, fused=True)]
            if imitating
            else [
                torch.optim.Muon(kernels, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
                torch.optim.AdamW(others, weight_decay=WEIGHT_DECAY / 2, fused=True),
            ]
        )

    def run(self, examples: Examples, stage: Stage) -> Iterator[float]:
        """Train, yielding each step's loss."""
        step, began, batches = 0, time.monotonic(), _batches(examples, stage.workers)
        while (done := max(step / stage.steps, (time.monotonic() - began) / 60 / stage.minutes)) < 1:
            for norm in self._norms:
                norm.train(done < _NORMS_FIXED_FROM)
            inputs, targets = (each.to(self.device, non_blocking=True) for each in next(batches))
            with mixed_precision(self.device.type):
                loss = self.loss(self.network, inputs, targets)
            loss.backward()
            step += 1
            for optimiser in self.optimisers:
                optimiser.param_groups[0]["lr"] = stage.learning_rate * min(step / _WARM_UP_STEPS, 1, (1 - done) / 0.7)
                with nullcontext() if _suits_bfloat16(self.device.type) else ProductsInFloat32():
                    optimiser.step()
                optimiser.zero_grad()
            self.average.update_parameters(self.network)
            yield loss.item()


def _batches(examples: Examples, workers: int) -> Iterator[list[torch.Tensor]]:
    """Forked workers share the speech, where others would each be sent a copy."""
    loader = DataLoader(
        examples,
        batch_size=None,
        sampler=itertools.count(),
        num_workers=workers,
        pin_memory=torch.cuda.is_available(),
        multiprocessing_context="fork" if workers else None,
    )
    return iter(loader)
