"""Trial runs on voices whose owners are known: enrol from one part, and probe with degraded cuts of the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark.arrays import Array, Arrays
from earmark.audio import acoustics
from earmark.audio.augmentation import Augmenter
from earmark.audio.clip import Clip
from earmark.audio.spectrum import to_samples
from earmark.audio.voice import Voice
from earmark.config.ensemble import Ensemble, Member
from earmark.plugin.contracts import Probe
from earmark.scoring.calibration import quality
from earmark.scoring.voice_activity import Speech, find_speech

_SECONDS = (0.5, 1.0, 3.0)
_ENROLLED_SHARE = 0.65
_LONGEST_ENROLMENT = to_samples(20)


def split(speech: Sequence[Array]) -> tuple[Array, Array]:
    """Speech to enrol, from the start, and the rest to hold out: later sessions, where there are any."""
    joined = np.concatenate(speech)
    cut = min(int(_ENROLLED_SHARE * len(joined)), _LONGEST_ENROLMENT)
    return joined[:cut], joined[cut:]


@dataclass(frozen=True)
class Rehearsal:
    """One person's part in a trial run: their speech to enrol, and the probes."""

    voice: Voice
    probes: list[Speech]
    genuine: list[bool]
    """False for a made-up stranger: the same speech at another speed, so on the same microphone."""
    groups: list[str | None]

    @classmethod
    def stage(
        cls, ensemble: Ensemble, voice: Voice, held_out: Array, degrade: Augmenter, *, probes: int, impostors: int
    ) -> "Rehearsal":
        rng, found, genuine = voice.rng(1), [], []
        for index in range(probes + impostors):
            length = to_samples(_SECONDS[index % len(_SECONDS)])
            speed = 1 if index < probes else rng.uniform(1.05, 1.14) ** rng.choice([-1, 1])
            cut = acoustics.at_speed(acoustics.excerpt(held_out, int(length * speed) + 2, rng), speed)[:length]
            speech = find_speech(ensemble.estimator, Clip(degrade(cut, rng)[0] if index % 7 else cut))
            if isinstance(speech, Speech):
                found.append(speech)
                genuine.append(index < probes)
        gate = ensemble.gate
        groups = [gate.group(gate.probabilities(speech.clip)) if gate else None for speech in found]
        return cls(voice, found, genuine, groups)

    def record(self, member: Member, groups: Sequence[str | None]) -> Arrays:
        """All that scoring needs from one member, in a form that can be stored. `groups` numbers the gate's groups."""
        facts = [
            (speech.snr_db, speech.seconds, genuine, groups.index(group))
            for speech, genuine, group in zip(self.probes, self.genuine, self.groups, strict=True)
        ]
        return {
            "facts": np.array(facts).reshape(-1, 4),
            **{f"model.{key}": array for key, array in member.enroll(self.voice).items()},
            **{f"probe.{index}": member.plugin.feature(speech.clip) for index, speech in enumerate(self.probes)},
        }


@dataclass(frozen=True)
class Trials:
    scores: Array
    """(probes, speakers), raw."""
    truth: Array
    """Each probe's speaker, or -1."""
    qualities: Array


def play(member: Member, records: Sequence[Arrays], groups: Sequence[str | None]) -> Trials:
    """Score everyone's recorded probes against everyone's trial model."""
    models = member.combine(
        [{key.removeprefix("model."): each[key] for key in each if key.startswith("model.")} for each in records]
    )
    scores, truth, qualities = [], [], []
    for speaker, record in enumerate(records):
        for index, (snr_db, seconds, genuine, group) in enumerate(record["facts"]):
            probe = Probe(record[f"probe.{index}"], snr_db, groups[int(group)])
            scores.append(member.score(probe, models, len(records)))
            truth.append(speaker if genuine else -1)
            qualities.append(quality(snr_db, seconds))
    return Trials(np.array(scores, float), np.array(truth), np.array(qualities))
