"""`tune`: from what a site can give to a rule set for it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from numbers import Integral

import numpy as np

from earmark.arrays import Array
from earmark.audio.entrance import blocks
from earmark.audio.places import Place
from earmark.audio.scenes import Scene
from earmark.config.adaptation import Adaptation
from earmark.config.ensemble import Ensemble
from earmark.documents import StrPath
from earmark.errors import ArgumentError, AudioError, ConfigError, GalleryError, choices, warn
from earmark.evaluation.plan import Noises, checked_seed, parse_noises
from earmark.evaluation.statistics import difference
from earmark.fitting.cache import Cache
from earmark.fitting.corrections import site_voices
from earmark.fitting.fit import fit
from earmark.fuzzy.files import RuleFile
from earmark.fuzzy.fitting import fit_detection, starting_rules
from earmark.fuzzy.inference import never_picked
from earmark.gallery.gallery import Gallery, check_gallery
from earmark.gallery.storage import GalleryCache
from earmark.progress import Progress, silent
from earmark.scoring.identifier import Identifier
from earmark.tuning.adapting import (
    channel_offsets,
    doubted_labels,
    encrypted_voices,
    enrolled_vectors,
    members_as_strangers,
    score_offset,
)
from earmark.tuning.cases import Cases
from earmark.tuning.findings import Answers, Outcome, Tuning
from earmark.tuning.hearing import Heard, hear
from earmark.tuning.speech import Labelled, halves, held_out, read_clips

_LONGEST_RESPONSE_SECONDS = 10
_EVIDENCE = 2.5  # standard errors of gain for a change of rule: many cuts come from each clip


def tune(
    gallery: Gallery,
    noises: Noises = (),
    clips: StrPath | None = None,
    *,
    room: StrPath | None = None,
    cases: int = 1500,
    seed: int = 0,
    progress: Progress = silent,
) -> Tuning:
    """Learn a rule file for each noise: a recording, NAME=RECORDING or a named noise. Without any it is "place".

    The speech comes from labelled `clips`, in which people who are not enrolled are strangers, or else is held out
    from the enrolment. `room` is an impulse response to put it through. Either shows how the site sounds, and the
    scores and people's models are then adapted to that too. Half of the speech is learnt from to judge the result,
    and then all of it.
    """
    check_gallery(gallery)
    if not noises and clips is None and room is None:
        raise ConfigError(
            "there is nothing to tune to; give noise recordings, a room, or labelled clips from the place"
        )
    if not (isinstance(cases, Integral) and cases >= 2):
        raise ArgumentError(f"cases must be how many cuts to hear in each noise, such as 1500, not {cases!r}")
    if len(gallery.speakers) < 2:
        raise GalleryError(f"{gallery.path}: rules choose between people, so enrol at least two before tuning")
    scenes, rng = parse_noises(noises) or [Scene("place")], np.random.default_rng(checked_seed(seed))
    ensemble, people, place = gallery.ensemble(), gallery.people(), Place() if room is None else _room(room)
    if clips is None:
        (people, speech), cache = held_out(ensemble, people), Cache(progress)
    else:
        speech, cache = read_clips(gallery, clips, progress), GalleryCache(gallery.database, progress=progress)

    def identifier_of(ensemble: Ensemble) -> Identifier:
        return fit(ensemble, people, cache, stranger_rate=gallery.stranger_rate, every_member=True)

    current = identifier_of(ensemble)
    enrolled = {} if clips is None and room is None else enrolled_vectors(current, people, dict(speech))

    first, second = (
        {scene.name: hear(current, half, scene, cases // 2, rng, progress) for scene in scenes}
        for half in halves([Labelled(name, place(samples)) for name, samples in speech])
    )
    both = {noise: first[noise] + second[noise] for noise in first}
    for name, member in members_as_strangers(current, list(chain(*both.values()))).items():
        cause = f"{name!r} is not enrolled but sounds like {member!r}, whom the new rules may therefore turn away"
        warn(f"{clips}: {cause}; if they are one person, use the enrolled name and tune again")
    doubted = doubted_labels(current, list(chain(*both.values()))) if clips is not None else {}
    for name, reason in doubted.items():
        remedy = "check their labels, and if they are right, give some of them to `earmark enroll --force`"
        warn(f"{clips}: the clips of {name!r} {reason}, so nothing is adapted to them; {remedy}")

    def learnt_from(heard: Mapping[str, Sequence[Heard]]) -> Identifier:
        if not enrolled:
            return identifier_of(ensemble.at_site(_learnt_rules(current, heard), ensemble.adaptation))
        everything = list(chain(*heard.values()))
        believed = [each for each in everything if each.name not in doubted]
        adaptation = Adaptation(channel_offsets(believed, enrolled))
        # The rules come before the voices, against which each person's own cuts would score too well.
        compensated = identifier_of(ensemble.at_site(ensemble.rule_files, adaptation))
        adaptation = replace(adaptation, voices=encrypted_voices(compensated, people, believed))
        adapted = identifier_of(ensemble.at_site(_learnt_rules(compensated, heard), adaptation))
        return replace(adapted, adaptation=replace(adaptation, score_offset=score_offset(adapted, everything)))

    judged, tuned = learnt_from(first), learnt_from(both)
    for doubt in [*_idle_weights(ensemble), *never_picked(tuned.rules.files, ensemble.noise)]:
        warn(doubt)
    if lost := site_voices(ensemble, people).keys() - site_voices(tuned.ensemble, people):
        names = choices(people[at].name for at in lost)
        warn(f"the new set no longer has the site's voices of {names}; to keep them, tune on their clips too")
    adaptation = tuned.adaptation.to_json() if tuned.adaptation else None
    return Tuning(dict(tuned.rules.files), adaptation, [_outcome(*each, current, judged) for each in second.items()])


def _room(path: StrPath) -> Place:
    response = next(blocks(path, seconds=_LONGEST_RESPONSE_SECONDS))
    if not response.any():
        raise AudioError(f"{path}: it is silent; give the room's impulse response")
    return Place(response)


def _learnt_rules(current: Identifier, heard: Mapping[str, Sequence[Heard]]) -> dict[str, RuleFile]:
    ensemble = current.ensemble
    weights = current.weighting.fused(np.array(list(ensemble.weights.values())))
    unnamed = dict(zip(ensemble.weights, weights / weights.max(), strict=True))
    # A member whom one file names is no longer fitted in the others. So each names all members, and no more.
    files = {noise: starting_rules(unnamed, rules) for noise, rules in ensemble.rule_files.items()}
    for noise, cuts in heard.items():
        signatures = np.array([each.observation.signature for each in cuts])
        usual = Counter(map(current.rules.noise, signatures)).most_common(1)[0][0]
        start = starting_rules(unnamed, ensemble.rule_files.get(noise) or files.get(usual or ""))
        every_case = (case for each in cuts for case in each.cases(current))
        cases = Cases.of(every_case, ensemble, current.weighting.joint, current.stranger_rate)
        learnt = replace(cases.fit(start, evidence=_EVIDENCE), detect=fit_detection(signatures))
        # One that was learnt from the same sound under another name could not be told from it.
        files = {name: rules for name, rules in files.items() if rules.detect != learnt.detect} | {noise: learnt}
    return files


def _idle_weights(ensemble: Ensemble) -> Iterator[str]:
    if len(ensemble.members) == 1:
        yield "the config has one member, so there are no weights for rules to learn; add another member"


def _outcome(noise: str, heard: Sequence[Heard], current: Identifier, tuned: Identifier) -> Outcome:
    members = [each for each in heard if each.name in current.speakers]
    (first_before, named_before, before), (first_after, named_after, after) = (
        _answers(identifier, members, heard) for identifier in (current, tuned)
    )
    gain = difference(named_before, named_after, np.array([each.stretch for each in members]))
    detected = float(np.mean([tuned.rules.noise(each.observation.signature) == noise for each in heard]))
    tolerated = 1.5 * tuned.stranger_rate
    better = gain.value > gain.margin and after.strangers_named <= max(before.strangers_named, tolerated)
    worse = gain.value < -gain.margin and before.strangers_named <= tolerated
    return Outcome(noise, len(members), first_before, first_after, before, after, gain.margin, detected, better, worse)


def _answers(identifier: Identifier, members: Sequence[Heard], heard: Sequence[Heard]) -> tuple[float, Array, Answers]:
    """The share of members' cuts with the right first candidate, which of them are named rightly, and the answers."""
    verdicts = [identifier.weigh(each.under(identifier)) for each in members]
    first = np.array([verdict.ranking.best == each.speaker for verdict, each in zip(verdicts, members, strict=True)])
    named = np.array([identifier.refusal(verdict) is None for verdict in verdicts])
    strangers = [each.stranger_margin(identifier) > 0 for each in heard]
    shares = (float(np.mean(each)) for each in (first & named, ~first & named, ~named, strangers))
    return float(first.mean()), first & named, Answers(*shares)
