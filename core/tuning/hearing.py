"""A site's speech as the ensemble hears it, kept so that it can be scored again under another adaptation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from earmark.arrays import Array
from earmark.audio.scenes import Scene
from earmark.audio.spectrum import to_samples
from earmark.config.parts import Member
from earmark.errors import ManifestError
from earmark.fitting.simulation import probes
from earmark.plugin.contracts import Probe
from earmark.progress import Progress
from earmark.scoring.decision import gallery_threshold
from earmark.scoring.identifier import Identifier
from earmark.scoring.observation import Observation
from earmark.tuning.cases import Case
from earmark.tuning.speech import Labelled

_SNR_DB = (-7, 22)
STRETCH_SECONDS = 2


@dataclass(frozen=True)
class Heard:
    """One cut."""

    name: str
    speaker: int | None
    """Their place in `Identifier.names`; None for a stranger."""
    stretch: str
    """Names the speech that it was cut from. Cuts that share it are no independent trials."""
    observation: Observation
    vectors: dict[Member, Array]

    def under(self, identifier: Identifier) -> Observation:
        scores, gate = self.observation.scores.copy(), identifier.ensemble.gate
        group = gate.group(self.observation.gate) if gate else None
        for member, vector in self.vectors.items():
            probe = Probe(identifier.adaptation.apply(member, vector), self.observation.snr_db, group)
            row = identifier.ensemble.members.index(member)
            scores[row] = member.score(probe, identifier.models[member], len(identifier.names))
        return replace(self.observation, scores=scores)

    def _others(self, identifier: Identifier) -> Array:
        return np.flatnonzero(np.arange(len(identifier.names)) != self.speaker)

    def cases(self, identifier: Identifier) -> Iterator[Case]:
        """As it is and, for an enrolled person, as if they were not."""
        heard = self.under(identifier)
        yield Case(identifier.member_ratios(heard), self.speaker, heard.snr_db, heard.seconds)
        if self.speaker is not None:
            yield Case(identifier.member_ratios(heard, self._others(identifier)), None, heard.snr_db, heard.seconds)

    def stranger_margin(self, identifier: Identifier) -> float:
        """How far the best ratio is past the threshold, if the speaker is not enrolled or is taken not to be."""
        ratios = identifier.log_ratios_among(self.under(identifier), others := self._others(identifier))
        best = ratios[[identifier.names[other] not in identifier.ignored for other in others]].max()
        return float(best) - gallery_threshold(identifier.stranger_rate, len(others))


def vector_members(identifier: Identifier) -> list[Member]:
    return [member for member in identifier.models if member.plugin.feature.output == "vector"]


def hear(
    identifier: Identifier, speech: Sequence[Labelled], scene: Scene, cuts: int, rng: Generator, progress: Progress
) -> list[Heard]:
    """About this many cuts, from all of the speech alike."""

    def noisy(cut: Array, rng: Generator) -> Array:
        return scene.apply(cut, rng.uniform(*_SNR_DB), rng)

    places = {name: place for place, name in enumerate(identifier.names)}
    heard, members, count = [], vector_members(identifier), -(-cuts // len(speech))
    for number, (name, samples) in enumerate(progress(speech, f"Listening in {scene.name}")):
        # Long speech is as good as several clips.
        pieces = np.array_split(samples, min(count, max(1, len(samples) // to_samples(STRETCH_SECONDS))))
        for piece, stretch in enumerate(pieces):
            for probe in probes(identifier.ensemble.estimator, stretch, noisy, -(-count // len(pieces)), rng):
                observation = identifier.score(probe, every_member=True)
                vectors = {member: member.plugin.feature(probe.clip) for member in members}
                heard.append(Heard(name, places.get(name), f"{number}:{piece}", observation, vectors))
    if not any(each.name in identifier.speakers for each in heard):
        raise ManifestError(f"no speech could be heard in the noise {scene.name!r}; give more speech to tune on")
    return heard
