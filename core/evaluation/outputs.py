"""The findings of an evaluation as JSON, as a page and as a table."""

import csv
import io
import os
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from earmark.documents import StrPath, user_path, write_file
from earmark.errors import ArgumentError
from earmark.evaluation.findings import Findings
from earmark.evaluation.plan import Condition
from earmark.names import to_cell

_COLUMNS = "system", "file", "speaker", "enrolled", *Condition._fields, "best", "named", "confidence", "rank"
_EARLIER_RESULT = re.compile(rf"{','.join(_COLUMNS)}|<!doctype html>.*default-src 'none'; img-src data:;", re.DOTALL)


class Evaluation(Findings):
    def to_dict(self) -> dict[str, Any]:
        """The JSON-ready form, with the number of trials in place of the trials."""
        return _with_named_conditions(asdict(replace(self, trials=[]))) | {"trials": len(self.trials)}

    def save_report(self, path: StrPath) -> None:
        """Write one HTML page that needs no other file."""
        from earmark.evaluation.page import page  # matplotlib is slow to load

        write_file(output_path(path), page(self).encode(errors="replace"))

    def save_csv(self, path: StrPath) -> None:
        """Write a row for each trial of each system."""
        table = csv.writer(text := io.StringIO())
        table.writerow(_COLUMNS)
        enrolled = set(self.speakers)
        for trial in self.trials:
            for system, answer in zip(self.systems, trial.answers, strict=True):
                known = trial.speaker in enrolled
                cells = [system.label, str(trial.file), trial.speaker, known, *trial.condition, answer.best]
                cells += [answer.named, round(answer.confidence, 4), answer.ranks[0] if known and answer.best else None]
                table.writerow(to_cell(cell) if isinstance(cell, str) else cell for cell in cells)
        content = text.getvalue().encode("utf-8-sig", "replace")  # the mark tells Excel the encoding
        write_file(output_path(path), content)


def output_path(path: StrPath) -> Path:
    """Where a result may be written. It replaces an earlier page or table of trials, and no other file."""
    if (path := user_path(path)).is_file() and os.access(path, os.R_OK):
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            if (start := file.read(400)) and not _EARLIER_RESULT.match(start):
                raise ArgumentError(f"{path} is no earlier result, and would be lost; name a new file to write")
    return path


def _with_named_conditions(value: Any) -> Any:
    if isinstance(value, Condition):
        return value._asdict()
    if isinstance(value, dict):
        return {key: _with_named_conditions(each) for key, each in value.items()}
    return list(map(_with_named_conditions, value)) if isinstance(value, list) else value
