"""Voice activity detection: finding the speech in a clip, with whichever condition estimator the config names."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from earmark.arrays import Array, widen
from earmark.audio.clip import Clip
from earmark.audio.pauses import split_at_pauses
from earmark.audio.spectrum import FRAME_RATE, bandwidth
from earmark.errors import PluginError
from earmark.plugin.contracts import ConditionEstimator, Hearing
from earmark.plugin.guard import blame, checked
from earmark.result import Reason
from earmark.scoring.foreground import OF_CLIP, OF_ENROLMENT, Foreground, Stretch

SHORTEST_SECONDS = 0.2
# (seconds, probabilities): speech at -5 dB may seem this improbable, and the confidence bears the doubt. A short clip
# can hardly rule speech out, while in a long one noise alone has many chances to resemble it.
_FAINTEST = (0.5, 1.0, 2.0), (0.08, 0.1, 0.2)
_SURE = 0.8
_MARGIN_FRAMES = 12
_SMOOTHING = np.full(8, 1 / 8)


@dataclass(frozen=True)
class Speech:
    clip: Clip
    """With long pauses left out."""
    seconds: float
    presence: float
    """The probability that this is speech at all."""
    snr_db: float
    signature: Array
    bandwidth: float

    @property
    def stretch(self) -> Stretch:
        return Stretch(self.clip.level, self.seconds, self.presence, self.snr_db)


def find_speech(
    estimator: ConditionEstimator, clip: Clip, pause: Clip | None = None, foreground: Foreground | None = OF_CLIP
) -> Speech | Reason:
    if clip.seconds < SHORTEST_SECONDS:
        return Reason.TOO_SHORT
    if not clip.level:
        return Reason.NO_SPEECH
    hearing = _hear(estimator, clip, pause)
    presence = float(np.correlate(hearing.speech, _SMOOTHING).max())
    if presence > 1.001:  # it scales the confidence, and would name strangers
        raise PluginError(f"{estimator} gave speech a probability of {presence:.3g}; give probabilities from 0 to 1")
    if presence < _FAINTEST[1][-1] and presence < np.interp(clip.seconds, *_FAINTEST):
        return Reason.NO_SPEECH
    spoken, seconds = hearing.speech > 0.5 * presence, clip.seconds

    def snr_of(frames: Array) -> float:
        return _hear(estimator, clip.only(frames)).snr_db

    if foreground and (near := foreground.frames(clip, hearing.speech, spoken, presence, snr_of)) is not None:
        return find_speech(estimator, clip.only(near), pause, foreground=None)
    if np.count_nonzero(spoken) < len(spoken):
        seconds = min(seconds, (int(np.count_nonzero(widen(spoken, 4))) + 3) / FRAME_RATE)
        kept = widen(spoken, _MARGIN_FRAMES)
        if len(kept) - np.count_nonzero(kept) > _MARGIN_FRAMES:
            clip = clip.only(kept)
    if clip.seconds < SHORTEST_SECONDS:
        return Reason.TOO_SHORT
    return Speech(clip, seconds, presence, hearing.snr_db, hearing.signature, bandwidth(clip.spectrum))


def _hear(estimator: ConditionEstimator, clip: Clip, pause: Clip | None = None) -> Hearing:
    with blame(estimator):
        hearing = estimator.estimate(clip, pause)
        return Hearing(
            checked(estimator, hearing.speech, (len(clip.spectrum),)),
            float(checked(estimator, hearing.snr_db, ())),
            checked(estimator, hearing.signature, (None,)),
        )


def sure_speech(
    estimator: ConditionEstimator, recordings: Iterable[Array], foreground: Foreground = OF_ENROLMENT
) -> Iterator[Speech]:
    """All that is surely speech in these 16 kHz recordings, block by block."""
    for recording in recordings:
        found = (find_speech(estimator, Clip(block), None, foreground) for block in split_at_pauses(recording))
        sure = [speech for speech in found if isinstance(speech, Speech) and speech.presence > _SURE]
        yield from foreground.among(sure, [speech.stretch for speech in sure])


def gather_speech(
    estimator: ConditionEstimator, recordings: Iterable[Array], foreground: Foreground = OF_ENROLMENT
) -> tuple[Array, float]:
    """The same joined at one level, and its seconds."""
    sure = [(speech.clip.samples, speech.seconds) for speech in sure_speech(estimator, recordings, foreground)]
    return np.concatenate([np.zeros(0, np.float32), *(samples for samples, _ in sure)]), sum(s for _, s in sure)


def speech_of_each(estimator: ConditionEstimator, recordings: Iterable[Array]) -> list[Array]:
    """`gather_speech` recording by recording, less those that hold none."""
    return [speech for each in recordings if len(speech := gather_speech(estimator, [each])[0])]
