"""Names for the speakers that a diariser found. Only `earmark.diarisation.pipeline` needs torch."""

from earmark.diarisation.enrolment import speech_by_speaker
from earmark.diarisation.naming import Naming, name_speakers
from earmark.diarisation.rttm import format_rttm, read_rttm
from earmark.diarisation.turns import Turn
from earmark.errors import DiarisationError

__all__ = ["DiarisationError", "Naming", "Turn", "format_rttm", "name_speakers", "read_rttm", "speech_by_speaker"]
