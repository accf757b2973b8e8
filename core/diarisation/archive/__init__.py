"""A folder of recordings in, and a folder of named turns and transcripts out."""

from earmark.diarisation.archive.folder import label_folder
from earmark.diarisation.archive.guests import guest_speech
from earmark.diarisation.archive.output import Outcome
from earmark.diarisation.archive.talk_time import TalkTime

__all__ = ["Outcome", "TalkTime", "guest_speech", "label_folder"]
