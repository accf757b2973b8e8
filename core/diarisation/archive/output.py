"""The output folder of an archive: what is up to date in it, and what may be written."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from earmark.arrays import digest
from earmark.diarisation.archive.entries import Entry
from earmark.diarisation.archive.guests import Guests
from earmark.diarisation.archive.ledger import Ledger, Record
from earmark.diarisation.archive.talk_time import TalkTime, as_csv, talk_times
from earmark.diarisation.excerpts import check_fit
from earmark.diarisation.naming import Naming
from earmark.diarisation.rttm import format_rttm
from earmark.diarisation.transcripts import read_transcript
from earmark.diarisation.turns import Turn, is_name
from earmark.documents import write_file
from earmark.errors import ConfigError, DiarisationError, warn

_TABLE_NAME = "who-spoke.csv"


@dataclass(frozen=True)
class Outcome:
    """What became of one recording."""

    recording: Path
    talk: list[TalkTime] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    skipped: bool = False
    """Its results were up to date."""


@dataclass(frozen=True)
class OutputFolder:
    out: Path
    ledger: Ledger
    basis: str
    """A digest of what the results of every recording depend on."""
    guests: Guests

    def earlier(self, entry: Entry) -> Outcome | None:
        """The outcome, if the recording need not or must not be labelled."""
        key, record = digest(self.basis, entry.state), self.ledger.records.get(entry.name)
        if record and record.key == key and all((self.out / name).exists() for name in record.files):
            if record.audio != str(entry.audio):  # the folder has moved
                self.ledger.keep(entry.name, replace(record, audio=str(entry.audio)))
            return Outcome(entry.audio, record.talk, record.errors, skipped=True)
        owners = self.ledger.owners_of([entry.output, *map(entry.named, entry.transcripts)]).values()
        for other in (Path(each.audio) for each in (record, *owners) if each):
            if _lie_apart(other, entry.audio):
                cause = f"{self.out} holds the results of {other} under the same name"
                return Outcome(entry.audio, errors=[f"{entry.audio}: {cause}; rename one, or choose another folder"])
        return None

    def put_failure(self, entry: Entry, error: Exception) -> Outcome:
        """Its earlier results stay, but no longer count."""
        if record := self.ledger.records.get(entry.name):
            self.ledger.keep(entry.name, replace(record, key="", talk=[]))
        return Outcome(entry.audio, errors=[str(error)])

    def put(self, entry: Entry, naming: Naming[list[Turn]]) -> Outcome:
        unnamed = dict.fromkeys(turn.speaker for turn in naming.turns if turn.confidence is None)
        before, now = self.ledger.records.get(entry.name), entry.state.get(entry.audio.name, [])
        unheard = before.unheard_guests if before and before.stamp == now else []
        labels = self.guests.labels([label for label in unnamed if not is_name(label)], naming.strangers, unheard)
        turns = [
            replace(turn, speaker=labels.get(turn.speaker, turn.speaker)) if turn.confidence is None else turn
            for turn in naming.turns
        ]

        texts, errors = {entry.output: format_rttm(turns, entry.audio.stem)}, []
        for file in entry.transcripts:
            try:
                transcript = read_transcript(file)
                check_fit(transcript.passages, naming.seconds, entry.audio, "passage")
                texts[entry.named(file)] = transcript.with_speakers(turns)
            except DiarisationError as error:
                errors.append(str(error))
        key, stamp = digest(self.basis, entry.state), before.stamp if before else []  # an edited file keeps its turns
        for name, displaced in self.ledger.owners_of(texts).items():
            left = [file for file in displaced.files if file not in texts]
            self.ledger.keep(name, replace(displaced, key="", files=left, stamp=[]))
        for name, text in texts.items():
            try:
                if self._write(name, text.encode(), errors) and name == entry.output:
                    stamp = now
            except ConfigError as error:
                errors.append(f"{name} was not written: {error}")
                key = ""  # so that it is tried again

        record = Record(
            audio=str(entry.audio),
            output=entry.output,
            key=key,
            files=list(texts),
            errors=errors,
            talk=talk_times(turns),
            model=self.guests.model,
            guests={labels[stranger]: voice for stranger, voice in naming.strangers.items() if stranger in labels},
            last_guest=self.guests.last,
            stamp=stamp,
        )
        self.ledger.keep(entry.name, record)
        self.guests.add(record)
        return Outcome(entry.audio, record.talk, errors)

    def put_table(self, latest: Collection[str]) -> None:
        """Who spoke in each recording that still exists. One that has had several names goes by the `latest`."""
        self._write(_TABLE_NAME, self._table(latest), errors := list[str]())
        for error in errors:
            warn(error)

    def _table(self, latest: Collection[str]) -> bytes:
        records = self.ledger.records
        names = {records[name].audio: name for name in sorted(records, key=latest.__contains__)}
        return as_csv({name: records[name].talk for audio, name in names.items() if Path(audio).exists()})

    def _write(self, name: str, content: bytes, errors: list[str]) -> bool:
        """Whether the file now holds this, or an edit of it. One that someone has edited is never replaced."""
        path, earlier, new = self.out / name, self.ledger.digest_of(name), _digest_of(content)
        if path.exists() and not (path.is_file() and _digest_of(path.read_bytes()) in (earlier, new)):
            if new != earlier:
                errors.append(f"{path}: kept, since it is not as earmark left it; move it away to get the new names")
            return new == earlier
        write_file(draft := path.with_name(".draft"), content)  # so that a stop leaves no half of a file
        draft.replace(path)
        self.ledger.note_written(name, new)
        return True


def _lie_apart(one: Path, other: Path) -> bool:
    """Whether they are two recordings of two folders. Within one, `entries_of` gives each its own results."""
    return one.exists() and other.exists() and not (one.samefile(other) or one.parent.samefile(other.parent))


def _digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
