"""Trains a shipped network for one more stage: `python -m recipes.networks NETWORK DATA --minutes N`.

It goes on from `recipes/weights/NETWORK.safetensors`, writes that file anew, and exports what the plugins run.
Afterwards, `python -m recipes.refit DATA` fits all that depends on the network.
"""

import argparse
import copy
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from earmark.plugins.features.voice import WIDTH
from earmark.plugins.networks import runtime
from recipes.data import Data
from recipes.networks.export import export, export_in_eight_bits
from recipes.networks.nuisance import with_nuisance
from recipes.networks.scene import SceneLoss, SceneNetwork
from recipes.networks.scene_examples import SceneExamples
from recipes.networks.sessions import read_sessions
from recipes.networks.trainer import Stage, Trainer, mixed_precision
from recipes.networks.voice import HEADS, MarginSoftmax, VoiceNetwork
from recipes.networks.voice_examples import ROOMS, SPEEDS, VoiceExamples

WEIGHTS = Path(__file__).parents[1] / "weights"
NETWORKS: dict[str, Callable[[], nn.Module]] = {"voice": VoiceNetwork, "scene": SceneNetwork}
_SESSIONS = Path("build/recipes/sessions.safetensors")
_SAVE_EVERY = 250  # steps
_CENTRE_CUTS = 2  # of each session at each speed


@torch.no_grad()
def class_centres(network: nn.Module, examples: VoiceExamples) -> Tensor:
    """Where the network puts each class now, so that a stage needs only the network's weights to go on."""
    network.eval()  # or batch norm takes away what a batch shares, such as its speed
    rng, centres = np.random.default_rng(examples.seed), torch.zeros(examples.classes, HEADS, WIDTH)
    for speed in list(range(len(SPEEDS))) * _CENTRE_CUTS:
        for start in range(0, len(examples.sessions), 32):
            sessions = examples.sessions[start : start + 32]
            powers, labels = examples.batch(sessions, np.full(len(sessions), speed), ROOMS, rng)
            with mixed_precision("cpu"):
                embeddings = network(torch.from_numpy(powers))
            centres.index_add_(0, torch.from_numpy(labels[:, 0]), functional.normalize(embeddings.float(), dim=2))
    return centres.transpose(0, 1).contiguous()


def save(network: nn.Module, path: Path) -> None:
    weights = {key: each.half() if each.dim() > 1 else each for key, each in network.state_dict().items()}
    save_file({key: each.cpu().contiguous() for key, each in weights.items()}, partial := path.with_suffix(".partial"))
    partial.replace(path)


def blend(network: nn.Module, earlier: dict[str, Tensor], share: float) -> None:
    """Go back this share of the way: between two networks that do equally well, there often lies a better one."""
    for key, weights in network.state_dict().items():
        if weights.is_floating_point():
            weights.lerp_(earlier[key].to(weights), share)


def train(network: nn.Module, data: Data, stage: Stage, seed: int, path: Path) -> nn.Module:
    """The running average of the weights, which is saved at `path` on the way."""
    examples: VoiceExamples | SceneExamples
    if isinstance(network, VoiceNetwork):
        examples = VoiceExamples(read_sessions(data, _SESSIONS), data, seed)
        trainer = Trainer(network, MarginSoftmax(class_centres(network, examples)))
    else:
        examples = SceneExamples(data, seed)
        trainer = Trainer(network, SceneLoss())
    losses = []
    for loss in trainer.run(examples, stage):
        losses.append(loss)
        if len(losses) % _SAVE_EVERY == 0:
            print(f"step {len(losses)}: loss {np.mean(losses[-_SAVE_EVERY:]):.3f}", flush=True)
            save(trainer.average.module, path)
    print(f"{len(losses)} steps")
    return trainer.average.module


def ship(network: nn.Module, data: Data, path: Path) -> None:
    if isinstance(network, VoiceNetwork):
        speech = [session.speech for session in read_sessions(data, _SESSIONS)]
        export_in_eight_bits(with_nuisance(network, speech, data), data, path)
    else:
        export(network, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("network", choices=NETWORKS)
    parser.add_argument("data", type=Path)
    parser.add_argument("--minutes", type=float, default=math.inf)
    parser.add_argument(
        "--steps", type=int, default=math.inf, help="in place of --minutes, for a run that repeats; 0 only exports"
    )
    parser.add_argument("--learning-rate", type=float, default=2e-3)
    parser.add_argument("--seed", type=int, default=0, help="give each stage its own")
    parser.add_argument("--keep", type=float, default=0, help="the share of the starting weights in the result")
    parser.add_argument("--weights", type=Path, help="in place of the shipped ones; a missing file starts afresh")
    arguments = parser.parse_args()
    if arguments.minutes == arguments.steps == math.inf:
        parser.error("give --minutes or --steps")

    name, data, seed = arguments.network, Data(arguments.data), arguments.seed
    torch.manual_seed(seed)
    network, path = NETWORKS[name](), arguments.weights or WEIGHTS / f"{name}.safetensors"
    if path.exists():
        network.load_state_dict(load_file(path))
    if arguments.steps:
        earlier = copy.deepcopy(network.state_dict())
        trained = train(network, data, Stage(arguments.steps, arguments.minutes, arguments.learning_rate), seed, path)
        blend(trained, earlier, arguments.keep)
        save(trained, path)
    if not arguments.weights:
        network.load_state_dict(load_file(path))
        ship(network, data, runtime.NETWORKS / f"{name}.onnx")


if __name__ == "__main__":
    main()
