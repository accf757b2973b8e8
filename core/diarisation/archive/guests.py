"""One label for a guest, in whichever recordings they speak."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from earmark.arrays import Array
from earmark.diarisation.archive.entries import stamp_of
from earmark.diarisation.archive.ledger import FILE_NAME, Record, open_ledger
from earmark.diarisation.enrolment import speech_by_speaker
from earmark.diarisation.labelling import guest_labels
from earmark.diarisation.rttm import turns_for
from earmark.documents import StrPath, user_path
from earmark.errors import AudioError, DiarisationError, choices, warn
from earmark.scoring.decision import log_ratio_threshold
from earmark.scoring.pairs import PairScorer
from earmark.scoring.voiceprints import Voiceprint, log_ratio, nearest

_FALSE_LINK_RATE = 0.01  # of new guests, who are taken for any earlier one
_SHORTLIST = 50
_MOST_RECORDINGS = 5  # from which a guest is enrolled


class Guests:
    """Everyone who has spoken in an archive without getting a name."""

    def __init__(self, scorer: PairScorer, records: Iterable[Record], enrolled: Collection[str]) -> None:
        self._scorer, self._enrolled, self.model = scorer, enrolled, scorer.version
        self._voices: dict[str, Voiceprint] = {}
        self.last = 0
        """The highest number that has been given."""
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        self.last = max(self.last, record.last_guest)
        for label, voice in record.guests.items() if record.model == self.model else ():
            if label not in self._enrolled:
                self._voices[label] = self._voices[label] + voice if label in self._voices else voice

    def labels(
        self, strangers: Sequence[Hashable], voices: Mapping[Hashable, Voiceprint], unheard: Sequence[str] = ()
    ) -> dict[Hashable, str]:
        """For one recording's strangers. The likeliest pairs are linked first, and no two get one label.

        `unheard` are the labels that those without a voiceprint had when this recording was last labelled.
        """
        heard = [each for each in strangers if each in voices]
        found = dict(zip((each for each in strangers if each not in voices), unheard, strict=False))
        guests, embeddings = list(self._voices), [voice.embedding for voice in self._voices.values()]
        known = [guests[at] for at in nearest(embeddings, [voices[each] for each in heard], _SHORTLIST)]
        ratios = np.array([[log_ratio(self._scorer, self._voices[k], voices[h]) for h in heard] for k in known])
        while ratios.size and ratios.max() > log_ratio_threshold(_FALSE_LINK_RATE, len(guests)):
            row, column = np.unravel_index(ratios.argmax(), ratios.shape)
            found[heard[column]] = known[row]
            ratios[row], ratios[:, column] = -np.inf, -np.inf
        unused = guest_labels(self._enrolled, self.last + 1)
        for stranger in (each for each in strangers if each not in found):
            self.last, found[stranger] = next(unused)
        return found


def guest_speech(out: StrPath, label: str) -> list[Array]:
    """What a guest of the archive in `out` says alone, at 16 kHz, from each of the recordings where they say most."""
    if not ((out := user_path(out)) / FILE_NAME).is_file():
        raise DiarisationError(f"{out}: no archive was labelled into it; give the folder that followed --out")
    with open_ledger(out) as ledger:
        records = list(ledger.records.values())
    if not (theirs := [record for record in records if label in record.guests]):
        guests = choices({guest for record in records for guest in record.guests})
        raise DiarisationError(f"{out}: no guest {label!r} speaks in it; choose from {guests}")
    theirs.sort(key=lambda record: -record.guests[label].seconds)
    speech, faults = [], []
    for record in theirs:
        try:
            speech.append(_speech_in(record, out, label))
        except (AudioError, DiarisationError) as fault:
            faults.append(fault)
        if len(speech) == _MOST_RECORDINGS:
            break
    if not speech:
        raise faults[0]
    for skipped in faults:
        warn(f"skipped {skipped}")
    return speech


def _speech_in(record: Record, out: Path, label: str) -> Array:
    audio, rttm = Path(record.audio), out / record.output
    if audio.exists() and stamp_of(audio) != record.stamp:  # the turns could now be someone else's
        raise DiarisationError(f"{audio}: it has changed since it was labelled; label the archive again")
    found = speech_by_speaker(audio, turns_for(audio, rttm)[1], force=True)
    if not len(samples := found.get(label, np.zeros(0))):
        raise DiarisationError(f"{rttm}: {label!r} never speaks alone in it; if you named them there, use --rttm")
    return samples
