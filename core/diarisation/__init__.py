"""Who speaks when, by name. Only `earmark.diarisation.pipeline` needs torch."""

from earmark.diarisation.enrolment import speech_by_speaker
from earmark.diarisation.labelling import label_recording
from earmark.diarisation.naming import Naming, name_speakers
from earmark.diarisation.rttm import format_rttm, read_rttm
from earmark.diarisation.transcripts import read_transcript
from earmark.diarisation.turns import Turn
from earmark.errors import DiarisationError

__all__ = [
    "DiarisationError",
    "Naming",
    "Turn",
    "format_rttm",
    "label_recording",
    "name_speakers",
    "read_rttm",
    "read_transcript",
    "speech_by_speaker",
]
