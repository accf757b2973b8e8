"""The report: one HTML page with no scripts and no other files. Text enters it only through `_tag`."""

import base64
from collections import Counter
from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files

from earmark.evaluation import plots, tables
from earmark.evaluation.findings import Evaluation
from earmark.evaluation.summary import Summary

_MATRIX_SPEAKERS = 40
_BLUE, _ORANGE = "86 180 233", "230 110 20"


class _Html(str):
    """Markup, as against text."""


def _tag(name: str, *children: str, **attributes: str) -> _Html:
    settings = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    content = "".join(child if isinstance(child, _Html) else escape(child) for child in children)
    return _Html(f"<{name}{settings}>" + ("" if name == "img" else f"{content}</{name}>"))


def page(evaluation: Evaluation) -> str:
    title = f"Evaluation of {evaluation.gallery} on {evaluation.source}"
    body = [_tag("h1", title), _tag("p", " ".join(tables.overview(evaluation)))]
    for heading, notes in (("Clips skipped", evaluation.skipped.values()), ("Warnings", evaluation.warnings)):
        if notes:
            summary, listed = _tag("summary", f"{heading}: {len(notes)}"), _tag("ul", *(_tag("li", n) for n in notes))
            body.append(_tag("details", summary, listed, class_="doubt", **{"open": ""} if len(notes) <= 5 else {}))
    if evaluation.comparison:
        body += _table(tables.comparison_table(evaluation))
    for heading, system in zip(tables.headings(evaluation), evaluation.systems, strict=True):
        body.append(_tag("section", _tag("h2", heading), *_section(evaluation, system)))
    head = files("earmark.evaluation").joinpath("head.html").read_text(encoding="utf-8")
    return f"{head}{_tag('title', title)}\n{_tag('body', *body)}\n</html>\n"


def _section(evaluation: Evaluation, system: Summary) -> Iterator[_Html]:
    *accuracy, naming, confused = tables.system_tables(evaluation, system)
    for table in accuracy:
        yield from _table(table)
    if narrow := [row for row in system.accuracy if not tables.is_broad(row.condition)]:
        parts = [part for table in tables.accuracy_tables(narrow, evaluation.rank) for part in _table(table)]
        yield _tag("details", _tag("summary", "Each combination of conditions"), *parts)
    for part, name in (("snr_db", "SNR"), ("seconds", "length")):
        if svg := plots.rate_against(part, system.accuracy):
            yield _figure(svg, f"Rank-1 rate against {name}, with the fusion's interval in grey")
    if system.match_curves:
        yield _figure(plots.match_curves(system.match_curves), "Cumulative match curves")
    if system.tradeoff:
        yield _figure(plots.det_curve(system.tradeoff, system.as_set), "Detection error trade-off (DET)")
    yield from (*_table(naming), *_table(confused), *_matrix(evaluation, system))


def _figure(svg: bytes, caption: str) -> _Html:
    image = _tag("img", src=f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}", alt=caption)
    return _tag("figure", _tag("figcaption", caption), image)


def _table(table: tables.Table) -> list[_Html]:
    rows = [_row(name, (_tag("td", cell) for cell in cells)) for name, *cells in table.rows]
    return [_tag("h3", table.title), *([_grid(table.header, rows, "figures")] if rows else [])]


def _row(name: str, cells: Iterable[_Html]) -> _Html:
    return _tag("tr", _tag("th", name, scope="row"), *cells)


def _grid(header: Iterable[str], rows: Iterable[_Html], kind: str) -> _Html:
    head = _tag("thead", _tag("tr", *(_tag("th", _tag("span", name), scope="col") for name in header)))
    return _tag("div", _tag("table", head, _tag("tbody", *rows), class_=kind), class_="scrolls")


def _matrix(evaluation: Evaluation, system: Summary) -> Iterator[_Html]:
    counts = {(cell.speaker, cell.taken_for): cell.trials for cell in system.confusions}
    totals, mix_ups = tables.trials_by_speaker(system), Counter[str | None]()
    for (speaker, taken_for), count in counts.items():
        if taken_for not in (speaker, None):
            mix_ups.update({speaker: count, taken_for: count})

    def shown(names: list[str]) -> list[str]:
        worst = set(sorted(names, key=lambda name: -mix_ups[name])[:_MATRIX_SPEAKERS])
        return [name for name in names if name in worst]

    def cell(speaker: str, taken_for: str | None) -> _Html:
        if not (count := counts.get((speaker, taken_for))):
            return _tag("td")
        right = taken_for == (None if speaker in evaluation.strangers else speaker)
        colour = f"rgb({_BLUE if right else _ORANGE} / {0.15 + 0.85 * count / totals[speaker]:.2f})"
        hint = f"{speaker} as {taken_for or 'nobody'}: {count} of {totals[speaker]}"
        return _tag("td", str(count), title=hint, style=f"background: {colour}")

    enrolled, strangers = shown(evaluation.speakers), shown(evaluation.strangers)
    labels = {name: name for name in enrolled if name in totals} | {name: f"{name} (stranger)" for name in strangers}
    rows = [_row(label, (cell(name, column) for column in (*enrolled, None))) for name, label in labels.items()]
    legend = (
        "Rows are speakers. Columns are the first candidate for an enrolled person, and the name given for a stranger."
    )
    if max(len(evaluation.speakers), len(evaluation.strangers)) > _MATRIX_SPEAKERS:
        legend += f" Of each kind, only the {_MATRIX_SPEAKERS} most confused are shown."
    yield from (_tag("h3", "Confusion matrix"), _tag("p", legend), _grid(["", *enrolled, "(nobody)"], rows, "matrix"))
