"""What `earmark tune` learns of a site besides rules. It lies in the folder of the rule files."""

import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Base64Bytes, Field

from earmark.arrays import Array
from earmark.audio.clip import hiss
from earmark.config.parts import Member
from earmark.documents import validate
from earmark.errors import RuleError, warn
from earmark.fuzzy.files import ADAPTATION
from earmark.plugin.contracts import Options


class _ChannelOffset(Options):
    feature: str
    values: list[Annotated[float, Field(ge=-1e9, le=1e9)]]


class _File(Options):
    format: Literal[1] = 1
    score_offset: float = Field(0, ge=-10, le=10)
    channel_offsets: dict[str, _ChannelOffset] = Field(default={})
    voices: dict[str, Base64Bytes] = Field(default={})


@dataclass(frozen=True)
class Adaptation:
    channel_offsets: Mapping[Member, Array] = field(default_factory=dict)
    """How the site moves a member's vectors, on average over its people. It holds nobody's voice."""
    score_offset: float = 0.0
    """Added to every log-likelihood ratio."""
    voices: Mapping[str, bytes] = field(default_factory=dict)
    """Each an encrypted `SiteVoice`, by its `key_id`."""

    def __bool__(self) -> bool:
        return bool(self.channel_offsets or self.score_offset or self.voices)

    def apply(self, member: Member, features: Array) -> Array:
        return features - self.channel_offsets[member] if member in self.channel_offsets else features

    @classmethod
    def read(cls, texts: Mapping[str, str], members: Sequence[Member]) -> Adaptation:
        """From the files of a rule folder, by path. It is set aside whole if a feature has changed since."""
        if (source := next((source for source in texts if Path(source).name == ADAPTATION), None)) is None:
            return cls()
        try:
            file = validate(_File, json.loads(texts[source]), f"{source}: ", RuleError)
        except (ValueError, RecursionError) as error:
            raise RuleError(f"{source}: not valid JSON; delete it, or run `earmark tune` again") from error
        present = {(member.id, member.plugin.feature.edition()): member for member in members}
        stored = {(name, offset.feature): offset.values for name, offset in file.channel_offsets.items()}
        if not stored.keys() <= present.keys():
            stale = f"{source}: it was learnt for other features, so it is not used; run `earmark tune` again"
            warn(stale)
            return cls()
        offsets = {present[key]: np.array(values, np.float32) for key, values in stored.items()}
        clip = hiss()
        if unfit := [member.id for member, each in offsets.items() if each.shape != member.plugin.feature(clip).shape]:
            raise RuleError(
                f"{source}: channel_offsets.{unfit[0]}: too few or too many values; run `earmark tune` again"
            )
        return cls(offsets, file.score_offset, file.voices)

    def to_json(self) -> str:
        offsets = {
            member.id: _ChannelOffset(
                feature=member.plugin.feature.edition(), values=[float(f"{x:.4g}") for x in values]
            )
            for member, values in self.channel_offsets.items()
        }
        voices = {key: b64encode(voice) for key, voice in self.voices.items()}
        file = _File(score_offset=round(self.score_offset, 2), channel_offsets=offsets, voices=voices)
        return file.model_dump_json(indent=1) + "\n"
