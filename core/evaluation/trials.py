"""Hears one clip in every condition, and keeps a few numbers of each answer."""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earmark.arrays import Array
from earmark.audio.clip import Clip
from earmark.audio.entrance import blocks
from earmark.audio.manifest import Speaker, read_manifest
from earmark.documents import StrPath
from earmark.evaluation.plan import Condition, Plan
from earmark.evaluation.systems import System
from earmark.gallery.gallery import Gallery
from earmark.gallery.takes import LONGEST_MINUTES, recording_digest, to_pcm
from earmark.result import Reason
from earmark.scoring.identifier import Identifier, Verdict
from earmark.scoring.observation import Observation, pool_foreground

_MOST_NON_TARGETS = 50  # of one trial


class Answer(NamedTuple):
    """One system's answer in one trial."""

    best: str | None
    """The first candidate; None if no speech was heard."""
    confidence: float
    """0 where that is a voice to ignore, which no threshold would name."""
    named: bool
    ranks: tuple[float, ...]
    """The speaker's place from 1, for the fusion and then each member. Infinite for a stranger, or without speech."""
    gate_right: bool | None
    """None without a gate, without speech, or if the speaker's group is not known."""
    target: float | None = None
    """The log-likelihood ratio of the speaker, if they are enrolled and speech was heard."""
    non_targets: tuple[float, ...] = ()
    """Those of the other people, or of a sample of them."""


class Trial(NamedTuple):
    file: Path
    digest: str
    """Of the clip's audio, as the gallery makes it."""
    speaker: str
    condition: Condition
    answers: tuple[Answer, ...]
    """One for each system."""


def read_labelled(gallery: Gallery, clips: StrPath) -> list[Speaker]:
    """The speakers of a folder or CSV. Those who are enrolled are spelt as the gallery spells them."""
    return [
        replace(speaker, name=row.name) if (row := gallery.database.find(speaker.name)) else speaker
        for speaker in read_manifest(clips)
    ]


def open_clip(file: Path) -> tuple[str, Array, Iterator[Array]]:
    """The digest that enrolling this file would give, its first `LONGEST_MINUTES`, and the rest as it is needed."""
    stretches = blocks(file, seconds=60 * LONGEST_MINUTES)
    head = next(stretches)
    return recording_digest(to_pcm(head)), head, stretches


def hear(file: Path, speaker: Speaker, plan: Plan, systems: Sequence[System]) -> list[Trial]:
    """All trials of a clip."""
    digest, head, rest = open_clip(file)
    heard: dict[tuple[Condition, int], list[list[Observation | Reason]]] = {}  # by system, then by block
    for condition, cut, samples in plan.renditions(head, rest, digest):
        clip, so_far = Clip(samples), heard.setdefault((condition, cut), [[] for _ in systems])
        for system, its_blocks in zip(systems, so_far, strict=True):
            its_blocks.append(system.identifier.observe(clip, every_member=True))
    return [
        Trial(
            file,
            digest,
            speaker.name,
            condition,
            tuple(map(partial(_answer, speaker), systems, map(pool_foreground, by_system), strict=True)),
        )
        for (condition, _), by_system in heard.items()
    ]


def _answer(speaker: Speaker, system: System, heard: Observation | Reason) -> Answer:
    identifier, unranked = system.identifier, (math.inf,) * (1 + len(system.members))
    if isinstance(heard, Reason):
        return Answer(None, 0.0, False, unranked, None)
    verdict, gate = identifier.weigh(heard), identifier.ensemble.gate
    best = identifier.names[verdict.ranking.best]
    confidence = verdict.ranking.confidence * (best not in identifier.ignored)
    group, enrolled = speaker.gender or system.groups.get(speaker.name), speaker.name in identifier.speakers
    own = np.array(identifier.names) == speaker.name
    stride = 1 + len(own) // _MOST_NON_TARGETS
    first = zlib.crc32(speaker.name.encode()) % stride  # so that the sample is not always the same people
    return Answer(
        best=best,
        confidence=confidence,
        named=identifier.refusal(verdict) is None,
        ranks=_ranks(identifier, heard, verdict, speaker.name) if enrolled else unranked,
        gate_right=gate.group(heard.gate) == group if gate and group in gate.plugin.groups else None,
        target=float(verdict.log_ratios[own][0]) if enrolled else None,
        non_targets=tuple(verdict.log_ratios[~own][first::stride].tolist()),
    )


def _ranks(identifier: Identifier, heard: Observation, verdict: Verdict, name: str) -> tuple[float, ...]:
    speaker = identifier.names.index(name)
    fused = 1 + int((verdict.ranking.order == speaker).argmax())
    if fused > len(verdict.eligible):  # shut out by a hard gate, for every member alike
        return (fused,) * (1 + len(heard.scores))
    orders = verdict.eligible[np.argsort(-heard.scores[:, verdict.eligible], kind="stable")]
    return fused, *(1 + (orders == speaker).argmax(1)).tolist()
