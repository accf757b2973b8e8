"""The findings of an evaluation as JSON, as a page and as a table."""

import csv
import io
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from earmark.documents import StrPath, write_file
from earmark.evaluation.findings import Findings
from earmark.evaluation.plan import Condition
from earmark.names import to_cell


class Evaluation(Findings):
    def to_dict(self) -> dict[str, Any]:
        """The JSON-ready form, with the number of trials in place of the trials."""
        return _with_named_conditions(asdict(replace(self, trials=[]))) | {"trials": len(self.trials)}

    def save_report(self, path: StrPath) -> None:
        """Write one HTML page that needs no other file."""
        from earmark.evaluation.page import page  # matplotlib is slow to load

        write_file(Path(path), page(self).encode(errors="replace"))

    def save_csv(self, path: StrPath) -> None:
        """Write a row for each trial of each system."""
        table = csv.writer(text := io.StringIO())
        table.writerow(
            ["system", "file", "speaker", "enrolled", *Condition._fields, "best", "named", "confidence", "rank"]
        )
        enrolled = set(self.speakers)
        for trial in self.trials:
            for system, answer in zip(self.systems, trial.answers, strict=True):
                known = trial.speaker in enrolled
                cells = [system.label, str(trial.file), trial.speaker, known, *trial.condition, answer.best]
                cells += [answer.named, round(answer.confidence, 4), answer.ranks[0] if known and answer.best else None]
                table.writerow(to_cell(cell) if isinstance(cell, str) else cell for cell in cells)
        write_file(Path(path), text.getvalue().encode("utf-8-sig", "replace"))  # the mark tells Excel the encoding


def _with_named_conditions(value: Any) -> Any:
    if isinstance(value, Condition):
        return value._asdict()
    if isinstance(value, dict):
        return {key: _with_named_conditions(each) for key, each in value.items()}
    return list(map(_with_named_conditions, value)) if isinstance(value, list) else value
