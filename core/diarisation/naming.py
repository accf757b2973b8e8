"""From a diariser's labels to the gallery's names."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from earmark.audio.entrance import Audio, rereadable
from earmark.diarisation.annotations import relabelled, turns_of
from earmark.diarisation.assignment import Claim, decide_jointly
from earmark.diarisation.evidence import Evidence
from earmark.diarisation.splitting import LEAST_SECONDS, TWO_VOICES, split_clusters
from earmark.diarisation.turns import DOUBT, Turn, rivals
from earmark.errors import collected_warnings
from earmark.fitting.pairs import pair_scorer
from earmark.gallery.gallery import Gallery, check_gallery
from earmark.names import name_key
from earmark.progress import Progress, silent
from earmark.result import Result
from earmark.scoring.observation import Observation
from earmark.scoring.voiceprints import Voiceprint, pooled_by, separation, variance_within


@dataclass(frozen=True)
class Naming[D]:
    """What `name_speakers` found."""

    diarisation: D
    """What was given, with names. A stranger keeps their label."""
    turns: list[Turn]
    """The same as plain turns, each with the confidence of its name."""
    results: dict[Hashable, Result]
    """By each cluster's former label, or that of a part split off; with `each_turn`, by the index in `turns`."""
    seconds: float = 0.0
    """The length of the recording."""
    strangers: dict[Hashable, Voiceprint] = field(default_factory=dict, repr=False, compare=False)
    """The voices of those who got no name, by their label in `turns`, to know them again in another recording."""


def name_speakers[D](
    gallery: Gallery,
    audio: Audio,
    diarisation: D,
    sample_rate: float | None = None,
    *,
    each_turn: bool = False,
    split: bool = True,
    progress: Progress = silent,
) -> Naming[D]:
    """Name the clusters of a `DiarizeOutput`, an `Annotation` or a list of turns, which is left as it was.

    A cluster's speech is pooled, unless `each_turn` is to be named by itself. With `split`, a cluster whose turns are
    in several voices is first split.
    """
    check_gallery(gallery)
    turns, identifier, scorer = turns_of(diarisation), gallery.identifier(progress), pair_scorer(gallery.registry)
    owners: Sequence[Hashable] = range(len(turns)) if each_turn else [turn.speaker for turn in turns]

    with rereadable(audio) as audio:
        evidence = Evidence(audio, sample_rate, identifier, scorer, progress)
        evidence.gather(turns, owners)
        if split and not each_turn and (parts := split_clusters(scorer, owners, evidence.voices)) != owners:
            changed = {label for pair in zip(owners, parts, strict=True) if pair[0] != pair[1] for label in pair}
            turns, owners = [replace(turn, speaker=part) for turn, part in zip(turns, parts, strict=True)], parts
            with collected_warnings():  # the first pass has given them
                evidence.gather(turns, owners, only=changed)

    claims = {}
    for owner in dict.fromkeys(owners):
        heard = evidence.observations[owner]
        claims[owner] = Claim(identifier.decide(heard), heard.presence if isinstance(heard, Observation) else 0.0)
    apart = rivals(turns, owners)
    for one, other in () if each_turn else _namesakes(claims, owners, evidence.voices):
        apart[one].add(other)
    results = decide_jointly(claims, apart, identifier.accepts, identifier.ignored)

    named = _named(turns, [results[owner] for owner in owners])
    unnamed = {index: voice for index, voice in evidence.voices.items() if named[index].confidence is None}
    strangers = pooled_by([turn.speaker for turn in named], unnamed)
    return Naming(relabelled(diarisation, named), named, results, evidence.seconds, strangers)


def _namesakes(
    claims: Mapping[Hashable, Claim], clusters: Sequence[Hashable], turns: Mapping[int, Voiceprint]
) -> Iterator[tuple[Hashable, Hashable]]:
    """Clusters that claim one name although they are two voices, in both orders."""
    voices, variance = pooled_by(clusters, turns), variance_within(turns.values())
    claimants = defaultdict[str, list[Hashable]](list)
    for owner, voice in voices.items():
        if (name := claims[owner].result.speaker) and voice.seconds >= LEAST_SECONDS:
            claimants[name].append(owner)
    for owners in (each for each in claimants.values() if len(each) > 1):
        for row, column in np.argwhere(separation([voices[owner] for owner in owners], variance) > TWO_VOICES):
            yield owners[row], owners[column]


def _named(turns: Sequence[Turn], results: Sequence[Result]) -> list[Turn]:
    # A stranger who came labelled with a name that another cluster has won must not be merged with it.
    labelled = [(turn, name_key(str(turn.speaker)), result) for turn, result in zip(turns, results, strict=True)]
    won = {key for _, label, result in labelled if result.speaker and (key := name_key(result.speaker)) != label}
    return [
        replace(turn, speaker=result.speaker, confidence=result.confidence)
        if result.speaker
        else replace(turn, speaker=f"{turn.speaker}{DOUBT}" if label in won else turn.speaker, confidence=None)
        for turn, label, result in labelled
    ]
