"""Running networks without torch, and the input that ours share."""

import hashlib
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import batched, groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from earmark import Clip
from earmark.arrays import Array
from earmark.plugins.features.filterbanks import mel_filterbank

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

BANDS = 80
FRAMES_PER_STEP = 4  # of the scene network
CLEAN_SNR_DB = 30.0  # the scene network tells no higher ratios apart
NETWORKS = Path(__file__).parents[1] / "trained/networks"
_MEL_RUNS = 32, 56, 72  # the bands at which they begin
_BATCH_FRAMES = 800  # more at once no longer fit in the processor's cache


def mel_powers(spectrum: Array) -> Array:
    return np.concatenate([spectrum[..., bins] @ weights for bins, weights in _mel_blocks()], -1)


@cache
def _mel_blocks() -> list[tuple[slice, Array]]:
    """The filterbank is nearly all zeros, so it is cut into runs of bands, each with only the bins that it covers."""
    runs = np.split(mel_filterbank(bands=BANDS, low_hz=40, high_hz=7600), _MEL_RUNS, axis=1)
    spans = (slice(covered[0], covered[-1] + 1) for covered in (run.any(1).nonzero()[0].tolist() for run in runs))
    return [(bins, run[bins].copy()) for bins, run in zip(spans, runs, strict=True)]


def mel_powers_of(clip: Clip) -> Array:
    """Computed once, for the scene network and the voice networks."""
    if mel_powers not in clip.features:
        clip.features[mel_powers] = mel_powers(clip.spectrum)
    return clip.features[mel_powers]


class Network:
    """An ONNX file with one input, loaded at first use. It may be run from several threads."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def digest(self) -> str:
        """Of the file, and of any beside it in which exporters keep the weights."""
        weights = (Path(f"{self.path}{suffix}") for suffix in (".data", "_data"))
        return "".join(map(file_digest, [self.path, *filter(Path.is_file, weights)]))

    @cached_property
    def session(self) -> InferenceSession:
        return _session(self.path, self.digest)

    @cached_property
    def input_name(self) -> str:
        return self.session.get_inputs()[0].name

    def __call__(self, example: Array) -> Array:
        """The first output for one example, neither with a batch axis."""
        return self.session.run(None, {self.input_name: example[None]})[0][0]

    def batch(self, examples: Sequence[Array]) -> list[Array]:
        """The same for each example. Those of one length are run together."""
        outputs: dict[int, Array] = {}
        by_length = sorted(range(len(examples)), key=lambda at: len(examples[at]))
        for length, alike in groupby(by_length, lambda at: len(examples[at])):
            for places in batched(alike, 1 + _BATCH_FRAMES // length, strict=False):
                stacked = np.array([examples[at] for at in places])
                outputs.update(zip(places, self.session.run(None, {self.input_name: stacked})[0], strict=True))
        return [outputs[at] for at in range(len(examples))]


def file_digest(path: Path) -> str:
    """The hash of a file, which is read again only if it has changed."""
    status = path.stat()
    return _digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _digest(path: Path, *state: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _session(path: Path, digest: str) -> InferenceSession:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that imported it before earmark
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # on short clips more threads cost more than they save
    options.log_severity_level = 4  # faults arrive as exceptions
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def windows(frames: Array, longest: int) -> list[Array]:
    """Nearly equal stretches of at most about `longest` frames, each starting on a step of the scene network."""
    count = -(-len(frames) // longest)
    size = -(-len(frames) // (count * FRAMES_PER_STEP)) * FRAMES_PER_STEP
    return [frames[start : start + size] for start in range(0, len(frames), size)]
