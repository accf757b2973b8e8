"""Checks for classifiers. Models pass through storage to another instance, as they do when a gallery is opened."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from earmark.arrays import Array, Arrays
from earmark.audio.clip import Clip
from earmark.config.parts import Member
from earmark.plugin.contracts import Classifier, Gate, Probe
from earmark.testing.sounds import SPEAKERS, awkward_clips, labelled, probes, voices
from earmark.testing.subject import Subject, assert_close, assert_thread_safe, stored

_EVERYONE = range(SPEAKERS)


def _member(subject: Subject[Classifier], trained: bool) -> Member:
    member = Member(subject.new())
    member.load(subject.background if trained or member.plugin.needs_background else {})
    return member


@lru_cache(2)
def _models(subject: Subject[Classifier], trained: bool) -> list[Arrays]:
    member = _member(subject, trained)
    return [stored(member.enroll(voice)) for voice in voices()]


def _scorer(
    subject: Subject[Classifier], speakers: Sequence[int] = _EVERYONE, *, trained: bool = True
) -> Callable[[Probe], Array]:
    member = _member(subject, trained)
    joined = member.combine([_models(subject, trained)[speaker] for speaker in speakers])
    if member.plugin.fits_gallery:
        member, joined = _member(subject, trained), stored(joined)
    return lambda probe: member.score(probe, joined, len(speakers))


def _probes(subject: Subject[Classifier], clips: Sequence[Clip] = ()) -> list[Probe]:
    return [Probe(features) for features in map(subject.new().feature, clips or probes())]


def _scores(subject: Subject[Classifier], speakers: Sequence[int] = _EVERYONE, *, trained: bool = True) -> Array:
    """(probes, speakers)."""
    return np.array(list(map(_scorer(subject, speakers, trained=trained), _probes(subject))))


def _assert_mostly_right(scores: Array) -> None:
    right = int((scores.argmax(1) == _EVERYONE).sum())
    assert right >= SPEAKERS - 1, f"{right} of {SPEAKERS} distinct voices were named; is a higher score likelier?"


def check_names_the_speaker(subject: Subject[Classifier]) -> None:
    _assert_mostly_right(_scores(subject))


def check_needs_no_corpus(subject: Subject[Classifier]) -> None:
    _assert_mostly_right(_scores(subject, trained=False))


def check_follows_speaker_order(subject: Subject[Classifier]) -> None:
    winners, reordered = _scores(subject).argmax(1), np.roll(_EVERYONE, 1)
    moved = reordered[_scores(subject, reordered.tolist()).argmax(1)]
    assert (moved == winners).mean() > 0.5, "scores are not in the order of the models given to combine()"


def check_takes_a_gallery_of_one(subject: Subject[Classifier]) -> None:
    _scores(subject, [0])


def check_open_set_scores_ignore_the_others(subject: Subject[Classifier]) -> None:
    if subject.plugin.open_set:
        fault = "a speaker's score changes with who else is enrolled; set open_set = False"
        assert_close(_scores(subject, [0, 1]), _scores(subject)[:, :2], fault)


def check_takes_any_probe(subject: Subject[Classifier]) -> None:
    score, clips = _scorer(subject), awkward_clips(0.2)
    for description, probe in zip(clips, _probes(subject, list(clips.values())), strict=True):
        for group in (None, *Gate.groups):
            with labelled(f"{description}, in the group {group}"):
                score(Probe(probe.features, -5.0, group))


def check_averages_over_frames(subject: Subject[Classifier]) -> None:
    score, probe = _scorer(subject), _probes(subject)[0]
    if probe.features.ndim == 2:
        spread, repeated = np.ptp(score(probe)), np.ptp(score(Probe(np.tile(probe.features, (8, 1)))))
        assert repeated <= 4 * spread, "scores grow with the length of the clip; average over frames"


def check_adapts_towards_a_clip(subject: Subject[Classifier]) -> None:
    if (member := _member(subject, trained=True)).plugin.adapts:
        models, other = _models(subject, True), _probes(subject)[1]
        moved = stored(member.adapt(models[0], [other.features], np.array([0.5])))
        before, after = member.score(other, member.combine([models[0], moved]), 2)
        assert after > before, "a model that was adapted to a clip scores it no higher"


def check_is_repeatable(subject: Subject[Classifier]) -> None:
    fault = "the same voice gives other numbers the second time; draw from voice.rng(), and seed any fitting"
    for key, array in _member(subject, trained=True).enroll(voices()[-1]).items():
        assert_close(array, _models(subject, True)[-1][key], fault)
    assert_close(_scores(subject), _scores(subject), fault)


def check_is_thread_safe(subject: Subject[Classifier]) -> None:
    assert_thread_safe(_scorer(subject), _probes(subject))
