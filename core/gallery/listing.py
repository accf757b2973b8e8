"""Who is in a gallery, ready for JSON. It needs no plugin, and imports nothing heavy."""

from collections import defaultdict
from typing import Any

from earmark.gallery.database import Database, Kind, Recording, SpeakerRow


def listing(database: Database, *, recordings: bool = False) -> list[dict[str, Any]]:
    """An entry for each person, ignored voices too. With `recordings`, each lists theirs under "audio"."""
    by_speaker = defaultdict(list)
    with database.transaction(writing=False):
        rows = database.speakers()
        for recording in database.recordings():
            by_speaker[recording.speaker_id].append(recording)
    return [_entry(row, by_speaker[row.id], recordings) for row in rows]


def _entry(row: SpeakerRow, theirs: list[Recording], in_full: bool) -> dict[str, Any]:
    vouched = [each.seconds for each in theirs if each.kind is not Kind.LEARNT]
    entry = {"name": row.name, "gender": row.gender, "recordings": len(vouched), "seconds": round(sum(vouched), 1)}
    entry |= {"learnt": len(theirs) - len(vouched), "ignored": bool(row.ignored)}
    return entry | {"audio": [each.to_dict() for each in theirs]} if in_full else entry
