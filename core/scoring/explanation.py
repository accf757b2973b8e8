"""The rules behind an answer."""

import threading
from typing import Any

from earmark.fuzzy.inference import Mamdani, RuleSet
from earmark.result import Result


class Explainer:
    """For the results of an identifier with these rules and this threshold. Threads may share it."""

    def __init__(self, rules: RuleSet, threshold: float) -> None:
        self._files, self.threshold = rules.files, threshold
        self._systems, self._lock = dict[str, Mamdani](), threading.Lock()

    def to_dict(self, result: Result, top: int | None = None) -> dict[str, Any]:
        """The result's JSON-ready form, with the rules."""
        return result.to_dict(top) | {"rules": self.fired(result)}

    def fired(self, result: Result) -> list[dict[str, Any]]:
        """The rules that fired, strongest first."""
        if (noise := result.conditions.noise) is None or (file := self._files.get(noise)) is None:
            return []
        with self._lock:
            if noise not in self._systems:  # only now, since simpful is slow to import
                self._systems[noise] = Mamdani(file)
            strengths = self._systems[noise].firing(result.conditions.snr_db, result.conditions.seconds)
        return [
            {
                "snr_db": cell[0],
                "seconds": cell[1],
                "strength": float(strength),
                "weights": dict(zip(file.outputs, file.rules[cell], strict=True)),
            }
            for cell, strength in sorted(strengths.items(), key=lambda item: -item[1])
            if strength > 0
        ]
