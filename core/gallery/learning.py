"""Learning from answers that are beyond doubt."""

from pathlib import Path

import numpy as np

from earmark.audio.encoded import name_of
from earmark.audio.entrance import Audio, blocks, describe
from earmark.audio.spectrum import to_samples
from earmark.errors import GalleryError
from earmark.gallery.addition import Addition
from earmark.gallery.database import Kind, Recording
from earmark.gallery.editing import MOST_LEARNT
from earmark.gallery.resident import Resident
from earmark.gallery.takes import LONGEST_MINUTES, Take
from earmark.gallery.voiceprints import cut_evenly
from earmark.scoring.decision import confidence_threshold
from earmark.scoring.identifier import Identifier
from earmark.scoring.voice_activity import Speech

_STRANGER_RATE = 0.005  # any stricter, and little is learnt in a real room
_SHORTEST_SECONDS, _LONGEST_SECONDS = 1.0, 5.0
_LEAST_SNR_DB = 10  # a noisier clip would teach the noise, or the television
# On the calibration speakers, nine in ten clips of one voice reach this log-likelihood ratio in every piece, and
# under one in ten with a second voice.
_PIECE_SECONDS, _LEAST_LOG_RATIO = 1.0, 1.0


def check_can_learn(identifier: Identifier, path: Path) -> None:
    if not any(member.plugin.adapts for member in identifier.models):
        raise GalleryError(f"{path}: no member of its config can learn from a clip; `default` can")


def learn(resident: Resident, audio: Audio, sample_rate: float | None, source: str | None) -> Recording | None:
    """A clip is judged by what people vouched for, never by what was learnt, so one mistake cannot invite the next."""
    database, judge = resident.database, resident.identifier(learnt=False)
    check_can_learn(judge, database.path)
    samples = next(blocks(audio, sample_rate, 60 * LONGEST_MINUTES))
    if not np.any(samples[: (kept := to_samples(_LONGEST_SECONDS))]):
        return None
    take = Take.of(judge.ensemble.estimator, samples, describe(audio), source or name_of(audio), kept)
    if take.seconds < _SHORTEST_SECONDS or database.copies(take.digest):
        return None
    result = judge.decide(judge.score(take.speech[0]))
    sure = result.confidence > confidence_threshold(_STRANGER_RATE, len(judge.names))
    if not (result.speaker and sure and result.conditions.snr_db >= _LEAST_SNR_DB):
        return None
    if not _throughout(judge, take.speech[0], result.speaker) or (row := database.find(result.speaker)) is None:
        return None
    earlier = database.recordings(row.id)
    oldest = [each for each in earlier if each.kind is Kind.LEARNT][: 1 - MOST_LEARNT]
    ids = Addition(database, row.name, row, earlier, [take], Kind.LEARNT, dropped=oldest).commit(resident.ensemble())
    return next((each for each in database.recordings(row.id) if each.id in ids), None)


def _throughout(judge: Identifier, speech: Speech, name: str) -> bool:
    """Whether every piece is this person's. A clip is named for whoever says most, and would teach a visitor too."""
    speaker, pieces = judge.names.index(name), cut_evenly(speech, _PIECE_SECONDS)
    return all(judge.weigh(judge.score(piece)).log_ratios[speaker] > _LEAST_LOG_RATIO for piece in pieces)
