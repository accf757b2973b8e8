"""Voices as means of embeddings: whether two are one person's, within one recording and across recordings."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from earmark.arrays import Array, Arrays, unit
from earmark.audio.clip import Clip
from earmark.plugin.diariser import VoiceScorer
from earmark.result import Reason
from earmark.scoring.pairs import USUAL_SNR_DB, PairScorer
from earmark.scoring.voice_activity import find_speech

WINDOW_SECONDS = 1.0
LEAST_VARIANCE = 1e-6  # of one voice; a tone or a loop has none

# Clustering picks the windows that differ, so chance gives more the more speech there is to pick from.
_CHANCE = 0.4
_CHOSEN_FROM_SECONDS = (20, 300)


@dataclass(frozen=True, eq=False)
class Voiceprint:
    """The mean of the unit embeddings of windows of some speech. Adding two pools their speech."""

    embedding: Array
    seconds: float
    snr_db: float = USUAL_SNR_DB
    bandwidth: float = 1.0
    nuisance: Array = field(default_factory=lambda: np.zeros(0))
    """Empty unless it is to be compared with other recordings by `log_ratio`."""
    novelty: float = 0.0
    """Of its equipment. Screening leaves it out, lest a person be refused for their own device."""

    def __add__(self, other: Voiceprint) -> Voiceprint:
        share = other.seconds / (seconds := self.seconds + other.seconds)
        return Voiceprint(
            self.embedding + share * (other.embedding - self.embedding),
            seconds,
            self.snr_db + share * (other.snr_db - self.snr_db),
            self.bandwidth + share * (other.bandwidth - self.bandwidth),
            self.nuisance + share * (other.nuisance - self.nuisance),
            self.novelty + share * (other.novelty - self.novelty),
        )

    def to_arrays(self) -> Arrays:
        measures = [self.seconds, self.snr_db, self.bandwidth]
        return {"vector": self.embedding, "quality": np.concatenate([measures, self.nuisance])}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Voiceprint:
        seconds, snr_db, bandwidth = arrays["quality"][:3].tolist()
        return cls(arrays["vector"], seconds, snr_db, bandwidth, arrays["quality"][3:])


def voiceprint(scorer: PairScorer, samples: Array) -> Voiceprint | None:
    if isinstance(speech := find_speech(scorer.estimator, Clip(samples), foreground=None), Reason):
        return None
    windows = list(map(Clip, np.array_split(speech.clip.samples, _windows_in(speech.clip.seconds))))
    (embeddings, nuisance), measures = scorer.describe(windows), (speech.clip.seconds, speech.snr_db, speech.bandwidth)
    return Voiceprint(embeddings.mean(0), *measures, nuisance.mean(0), scorer.novelty(windows))


def _windows_in(seconds: float) -> int:
    return max(1, round(seconds / WINDOW_SECONDS))


def variance_within(turns: Collection[Voiceprint]) -> float:
    """Of windows about the mean of their own turn; for unit vectors it is 1 - |mean|², and so at most one."""
    counts = np.array([_windows_in(turn.seconds) for turn in turns])
    scatter = counts @ [1 - turn.embedding @ turn.embedding for turn in turns]
    return float(scatter / freedom) if (freedom := (counts - 1).sum()) else 1.0


def pooled(voices: Sequence[Voiceprint]) -> Voiceprint:
    return sum(voices[1:], voices[0])


def pooled_by(labels: Sequence[Hashable], voices: Mapping[int, Voiceprint]) -> dict[Hashable, Voiceprint]:
    """One voiceprint for each label. `voices` is by the index in `labels`."""
    groups = defaultdict[Hashable, list[Voiceprint]](list)
    for index in sorted(voices):
        groups[labels[index]].append(voices[index])
    return {label: pooled(group) for label, group in groups.items()}


def stacked(voices: Sequence[Voiceprint]) -> tuple[Array, Array]:
    """(voices, width) embeddings and (voices,) seconds."""
    return np.array([voice.embedding for voice in voices]), np.array([voice.seconds for voice in voices])


def nearest(embeddings: Sequence[Array], voices: Sequence[Voiceprint], count: int) -> list[int]:
    """The indices of so many `embeddings` for each voice: those worth a `log_ratio`, which is slow among thousands."""
    if not (embeddings and voices):
        return []
    return np.unique((stacked(voices)[0] @ unit(np.array(embeddings)).T).argsort()[:, -count:]).tolist()


def log_ratio(scorer: PairScorer, first: Voiceprint, second: Voiceprint, *, one_recording: bool = False) -> float:
    """Of "one speaker" against "two", whether or not they were heard in the same place."""
    owed = None if one_recording else float(first.nuisance @ second.nuisance) + min(first.novelty, second.novelty)
    ratios = scorer.log_ratios(
        first.embedding[None],
        second.embedding[None],
        np.array([first.seconds]),
        np.array([second.seconds]),
        snr_db=min(first.snr_db, second.snr_db),
        bandwidth=min(first.bandwidth, second.bandwidth),
        nuisance=owed,
    )
    return float(ratios[0, 0])


def likeness(scorer: VoiceScorer, some: Sequence[Voiceprint], others: Sequence[Voiceprint]) -> Array:
    """(some, others) log-likelihood ratios for one speaker against two, within one recording."""
    if not (some and others):
        return np.zeros((len(some), len(others)))
    (first, first_seconds), (second, second_seconds) = stacked(some), stacked(others)
    return scorer.log_ratios(unit(first), unit(second), first_seconds, second_seconds)


def separation(voices: Sequence[Voiceprint], variance: float) -> Array:
    """(voices, voices) within one recording: Fisher's ratio, less the part of it that comes by chance.

        |m - n|² / variance - c log(T) (1/s + 1/t),  for means m and n of s and t seconds, out of T in all

    `variance` is that of one person's windows in this recording, which so sets its own scale. A room or a line that
    makes everyone alike shrinks both the distance and the variance, where it would shift `likeness`.
    """
    means, seconds = stacked(voices)
    squares = np.square(means).sum(1)
    distances = squares + squares[:, None] - 2 * means @ means.T
    chance = _CHANCE * np.log(np.clip(seconds.sum(), *_CHOSEN_FROM_SECONDS)) * (1 / seconds + 1 / seconds[:, None])
    return distances / max(variance, LEAST_VARIANCE) - chance
