"""`evaluate`: how well a gallery names the speakers of labelled clips."""

import os
from collections.abc import Iterable, Iterator, Sequence

from earmark.documents import StrPath
from earmark.errors import ArgumentError, AudioError, ManifestError, warn
from earmark.evaluation.outputs import Evaluation
from earmark.evaluation.plan import Noises, Plan
from earmark.evaluation.summary import Tally
from earmark.evaluation.systems import alternative, as_it_is
from earmark.evaluation.trials import Trial, hear, read_labelled
from earmark.gallery.gallery import Gallery, check_gallery
from earmark.names import name_key, spelt_alike
from earmark.progress import Progress, silent


def evaluate(
    gallery: Gallery,
    clips: StrPath,
    *,
    noises: Noises = (),
    snr_db: float | Iterable[float] | None = None,
    seconds: float | Iterable[float] = (),
    cuts: int = 1,
    seed: int = 0,
    rank: int | None = None,
    against_config: StrPath | None = None,
    against_rules: StrPath | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Measure a gallery on `clips`, a folder per speaker or a CSV. People who are not enrolled are strangers.

    Each clip is heard in each of `noises` at each of `snr_db`: whole, or in `cuts` cuts of each of `seconds`.
    `rank` is the k of the rank-k rates: 3, or less where so few are enrolled that everyone would be within it.
    `against_config` and `against_rules` make a second system, which hears the very same audio.
    """
    check_gallery(gallery)
    if rank is not None and not (isinstance(rank, int) and rank >= 1):
        raise ArgumentError(f"rank: must be a whole number from 1 up, not {rank!r}")
    plan, speakers = Plan.parse(noises, snr_db, seconds, cuts, seed), read_labelled(gallery, clips)
    systems = [as_it_is(gallery, progress)]
    if against_config is not None or against_rules is not None:
        systems.append(alternative(gallery, against_config, against_rules, progress))

    files = [(file, speaker) for speaker in speakers for file in speaker.files]
    heard: list[list[Trial]] = []
    skipped = {}
    for file, speaker in progress(files, "Evaluating"):
        try:
            heard.append(hear(file, speaker, plan, systems))
        except AudioError as error:
            skipped[str(file)] = str(error)
    if not (trials := [trial for of_clip in heard for trial in of_clip]):
        if heard:
            raise ManifestError(f"{clips}: no clip lasts {plan.seconds[0]:g} s; ask for shorter cuts")
        raise ManifestError(f"{clips}: none of its {len(files)} clips can be read; {next(iter(skipped.values()))}")

    identifier = systems[0].identifier
    names = identifier.speakers
    strangers = sorted({trial.speaker for trial in trials} - set(names))
    doubts = [
        *_enrolled_clips(gallery, trials),
        *_misspelt(set(strangers) - identifier.ignored, names),
        *_disputed(trials),
        *_filed_deeper(trials, names),
        *_too_short(heard, plan),
    ]
    for doubt in doubts:
        warn(doubt)
    rank = rank or (3 if len(names) > 3 else 2)
    stranger_rate = identifier.stranger_rate
    tally = Tally(trials, systems, rank)
    return Evaluation(
        gallery=str(gallery.path),
        source=os.fspath(clips),
        speakers=names,
        strangers=strangers,
        clips=sum(map(bool, heard)),
        skipped=skipped,
        warnings=doubts,
        conditions=list(dict.fromkeys(trial.condition for trial in trials)),
        seed=plan.seed,
        rank=rank,
        stranger_rate=stranger_rate,
        systems=[tally.summary(system, stranger_rate) for system in range(len(systems))],
        comparison=tally.comparisons(),
        change=tally.change(),
        trials=trials,
    )


def _enrolled_clips(gallery: Gallery, trials: Sequence[Trial]) -> Iterator[str]:
    owners = gallery.database.digests()
    for file, digest in {trial.file: trial.digest for trial in trials}.items():
        if digest in owners:
            yield f"{file}: it was also enrolled, as {owners[digest]!r}, and so flatters the figures; leave it out"


def _disputed(trials: Sequence[Trial]) -> Iterator[str]:
    first = dict[str, Trial]()
    for trial in {trial.file: trial for trial in trials}.values():
        if (other := first.setdefault(trial.digest, trial)).speaker != trial.speaker:
            yield f"{trial.file}: the same audio as {other.file}, under another speaker; remove the one that is wrong"


def _filed_deeper(trials: Sequence[Trial], names: Sequence[str]) -> Iterator[str]:
    """As in monday/Ann/, where the day would pass for a stranger."""
    enrolled = set(map(name_key, names))
    folders = dict.fromkeys((trial.speaker, trial.file.parent) for trial in trials)
    for speaker, folder in folders:
        if name_key(folder.name) in enrolled and name_key(speaker) not in enrolled and folder.parent.name == speaker:
            yield f"{folder}: its clips count as those of a stranger, {speaker!r}; put the speakers' folders at the top"


def _misspelt(strangers: Iterable[str], names: Sequence[str]) -> Iterator[str]:
    for stranger, name in spelt_alike(sorted(strangers), names).items():
        yield f"{stranger!r} is not enrolled, so counts as a stranger; if that is {name!r}, spell it so"


def _too_short(heard: Sequence[Sequence[Trial]], plan: Plan) -> Iterator[str]:
    for seconds in plan.seconds:
        if count := sum(all(trial.condition.seconds != seconds for trial in trials) for trials in heard):
            yield f"{count} of {len(heard)} clips are shorter than {seconds:g} s, and are left out at that length"
