"""A picture of a rule set: for each file, its membership functions and each member's weight surface."""

import io
from collections.abc import Mapping
from itertools import cycle
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import SubFigure

from earmark.documents import write_file
from earmark.drawing import COLOURS, canvas
from earmark.errors import ConfigError, choices
from earmark.fuzzy.files import CAUTION, RuleFile, Terms, knots
from earmark.fuzzy.inference import Mamdani

_FORMATS = (".png", ".svg", ".pdf")
_VARIABLES = 3


def plot_rules(files: Mapping[str, RuleFile], path: Path) -> None:
    if (suffix := path.suffix.casefold()) not in _FORMATS:
        raise ConfigError(f"{path}: its ending names no picture format; choose from {choices(_FORMATS)}")
    columns = _VARIABLES + max(len(rules.outputs) for rules in files.values())
    with canvas(2.9 * columns, 2.7 * len(files)) as figure:
        for row, (noise, rules) in zip(figure.subfigures(len(files), squeeze=False)[:, 0], files.items(), strict=True):
            row.suptitle(noise, x=0.005, ha="left", fontweight="bold")
            _draw_file(row, rules, columns)
        figure.savefig(picture := io.BytesIO(), format=suffix[1:], dpi=100)
    write_file(path, picture.getvalue())


def _draw_file(row: SubFigure, rules: RuleFile, columns: int) -> None:
    panels = [row.add_subplot(1, columns, 1 + place) for place in range(_VARIABLES + len(rules.outputs))]
    variables = {"SNR (dB)": rules.snr_db, "seconds of speech": rules.seconds, "weight": rules.weight}
    for axes, (label, terms) in zip(panels, variables.items(), strict=False):
        _draw_terms(axes, label, terms)
    panels[0].set_ylabel("membership")
    surface = Mamdani(rules).surface()
    for axes, output, values in zip(panels[_VARIABLES:], rules.outputs, surface["outputs"].T, strict=True):
        low, high = (0, 1) if output in rules.members else (knots(rules.caution)[0], knots(rules.caution)[-1])
        grid = surface["snr_db"], surface["seconds"]
        mesh = axes.pcolormesh(*grid, values, vmin=low, vmax=high, shading="gouraud", rasterized=True)
        axes.set(title=output, xlabel="SNR (dB)", ylabel="seconds of speech")
        if output in (rules.members[-1], CAUTION):
            row.colorbar(mesh, ax=axes, label="weight" if output in rules.members else CAUTION)


def _draw_terms(axes: Axes, label: str, terms: Terms) -> None:
    for (term, corners), colour in zip(terms.items(), cycle(COLOURS), strict=False):
        axes.fill(corners, (0, 1, 1, 0), facecolor=(colour, 0.15), edgecolor=colour)
        axes.text(
            (corners[1] + corners[2]) / 2, 1.03, term, color=colour, fontsize=8, rotation=35, rotation_mode="anchor"
        )
    axes.set(xlabel=label, xlim=(knots(terms)[0], knots(terms)[-1]), ylim=(0, 1.3), yticks=(0, 0.5, 1))
