"""Pretrained speaker embeddings in ONNX, with the interface of WeSpeaker and 3D-Speaker."""

from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

import earmark
from earmark import Clip, ConfigError, Feature
from earmark.arrays import Array, mean_direction
from earmark.plugin.guard import in_one_line
from earmark.plugins.features.kaldi import kaldi_fbank
from earmark.plugins.features.model_files import ModelName, Subfolder, find_model
from earmark.plugins.networks.runtime import Network, windows

_LONGEST_FRAMES = 600  # a network's memory grows with its input
_SHORTEST_FRAMES = 30  # its strides leave nothing to pool of less


class OnnxEmbedding(Feature):
    """A pretrained model that takes (batch, frames, bands) Kaldi filterbanks and gives a vector."""

    name = "onnx-embedding"
    output = "vector"

    class Options(earmark.Options):
        model: ModelName = Field(description="an ONNX file, a folder that holds one, or a Hugging Face id")
        subfolder: Subfolder = ""
        bands: int = Field(80, ge=16, le=128, description="mel bands that the model takes")
        window: Literal["hamming", "povey"] = Field("hamming", description="WeSpeaker's is hamming, 3D-Speaker's povey")

    def _file(self, *, download: bool = False) -> Path:
        return find_model(self.options.model, "*.onnx", self.options.subfolder, download=download)

    def fetch(self) -> None:
        """Also tries the model, so that a gallery is never made with one that cannot run."""
        self._tried(Network(self._file(download=True)))

    def _tried(self, network: Network) -> Network:
        path, bands = network.path, self.options.bands
        try:
            embedding = network(np.zeros((_SHORTEST_FRAMES, bands), np.float32))
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise ConfigError(
                f"model: {path} is not an ONNX model of (batch, frames, {bands}) filterbanks; "
                f"check the file, and `bands` ({in_one_line(error)})"
            ) from error
        if embedding.ndim != 1:
            raise ConfigError(f"model: {path} gives shape {embedding.shape}, not a vector; choose a speaker embedding")
        return network

    @cached_property
    def _untried(self) -> Network:
        return Network(self._file())

    @cached_property
    def network(self) -> Network:
        return self._tried(self._untried)

    def fingerprint(self) -> str:
        return self._untried.digest + self.options.model_dump_json(exclude={"model", "subfolder"})

    def extract(self, clip: Clip) -> Array:
        # The scale only matters beside Kaldi's floor; this one is that of 16-bit speech.
        frames = kaldi_fbank(3000 * clip.samples, bands=self.options.bands, window=self.options.window)
        frames = np.resize(frames, (max(len(frames), _SHORTEST_FRAMES), frames.shape[1]))
        embeddings = [self.network(each - each.mean(0)) for each in windows(frames, _LONGEST_FRAMES)]
        return mean_direction(embeddings)
