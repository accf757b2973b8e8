"""The people whom an ensemble is fitted to, and their speech as plugins get it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from earmark.arrays import Array
from earmark.audio.spectrum import to_samples
from earmark.audio.voice import Voice
from earmark.config.ensemble import Ensemble
from earmark.config.site_voices import key_id
from earmark.errors import GalleryError
from earmark.scoring.foreground import OF_CLIP
from earmark.scoring.voice_activity import gather_speech, speech_of_each

_MOST_SPEECH = to_samples(120)  # of one person, in one model


@dataclass(frozen=True, eq=False)
class LaterClip:
    """A few seconds in which someone was heard after they enrolled: a correction, or a clip that was learnt."""

    digest: str
    seconds: float
    learnt: bool
    audio: Callable[[], Array]

    def speech(self, ensemble: Ensemble) -> Array:
        """All of the clip, if another detector than the one that admitted it finds no speech there."""
        speech = gather_speech(ensemble.estimator, [audio := self.audio()], OF_CLIP)[0]
        return speech if len(speech) else audio


@dataclass(frozen=True, eq=False)
class Person:
    id: int
    name: str
    gender: str | None
    """As stated; None leaves it to the gate."""
    recordings: Callable[[], Sequence[Array]]
    """Loads their 16 kHz audio, which is only needed when a model is missing."""
    later: Sequence[LaterClip] = ()
    ignored: bool = False
    load_digests: Callable[[], Sequence[str]] = tuple

    @cached_property
    def digests(self) -> dict[str, str]:
        """Of the recordings that a gallery holds of them, oldest first, by their `key_id`."""
        return {key_id(digest): digest for digest in self.load_digests()}

    def sessions(self, ensemble: Ensemble) -> list[Array]:
        """The speech of each recording that has any."""
        if not (found := speech_of_each(ensemble.estimator, self.recordings())):
            raise GalleryError(f"no speech is found in the recordings of {self.name!r}; enrol more, or remove them")
        return found

    def voice(self, ensemble: Ensemble) -> Voice:
        return Voice(bounded(np.concatenate(self.sessions(ensemble))), self.gender)


def spread[T](things: Sequence[T], most: int) -> list[T]:
    """At most this many, evenly spaced."""
    return [things[index * len(things) // min(most, len(things))] for index in range(min(most, len(things)))]


def bounded(speech: Array) -> Array:
    """Phrases from all over the speech, if there is more than a model can use."""
    if len(speech) > _MOST_SPEECH:
        return np.concatenate(spread(np.array_split(speech, len(speech) // to_samples(3)), 40))
    return speech


def assign_group(ensemble: Ensemble, voice: Voice) -> Array:
    """Give a voice its likeliest group, if there is a gate, and return the probabilities of the groups."""
    if (gate := ensemble.gate) is None:
        return np.zeros(0)
    voice.group = gate.group(probabilities := gate.enroll(voice))
    return probabilities
