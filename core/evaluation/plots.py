"""The report's plots, each as SVG."""

import io
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from earmark.drawing import add_legend, canvas, draw_rates, panels
from earmark.evaluation.summary import Accuracy, MatchCurves, OperatingPoint, Tradeoff

_COLUMNS = 3
_FUSION = "fusion "  # with a space, so that a member called "fusion" keeps its own line
_DET_TICKS = np.array([0.1, 0.5, 2, 5, 10, 20, 40, 60, 80, 95])  # percent


def _svg(figure: Figure) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def rate_against(part: str, accuracy: Sequence[Accuracy]) -> bytes | None:
    """The rank-1 rate against "snr_db" or "seconds", with a panel for each noise. None if that never varied."""
    other, label = {"snr_db": ("seconds", "SNR (dB)"), "seconds": ("snr_db", "length (s)")}[part]
    by_noise: dict[str | None, list[Accuracy]] = defaultdict(list)
    for row in accuracy:
        if getattr(row.condition, part) is not None and getattr(row.condition, other) is None:
            by_noise[row.condition.noise].append(row)
    curves = {noise: rows for noise, rows in by_noise.items() if len(rows) > 1 and (noise or len(by_noise) == 1)}
    if not curves:
        return None
    columns = 2 if len(curves) == 4 else min(len(curves), _COLUMNS)
    with canvas(1.8 + 2.7 * columns, 0.6 + 2.8 * -(-len(curves) // columns)) as figure:
        for axes, (noise, rows) in zip(grid := panels(figure, len(curves), columns), curves.items(), strict=True):
            steps, fusion = [getattr(row.condition, part) for row in rows], [row.fusion.rank_1 for row in rows]
            members = {member: [row.members[member].rank_1.value for row in rows] for member in rows[0].members}
            draw_rates(axes, steps, {_FUSION: [each.value for each in fusion]} | members)
            low, high = 100 * np.array([(each.low, each.high) for each in fusion]).T
            axes.fill_between(steps, low, high, color="black", alpha=0.1, linewidth=0)
            axes.set(title=noise or "", xlabel=label)
        for axes in grid[::columns]:
            axes.set_ylabel("rank-1 rate (%)")
        add_legend(figure, grid[0])
        return _svg(figure)


def match_curves(curves: MatchCurves) -> bytes:
    with canvas(4.6, 4.2) as figure:
        axes = figure.subplots()
        draw_rates(axes, range(1, len(curves.fusion) + 1), {_FUSION: curves.fusion} | curves.members)
        lowest = min(curve[0] for curve in (curves.fusion, *curves.members.values()))
        axes.set(xlabel="rank", ylabel="speaker within this rank (%)", ylim=(max(0, 100 * lowest - 10), 100))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        add_legend(figure, axes)
        return _svg(figure)


def det_curve(tradeoff: Tradeoff, as_set: OperatingPoint) -> bytes:
    """On normal-deviate axes. These have no zero, so a rate beyond the outer ticks is drawn at the edge."""

    def deviates(shares: Sequence[float]) -> Sequence[float]:
        return ndtri(np.clip(shares, _DET_TICKS[0] / 100, _DET_TICKS[-1] / 100))

    with canvas(4.6, 4.2) as figure:
        axes, ticks = figure.subplots(), ndtri(_DET_TICKS / 100)
        curve = deviates(tradeoff.strangers_let_in), deviates(tradeoff.turned_away)
        axes.plot(*curve, color="black", label="every threshold", clip_on=False, zorder=3)
        if as_set.strangers_let_in and as_set.turned_away:
            point = deviates([as_set.strangers_let_in.value]), deviates([as_set.turned_away.value])
            axes.plot(*point, "o", color="#d55e00", label="as set", clip_on=False, zorder=4)
        axes.set(xlabel="strangers let in (%)", ylabel="enrolled people turned away (%)")
        axes.set(xlim=ticks[[0, -1]], ylim=ticks[[0, -1]])
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_ticks(ticks, [f"{tick:g}" for tick in _DET_TICKS])
        axes.grid()
        add_legend(figure, axes)
        return _svg(figure)
