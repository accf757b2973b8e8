"""The plugin under test, and what its checks share."""

import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import count
from types import FrameType
from typing import Any

import numpy as np

from earmark.arrays import Array, Arrays, from_bytes, to_bytes
from earmark.audio.clip import Clip
from earmark.config.parts import Part
from earmark.documents import validate
from earmark.errors import ConfigError
from earmark.plugin.contracts import Feature, Gate, Learner, Plugin
from earmark.plugin.guard import blame
from earmark.plugin.registry import build_options
from earmark.testing.sounds import voices


class Harmonics(Feature):
    """What classifiers are tested on: the spectrum from 60 to 560 Hz, where synthetic voices differ most."""

    name = "harmonics"

    def extract(self, clip: Clip) -> Array:
        return np.cbrt(clip.spectrum[:, 2:18])


class MeanHarmonics(Harmonics):
    name = "mean-harmonics"
    output = "vector"

    def extract(self, clip: Clip) -> Array:
        return super().extract(clip).mean(0)


_MOST_PAUSES = 1000


class Subject[P: Plugin]:
    """A plugin class, with the options to make it with and, for a classifier or gate, the feature that it reads."""

    def __init__(
        self, plugin: type[P], options: Mapping[str, object] | None = None, feature: Feature | None = None
    ) -> None:
        self.plugin, self.options, self._feature = plugin, dict(options or {}), feature

    def new(self) -> P:
        plugin: Any = self.plugin
        build_options(plugin)
        arguments: list[object] = [validate(plugin.Options, self.options, f"{plugin.name}: options.", ConfigError)]
        if issubclass(plugin, Learner):
            arguments.insert(0, self._feature or (Harmonics() if "frames" in plugin.accepts else MeanHarmonics()))
        with blame(f"{plugin.kind} {plugin.name!r}"):
            return plugin(*arguments)

    @cached_property
    def background(self) -> Arrays:
        """What a classifier or gate learns from the synthetic voices, as it comes back from storage."""
        learner: Any = self.new()
        return stored(Part(learner).train(voices(getattr(learner, "groups", Gate.groups))))


def stored(arrays: Arrays) -> Arrays:
    return from_bytes(to_bytes(arrays))


def assert_close(some: Array, others: Array, fault: str) -> None:
    """Equal, but for what the order of float32 sums can change."""
    alike = some.shape == others.shape and np.allclose(
        some, others, rtol=1e-3, atol=1e-4 * np.abs(others).max(initial=0)
    )
    assert alike, fault


def assert_thread_safe[T](call: Callable[[T], Array], inputs: Sequence[T]) -> None:
    alone = [call(each) for each in inputs]
    with ThreadPoolExecutor(len(inputs), initializer=_give_way_within_plugins) as threads:
        together = list(threads.map(call, [*inputs] * 3))
    for got, expected in zip(together, alone * 3, strict=True):
        assert_close(got, expected, "threads disturb one another; keep nothing about a clip on `self`")


def _give_way_within_plugins() -> None:
    """Pauses this thread at each line of a plugin's methods. A quick call would end before another thread began."""
    lines = count()

    def trace(frame: FrameType, *_: object) -> Any:
        if not isinstance(frame.f_locals.get("self"), Plugin) or next(lines) > _MOST_PAUSES:
            return None
        time.sleep(1e-4)
        return trace

    sys.settrace(trace)
