"""The plugins of a config, assembled and checked against one another."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import BaseModel

from earmark.arrays import Array, Arrays
from earmark.audio.clip import Clip
from earmark.audio.voice import Voice
from earmark.config.schema import GateConfig, MemberConfig, Setup
from earmark.documents import validate, word
from earmark.errors import ConfigError, RuleError, choices
from earmark.fitting.store import digest
from earmark.fuzzy.files import RuleFile, parse_rule_set, read_rule_folder
from earmark.fuzzy.inference import chosen_noise
from earmark.plugin.contracts import Classifier, ConditionEstimator, Feature, Fusion, Gate, Learner, Plugin, Probe
from earmark.plugin.guard import blame, checked, checked_arrays
from earmark.plugin.registry import Registry

P = TypeVar("P", bound=Plugin)
L = TypeVar("L", bound=Learner)


@dataclass(frozen=True, eq=False)
class Part(Generic[L]):
    """A gate or a member: a plugin on its feature. Its methods check what the plugin returns."""

    plugin: L
    recipe: str
    """Names what is trained for this plugin on this feature, with these options and versions."""
    key: str
    """Names its entries in a gallery's cache: the recipe, and the releases of the packages behind it."""

    def train(self, voices: Sequence[Voice]) -> Arrays:
        with blame(self.plugin):
            return checked_arrays(self.plugin, self.plugin.train(voices))

    def load(self, background: Arrays) -> None:
        with blame(self.plugin):
            self.plugin.load(background)


@dataclass(frozen=True, eq=False)
class GatePart(Part[Gate]):
    hard: bool

    def train(self, voices: Sequence[Voice]) -> Arrays:
        missing = set(self.plugin.groups) - {voice.group for voice in voices}
        if missing and self.plugin.needs_background:
            raise ConfigError(
                f"{self.plugin} on {self.plugin.feature} has no trained model, and no speaker is stated to be "
                f"{min(missing)}; state genders (in speakers.csv for `earmark train`), or set gate = false"
            )
        return super().train(voices)

    def probabilities(self, clip: Clip) -> Array:
        with blame(self.plugin):
            found = self.plugin.probabilities(self.plugin.feature(clip))
            return checked(self.plugin, found, (len(self.plugin.groups),))

    def enroll(self, voice: Voice) -> Array:
        """A person's probabilities of the groups; a group that they stated is certain."""
        if voice.group in self.plugin.groups:
            return np.array([float(group == voice.group) for group in self.plugin.groups])
        return np.mean([self.probabilities(cut) for cut in voice.cuts(seconds=1.5, count=8)], 0)

    def group(self, probabilities: Array) -> str:
        return self.plugin.groups[probabilities.argmax()]


@dataclass(frozen=True, eq=False)
class Member(Part[Classifier]):
    id: str
    weight: float

    def enroll(self, voice: Voice) -> Arrays:
        with blame(self.plugin):
            return checked_arrays(self.plugin, self.plugin.enroll(voice))

    def combine(self, models: Sequence[Arrays]) -> Arrays:
        with blame(self.plugin):
            joined = self.plugin.combine(models)
            return checked_arrays(self.plugin, joined) if self.plugin.fits_gallery else joined

    def score(self, probe: Probe, models: Arrays, speakers: int) -> Array:
        with blame(self.plugin):
            return checked(self.plugin, self.plugin.score(probe, models), (speakers,))


