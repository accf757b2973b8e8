"""Target and non-target trials: simulated probes, scored against galleries that are drawn like households."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from earmark.arrays import Array, Arrays, under
from earmark.audio.voice import Voice
from earmark.config.ensemble import Ensemble
from earmark.config.parts import Member
from earmark.fitting.people import assign_group
from earmark.fitting.simulation import Simulation
from earmark.plugin.contracts import Probe, Quality, Trials
from earmark.scoring.voice_activity import Speech

MOVED = 0.3
"""The share of clips that are heard in another place than the household enrolled in."""

_GALLERY_SIZES = (1, 2, 4, 8, 16)
_GALLERIES_OF_A_SIZE = 2000  # at least
_ENROLLED_APART = 0.25  # the share of people who did not enrol where the rest of their household did
_FACTS = np.dtype([(fact, float) for fact in ("place", "genuine", "group", "seconds", "snr_db", "bandwidth")])


@dataclass(frozen=True)
class Material:
    """One speaker's enrolment in each place, and their probes."""

    voices: list[Voice]
    probes: list[Speech]
    facts: Array
    """A row of `_FACTS` for each probe."""

    @classmethod
    def simulate(
        cls, ensemble: Ensemble, simulation: Simulation, sessions: Sequence[Array], gender: str | None
    ) -> Material:
        voices, probes, facts, gate = [], [], [], ensemble.gate
        for place, visit in enumerate(simulation.visits(ensemble.estimator, sessions)):
            voices.append(voice := Voice(visit.enrolment, gender))
            assign_group(ensemble, voice)
            for number, probe in enumerate(visit.probes + visit.impostors):
                group = gate.probabilities(probe.clip).argmax() if gate else 0
                probes.append(probe)
                facts.append((place, number < len(visit.probes), group, probe.seconds, probe.snr_db, probe.bandwidth))
        return cls(voices, probes, np.array(facts, _FACTS)[:, None].view(float))

    def record(self, member: Member) -> Arrays:
        """All that scoring needs of one member, in a form that can be stored."""
        features = member.plugin.feature.batch([probe.clip for probe in self.probes])
        models = enumerate(map(member.enroll, self.voices))
        return {
            "facts": self.facts,
            "signatures": np.array([probe.signature for probe in self.probes]),
            "enrolment_seconds": np.array([voice.clip.seconds for voice in self.voices]),
            **{f"model.{place}.{key}": array for place, model in models for key, array in model.items()},
            **{f"probe.{number}": each for number, each in enumerate(features)},
        }


@dataclass(frozen=True)
class ScoreTable:
    """One member's score of every probe against every speaker, as enrolled in every place."""

    scores: Array
    """(probes, places, speakers)."""
    speakers: Array
    """(probes,): whose speech each was cut from."""
    facts: Array
    """(probes,) of `_FACTS`."""
    enrolment_seconds: Array
    """(places, speakers)."""
    signatures: list[Array]
    features: list[Array]
    """Of each probe, as are the signatures of its noise."""

    @classmethod
    def score(cls, ensemble: Ensemble, member: Member, records: Sequence[Arrays]) -> ScoreTable:
        """From each speaker's `Material.record`."""
        seconds = np.column_stack([record["enrolment_seconds"] for record in records])
        counts = [len(record["facts"]) for record in records]
        facts = np.concatenate([record["facts"] for record in records]).view(_FACTS)[:, 0]
        features = [each[f"probe.{n}"] for each, count in zip(records, counts, strict=True) for n in range(count)]
        scores = np.empty((len(facts), *seconds.shape))
        for place in range(len(seconds)):
            models = member.combine([under(f"model.{place}.", record) for record in records])
            for row, (its_features, fact) in enumerate(zip(features, facts, strict=True)):
                probe = Probe(its_features, fact["snr_db"], ensemble.groups[int(fact["group"])])
                scores[row, place] = member.score(probe, models, len(records))
        signatures = [signature for record in records for signature in record["signatures"]]
        return cls(scores, np.repeat(np.arange(len(records)), counts), facts, seconds, signatures, features)

    def within(self, places: Sequence[int]) -> ScoreTable:
        """As if only these places had been visited."""
        visited = self.of_probes(np.isin(self.facts["place"], places))
        visited.facts["place"] = (visited.facts["place"][:, None] == places).argmax(1)
        return replace(visited, scores=visited.scores[:, places], enrolment_seconds=self.enrolment_seconds[places])

    def of_probes(self, kept: Array) -> ScoreTable:
        """Of those in a mask."""
        listed = (list(compress(each, kept)) for each in (self.signatures, self.features))
        return ScoreTable(self.scores[kept], self.speakers[kept], self.facts[kept], self.enrolment_seconds, *listed)

    def trials(self, moved: float, sizes: Sequence[int] = _GALLERY_SIZES) -> Iterator[Trials]:
        """Galleries of each size, the same for every member. Half of the probes are their members', half strangers'.

        Members and strangers have `moved` alike, or calibration would learn to tell them apart by the place.
        """
        rng, (probes, places, speakers) = np.random.default_rng(0), self.scores.shape
        repeats = 1 + _GALLERIES_OF_A_SIZE // probes
        rows = np.tile(np.arange(probes), repeats)[:, None]
        facts, own = self.facts[rows], self.speakers[rows]
        heard_in, genuine = facts["place"].astype(int), facts["genuine"] > 0
        for size in sorted({min(size, max(1, speakers - 1)) for size in sizes}):  # someone is left to be a stranger
            # An impostor is always tried against the speaker that it was made from.
            enrolled = (rng.random(rows.shape) < 0.5) | ~genuine | (size == speakers)
            precedence = rng.random((len(rows), speakers)) + (own == np.arange(speakers)) * np.where(enrolled, -1, 1)
            gallery = precedence.argsort(1)[:, :size]
            targets = (gallery == own) & genuine
            away = rng.random(rows.shape) < moved
            elsewhere = (heard_in + rng.integers(1, max(2, places), rows.shape)) % places
            apart = rng.random(gallery.shape) < _ENROLLED_APART * (moved > 0)
            place = np.where(away ^ apart, elsewhere, heard_in)
            measures = facts["seconds"], facts["snr_db"], facts["bandwidth"], self.enrolment_seconds[place, gallery]
            yield Trials(self.scores[rows, place, gallery], targets, Quality(*measures), repeats)
