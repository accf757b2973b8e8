"""The plugins of a config, assembled and checked against one another."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from earmark.arrays import Arrays, digest
from earmark.audio.clip import hiss
from earmark.config.adaptation import Adaptation
from earmark.config.bundles import Bundle, installed_bundles
from earmark.config.choices import Chooser
from earmark.config.parts import GatePart, Member
from earmark.config.schema import Config, GateConfig, MemberConfig
from earmark.config.setup import Setup
from earmark.documents import validate, word
from earmark.errors import ConfigError, RuleError, choices, warn
from earmark.fuzzy.files import RuleFile, parse_rule_set, read_rule_folder
from earmark.fuzzy.inference import chosen_noise
from earmark.plugin.contracts import Calibration, Classifier, ConditionEstimator, Feature, Fusion, Gate, Learner, Plugin
from earmark.plugin.guard import blame
from earmark.plugin.registry import Registry


class Ensemble:
    """`rules`, a folder or a shipped set's name, takes the place of the config's. `fetch`, for a config that
    the user has just picked, allows downloads and slower checks."""

    def __init__(
        self, setup: Setup, registry: Registry, rules: str | Path | None = None, *, fetch: bool = False
    ) -> None:
        self.setup, self.registry, self.config = setup, registry, setup.parse(registry)
        self._fetch, self._chooser = fetch, Chooser(registry, setup.source, Path(setup.folder))
        self._features: list[Feature] = []
        self.bundles = [Bundle(self.config.background or "", setup.background), *installed_bundles(registry)]
        """The user's own in front of those that ship."""
        self.estimator = self._plugin(ConditionEstimator, self.config.conditions, "conditions")
        self.calibration = self._plugin(Calibration, self.config.calibration, "calibration")
        with blame(self.calibration):
            self.calibration_role = f"calibration-{self.calibration.edition()}"
            """The role under which a bundle holds the parameters of this calibration."""
        self.fusion = self._plugin(Fusion, self.config.fusion, "fusion")
        self.gate: GatePart | None = None
        if self.config.gate is not False:
            gate = self._table(GateConfig, self.config.gate, "gate")
            self.gate = GatePart(**self._part(Gate, gate, "gate"), hard=gate.hard)
        self.members = [self._member(name, table) for name, table in self.config.members.items()]
        if len({word(member.id) for member in self.members}) < len(self.members):
            raise ConfigError(f"{setup.source}: members: two have names that are spelt alike; rename one")
        if not any(member.weight for member in self.members):
            raise ConfigError(f"{setup.source}: members: every weight is 0; raise one")
        self.weights = {member.id: member.weight for member in self.members}
        self.open_set = np.array([member.plugin.open_set for member in self.members])
        """Which members can tell strangers."""
        texts = self._rule_texts(rules)
        self.rules_digest = digest([(Path(source).name, text) for source, text in texts.items()])
        """Of the folder's files as they were read, any adaptation among them."""
        # A shipped set may name more members than a config that was pared down from its preset has.
        self.rule_files = parse_rule_set(texts, self.weights if rules is not None or setup.rule_files else None)
        self.adaptation = Adaptation.read(texts, self.members)
        # The config's choice of noise is about its own rules; another set may not have that file.
        self.noise = self.config.noise if rules is None or word(self.config.noise or "") in self.rule_files else None
        try:
            if chosen_noise(self.rule_files, self.noise) is None and self.rule_files and fetch:
                self._try_detection()
        except RuleError as error:
            raise RuleError(f"{rules or setup.source}: {error}") from error
        if fetch:
            self._warn_of_missed_bundles()
            self._warn_of_overruled_weights()

    @property
    def groups(self) -> Sequence[str | None]:
        """What a probe's group can be."""
        return self.gate.plugin.groups if self.gate else (None,)

    def at_site(self, rule_files: dict[str, RuleFile], adaptation: Adaptation) -> Ensemble:
        """The same plugins under other rules."""
        other = copy.copy(self)
        other.rule_files, other.adaptation = rule_files, adaptation
        return other

    def releases(self, *plugins: Plugin) -> list[tuple[str, str]]:
        """What changes when these are upgraded or edited, for the keys of whatever they fit on a gallery."""
        entries = (self.registry.find(plugin.kind, plugin.name) for plugin in plugins)
        return [(entry.release, entry.code) for entry in entries]

    def trained(self, key: str) -> Arrays | None:
        """From the first bundle that has it."""
        return next((bundle.get(key) for bundle in self.bundles if key in bundle), None)

    def _warn_of_missed_bundles(self) -> None:
        """A member that differs from a trained one only in its options is easily taken for as good."""
        for member in (member for member in self.members if member.trained(self.calibration_role) is None):
            kin = f".{member.recipe.partition('.')[0]}."
            near = (what for bundle in self.bundles for key, (_, what) in bundle.contents.items() if kin in key)
            if member.trained("background") is not None:
                warn(
                    f"{self.setup.source}: members.{member.id}: its background is trained, but not with "
                    f"{self.calibration} as it is set, so it is calibrated on the gallery alone, which is less "
                    "accurate; run `earmark train` on a corpus"
                )
            elif (trained := next(near, None)) is not None:
                fits = "another version of it;" if trained == str(member) else f"{trained}; use those options, or"
                warn(
                    f"{self.setup.source}: members.{member.id}: nothing trained fits {member} with {self.calibration}, "
                    f"so it is fitted on the gallery alone, which is less accurate. A bundle fits {fits} "
                    "run `earmark train` on a corpus"
                )

    def _warn_of_overruled_weights(self) -> None:
        ruled = {name for rules in self.rule_files.values() for name in rules.members}
        for member in (member for member in self.members if not member.weight and word(member.id) in ruled):
            warn(
                f"{self.setup.source}: members.{member.id}: its weight of 0 does not switch it off, since the rules "
                "weigh it; leave the member out, or take it out of the rules"
            )

    def _try_detection(self) -> None:
        with blame(self.estimator):
            length = len(self.estimator.estimate(hiss()).signature)
        if any(rules.detect and len(rules.detect.mean) != length for rules in self.rule_files.values()):
            raise RuleError(
                f"conditions: {self.estimator} describes noise by {length} numbers, and the rule files by another "
                "count; set rules = false or `noise`, and learn rules for it with `earmark tune`"
            )

    def _table[Model: GateConfig | MemberConfig](self, model: type[Model], table: object, key: str) -> Model:
        where = f"{self.setup.source}: {key}."
        if isinstance(table, Mapping) and (strays := [each for each in table if word(each) in Config.model_fields]):
            raise ConfigError(f"{where}{strays[0]}: this key is the whole config's; move it above the first [table]")
        return validate(model, table, where, ConfigError)

    def _member(self, name: str, table: object) -> Member:
        config = self._table(MemberConfig, table, f"members.{name}")
        return Member(**self._part(Classifier, config, f"members.{name}"), id=name, weight=config.weight)

    def _part(self, kind: type[Learner], config: GateConfig | MemberConfig, key: str) -> dict[str, Any]:
        """The fields that the gate and the members share. A member's models also depend on the gate's groups."""
        feature = self._plugin(Feature, config.feature, f"{key}.feature")
        learner = self._plugin(kind, config.classifier, f"{key}.classifier", feature)
        if feature.output not in learner.accepts:
            peers = [entry.plugin for entry in self.registry.entries if issubclass(entry.plugin, kind)]
            fitting = choices(peer.name for peer in peers if feature.output in getattr(peer, "accepts", ()))
            raise ConfigError(
                f"{self.setup.source}: {key}.classifier: {learner} cannot read the {feature.output} of {feature}; "
                f"choose from {fitting}"
            )
        recipe, gate = _recipe(learner), self.gate
        roles = [f"{role}.{recipe}" for role in ("background", self.calibration_role)]
        bundle = next((bundle for bundle in self.bundles if any(role in bundle for role in roles)), None)
        background = bundle.digest(roles[0]) if bundle else None
        behind = learner.feature, learner, self.estimator  # a learner may read a richer form of the chosen feature
        releases = self.releases(feature, learner, self.estimator)
        return {
            "plugin": learner,
            "recipe": recipe,
            "key": digest(list(map(_traits, behind)), releases, background, gate and gate.key),
            "bundle": bundle,
            "independent": bool(background or not learner.needs_background) and (gate is None or gate.independent),
        }

    def _plugin[P: Plugin](self, kind: type[P], choice: dict[str, Any], key: str, *arguments: object) -> P:
        plugin, options = self._chooser.choose(kind.kind, choice, key)
        for feature in self._features:  # members that name the same feature share it, and so its work
            if type(feature) is plugin and feature.options == options:
                return feature  # type: ignore[return-value]
        with blame(f"{kind.kind} {plugin.name!r}"):
            made: P = plugin(*arguments, options)
            if self._fetch:
                made.fetch()
        if isinstance(made, Feature):
            self._features.append(made)
        return made

    def _rule_texts(self, rules: str | Path | None) -> Mapping[str, str]:
        if rules is None and self.setup.rule_files:
            return self.setup.rule_files
        if rules is None and self.config.rules:
            shipped = self.registry.data("rules")
            if (rules := shipped.get(self.config.rules)) is None:
                cause = f"no set {self.config.rules!r} is installed; install it, or choose from {choices(shipped)}"
                raise ConfigError(f"{self.setup.source}: rules: {cause}")
        return {} if rules is None else read_rule_folder(rules, self.registry)


def _traits(plugin: Plugin) -> tuple[str, ...]:
    with blame(plugin):
        return plugin.kind, plugin.name, plugin.version, plugin.fingerprint()


def _recipe(learner: Learner) -> str:
    """What was trained serves at any effort, so it is named as if those options had been left alone."""
    if learner.effort_options:
        with blame(learner):
            options = learner.options.model_dump(exclude=set(learner.effort_options))
            learner = type(learner)(learner.feature, options)
    return f"{_slug(learner.feature)}-{_slug(learner)}.{digest([_traits(learner.feature), _traits(learner)])}"


def _slug(plugin: Plugin) -> str:
    return "".join(character if character.isalnum() else "-" for character in plugin.name)
