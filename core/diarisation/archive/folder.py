"""Labelling a folder so that the work can stop, and go on later."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version

from earmark.arrays import digest
from earmark.batch import map_with_gallery
from earmark.diarisation.archive.entries import Entry, entries_of
from earmark.diarisation.archive.guests import Guests
from earmark.diarisation.archive.ledger import open_ledger
from earmark.diarisation.archive.output import Outcome, OutputFolder
from earmark.diarisation.labelling import DEFAULT_DIARISER, diariser_of, label_recording
from earmark.diarisation.naming import Naming, name_speakers
from earmark.diarisation.rttm import turns_for
from earmark.diarisation.turns import Turn
from earmark.documents import StrPath, user_path
from earmark.errors import AudioError, DiarisationError
from earmark.fitting.pairs import pair_scorer
from earmark.gallery.gallery import Gallery, check_gallery
from earmark.plugin.diariser import Diariser
from earmark.progress import Progress, silent


@dataclass(frozen=True)
class _Method:
    diariser: Diariser
    uses_rttm: bool
    speakers: int | None
    each_turn: bool
    split: bool

    def __repr__(self) -> str:
        plugin = self.diariser.name, self.diariser.version, self.diariser.fingerprint()
        return repr((plugin, self.uses_rttm, self.speakers, self.each_turn, self.split))

    def __call__(self, gallery: Gallery, entry: Entry) -> Iterator[Naming[list[Turn]] | AudioError | DiarisationError]:
        try:
            yield self._named(gallery, entry)
        except (AudioError, DiarisationError) as error:
            yield error

    def _named(self, gallery: Gallery, entry: Entry) -> Naming[list[Turn]]:
        if entry.rttm and self.uses_rttm:
            turns = turns_for(entry.audio, entry.rttm)[1]
            return name_speakers(gallery, entry.audio, turns, each_turn=self.each_turn, split=self.split)
        label = partial(label_recording, diariser=self.diariser, speakers=self.speakers)
        return label(gallery, entry.audio, each_turn=self.each_turn, split=self.split)


def label_folder(
    gallery: Gallery,
    folder: StrPath,
    out: StrPath,
    *,
    diariser: Diariser | str | None = None,
    speakers: int | None = None,
    each_turn: bool = False,
    split: bool = True,
    jobs: int = 1,
    progress: Progress = silent,
    report: Callable[[Outcome], object] = lambda outcome: None,
) -> list[Outcome]:
    """Write named RTTM and transcripts into `out` for each recording under `folder` whose results are not up to date.

    Unless a `diariser` is named, an RTTM file beside a recording gives its turns. `report` gets each outcome at once.
    """
    check_gallery(gallery)
    folder, out, identifier = user_path(folder).absolute(), user_path(out), gallery.identifier(progress)
    if not folder.is_dir():
        raise DiarisationError(f"{folder}: no such folder; check the path")
    entries, scorer = entries_of(folder), pair_scorer(gallery.registry)
    if any(entry.audio.parent.resolve().is_relative_to(out.resolve()) for entry in entries):
        raise DiarisationError(f"{out}: the recordings are in it; give the results a folder of their own")
    plugin = diariser_of(diariser or DEFAULT_DIARISER, gallery.registry)
    method = _Method(plugin, diariser is None, speakers, each_turn, split)
    people = gallery.database.revision(), identifier.names, identifier.threshold, identifier.ensemble.rules_digest
    basis = digest(version("earmark"), scorer.version, people, method)

    with open_ledger(out) as ledger:
        output = OutputFolder(out, ledger, basis, Guests(scorer, ledger.records.values(), set(identifier.names)))
        outcomes = {entry.name: output.earlier(entry) for entry in entries}
        for outcome in filter(None, outcomes.values()):
            report(outcome)
        due = [entry for entry in entries if not outcomes[entry.name]]
        # Guests are linked here and in order, so that their labels do not depend on the number of jobs.
        results = map_with_gallery(gallery, method, due, jobs=jobs)
        for entry, result in zip(progress(due, "Labelling"), results, strict=True):
            outcome = output.put(entry, result) if isinstance(result, Naming) else output.put_failure(entry, result)
            outcomes[entry.name] = outcome
            report(outcome)
        output.put_table(outcomes.keys())
    return list(filter(None, outcomes.values()))
