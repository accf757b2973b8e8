"""The training loop of every network: seeded, and resumable from a checkpoint."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from earmark.arrays import Array

LEARNING_RATE = 3e-3
WEIGHT_DECAY = 0.1
SAVE_EVERY = 250


class Examples(Protocol):
    seed: int

    def __getitem__(self, step: int) -> tuple[Array, Array]: ...


class Trainer:
    """Muon on the kernels and AdamW on the rest, in bfloat16, with a running average of the weights."""

    def __init__(self, network: nn.Module, loss: nn.Module, examples: Examples, checkpoint: Path) -> None:
        self.examples, self.checkpoint, self.step = examples, checkpoint, 0
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network, self.loss = network.to(self.device), loss.to(self.device)
        self.average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.998), use_buffers=True)
        named = [*network.named_parameters(), *loss.named_parameters()]
        kernels = [weights for name, weights in named if name.endswith("matrix")]
        others = [weights for name, weights in named if not name.endswith("matrix")]
        self.muon = torch.optim.Muon(kernels, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw")
        self.adam = torch.optim.AdamW(others, weight_decay=WEIGHT_DECAY / 2, fused=True)
        self.parts: dict[str, Any] = {
            name: getattr(self, name) for name in ("network", "loss", "average", "muon", "adam")
        }
        if checkpoint.exists():
            saved = torch.load(checkpoint, map_location=self.device, weights_only=True)
            self.step = saved["step"]
            for name, part in self.parts.items():
                part.load_state_dict(saved[name])

    def run(self, steps: int) -> Iterator[float]:
        """Train up to step `steps`, yielding each step's loss."""
        while self.step < steps:
            inputs, targets = (torch.from_numpy(array).to(self.device) for array in self.examples[self.step])
            torch.manual_seed(self.examples.seed + self.step)  # dropout repeats after a resume
            with torch.autocast(self.device.type, torch.bfloat16):
                outputs = self.network(inputs)
            loss = self.loss(outputs, targets, self.step)
            loss.backward()
            # Warm up, hold, then fall to nothing over the last 60%.
            rate = LEARNING_RATE * min((self.step + 1) / 200, 1, (steps - self.step) / (0.6 * steps))
            for optimiser in (self.muon, self.adam):
                optimiser.param_groups[0]["lr"] = rate
                optimiser.step()
                optimiser.zero_grad()
            self.average.update_parameters(self.network)
            self.step += 1
            if self.step % SAVE_EVERY == 0 or self.step == steps:
                self._save()
            yield loss.item()

    def _save(self) -> None:
        partial = self.checkpoint.with_suffix(".partial")
        torch.save({"step": self.step} | {name: part.state_dict() for name, part in self.parts.items()}, partial)
        partial.replace(self.checkpoint)
