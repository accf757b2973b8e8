"""The classical GMM-UBM speaker model, scored by maximum likelihood."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from earmark import Classifier, Clip, Gate, Options, Probe, Voice
from earmark.arrays import Array, Arrays
from earmark.plugins.classifiers.mixtures import Mixtures, fit_mixtures

_FRAMES_PER_VOICE = 1500
_GATHERED = 1 << 21  # numbers held at once while scoring


class UBMOptions(Options):
    components: int = Field(256, ge=1, le=2048, description="Gaussians in each background model")
    relevance: float = Field(16, gt=0, description="the frames that it takes to move a mean halfway")
    per_gender: bool = Field(False, description="one background model for each gender, picked by the gate")


class UBMClassifier(Classifier):
    """What the classifiers that adapt a UBM, or one for each gender, have in common."""

    accepts = ("frames",)

    def train(self, voices: Sequence[Voice]) -> Arrays:
        banks = [[voice for voice in voices if voice.group == gender] for gender in Gate.groups]
        if not (self.options.per_gender and all(banks)):
            banks = [list(voices)]
        frames = [np.concatenate([self._some_frames(voice) for voice in bank]) for bank in banks]
        return fit_mixtures(frames, self.options.components)

    def _some_frames(self, voice: Voice) -> Array:
        frames = self.feature(Clip(voice.clip.samples))  # on a copy, so that a corpus keeps no spectra
        return frames[:: len(frames) // _FRAMES_PER_VOICE + 1]

    def load(self, background: Arrays) -> None:
        self.ubms = Mixtures(background)

    def bank(self, frames: Array, group: str | None) -> int:
        if len(self.ubms) == 1:
            return 0
        return Gate.groups.index(group) if group in Gate.groups else self.ubms.likeliest(frames)


class GMM(UBMClassifier):
    """A MAP-adapted mixture for each speaker. The score is its log-likelihood ratio to the UBM, per frame."""

    name = "gmm"

    class Options(UBMOptions):
        top: int = Field(5, ge=1, description="the likeliest components of each frame, which alone are scored")

    def enroll(self, voice: Voice) -> Arrays:
        frames = self.feature(voice.clip)
        return {"shifts": np.array([self.ubms.adapt(frames, b, self.options.relevance) for b in range(len(self.ubms))])}

    def combine(self, models: Sequence[Arrays]) -> Arrays:
        shifts = np.stack([model["shifts"] for model in models], -1)  # (banks, components, width, speakers)
        return {"shifts": shifts, "offsets": -0.5 * np.einsum("bcws,bcws->bcs", shifts, shifts)}

    def score(self, probe: Probe, models: Arrays) -> Array:
        frames, bank = probe.features, self.bank(probe.features, probe.group)
        shifts, offsets = models["shifts"][bank], models["offsets"][bank]
        step = max(1, _GATHERED // (self.options.top * shifts[0].size))
        totals = [self._total(frames[at : at + step], bank, shifts, offsets) for at in range(0, len(frames), step)]
        return np.sum(totals, 0) / len(frames)

    def _total(self, frames: Array, bank: int, shifts: Array, offsets: Array) -> Array:
        joint = self.ubms.joint(frames, bank)
        count = min(self.options.top, joint.shape[1])
        top = np.argpartition(joint, -count)[:, -count:]  # (frames, top)
        shares = np.take_along_axis(joint, top, 1)
        shares -= np.logaddexp.reduce(shares, 1, keepdims=True)
        standard = (frames[:, None] - self.ubms.means[bank][top]) / self.ubms.deviations[bank][top]
        gains = (standard[:, :, None] @ shifts[top])[:, :, 0] + offsets[top] + shares[..., None]  # (.., speakers)
        peak = gains.max(1)
        return (peak + np.log(np.exp(gains - peak[:, None]).sum(1))).sum(0)
