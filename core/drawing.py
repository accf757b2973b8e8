"""What all of earmark's plots share. Nothing here needs a display."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_STYLE: Any = {
    "text.parse_math": False,  # a name may hold dollar signs
    "svg.fonttype": "none",  # the viewer's fonts know more scripts than ours
    "svg.hashsalt": "earmark",  # the same plot is the same bytes
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "savefig.dpi": 130,
}
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


@contextmanager
def canvas(width: float, height: float) -> Iterator[Figure]:
    """A figure of this size in inches. Save it before the block ends."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield Figure((width, height), layout="constrained")


def panels(figure: Figure, count: int, columns: int) -> list[Axes]:
    """This many axes with one vertical scale, row by row."""
    grid = figure.subplots(-(-count // columns), min(count, columns), sharey=True, squeeze=False).ravel()
    for spare in grid[count:]:
        spare.remove()
    return list(grid[:count])


def draw_rates(axes: Axes, steps: Sequence[float], rates: Mapping[str, Sequence[float]], fused: int = 1) -> None:
    """A line for each label, in percent. The first `fused` are drawn in black, and the members in colour."""
    styles = [{"color": "black", "linestyle": dashes, "zorder": 3} for dashes in ("-", "--")[:fused]]
    thin = [{"color": c, "marker": m, "linewidth": 1} for m in "s^vD" for c in COLOURS]
    for (label, shares), style in zip(rates.items(), cycle(styles + thin), strict=False):
        look: dict[str, Any] = {"marker": "o", "markersize": 3.5} | style
        axes.plot(steps, [100 * share for share in shares], label=label, clip_on=False, **look)
    axes.set_ylim(0, 100)
    axes.grid()


def add_legend(figure: Figure, axes: Axes) -> None:
    """Below the figure, for the lines of these axes."""
    lines = axes.get_lines()
    labels = [f" {line.get_label()}" for line in lines]  # matplotlib hides a label that starts with "_"
    across = max(1, int(14.5 * figure.get_figwidth() / (sum(map(len, labels)) / len(labels) + 10)))
    figure.legend(lines, labels, loc="outside lower center", ncols=across)
