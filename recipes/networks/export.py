"""From a network's weights to the ONNX file that its plugin runs."""

import re
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization
from torch import nn

from earmark.arrays import Array
from earmark.audio.entrance import read
from earmark.audio.voice import Voice
from earmark.plugins.networks.runtime import BANDS, mel_powers_of
from recipes.data import Data

_IN_EIGHT_BITS = re.compile("/(spectral|side|rooms|noise|attention.0|embedding.2)/")  # the logs and sums need more
_RANGE_SPEAKERS = 24


def export(network: nn.Module, path: Path) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            network.cpu().eval(),
            (torch.ones(2, 100, BANDS),),
            path,
            input_names=["powers"],
            dynamic_axes={"powers": {0: "batch", 1: "frames"}},
            opset_version=17,
            dynamo=False,
        )


class _Batches(quantization.CalibrationDataReader):
    def __init__(self, batches: Iterable[Array]) -> None:
        self._inputs = ({"powers": batch} for batch in batches)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._inputs, None)


def _typical_inputs(data: Data) -> Iterator[Array]:
    files = [sessions[0] for sessions in data.files("train").values()]
    for file in files[:: len(files) // _RANGE_SPEAKERS + 1]:
        voice = Voice(read(file))
        yield np.array([mel_powers_of(cut) for cut in voice.cuts(count=4) + voice.cuts(count=8, degraded=True)])


def export_in_eight_bits(network: nn.Module, data: Data, path: Path) -> None:
    """The ranges of the convolutions are those that the training speakers reach."""
    with tempfile.TemporaryDirectory() as folder:
        export(network, folded := Path(folder, "network.onnx"))
        quantization.quant_pre_process(folded, folded, skip_symbolic_shape=True)
        nodes = [node for node in onnx.load(folded).graph.node if node.op_type in ("Conv", "Relu", "Add")]
        quantization.quantize_static(
            folded,
            path,
            _Batches(_typical_inputs(data)),
            nodes_to_quantize=[node.name for node in nodes if _IN_EIGHT_BITS.search(node.name)],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # or sums overflow on x86 processors without VNNI
        )
