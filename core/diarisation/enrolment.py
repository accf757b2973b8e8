"""Enrolment audio from a recording whose turns carry names."""

from collections.abc import Hashable

import numpy as np

from earmark.arrays import Array
from earmark.audio.entrance import Audio
from earmark.audio.spectrum import to_samples
from earmark.diarisation.annotations import Diarisation, turns_of
from earmark.diarisation.excerpts import blocks_under, excerpts
from earmark.diarisation.turns import clearest_spans

_MOST_SECONDS = 180  # of one person; more adds little to a model, and a meeting may hold dozens of people


def speech_by_speaker(audio: Audio, diarisation: Diarisation, sample_rate: float | None = None) -> dict[str, Array]:
    """Up to three minutes of what each speaker says alone, at 16 kHz. Overlapped speech would enrol two voices."""
    turns = turns_of(diarisation)
    speakers = [str(turn.speaker) for turn in turns]
    speech: dict[Hashable, Array] = dict.fromkeys(speakers, np.zeros(0, np.float32))
    spans, most = clearest_spans(turns, speakers, enough_seconds=0), to_samples(_MOST_SECONDS)
    for speaker, samples in excerpts(blocks_under(turns, audio, sample_rate), spans):
        if room := most - len(speech[speaker]):
            speech[speaker] = np.concatenate([speech[speaker], samples[:room]])
    return {speaker: speech[speaker] for speaker in speakers}
