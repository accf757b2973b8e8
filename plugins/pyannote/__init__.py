"""What needs pyannote.audio, and so torch. Discovering the plugins imports none of it."""

from earmark.diarisation.extra import require_pyannote

require_pyannote()
