"""Trains a network that ships: `python -m earmark.plugins.networks NETWORK DATA`. Needs earmark[train].

DATA holds `background/` (a folder per speaker), `noise/train/` and `rooms/train/`. Run the command
again to resume from its checkpoint, and `python -m earmark.plugins.refit DATA` when it has finished.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn

from earmark.plugins.networks.export import export, load_exported, quantise
from earmark.plugins.networks.runtime import TRAINED
from earmark.plugins.networks.scene import SceneLoss, SceneNetwork
from earmark.plugins.networks.scene_examples import SceneExamples
from earmark.plugins.networks.trainer import SAVE_EVERY, Examples, Trainer
from earmark.plugins.networks.voice import Committee, MarginSoftmax, resnet, tdnn
from earmark.plugins.networks.voice_examples import VoiceExamples, without_pauses
from earmark.plugins.refit import read_data

VOICES = {"voice-tdnn": tdnn, "voice-resnet": resnet}
STEPS = {"voice-tdnn": 18_000, "voice-resnet": 10_000, "scene": 26_000}
IN_FULL = {name: Path(__file__).parent / f"weights/{name}.onnx" for name in VOICES} | {"scene": TRAINED / "scene.onnx"}


def assemble(name: str, data: Path, seed: int) -> tuple[nn.Module, nn.Module, Examples]:
    """The untrained network, its loss and its examples, which leave out the speakers that calibrate."""
    corpus, noises, rooms = read_data(data)
    spoken = [[each / np.abs(each).max() for each in corpus.recordings[speaker]] for speaker in corpus.teachers]
    torch.manual_seed(seed)
    if name == "scene":
        voices = [np.concatenate(recordings) for recordings in spoken]
        return SceneNetwork(), SceneLoss(), SceneExamples(voices, list(noises.values()), rooms, seed)
    voices = [np.concatenate([without_pauses(each) for each in recordings]) for recordings in spoken]
    examples = VoiceExamples(voices, list(noises.values()), rooms, seed)
    return VOICES[name](), MarginSoftmax(len(examples.classes)), examples


def join_voices(examples: Examples, path: Path) -> None:
    """Write what the `voice` feature runs: every voice network in one file, in 8 bits."""
    committee = Committee(load_exported(make(), IN_FULL[name]) for name, make in VOICES.items())
    quantise(committee, (examples[step][0][:32] for step in range(16)), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=STEPS)
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int, help=f"default: {STEPS}")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--checkpoint", type=Path, help="default: NETWORK.pt")
    parser.add_argument("--start", type=Path, help="an exported network, such as the shipped one, to go on from")
    parser.add_argument("--out", type=Path, help="for the full weights, in place of the files that ship")
    arguments = parser.parse_args()

    name, losses = arguments.network, []
    network, loss, examples = assemble(name, arguments.data, arguments.seed)
    if arguments.start:
        load_exported(network, arguments.start)
    trainer = Trainer(network, loss, examples, arguments.checkpoint or Path(f"{name}.pt"))
    for value in trainer.run(arguments.steps or STEPS[name]):
        losses.append(value)
        if trainer.step % SAVE_EVERY == 0:
            print(f"step {trainer.step}: loss {np.mean(losses[-SAVE_EVERY:]):.3f}", flush=True)
    export(trainer.average.module, arguments.out or IN_FULL[name])
    if name in VOICES and not arguments.out:
        join_voices(examples, TRAINED / "voice.onnx")


if __name__ == "__main__":
    main()
