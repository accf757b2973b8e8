"""One identification, from a clip to a name, with everything already fitted."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from earmark.arrays import Array, Arrays, softmax
from earmark.audio.clip import Clip
from earmark.audio.entrance import Audio, blocks
from earmark.config.ensemble import Ensemble, Member
from earmark.fuzzy.inference import RuleSet
from earmark.plugin.contracts import Probe
from earmark.plugin.guard import blame, checked
from earmark.result import Candidate, Conditions, Reason, Result, Vote
from earmark.scoring.calibration import Confidence, log_ratios, posteriors, quality
from earmark.scoring.voice_activity import find_speech

# The share of a soft gate's opinion that is set aside. It is large because members hear gender too, and a
# gate that is trusted more only counts that twice.
_GATE_DOUBT = 0.7


@dataclass(frozen=True)
class Observation:
    """What the ensemble measured in some speech. Adding two pools their speech."""

    scores: Array
    """(members, speakers), raw."""
    gate: Array
    snr_db: float
    signature: Array
    presence: float
    seconds: float

    def __add__(self, other: "Observation") -> "Observation":
        mine, theirs = self.seconds * self.presence**2, other.seconds * other.presence**2
        share = theirs / (mine + theirs)
        return Observation(
            self.scores + share * (other.scores - self.scores),
            self.gate + share * (other.gate - self.gate),
            self.snr_db + share * (other.snr_db - self.snr_db),
            self.signature + share * (other.signature - self.signature),
            self.presence + share * (other.presence - self.presence),
            self.seconds + other.seconds,
        )


def pool(heard: Iterable[Observation | Reason]) -> Observation | Reason:
    """All the speech as one observation, or the reason why there is none."""
    pooled: Observation | Reason = Reason.TOO_SHORT
    for each in heard:
        if isinstance(each, Observation):
            pooled = pooled + each if isinstance(pooled, Observation) else each
        elif pooled is Reason.TOO_SHORT:
            pooled = each
    return pooled


@dataclass(frozen=True)
class Verdict:
    """The steps between an observation and a result. Speakers are in the order of `Identifier.names`."""

    conditions: Conditions
    eligible: Array
    """The numbers of the speakers that the gate lets through."""
    scores: Array
    """(members, eligible) log-likelihood ratios, a soft gate's included."""
    raw: Array
    """(members, eligible): each member's own scores."""
    weights: Array
    ranking: Array
    """Every speaker's number, best first."""
    probabilities: Array
    """By speaker."""


def evidence_shares(members: Sequence[Member]) -> Array:
    """Each member's part in telling strangers. The config's weights decide, so swapping rules cannot let more in."""
    weights = np.array([member.weight * member.plugin.open_set for member in members])
    return weights / (weights.sum() or 1)


