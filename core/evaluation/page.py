"""The report: one HTML page with no scripts and no other files. The template escapes all text."""

import base64
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import jinja2

from earmark.evaluation import plots, tables
from earmark.evaluation.findings import Findings
from earmark.evaluation.summary import Summary

_MATRIX_SPEAKERS = 40


def page(evaluation: Findings) -> str:
    template = jinja2.Template(
        files("earmark.evaluation").joinpath("report.html").read_text(encoding="utf-8"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    systems = zip(tables.headings(evaluation), evaluation.systems, strict=True)
    return template.render(
        title=f"Evaluation of {evaluation.gallery} on {evaluation.source}",
        overview=tables.overview(evaluation),
        doubts={"Clips skipped": list(evaluation.skipped.values()), "Warnings": evaluation.warnings},
        comparisons=tables.comparison_tables(evaluation),
        systems=[_section(evaluation, heading, system) for heading, system in systems],
    )


def _section(evaluation: Findings, heading: str, system: Summary) -> dict[str, Any]:
    narrow = [row for row in system.accuracy if not tables.is_broad(row.condition)]
    return {
        "heading": heading,
        "tables": tables.system_tables(evaluation, system),
        "narrow_tables": list(tables.accuracy_tables(narrow, evaluation.rank)),
        "plots": {caption: base64.b64encode(svg).decode() for caption, svg in _plots(system)},
        "matrix": _matrix(evaluation, system),
    }


def _plots(system: Summary) -> Iterator[tuple[str, bytes]]:
    if system.tradeoff:
        yield "Detection error trade-off (DET)", plots.det_curve(system.tradeoff, system.as_set)
    for part, name in (("snr_db", "SNR"), ("seconds", "length")):
        if svg := plots.rate_against(part, system.accuracy):
            yield f"Rank-1 rate against {name}, with the fusion's interval in grey", svg
    if system.match_curves:
        yield "Cumulative match curves", plots.match_curves(system.match_curves)


def _matrix(evaluation: Findings, system: Summary) -> dict[str, Any]:
    counts = {(cell.speaker, cell.taken_for): cell.trials for cell in system.confusions}
    totals, mix_ups = tables.trials_by_speaker(system), Counter[str | None]()
    for (speaker, taken_for), count in counts.items():
        if taken_for not in (speaker, None):
            mix_ups.update({speaker: count, taken_for: count})

    def shown(names: list[str]) -> list[str]:
        worst = set(sorted(names, key=lambda name: -mix_ups[name])[:_MATRIX_SPEAKERS])
        return [name for name in names if name in worst]

    def row(speaker: str) -> dict[str, Any]:
        right = None if speaker in strangers else speaker
        cells = [
            {"taken_for": column, "trials": counts.get((speaker, column)), "right": column == right}
            for column in (*enrolled, None)
        ]
        return {"speaker": speaker, "stranger": right is None, "trials": totals[speaker], "cells": cells}

    enrolled, strangers = shown(evaluation.speakers), shown(evaluation.strangers)
    cut = max(len(evaluation.speakers), len(evaluation.strangers)) > _MATRIX_SPEAKERS
    rows = [row(speaker) for speaker in enrolled + strangers if speaker in totals]
    return {"columns": enrolled, "rows": rows, "cut_to": _MATRIX_SPEAKERS if cut else None}
