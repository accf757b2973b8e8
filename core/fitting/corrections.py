"""Moving people's models towards how they were heard later: corrections, what was learnt, a site's."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from earmark.arrays import Array, Arrays, digest
from earmark.audio.clip import Clip
from earmark.audio.voice import Voice
from earmark.config.ensemble import Ensemble
from earmark.config.parts import Member
from earmark.config.site_voices import SiteVoice
from earmark.fitting.cache import Cache, Job
from earmark.fitting.people import LaterClip, Person, assign_group, bounded

LATER = "later."
"""How the cache's keys begin for all that depends on such clips."""

# (the most weight, the seconds that earn half of it), beside an enrolment that weighs 1 however long it is.
_CORRECTIONS = 1.5, 3.0
_LEARNT = 0.6, 10.0
_AT_SITE = 0.7, 6.0


def shares(clips: Sequence[LaterClip]) -> Array:
    """Each clip's share of the model. Each kind saturates by itself, so that neither drowns the other."""
    seconds, learnt = np.array([clip.seconds for clip in clips]), np.array([clip.learnt for clip in clips])
    weights = np.zeros(len(clips))
    for kind, saturation in ((~learnt, _CORRECTIONS), (learnt, _LEARNT)):
        weights[kind] = _weights(seconds[kind], *saturation)
    return weights / (1 + weights.sum())


def _weights(seconds: Array, most: float, half: float) -> Array:
    return most * seconds / (seconds.sum() + half)


def features_key(member: Member, learnt: bool) -> str:
    return f"{LATER}features.{'learnt' if learnt else 'corrections'}.{member.key}"


def with_later_clips(
    ensemble: Ensemble, member: Member, people: Sequence[Person], models: Sequence[Arrays], cache: Cache
) -> list[Arrays]:
    """One member's `models` of these people, with those of the people who have later clips replaced."""
    by_id = {person.id: model for person, model in zip(people, models, strict=True)}
    heard = [person for person in people if person.later]
    corrected = [person for person in heard if not all(clip.learnt for clip in person.later)]
    if member.plugin.adapts:
        offset = ensemble.adaptation.channel_offsets.get(member)
        site = digest(None if offset is None else offset.tobytes(), _CORRECTIONS, _LEARNT)
        # Two keys, so that someone's model without what was learnt can be cached beside the one with it.
        groups = {f"{site}.{learnt}": [p for p in heard if _has_learnt(p) == learnt] for learnt in (False, True)}
        compute = partial(_adapted, ensemble, member, by_id, cache)
    else:
        groups, compute = {"again": corrected}, partial(_enrolled_again, ensemble, member)
    for name, group in groups.items():
        if group:
            job = Job(f"{LATER}model.{name}.{member.key}", compute, shared=not member.independent)
            (made,) = cache.for_each(group, lambda person: person, [job], "Applying corrections")
            by_id.update(zip((person.id for person in group), made, strict=True))
    return list(by_id.values())


def site_voices(ensemble: Ensemble, people: Sequence[Person]) -> dict[int, SiteVoice]:
    """Those that `tune` kept of these people, by their place in the list."""
    kept = ensemble.adaptation.voices
    return {
        at: SiteVoice.pooled(voices)
        for at, person in enumerate(people if kept else ())
        if (voices := [SiteVoice.decrypted(kept[key], each) for key, each in person.digests.items() if key in kept])
    }


def at_site(ensemble: Ensemble, member: Member, models: list[Arrays], voices: Mapping[int, SiteVoice]) -> list[Arrays]:
    """One member's `models`, with those that have `voices` moved towards them."""
    moved = models.copy()
    for at, voice in voices.items():
        if member.plugin.adapts and member.id in voice.vectors:
            weight = _weights(np.array([voice.seconds]), *_AT_SITE)
            heard = ensemble.adaptation.apply(member, voice.vectors[member.id])
            moved[at] = member.adapt(models[at], [heard], weight / (1 + weight))
    return moved


def _has_learnt(person: Person) -> bool:
    return any(clip.learnt for clip in person.later)


def _adapted(ensemble: Ensemble, member: Member, models: dict[int, Arrays], cache: Cache, person: Person) -> Arrays:
    features: Arrays = {}
    for learnt in {clip.learnt for clip in person.later}:
        known = cache.load(key := features_key(member, learnt)).get(person.id, {})
        now = {
            clip.digest: known[clip.digest]
            if clip.digest in known
            else member.plugin.feature(Clip(clip.speech(ensemble)))
            for clip in person.later
            if clip.learnt == learnt
        }
        if now.keys() != known.keys():
            cache.save(key, person.id, now, shared=False)
        features |= now
    # They came through the site's channel as any clip does, so they are compensated as one is.
    heard = [ensemble.adaptation.apply(member, features[clip.digest]) for clip in person.later]
    return member.adapt(models[person.id], heard, shares(person.later))


def _enrolled_again(ensemble: Ensemble, member: Member, person: Person) -> Arrays:
    corrections = [clip.speech(ensemble) for clip in person.later if not clip.learnt]
    speech = np.concatenate([bounded(np.concatenate(person.sessions(ensemble))), bounded(np.concatenate(corrections))])
    assign_group(ensemble, voice := Voice(speech, person.gender))
    return member.enroll(voice)
