"""Mamdani inference by simpful, and the surface of its answers that identification reads."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from earmark.arrays import Array, Arrays, digest
from earmark.documents import word
from earmark.errors import RuleError, choices
from earmark.fuzzy.files import CAUTION, Cell, Detect, RuleFile, Terms, Trapezoid, knots

_STEPS = 10  # of the surface, between one corner and the next
_POINTS = 201  # at which an output is defuzzified


class Mamdani:
    """One rule file as a simpful system: AND and implication are min, aggregation is max, then the centroid.

    simpful passes rule text to `eval`, so it only ever sees names made here. Not thread-safe.
    """

    def __init__(self, rules: RuleFile) -> None:
        import simpful

        self.rules = rules
        self.system = simpful.FuzzySystem(show_banner=False, verbose=False)
        self._sets, self._universes = {}, {"weight": np.linspace(0, 1, _POINTS)}
        variables = {"snr": rules.snr_db, "length": rules.seconds, "weight": rules.weight}
        if rules.caution:
            variables[CAUTION], corners = rules.caution, knots(rules.caution)
            self._universes[CAUTION] = np.linspace(corners[0], corners[-1], _POINTS)
        for variable, terms in variables.items():
            sets = [simpful.TrapezoidFuzzySet(*_bounded(shape), term=f"t{i}") for i, shape in enumerate(terms.values())]
            span = self._universes[variable][[0, -1]].tolist() if variable in self._universes else None
            self.system.add_linguistic_variable(variable, simpful.LinguisticVariable(sets, universe_of_discourse=span))
            self._sets[variable] = sets
        # Members share each cell's antecedent, so the first member's rules give all firing strengths.
        self.system.add_rules(
            [
                f"IF (snr IS t{list(rules.snr_db).index(level)}) AND (length IS t{list(rules.seconds).index(length)}) "
                f"THEN (weight IS t{list(rules.weight).index(row[0])})"
                for (level, length), row in rules.rules.items()
            ]
        )
        self._shapes = {
            name: dict(zip(variables[name], self.memberships(name, universe), strict=True))
            for name, universe in self._universes.items()
        }

    def memberships(self, variable: str, values: Array) -> Array:
        """(terms, values) for "snr", "length", "weight" or "caution"."""
        return np.array([[fuzzy_set.get_value(value) for value in values] for fuzzy_set in self._sets[variable]])

    def firing(self, snr_db: float, seconds: float) -> dict[Cell, float]:
        """How strongly each rule fires. A value beyond the outermost corner counts as that corner."""
        for variable, value, terms in (("snr", snr_db, self.rules.snr_db), ("length", seconds, self.rules.seconds)):
            corners = knots(terms)
            self.system.set_variable(variable, min(max(value, corners[0]), corners[-1]))
        return dict(zip(self.rules.rules, self.system.get_firing_strengths(), strict=True))

    def centroid(self, variable: str, strengths: Array, terms: Collection[str]) -> Array:
        """An output, from (..., rules) firing strengths and the term that each rule gives it."""
        areas = np.zeros((*strengths.shape[:-1], _POINTS))
        for term in set(terms):
            level = strengths[..., [each == term for each in terms]].max(-1, keepdims=True)
            np.maximum(areas, np.minimum(level, self._shapes[variable][term]), out=areas)
        return areas @ self._universes[variable] / areas.sum(-1)

    def outputs(self, snr_db: Array | float, seconds: Array | float) -> Array:
        """(..., outputs), in the order of `RuleFile.outputs`."""
        variables = ["weight"] * len(self.rules.members) + [CAUTION] * bool(self.rules.caution)
        strengths, columns = self.strengths(snr_db, seconds), zip(*self.rules.rules.values(), strict=True)
        return np.stack(
            [self.centroid(name, strengths, terms) for name, terms in zip(variables, columns, strict=True)], -1
        )

    def strengths(self, snr_db: Array | float, seconds: Array | float) -> Array:
        """(..., rules): `firing` at many points."""
        points = np.broadcast(snr_db, seconds)
        return np.array([list(self.firing(*point).values()) for point in points]).reshape(*points.shape, -1)

    def surface(self) -> Arrays:
        snr_db, seconds = _grid(self.rules.snr_db), _grid(self.rules.seconds)
        outputs = self.outputs(snr_db[:, None], seconds).astype(np.float32)
        return {"snr_db": snr_db, "seconds": seconds, "outputs": outputs}


def _bounded(corners: Trapezoid) -> Trapezoid:
    """simpful takes an upright edge for a shoulder that goes on for ever, so such an edge is made to lean a little."""
    a, b, c, d = corners
    return min(a, b - 1e-9), b, c, max(d, c + 1e-9)


def _grid(terms: Terms) -> Array:
    """Closer together near the corners, where a rule that begins to fire bends the surface most."""
    corners = knots(terms)
    shares = (1 - np.cos(np.pi * np.arange(_STEPS) / _STEPS)) / 2
    return np.append([left + (right - left) * shares for left, right in pairwise(corners)], corners[-1])


class RuleSet:
    """Picks the rule file for a noise, and gives its weights by interpolating simpful's surface.

    `fixed` holds every member's weight from the config, for those that a file does not name. `surface` gives a
    file's `Mamdani.surface`, from wherever it is kept.
    """

    def __init__(
        self,
        files: Mapping[str, RuleFile],
        fixed: Mapping[str, float],
        surface: Callable[[RuleFile], Arrays],
        noise: str | None = None,
    ) -> None:
        self.files, self._fixed = files, np.array(list(fixed.values()))
        self._noise = chosen_noise(files, noise)
        in_use = {self._noise: files[self._noise]} if self._noise else files
        self.members = {member for rules in in_use.values() for member in rules.members}
        """Those that any file in use names."""
        self._surfaces = {name: _Surface(rules, fixed, surface(rules)) for name, rules in in_use.items()}
        self._detectable = [name for name, rules in files.items() if rules.detect]
        detects = [rules.detect for rules in files.values() if rules.detect]
        self._detection = Detection(detects) if len({len(each.mean) for each in detects}) == 1 else None
        self._last: tuple[object, tuple[str | None, Array, float]] = None, (None, self._fixed, 0.0)

    def noise(self, signature: Array) -> str | None:
        if self._noise or not self.files:
            return self._noise
        if self._detection is None or self._detection.length != len(signature):
            raise RuleError(
                f"detect: the rule files do not all give the condition estimator's {len(signature)} numbers; "
                "set `noise`, or rules = false, in the config, and learn new ones with `earmark tune`"
            )
        return self._detectable[self._detection.likeliest(signature)]

    def infer(self, noise: str | None, snr_db: float, seconds: float) -> tuple[Array, float]:
        """Each member's weight, and the caution."""
        if noise is None:
            return self._fixed, 0.0
        outputs = self._surfaces[noise].at(snr_db, seconds)
        return outputs[:-1], float(outputs[-1])

    def ruling(self, signature: Array, snr_db: float, seconds: float) -> tuple[str | None, Array, float]:
        """`noise` and `infer` together. The last is remembered, since a clip is first scored by it and then weighed."""
        asked, ruling = self._last
        if asked != (conditions := (signature.tobytes(), snr_db, seconds)):
            ruling = (noise := self.noise(signature)), *self.infer(noise, snr_db, seconds)
            self._last = conditions, ruling
        return ruling

    def all_weights(self) -> Array:
        """(points, members): the weights that `infer` interpolates between."""
        points = [each.outputs[..., :-1].reshape(-1, len(self._fixed)) for each in self._surfaces.values()]
        return np.concatenate(points or [self._fixed[None]])


