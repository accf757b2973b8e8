"""Enrolment audio from a recording whose turns carry names."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations

import numpy as np

from earmark.arrays import Array
from earmark.audio.entrance import Audio, describe, rereadable
from earmark.audio.spectrum import to_samples
from earmark.diarisation.annotations import Diarisation, turns_of
from earmark.diarisation.channels import by_channel
from earmark.diarisation.excerpts import blocks_under, excerpts
from earmark.diarisation.overlaps import Overlap, dominant_speakers, overlaps
from earmark.diarisation.turns import Turn, clearest_spans
from earmark.errors import FORCE_OPTION, DiarisationError
from earmark.fitting.pairs import pair_scorer
from earmark.gallery.screening import MOST_PIECES, PIECE_SECONDS
from earmark.gallery.voiceprints import pieces
from earmark.limits import MINIMUM_SECONDS, RECOMMENDED_SECONDS
from earmark.plugin.registry import default_registry
from earmark.scoring.decision import log_ratio_threshold
from earmark.scoring.voice_activity import sure_speech
from earmark.scoring.voiceprints import log_ratio, pooled

_MOST_SECONDS = 180  # of one person; more adds little to a model, and a meeting may hold dozens of people
_MOST_JUDGED = 8  # speakers
_FALSE_MISFITS = 0.003  # of recordings with two speakers, at most; with more it is rarer


def speech_by_speaker(
    audio: Audio, diarisation: Diarisation, sample_rate: float | None = None, *, force: bool = False
) -> dict[str, Array]:
    """Up to three minutes of what each speaker says alone, at 16 kHz.

    Overlapped speech would enrol two voices. So only someone who has enough to enrol, but less than is
    recommended, gets any, and only those pieces in which their voice is dominant. Turns that do not follow the
    voices of the recording are refused, unless the caller vouches for them with `force`.
    """
    turns, name = turns_of(diarisation), describe(audio)
    speech = {str(turn.speaker): np.zeros(0, np.float32) for turn in turns}
    with rereadable(audio) as audio:
        for channel, indices in by_channel(turns, audio, sample_rate).items():
            theirs = [turns[index] for index in indices]
            recording = blocks_under(theirs, audio, sample_rate, channel=channel)
            for speaker, samples in _speech_in(recording, theirs).items():
                speech[speaker] = np.concatenate([speech[speaker], samples])[: to_samples(_MOST_SECONDS)]
    if not force and _sound_alike(speech.values()):
        raise DiarisationError(
            f"{turns[0].origin}: the turns do not fit {name}, since their speakers sound alike in it; check that they "
            f"belong to this recording and keep its times, or vouch for them with {FORCE_OPTION}"
        )
    return speech


def _sound_alike(speakers: Iterable[Array]) -> bool:
    """Turns that fall anywhere give every speaker the same mixture of the real voices."""
    speakers = sorted((each for each in speakers if len(each) >= to_samples(MINIMUM_SECONDS)), key=len)[-_MOST_JUDGED:]
    if len(speakers) < 2:
        return False
    scorer = pair_scorer(default_registry())
    found = (pieces(scorer, sure_speech(scorer.estimator, [each]), PIECE_SECONDS, MOST_PIECES) for each in speakers)
    pairs = combinations([pooled(each) for each in found if each], 2)
    ratios = [log_ratio(scorer, *pair, one_recording=True) for pair in pairs]
    return bool(ratios) and float(np.mean(ratios)) > log_ratio_threshold(_FALSE_MISFITS)


def _speech_in(recording: Iterable[Array], turns: Sequence[Turn]) -> dict[str, Array]:
    speakers = [str(turn.speaker) for turn in turns]
    spans, seconds = clearest_spans(turns, speakers, enough_seconds=0), defaultdict[Hashable, float](float)
    for span in spans:
        seconds[span.owner] += span.end - span.start
    brief = {speaker for speaker in speakers if MINIMUM_SECONDS <= seconds[speaker] < RECOMMENDED_SECONDS[0]}
    spans = sorted([*spans, *overlaps(turns, brief)], key=lambda span: span.start)

    speech, overlapped = dict.fromkeys(speakers, np.zeros(0, np.float32)), {}
    for owner, samples in excerpts(recording, spans):
        if isinstance(owner, Overlap):
            overlapped[owner] = samples
        elif room := to_samples(_MOST_SECONDS) - len(speech[speaker := str(owner)]):
            speech[speaker] = np.concatenate([speech[speaker], samples[:room]])
    for speaker, samples in list(dominant_speakers(overlapped, speech)) if overlapped else ():
        if speaker in brief:
            speech[speaker] = np.concatenate([speech[speaker], samples])
    return speech
