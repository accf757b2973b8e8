"""The keys of a config."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from earmark.plugin.contracts import Options

NEUTRAL_WEIGHT = 0.5

Choice = Annotated[dict[str, Any], BeforeValidator(lambda given: {"name": given} if isinstance(given, str) else given)]
"""A plugin: its name alone, or a table of `name` and its options."""


class MemberConfig(Options):
    feature: Choice
    classifier: Choice
    weight: float = Field(NEUTRAL_WEIGHT, ge=0, le=1)


class GateConfig(Options):
    feature: Choice
    classifier: Choice
    hard: bool = False


class Config(Options):
    instead_of_missing: ClassVar[str] = ', or the line extends = "default"'
    telltales: ClassVar[dict[str, str]] = {"snr_db": 'a rule file; name its folder in a config, as rules = "FOLDER"'}

    format: Literal[1] = 1
    extends: str | None = None
    conditions: Choice = Field(default={"name": "scene"})
    gate: dict[str, Any] | Literal[False] = False
    members: dict[str, Any] = Field(min_length=1, max_length=64)
    calibration: Choice = Field(default={"name": "logistic"})
    fusion: Choice
    rules: str | Literal[False] = False
    noise: str | None = None
    background: str | None = None
    stranger_rate: float = Field(0.02, ge=0, le=1)
