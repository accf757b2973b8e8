"""From a diariser's labels to the gallery's names."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from earmark.audio.clip import Clip
from earmark.audio.entrance import Audio, rereadable
from earmark.diarisation.annotations import relabelled, turns_of
from earmark.diarisation.assignment import Claim, decide_jointly
from earmark.diarisation.channels import by_channel
from earmark.diarisation.excerpts import blocks_under, excerpts
from earmark.diarisation.turns import Turn, clearest_spans, rivals
from earmark.gallery.gallery import Gallery
from earmark.progress import Progress, silent
from earmark.result import Reason, Result
from earmark.scoring.observation import Observation, pool

D = TypeVar("D")

_ENOUGH_ALONE_SECONDS = 1.0  # what an identification needs


@dataclass(frozen=True)
class Naming(Generic[D]):
    """What `name_speakers` found."""

    diarisation: D
    """What was given, with names. A stranger keeps their label."""
    turns: list[Turn]
    """The same as plain turns, each with the confidence of its name."""
    results: dict[Hashable, Result]
    """By each cluster's former label; with `each_turn`, by the index in `turns`."""


def name_speakers(
    gallery: Gallery,
    audio: Audio,
    diarisation: D,
    sample_rate: float | None = None,
    *,
    each_turn: bool = False,
    progress: Progress = silent,
) -> Naming[D]:
    """Name the clusters of a `DiarizeOutput`, an `Annotation` or a list of turns, which is left as it was.

    All of a cluster's speech is pooled, unless `each_turn` is to be named by itself.
    """
    turns, identifier = turns_of(diarisation), gallery.identifier(progress)
    owners: Sequence[Hashable] = range(len(turns)) if each_turn else [turn.speaker for turn in turns]

    heard: dict[Hashable, Observation | Reason] = dict.fromkeys(owners, Reason.TOO_SHORT)
    with rereadable(audio) as audio:
        for channel, indices in by_channel(turns, audio, sample_rate).items():
            theirs = [turns[index] for index in indices]
            spans = clearest_spans(theirs, [owners[index] for index in indices], _ENOUGH_ALONE_SECONDS)
            for owner, samples in excerpts(blocks_under(theirs, audio, sample_rate, progress, channel), spans):
                heard[owner] = pool([heard[owner], identifier.observe(Clip(samples))])

    claims = {
        owner: Claim(identifier.decide(speech), speech.presence if isinstance(speech, Observation) else 0.0)
        for owner, speech in heard.items()
    }
    results = decide_jointly(claims, rivals(turns, owners), identifier.accepts)
    named = _named(turns, [results[owner] for owner in owners])
    return Naming(relabelled(diarisation, named), named, results)


def _named(turns: Sequence[Turn], results: Sequence[Result]) -> list[Turn]:
    # A stranger who came labelled with a name that another cluster has won must not be merged with it.
    won = {result.speaker for turn, result in zip(turns, results, strict=True) if result.speaker != turn.speaker}
    return [
        replace(turn, speaker=result.speaker, confidence=result.confidence)
        if result.speaker
        else replace(turn, speaker=f"{turn.speaker}?" if turn.speaker in won else turn.speaker, confidence=None)
        for turn, result in zip(turns, results, strict=True)
    ]
