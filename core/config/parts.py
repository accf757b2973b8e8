"""The gate and the members of an ensemble: each a plugin on its feature, with what was trained for it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark.arrays import Array, Arrays
from earmark.audio.clip import Clip
from earmark.audio.voice import Voice
from earmark.config.bundles import Bundle
from earmark.errors import ConfigError, PluginError
from earmark.plugin.contracts import Classifier, Gate, Learner, Plugin, Probe
from earmark.plugin.guard import blame, checked, checked_arrays


@dataclass(frozen=True, eq=False)
class Part[L: Learner]:
    """Its methods check what the plugin returns."""

    plugin: L
    id: str = "gate"
    recipe: str = ""
    """Names this plugin on this feature, with the options and versions that shape what is trained for it."""
    key: str = ""
    """Names its entries in a gallery's cache, by all that shapes them."""
    bundle: Bundle | None = None
    """Holds what was trained for the recipe. A calibration is only right beside the background that it was made on."""
    independent: bool = True
    """Whether one person's model owes nothing to the other people."""

    def __str__(self) -> str:
        return f"{_with_options(self.plugin)} on {_with_options(self.plugin.feature)}"

    def trained(self, role: str) -> Arrays | None:
        return self.bundle.get(f"{role}.{self.recipe}") if self.bundle else None

    def train(self, voices: Sequence[Voice]) -> Arrays:
        with blame(self.plugin):
            return checked_arrays(self.plugin, self.plugin.train(voices))

    def load(self, background: Arrays) -> None:
        with blame(self.plugin):
            self.plugin.load(background)


def _with_options(plugin: Plugin) -> str:
    options = ", ".join(f"{key} = {value}" for key, value in plugin.options.model_dump(exclude_defaults=True).items())
    return f"{plugin} ({options})" if options else str(plugin)


@dataclass(frozen=True, eq=False)
class GatePart(Part[Gate]):
    hard: bool = False

    def train(self, voices: Sequence[Voice]) -> Arrays:
        missing = set(self.plugin.groups) - {voice.group for voice in voices}
        if missing and self.plugin.needs_background:
            raise ConfigError(
                f"{self.plugin} on {self.plugin.feature} has no trained model, and no speaker is stated to be "
                f"{min(missing)}; state genders (in speakers.csv for `earmark train`), or set gate = false"
            )
        return super().train(voices)

    def probabilities(self, clip: Clip) -> Array:
        with blame(self.plugin):
            found = self.plugin.probabilities(self.plugin.feature(clip))
            found = checked(self.plugin, found, (len(self.plugin.groups),))
        if min(shares := found.tolist()) < 0 or max(shares) > 1.001:
            raise PluginError(f"{self.plugin} returned {found}; give a probability from 0 to 1 for each group")
        return found

    def enroll(self, voice: Voice) -> Array:
        """A person's probabilities of the groups; a group that they stated is certain."""
        if voice.group in self.plugin.groups:
            return np.array([float(group == voice.group) for group in self.plugin.groups])
        return np.mean([self.probabilities(cut) for cut in voice.cuts(seconds=1.5, count=8)], 0)

    def group(self, probabilities: Array) -> str:
        return self.plugin.groups[probabilities.argmax()]


@dataclass(frozen=True, eq=False)
class Member(Part[Classifier]):
    weight: float = 1.0

    def enroll(self, voice: Voice) -> Arrays:
        with blame(self.plugin):
            return checked_arrays(self.plugin, self.plugin.enroll(voice))

    def adapt(self, model: Arrays, features: Sequence[Array], shares: Array) -> Arrays:
        with blame(self.plugin):
            return checked_arrays(self.plugin, self.plugin.adapt(model, features, shares))

    def combine(self, models: Sequence[Arrays]) -> Arrays:
        with blame(self.plugin):
            joined = self.plugin.combine(models)
            return checked_arrays(self.plugin, joined) if self.plugin.fits_gallery else joined

    def score(self, probe: Probe, models: Arrays, speakers: int) -> Array:
        with blame(self.plugin):
            return checked(self.plugin, self.plugin.score(probe, models), (speakers,))
