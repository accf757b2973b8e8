"""Writes a rule file, laid out for the person who will edit it."""

from collections.abc import Iterable

import tomli_w

from earmark.fuzzy.files import RuleFile, Terms, Trapezoid


def to_toml(rules: RuleFile) -> str:
    lines = [
        "format = 1",
        f"members = [{', '.join(map(_string, rules.members))}]",
        "",
        "# A term is a triangle [start, peak, end] or a trapezoid [start, top from, top to, end].",
        *_variable("snr_db", rules.snr_db),
        *_variable("seconds", rules.seconds),
        *_variable("weight", rules.weight),
        *(["# Taken off the log odds of every name.", *_variable("caution", rules.caution)] if rules.caution else []),
        "# IF snr_db is ... AND seconds is ... THEN each member's weight is ...",
        "[rules]",
    ]
    cells = [f"{_key(level)}.{_key(length)}" for level, length in rules.rules]
    for cell, row in zip(cells, rules.rules.values(), strict=True):
        weights = ", ".join(
            f"{_key(member)} = {_string(term)}" for member, term in zip(rules.outputs, row, strict=True)
        )
        lines.append(f"{cell:{max(map(len, cells))}} = {{ {weights} }}")
    if rules.detect:
        lines += [
            "",
            "# What this noise sounds like to the condition estimator. `earmark tune` measures it.",
            "[detect]",
            f"mean = {_numbers(rules.detect.mean)}",
            f"spread = {_numbers(rules.detect.spread)}",
        ]
    return "\n".join(lines) + "\n"


def _variable(name: str, terms: Terms) -> list[str]:
    return [f"[{name}]", *(f"{_key(term)} = {shape(corners)}" for term, corners in terms.items()), ""]


def shape(corners: Trapezoid) -> str:
    """A term as it is written: three numbers for a triangle, or four."""
    a, b, c, d = corners
    return _numbers((a, b, d) if b == c else corners)


def _numbers(values: Iterable[float]) -> str:
    return f"[{', '.join(f'{value:.10g}' for value in values)}]"


def _key(text: str) -> str:
    return tomli_w.dumps({text: 0}).removesuffix(" = 0\n")


def _string(text: str) -> str:
    return tomli_w.dumps({"_": text}).removeprefix("_ = ").rstrip()