class Ensemble:
    """`rules`, a folder or a shipped set's name, takes the place of the config's. `fetch`, for a config that
    the user has just picked, allows downloads and slower checks."""

    def __init__(
        self, setup: Setup, registry: Registry, rules: str | Path | None = None, *, fetch: bool = False
    ) -> None:
        self.setup, self.registry, self.config = setup, registry, setup.parse(registry)
        self._fetch = fetch
        self._plugins: list[Plugin] = []
        self.estimator = self._plugin(ConditionEstimator, self.config.conditions, "conditions")
        self.fusion = self._plugin(Fusion, self.config.fusion, "fusion")
        self.gate = None if self.config.gate is False else self._gate(self.config.gate)
        self.members = [self._member(name, table) for name, table in self.config.members.items()]
        if len({word(member.id) for member in self.members}) < len(self.members):
            raise ConfigError(f"{setup.source}: members: two have names that are spelt alike; rename one")
        if not any(member.weight for member in self.members):
            raise ConfigError(f"{setup.source}: members: every weight is 0; raise one")
        self.weights = {member.id: member.weight for member in self.members}
        self.rule_files = self._rule_files(rules)
        # The config's choice of noise is about its own rules; another set may not have that file.
        self.noise = self.config.noise if rules is None or word(self.config.noise or "") in self.rule_files else None
        try:
            if chosen_noise(self.rule_files, self.noise) is None and self.rule_files and fetch:
                self._try_detection()
        except RuleError as error:
            raise RuleError(f"{rules or setup.source}: {error}") from error

    @property
    def groups(self) -> Sequence[str | None]:
        """What a probe's group can be."""
        return self.gate.plugin.groups if self.gate else (None,)

    @property
    def trained(self) -> dict[str, Path | bytes]:
        """What was trained beforehand: the user's own in front of what ships."""
        return {**self.registry.data("trained"), **self.setup.background}

    def _try_detection(self) -> None:
        hiss = Clip(np.random.default_rng(0).standard_normal(Clip.sample_rate))
        with blame(self.estimator):
            length = len(self.estimator.estimate(hiss).signature)
        if any(rules.detect and len(rules.detect.mean) != length for rules in self.rule_files.values()):
            raise RuleError(
                f"conditions: {self.estimator} describes noise by {length} numbers, and the rule files by another "
                "count; set rules = false or `noise`, and learn rules for it with `earmark tune`"
            )

    def _gate(self, table: dict[str, Any]) -> GatePart:
        config = validate(GateConfig, table, f"{self.setup.source}: gate.", ConfigError)
        return GatePart(*self._part(Gate, config, "gate"), config.hard)

    def _member(self, name: str, table: object) -> Member:
        config = validate(MemberConfig, table, f"{self.setup.source}: members.{name}.", ConfigError)
        return Member(*self._part(Classifier, config, f"members.{name}"), name, config.weight)

    def _part(self, kind: type[L], config: GateConfig | MemberConfig, key: str) -> tuple[L, str, str]:
        feature = self._plugin(Feature, config.feature, f"{key}.feature")
        learner = self._plugin(kind, config.classifier, f"{key}.classifier", feature)
        if feature.output not in learner.accepts:
            peers = [entry.plugin for entry in self.registry.entries if issubclass(entry.plugin, kind)]
            fitting = choices(peer.name for peer in peers if feature.output in getattr(peer, "accepts", ()))
            raise ConfigError(
                f"{self.setup.source}: {key}.classifier: {learner} cannot read the {feature.output} of {feature}; "
                f"choose from {fitting}"
            )
        traits = []
        for plugin in (feature, learner):
            with blame(plugin):
                traits.append((plugin.kind, plugin.name, plugin.version, plugin.fingerprint()))
        recipe = f"{_slug(feature)}-{_slug(learner)}.{digest(traits)}"
        releases = [self.registry.find(p.kind, p.name).release for p in (feature, learner, self.estimator)]
        return learner, recipe, digest(recipe, releases, self.estimator.name, self.estimator.fingerprint())

    def _plugin(self, kind: type[P], choice: dict[str, Any], key: str, *arguments: object) -> P:
        where = f"{self.setup.source}: {key}"
        settings = {name: value for name, value in choice.items() if word(name) != "name"}
        names = [str(value) for name, value in choice.items() if word(name) == "name"]
        try:
            found: Any = self.registry.find(kind.kind, "".join(names)).plugin
        except ConfigError as error:
            raise ConfigError(f"{where}: {error}") from error
        context = {"folder": Path(self.setup.folder)}
        options: BaseModel = validate(found.Options, settings, f"{where}.", ConfigError, context)
        for plugin in self._plugins:  # members that name the same feature share it, and so its work
            if kind is Feature and type(plugin) is found and plugin.options == options:
                return plugin  # type: ignore[return-value]
        with blame(f"{kind.kind} {found.name!r}"):
            made: P = found(*arguments, options)
            if self._fetch:
                made.fetch()
        self._plugins.append(made)
        return made

    def _rule_files(self, rules: str | Path | None) -> dict[str, RuleFile]:
        ids = [member.id for member in self.members]
        if rules is not None:
            return parse_rule_set(read_rule_folder(rules, self.registry), ids)
        if self.setup.rule_files:
            return parse_rule_set(self.setup.rule_files, ids)
        # A shipped set may name more members than a config that was pared down from its preset has.
        shipped = self.registry.data("rules").get(self.config.rules or "")
        return parse_rule_set(read_rule_folder(shipped, self.registry)) if shipped else {}


def _slug(plugin: Plugin) -> str:
    return "".join(character if character.isalnum() else "-" for character in plugin.name)
