"""Voice activity detection: finding the speech in a clip, with whichever condition estimator the config names."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from earmark.arrays import Array, widen
from earmark.audio.clip import Clip
from earmark.audio.entrance import blocks
from earmark.audio.spectrum import FRAME_RATE, SAMPLE_RATE, bandwidth
from earmark.errors import PluginError
from earmark.plugin.contracts import ConditionEstimator
from earmark.plugin.guard import blame, checked
from earmark.result import Reason

SHORTEST_SECONDS = 0.2
# (seconds, probabilities): speech at -5 dB may seem this improbable, and the confidence bears the doubt. A short clip
# can hardly rule speech out, while in a long one noise alone has many chances to resemble it.
_FAINTEST = (0.5, 1.0, 2.0), (0.03, 0.12, 0.25)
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


def find_speech(estimator: ConditionEstimator, clip: Clip, pause: Clip | None = None) -> Speech | Reason:
    if clip.seconds < SHORTEST_SECONDS:
        return Reason.TOO_SHORT
    if not clip.level:
        return Reason.NO_SPEECH
    with blame(estimator):
        hearing = estimator.estimate(clip, pause)
        probabilities = checked(estimator, hearing.speech, (len(clip.spectrum),))
        snr_db = float(checked(estimator, hearing.snr_db, ()))
        signature = checked(estimator, hearing.signature, (None,))
    presence = float(np.correlate(probabilities, _SMOOTHING).max())
    if presence > 1.001:  # it scales the confidence, and would name strangers
        raise PluginError(f"{estimator} gave speech a probability of {presence:.3g}; give probabilities from 0 to 1")
    if presence < _FAINTEST[1][-1] and presence < np.interp(clip.seconds, *_FAINTEST):
        return Reason.NO_SPEECH
    spoken, seconds = probabilities > 0.5 * presence, clip.seconds
    if np.count_nonzero(spoken) < len(spoken):
        seconds = min(seconds, (int(np.count_nonzero(widen(spoken, 4))) + 3) / FRAME_RATE)
        # Frames begin up to three hops before the end, and those hops follow the last frame.
        kept = np.concatenate([widened := widen(spoken, _MARGIN_FRAMES), widened[-1:].repeat(4)])
        if len(kept) - np.count_nonzero(kept) > _MARGIN_FRAMES:
            clip = clip.only(kept)
    if clip.seconds < SHORTEST_SECONDS:
        return Reason.TOO_SHORT
    return Speech(clip, seconds, presence, snr_db, signature, bandwidth(clip.spectrum))


def sure_speech(estimator: ConditionEstimator, recordings: Iterable[Array]) -> Iterator[Speech]:
    """All that is surely speech in these 16 kHz recordings, block by block."""
    found = (find_speech(estimator, Clip(block)) for each in recordings for block in blocks(each, SAMPLE_RATE))
    return (speech for speech in found if isinstance(speech, Speech) and speech.presence > _SURE)


def gather_speech(estimator: ConditionEstimator, recordings: Iterable[Array]) -> tuple[Array, float]:
    """The same joined at one level, and its seconds."""
    sure = [(speech.clip.samples, speech.seconds) for speech in sure_speech(estimator, recordings)]
    return np.concatenate([np.zeros(0, np.float32), *(samples for samples, _ in sure)]), sum(s for _, s in sure)


def speech_of_each(estimator: ConditionEstimator, recordings: Iterable[Array]) -> list[Array]:
    """`gather_speech` recording by recording, less those that hold none."""
    return [speech for each in recordings if len(speech := gather_speech(estimator, [each])[0])]
