"""Enrolment audio from a recording whose turns carry names."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from earmark.arrays import Array
from earmark.audio.entrance import Audio, rereadable
from earmark.audio.spectrum import to_samples
from earmark.diarisation.annotations import Diarisation, turns_of
from earmark.diarisation.channels import by_channel
from earmark.diarisation.excerpts import blocks_under, excerpts
from earmark.diarisation.overlaps import Overlap, overlaps, prevailing
from earmark.diarisation.turns import Turn, clearest_spans
from earmark.limits import MINIMUM_SECONDS, RECOMMENDED_SECONDS

_MOST_SECONDS = 180  # of one person; more adds little to a model, and a meeting may hold dozens of people


def speech_by_speaker(audio: Audio, diarisation: Diarisation, sample_rate: float | None = None) -> dict[str, Array]:
    """Up to three minutes of what each speaker says alone, at 16 kHz.

    Overlapped speech would enrol two voices. So only someone who has enough to enrol, but less than is
    recommended, gets any, and only those pieces in which their voice prevails.
    """
    turns = turns_of(diarisation)
    speech = {str(turn.speaker): np.zeros(0, np.float32) for turn in turns}
    with rereadable(audio) as audio:
        for channel, indices in by_channel(turns, audio, sample_rate).items():
            theirs = [turns[index] for index in indices]
            recording = blocks_under(theirs, audio, sample_rate, channel=channel)
            for speaker, samples in _speech_in(recording, theirs).items():
                speech[speaker] = np.concatenate([speech[speaker], samples])[: to_samples(_MOST_SECONDS)]
    return speech


def _speech_in(recording: Iterable[Array], turns: Sequence[Turn]) -> dict[str, Array]:
    speakers = [str(turn.speaker) for turn in turns]
    spans, seconds = clearest_spans(turns, speakers, enough_seconds=0), defaultdict[Hashable, float](float)
    for span in spans:
        seconds[span.owner] += span.end - span.start
    brief = {speaker for speaker in speakers if MINIMUM_SECONDS <= seconds[speaker] < RECOMMENDED_SECONDS[0]}
    spans = sorted([*spans, *overlaps(turns, brief)], key=lambda span: span.start)

    speech, pieces = dict.fromkeys(speakers, np.zeros(0, np.float32)), {}
    for owner, samples in excerpts(recording, spans):
        if isinstance(owner, Overlap):
            pieces[owner] = samples
        elif room := to_samples(_MOST_SECONDS) - len(speech[speaker := str(owner)]):
            speech[speaker] = np.concatenate([speech[speaker], samples[:room]])
    for speaker, samples in list(prevailing(pieces, speech)) if pieces else ():
        if speaker in brief:
            speech[speaker] = np.concatenate([speech[speaker], samples])
    return speech
