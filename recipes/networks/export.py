"""Our networks as ONNX files: in full, to go on training from, and in 8 bits, to run."""

import re
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

import onnx
import torch
from onnxruntime import quantization
from torch import nn

from earmark.arrays import Array
from earmark.plugins.networks.runtime import BANDS

_IN_EIGHT_BITS = re.compile("/spectral/|/temporal/|/attention.0/")  # the input's logs and the pooling need more


def export(network: nn.Module, path: Path) -> None:
    """Write ONNX with nothing folded, so that `load_exported` finds every weight under its name."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            network.cpu().eval(),
            (torch.ones(2, 100, BANDS),),
            path,
            input_names=["powers"],
            dynamic_axes={"powers": {0: "batch", 1: "frames"}},
            do_constant_folding=False,
            opset_version=17,
            dynamo=False,
        )


def load_exported(network: nn.Module, path: Path) -> nn.Module:
    tensors = onnx.load(path).graph.initializer
    weights = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in tensors}
    network.load_state_dict(network.state_dict() | weights)
    return network


class _Batches(quantization.CalibrationDataReader):
    def __init__(self, batches: Iterable[Array]) -> None:
        self._inputs = ({"powers": batch} for batch in batches)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._inputs, None)


def quantise(network: nn.Module, batches: Iterable[Array], path: Path) -> None:
    """Write a voice network with 8-bit convolutions, whose ranges are those that `batches` of mel powers reach."""
    with tempfile.TemporaryDirectory() as folder:
        export(network, folded := Path(folder, "network.onnx"))
        quantization.quant_pre_process(folded, folded, skip_symbolic_shape=True)
        nodes = [node for node in onnx.load(folded).graph.node if node.op_type in ("Conv", "Relu", "Add")]
        quantization.quantize_static(
            folded,
            path,
            _Batches(batches),
            nodes_to_quantize=[node.name for node in nodes if _IN_EIGHT_BITS.search(node.name)],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # or sums overflow on x86 processors without VNNI
        )