class Detection:
    """Tells noises apart by the diagonal Gaussians of their signatures."""

    def __init__(self, detects: Sequence[Detect]) -> None:
        self._means, spreads = np.array([(each.mean, each.spread) for each in detects]).swapaxes(0, 1)
        self._scales, self._offsets = 0.5**0.5 / spreads, np.log(spreads).sum(1)
        self.length = spreads.shape[1]

    def likeliest(self, signature: Array) -> int:
        distances = (signature - self._means) * self._scales
        return int((np.vecdot(distances, distances) + self._offsets).argmin())


def chosen_noise(files: Mapping[str, RuleFile], noise: str | None) -> str | None:
    """The one file to use always, or None if the noise is to be detected."""
    if noise is not None and word(noise) not in files:
        raise RuleError(f"noise: there is no rule file for {noise!r}; choose from {choices(files)}")
    if noise is None and len(files) > 1 and not any(rules.detect for rules in files.values()):
        raise RuleError(f"none of the rule files {choices(files)} has [detect]; set `noise` in the config to pick one")
    return word(noise) if noise else next(iter(files)) if len(files) == 1 else None


def never_picked(files: Mapping[str, RuleFile], noise: str | None) -> Iterator[str]:
    """A doubt for each reason why some file of a set would never be used."""
    if noise and len(files) > 1:
        yield f"the config sets noise = {noise!r}, so only that rule file is used; delete the line to detect the noise"
    elif len(files) > 1 and (undetected := [name for name, rules in files.items() if not rules.detect]):
        yield f"{choices(undetected)}: without [detect], a file is used only where the config's `noise` names it"


def surface_key(rules: RuleFile) -> str:
    variables = rules.snr_db, rules.seconds, rules.weight, rules.caution
    shapes = [np.array(list(terms.values()), float).tolist() for terms in variables]
    return "surface." + digest(shapes, [*rules.weight, *rules.caution], list(rules.rules.values()), _STEPS)


class _Surface:
    """Its outputs are the weights of all the `fixed` members, then the caution."""

    def __init__(self, rules: RuleFile, fixed: Mapping[str, float], surface: Arrays) -> None:
        self._axes, inferred = (surface["snr_db"].tolist(), surface["seconds"].tolist()), surface["outputs"]
        self.outputs = np.tile([*fixed.values(), 0.0], (*inferred.shape[:2], 1))
        for column, member in enumerate(map(word, fixed)):
            if member in rules.members:
                self.outputs[..., column] = inferred[..., rules.members.index(member)]
        if rules.caution:
            self.outputs[..., -1] = inferred[..., -1]

    def at(self, snr_db: float, seconds: float) -> Array:
        (row, down), (column, across) = _place(self._axes[0], snr_db), _place(self._axes[1], seconds)
        shares = np.array([(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across])
        return shares @ self.outputs[row : row + 2, column : column + 2].reshape(4, -1)


def _place(axis: Sequence[float], value: float) -> tuple[int, float]:
    index = min(max(bisect_right(axis, value) - 1, 0), len(axis) - 2)
    return index, min(max((value - axis[index]) / (axis[index + 1] - axis[index]), 0.0), 1.0)