class Identifier:
    """An ensemble that knows a fixed list of people. Nothing in it changes, so threads may share it."""

    def __init__(
        self,
        ensemble: Ensemble,
        *,
        names: Sequence[str],
        groups: Array | None,
        models: Sequence[Arrays],
        calibrations: Array,
        confidence: Confidence | None,
        says: Array,
        allowances: Array,
        rules: RuleSet,
        stranger_rate: float,
    ) -> None:
        """`says`, (2, members), weighs the ratios that pass through `confidence`, and those that are added to it.
        `allowances`, (members, speakers, quality), add to the ratios of those who enrolled briefly."""
        self.ensemble, self.names, self.rules = ensemble, names, rules
        self._groups, self._models, self._calibrations, self._confidence = groups, models, calibrations, confidence
        self._says = says.sum(1)
        self._shares = says / self._says[:, None].clip(1e-12)
        self._allowances, self._everyone = allowances, np.arange(len(names))
        # Members that can only compare the enrolled with one another cannot vouch for anyone.
        self.threshold = confidence.threshold(stranger_rate, len(names)) if confidence else float(stranger_rate < 1)

    def with_rules(self, rules: RuleSet) -> "Identifier":
        other = copy.copy(self)
        other.rules = rules
        return other

    def accepts(self, confidence: float) -> bool:
        """Whether this confidence earns a name, at the stranger rate that was asked for."""
        return confidence > self.threshold or not self.threshold

    def identify(self, audio: Audio, sample_rate: float | None = None) -> Result:
        return self.decide(pool(self.observe(Clip(block)) for block in blocks(audio, sample_rate)))

    def observe(self, clip: Clip, pause: Clip | None = None) -> Observation | Reason:
        """Run the gate and the members on the speech in a clip. `pause` is the noise alone, if known."""
        speech, gate = find_speech(self.ensemble.estimator, clip, pause), self.ensemble.gate
        if isinstance(speech, Reason):
            return speech
        groups = gate.probabilities(speech.clip) if gate else np.zeros(0)
        group = gate.group(groups) if gate else None
        scores = [
            member.score(Probe(member.plugin.feature(speech.clip), speech.snr_db, group), models, len(self.names))
            for member, models in zip(self.ensemble.members, self._models, strict=True)
        ]
        return Observation(np.array(scores), groups, speech.snr_db, speech.signature, speech.presence, speech.seconds)

    def weigh(self, heard: Observation) -> Verdict:
        conditions = Conditions(heard.snr_db, heard.seconds, self.rules.noise(heard.signature))
        weights = self.rules.weights(conditions.noise, heard.snr_db, heard.seconds)
        clip_quality = quality(heard.snr_db, heard.seconds)
        ratios = log_ratios(heard.scores, self._calibrations, clip_quality) + self._allowances @ clip_quality
        eligible, scores = self._gated(ratios, heard.gate)
        with blame(fusion := self.ensemble.fusion):
            fused = checked(fusion, fusion.combine(scores, weights), (len(eligible),))

        # Counts and votes tie often; the weighted scores then decide, so that the order of enrolment never does.
        ranking = eligible[np.lexsort((weights @ scores, fused))[::-1]]
        if len(ranking) < len(self.names):
            ranking = np.concatenate([ranking, np.setdiff1d(self._everyone, ranking, assume_unique=True)])
        probabilities = self._probabilities(ratios, clip_quality)
        probabilities[ranking] = heard.presence * np.minimum.accumulate(probabilities[ranking])
        return Verdict(conditions, eligible, scores, heard.scores[:, eligible], weights, ranking, probabilities)

    def _probabilities(self, ratios: Array, clip_quality: Array) -> Array:
        if self._confidence is None:
            return 0.5 * softmax(ratios.mean(0))
        # The confidence allows for how alike a household sounds. A calibration on the gallery has done so already.
        general, local = self._shares @ ratios
        return posteriors(self._says @ [self._confidence.ratios(general, clip_quality), local])

    def _gated(self, ratios: Array, heard: Array) -> tuple[Array, Array]:
        gate = self.ensemble.gate
        if gate is None or self._groups is None:
            return self._everyone, ratios
        if gate.hard:
            alike = np.flatnonzero(self._groups.argmax(1) == heard.argmax())
            return (alike, ratios[:, alike]) if len(alike) else (self._everyone, ratios)
        agreement = len(heard) * self._groups @ heard
        return self._everyone, ratios + np.log(_GATE_DOUBT + (1 - _GATE_DOUBT) * agreement)

    def decide(self, heard: Observation | Reason) -> Result:
        if isinstance(heard, Reason):
            return Result(None, heard, votes={member.id: Vote(None, 0.0) for member in self.ensemble.members})
        verdict = self.weigh(heard)
        names = [self.names[speaker] for speaker in verdict.ranking.tolist()]
        candidates = list(map(Candidate, names, verdict.probabilities[verdict.ranking].tolist()))
        confidence = candidates[0].probability
        named = self.accepts(confidence)
        picks = verdict.eligible[verdict.raw.argmax(1)].tolist()
        votes = zip(self.ensemble.members, picks, verdict.weights.tolist(), strict=True)
        return Result(
            speaker=names[0] if named else None,
            reason=None if named else Reason.UNKNOWN,
            confidence=confidence,
            candidates=candidates,
            conditions=verdict.conditions,
            gate=dict(zip(map(str, self.ensemble.groups), heard.gate.tolist(), strict=False)),
            votes={member.id: Vote(self.names[pick], weight) for member, pick, weight in votes},
        )
