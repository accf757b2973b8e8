"""How long jobs report their progress."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

Progress = Callable[[Sequence[Any], str], Iterable[Any]]
"""Given the steps of a stage and its description, yields those steps. `rich.progress.track` is one."""


def silent(steps: Sequence[Any], description: str) -> Iterable[Any]:
    return steps
