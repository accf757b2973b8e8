"""One identification, from a clip to a name, with everything already fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earmark.arrays import Array, Arrays, softmax
from earmark.audio.clip import Clip
from earmark.audio.entrance import Audio, blocks
from earmark.audio.pauses import blocks_at_pauses
from earmark.config.adaptation import Adaptation
from earmark.config.ensemble import Ensemble
from earmark.config.parts import Member
from earmark.fuzzy.inference import RuleSet
from earmark.plugin.contracts import Probe, Quality
from earmark.plugin.guard import blame, checked
from earmark.result import Conditions, Reason, Result, Vote
from earmark.scoring.decision import confidence_threshold, posteriors
from earmark.scoring.foreground import OF_CLIP, Foreground
from earmark.scoring.observation import Observation, pool_foreground
from earmark.scoring.ranking import Ranking
from earmark.scoring.voice_activity import Speech, find_speech
from earmark.scoring.weighting import Weighting, audible

# The share of a soft gate's opinion that is set aside. It is large because members hear gender too, and a
# gate that is trusted more only counts that twice.
_GATE_DOUBT = 0.6
_EVERYONE = slice(None)


@dataclass(frozen=True)
class Verdict:
    """The steps between an observation and a result. Speakers are in the order of `Identifier.names`."""

    conditions: Conditions
    weights: Array
    """(members,): from the rules, or as fitted for a member that they do not name."""
    shares: Array
    """(members,): the same as the weights of a calibrated sum."""
    member_ratios: Array
    """(members, speakers) log-likelihood ratios; 0 for a member that was not run."""
    log_ratios: Array
    """(speakers,): the one score from which the probabilities come."""
    eligible: Array
    """The numbers of the speakers that the gate lets through."""
    ranking: Ranking


@dataclass(frozen=True, eq=False)
class Identifier:
    """An ensemble that knows a fixed list of people. Nothing in it changes, so threads may share it."""

    ensemble: Ensemble
    names: Sequence[str]
    enrolment_seconds: Array
    groups: Array
    """(speakers, groups): the gate's probabilities."""
    models: Mapping[Member, Arrays]
    """Of everyone, for each member that can be run."""
    calibrations: Mapping[Member, Arrays]
    rules: RuleSet
    weighting: Weighting
    adaptation: Adaptation
    stranger_rate: float
    ignored: frozenset[str] = frozenset()
    """Those of the `names` that are recognised only so that nobody is named for them."""

    @cached_property
    def speakers(self) -> list[str]:
        """The names that can be answered."""
        return [name for name in self.names if name not in self.ignored]

    @cached_property
    def threshold(self) -> float:
        if not self.ensemble.open_set.any():  # members that only compare the enrolled cannot vouch for anyone
            return float(self.stranger_rate < 1)
        return confidence_threshold(self.stranger_rate, len(self.names))

    def accepts(self, confidence: float) -> bool:
        """Whether this confidence earns a name, at the stranger rate that was asked for."""
        return confidence > self.threshold or not self.threshold

    def identify(self, audio: Audio, sample_rate: float | None = None) -> Result:
        clips = map(Clip, blocks_at_pauses(blocks(audio, sample_rate)))
        return self.decide(pool_foreground(map(self.observe, clips)))

    def observe(
        self,
        clip: Clip,
        pause: Clip | None = None,
        *,
        every_member: bool = False,
        foreground: Foreground | None = OF_CLIP,
    ) -> Observation | Reason:
        """Find the speech in a clip, and `score` it. `pause` is the noise alone, if known."""
        speech = find_speech(self.ensemble.estimator, clip, pause, foreground)
        return speech if isinstance(speech, Reason) else self.score(speech, every_member=every_member)

    def observe_each(self, clips: Sequence[Clip]) -> list[Observation | Reason]:
        """`observe`, a step at a time for all. It is faster, since a step's code and weights stay in the cache."""
        found = [find_speech(self.ensemble.estimator, clip) for clip in clips]
        return [speech if isinstance(speech, Reason) else self.score(speech) for speech in found]

    def score(self, speech: Speech, *, every_member: bool = False) -> Observation:
        """Run the gate, and the members that the rules give any weight to."""
        members, gate = self.ensemble.members, self.ensemble.gate
        groups = gate.probabilities(speech.clip) if gate else np.zeros(0)
        group = gate.group(groups) if gate else None
        _, weights, _ = self.rules.ruling(speech.signature, speech.snr_db, speech.seconds)
        scores, amounts = np.zeros((len(members), len(self.names))), np.zeros(len(members))
        for row, (member, weight) in enumerate(zip(members, audible(weights, self.ensemble.open_set), strict=True)):
            if member in self.models and (weight or every_member):
                probe = Probe(self.adaptation.apply(member, member.plugin.feature(speech.clip)), speech.snr_db, group)
                scores[row] = member.score(probe, self.models[member], len(self.names))
                amounts[row] = speech.seconds * speech.presence**2
        measures = speech.snr_db, speech.bandwidth, speech.signature, speech.presence, speech.clip.level
        return Observation(scores, amounts, groups, *measures, seconds=speech.seconds, piece_seconds=speech.seconds)

    def weigh(self, heard: Observation) -> Verdict:
        noise, weights, caution = self.rules.ruling(heard.signature, heard.snr_db, heard.piece_seconds)
        weights = audible((weights + 1e-9) * (heard.amounts > 0), self.ensemble.open_set)
        ratios, fused = self.member_ratios(heard), self.weighting.fused(weights)
        shares = self.weighting.calibrated(fused)
        eligible, gating = self._gated(heard.gate)
        log_ratios = shares @ ratios + (gating + self.adaptation.score_offset - caution)

        running = weights > 0
        scores = ratios[running] + gating / max(shares.sum(), 0.1)  # so that their weighted sum ranks as `log_ratios`
        probabilities = posteriors(log_ratios) if any(self.ensemble.open_set) else 0.5 * softmax(scores.mean(0))
        ranking = Ranking(self.names, *self._merits(scores, fused[running], eligible), heard.presence * probabilities)
        conditions = Conditions(heard.snr_db, heard.seconds, noise)
        weights = self.weighting.shown(weights, fused)
        return Verdict(conditions, weights, shares, ratios, log_ratios, eligible, ranking)

    def member_ratios(self, heard: Observation, speakers: Array | slice = _EVERYONE) -> Array:
        """(members, speakers) log-likelihood ratios, as if only these speakers were enrolled."""
        quality = Quality(heard.piece_seconds, heard.snr_db, heard.bandwidth, self.enrolment_seconds[speakers])
        scores, calibration = heard.scores[:, speakers], self.ensemble.calibration
        ratios = np.zeros(scores.shape)
        with blame(calibration):
            for row in heard.amounts.nonzero()[0]:
                parameters = self.calibrations[self.ensemble.members[row]]
                found = calibration.log_ratios(scores[row], quality, parameters)
                ratios[row] = checked(calibration, found, scores.shape[1:])
        return ratios

    def log_ratios_among(self, heard: Observation, speakers: Array) -> Array:
        """(speakers,) `Verdict.log_ratios`, as if only these were enrolled."""
        verdict = self.weigh(heard)
        change = self.member_ratios(heard, speakers) - verdict.member_ratios[:, speakers]
        return verdict.log_ratios[speakers] + verdict.shares @ change

    def _gated(self, heard: Array) -> tuple[Array, Array | float]:
        """Who may be named, and what the gate takes off each speaker's log-likelihood ratio."""
        gate, everyone = self.ensemble.gate, np.arange(len(self.names))
        if gate is None:
            return everyone, 0.0
        if gate.hard:
            alike = np.flatnonzero(self.groups.argmax(1) == heard.argmax())
            return alike if len(alike) else everyone, 0.0
        # The likelihood ratio of the groups counts only against: strangers who come close are of the same group too.
        ratios = np.minimum(self.groups @ heard * len(heard), 1)
        return everyone, np.log(_GATE_DOUBT + (1 - _GATE_DOUBT) * ratios)

    def _of_eligible(self, scores: Array, eligible: Array) -> Array:
        return scores if len(eligible) == len(self.names) else scores[:, eligible]

    def _merits(self, scores: Array, weights: Array, eligible: Array) -> tuple[Array, Array]:
        """By speaker: the fusion's result, and the weighted score that settles its ties."""
        scores, weights = self._of_eligible(scores, eligible), weights / max(weights.tolist())
        with blame(fusion := self.ensemble.fusion):
            found = checked(fusion, fusion.combine(scores, weights), (len(eligible),)).astype(float), weights @ scores
        if len(eligible) == len(self.names):
            return found
        everyone = np.full((2, len(self.names)), -np.inf)
        everyone[:, eligible] = found
        return everyone[0], everyone[1]

    def refusal(self, verdict: Verdict) -> Reason | None:
        """Why the first candidate is not named; None if they are."""
        if not self.accepts(verdict.ranking.confidence):
            return Reason.UNKNOWN
        return Reason.IGNORED if self.names[verdict.ranking.best] in self.ignored else None

    def decide(self, heard: Observation | Reason) -> Result:
        members = self.ensemble.members
        if isinstance(heard, Reason):
            return Result(None, heard, votes={member.id: Vote(None, 0.0) for member in members})
        verdict = self.weigh(heard)
        reason = self.refusal(verdict)
        picks = verdict.eligible[self._of_eligible(heard.scores, verdict.eligible).argmax(1)].tolist()
        votes = zip(members, picks, heard.amounts.tolist(), verdict.weights.tolist(), strict=True)
        return Result(
            speaker=None if reason else self.names[verdict.ranking.best],
            reason=reason,
            confidence=verdict.ranking.confidence,
            candidates=verdict.ranking.first,
            conditions=verdict.conditions,
            gate=dict(zip(map(str, self.ensemble.groups), heard.gate.tolist(), strict=False)),
            votes={it.id: Vote(self.names[pick] if ran else None, round(weight, 6)) for it, pick, ran, weight in votes},
        )
