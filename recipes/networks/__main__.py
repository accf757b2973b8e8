"""Trains a shipped network for one more stage: `python -m recipes.networks NETWORK DATA --minutes N`.

It goes on from `recipes/weights/NETWORK.safetensors`, writes that file anew, and exports what the plugins run.
Afterwards, `python -m recipes.refit DATA` fits all that depends on the network.
"""

import argparse
import copy
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from earmark.plugins.features.voice import WIDTH
from earmark.plugins.networks import runtime
from earmark.plugins.networks.novelty import RESIDUALS
from recipes.data import Data
from recipes.networks.export import export, export_in_eight_bits
from recipes.networks.nuisance import with_nuisance
from recipes.networks.pruning import prune
from recipes.networks.residuals import fit_residuals
from recipes.networks.scene import SceneLoss, SceneNetwork
from recipes.networks.scene_examples import SceneExamples
from recipes.networks.sessions import read_sessions
from recipes.networks.trainer import Examples, Stage, Trainer, mixed_precision
from recipes.networks.voice import HEADS, TEACHER, WIDE, VoiceNetwork
from recipes.networks.voice_examples import BATCH, ROOMS, SPEEDS, VoiceExamples
from recipes.networks.voice_losses import Imitation, VoiceLoss

WEIGHTS = Path(__file__).parents[1] / "weights"
NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "voice": VoiceNetwork,
    "wide": partial(VoiceNetwork, WIDE),
    "teacher": partial(VoiceNetwork, TEACHER),
    "scene": SceneNetwork,
}
_SESSIONS = Path("build/recipes/sessions.safetensors")
_SAVE_EVERY = 250  # steps
_PRUNING_BATCHES = 24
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


def loaded(name: str, path: Path) -> nn.Module:
    (network := NETWORKS[name]()).load_state_dict(load_file(path))
    return network


def save(network: nn.Module, path: Path) -> None:
    weights = {key: each.half() if each.dim() > 1 else each for key, each in network.state_dict().items()}
    save_file({key: each.cpu().contiguous() for key, each in weights.items()}, draft := path.with_suffix(".partial"))
    draft.replace(path)


def blend(network: nn.Module, earlier: dict[str, Tensor], share: float) -> None:
    """Go back this share of the way: between two networks that do equally well, there often lies a better one."""
    for key, weights in network.state_dict().items():
        if weights.is_floating_point():
            weights.lerp_(earlier[key].to(weights), share)


def course(network: nn.Module, data: Data, path: Path, arguments: argparse.Namespace) -> tuple[Trainer, Examples]:
    if not isinstance(network, VoiceNetwork):
        return Trainer(network, SceneLoss()), SceneExamples(data, arguments.seed)
    sessions = read_sessions(data, _SESSIONS)
    examples = VoiceExamples(sessions, data, arguments.seed, arguments.batch, arguments.workers or 1)
    if arguments.imitate:
        wide = cast(VoiceNetwork, loaded("wide", arguments.imitate))
        if not path.exists():
            prune(wide, network, [torch.from_numpy(examples[step][0]) for step in range(_PRUNING_BATCHES)])
        return Trainer(network, Imitation(class_centres(network, examples), wide), imitating=True), examples
    centres = class_centres(network, examples) if path.exists() else torch.randn(HEADS, examples.classes, WIDTH)
    return Trainer(network, VoiceLoss(centres, [loaded("teacher", each) for each in arguments.teachers])), examples


def train(trainer: Trainer, examples: Examples, stage: Stage, path: Path) -> nn.Module:
    """The running average of the weights, which is saved at `path` on the way."""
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
        np.savez(RESIDUALS, allow_pickle=False, **fit_residuals(speech, data))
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
    parser.add_argument("--teachers", type=Path, nargs="+", default=(), help="weights of `teacher`, to distil")
    parser.add_argument("--imitate", type=Path, help="weights of `wide`; a fresh `voice` is pruned from them")
    parser.add_argument("--batch", type=int, default=BATCH, help="one-second cuts in a step of a voice network")
    parser.add_argument("--workers", type=int, default=0, help="processes that make examples, to keep a GPU busy")
    arguments = parser.parse_args()
    if arguments.network in ("wide", "teacher") and not arguments.weights:
        parser.error(f"`{arguments.network}` does not ship, so give --weights")
    if arguments.minutes == arguments.steps == math.inf:
        parser.error("give --minutes or --steps")

    name, data = arguments.network, Data(arguments.data)
    torch.manual_seed(arguments.seed)
    path = arguments.weights or WEIGHTS / f"{name}.safetensors"
    network = loaded(name, path) if path.exists() else NETWORKS[name]()
    if arguments.steps:
        trainer, examples = course(network, data, path, arguments)
        earlier = copy.deepcopy(network.state_dict())
        stage = Stage(arguments.steps, arguments.minutes, arguments.learning_rate, arguments.workers)
        trained = train(trainer, examples, stage, path)
        blend(trained, earlier, arguments.keep)
        save(trained, path)
    if not arguments.weights:
        ship(loaded(name, path), data, runtime.NETWORKS / f"{name}.onnx")


if __name__ == "__main__":
    main()
