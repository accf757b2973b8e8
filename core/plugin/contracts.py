"""What each kind of plugin must do. Shapes are given as (rows, columns)."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from earmark.arrays import Array, Arrays, digest
from earmark.audio.clip import Clip
from earmark.audio.voice import Voice
from earmark.errors import PluginError
from earmark.plugin.guard import blame, checked

Output = Literal["frames", "vector"]


class Options(BaseModel):
    """The base of every plugin's options: a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Plugin(ABC):
    """A named, configurable part. One instance may be used by several threads at once."""

    kind: ClassVar[str]
    name: ClassVar[str]
    version: ClassVar[str] = "1"
    """Change it when the output changes: models trained with another version are then set aside."""
    Options: ClassVar[type[BaseModel]] = Options

    def __init__(self, options: BaseModel | Mapping[str, Any] | None = None) -> None:
        self.options: Any = self.Options.model_validate(options or {})

    def fetch(self) -> None:  # noqa: B027
        """Download what the plugin needs. Called when a user picks a config, never on opening a gallery."""

    def fingerprint(self) -> str:
        """Whatever decides the output besides name and version: the options, and any file that they name."""
        return self.options.model_dump_json()

    def edition(self) -> str:
        """Its name, with a digest of all else that decides its output."""
        return f"{self.name}-{digest(self.version, self.fingerprint())}"

    def __str__(self) -> str:
        return f"{self.kind} {self.name!r}"


class Feature(Plugin):
    """Turns speech into numbers."""

    kind = "feature"
    output: ClassVar[Output] = "frames"
    nuisance_width: ClassVar[int] = 0
    """So many of a vector's last numbers describe how the clip was heard, and not who speaks. Their dot product with
    another clip's is what the two owe to their circumstances, such as one room, of the cosine between the rest."""

    @abstractmethod
    def extract(self, clip: Clip) -> Array:
        """(frames, width), or (width,) if `output` is "vector". The clip lasts at least 0.1 s."""

    def extract_batch(self, clips: Sequence[Clip]) -> Sequence[Array]:
        """`extract` for each clip. Define it where many clips at once are faster; they may differ in length."""
        return [self.extract(clip) for clip in clips]

    @property
    def with_nuisance(self) -> Feature:
        """Optional: this feature with a `nuisance_width`, which only classifiers that allow for it ask for."""
        return self

    def novelty(self, clips: Sequence[Clip]) -> float:
        """Optional: what these clips owe, of the cosines between them, to sharing equipment unlike any that the
        feature knows. Anyone else who is heard through it would gain as much. They may overlap, or be only one."""
        return 0.0

    def split(self, vectors: Array) -> tuple[Array, Array]:
        """The part of these that describes the voice, and the nuisance."""
        width = vectors.shape[-1] - self.nuisance_width
        return vectors[..., :width], vectors[..., width:]

    def __call__(self, clip: Clip) -> Array:
        """The checked, read-only features of a clip, computed once however many members ask."""
        if self not in clip.features:
            with blame(self):
                self._keep(clip, self.extract(clip))
        return clip.features[self]

    def batch(self, clips: Sequence[Clip]) -> list[Array]:
        """The same for many clips."""
        if new := [clip for clip in clips if self not in clip.features]:
            with blame(self):
                for clip, features in zip(new, self.extract_batch(new), strict=True):
                    self._keep(clip, features)
        return [clip.features[self] for clip in clips]

    def _keep(self, clip: Clip, extracted: Array) -> None:
        if self.output == "frames" and getattr(extracted, "ndim", None) == 1:
            raise PluginError(f'{self} returned one vector and not frames; give its class the line output = "vector"')
        features = checked(self, extracted, (None, None) if self.output == "frames" else (None,)).astype(np.float32)
        if self.output == "frames" and features.shape[1] != vars(self).setdefault("_width", features.shape[1]):
            raise PluginError(f"{self} returned frames whose width varies; return (frames, width), not its transpose")
        features.flags.writeable = False
        clip.features[self] = features


class Learner(Plugin):
    """A plugin that reads a feature, and may first learn about voices in general."""

    accepts: ClassVar[tuple[Output, ...]] = ("frames", "vector")
    effort_options: ClassVar[tuple[str, ...]] = ()
    """Options that only trade time for precision. What was trained with other values of them still serves."""

    def __init__(self, feature: Feature, options: BaseModel | Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        if not isinstance(feature, Feature):
            raise PluginError(f"{self} needs an instance of a feature, such as MyFeature(), not {feature!r}")
        self.feature = feature

    def train(self, voices: Sequence[Voice]) -> Arrays:
        """A background model, from a corpus or else from the gallery's own voices. Leave out if none is needed."""
        return {}

    def load(self, background: Arrays) -> None:
        """Take what `train` returned, before any other use."""
        self.background = background

    @property
    def needs_background(self) -> bool:
        """Whether to `train` on the gallery when no corpus has been. If not, `load` is given an empty dict."""
        return type(self).train is not Learner.train


class Gate(Learner):
    """Sorts a voice into broad groups, before anyone is named."""

    kind = "gate"
    groups: ClassVar[tuple[str, ...]] = ("female", "male")

    @abstractmethod
    def probabilities(self, features: Array) -> Array:
        """(groups,), summing to one."""


@dataclass(frozen=True)
class Probe:
    """A clip to be named, as one classifier sees it."""

    features: Array
    snr_db: float = 30.0
    group: str | None = None
    """The gate's likeliest group; None without a gate."""


class Classifier(Learner):
    """Models each enrolled voice, and scores a clip against them all."""

    kind = "classifier"
    open_set: ClassVar[bool] = True
    """Whether a score says how well the voice fits, whoever else is enrolled. Only such scores reveal strangers."""
    fits_gallery: ClassVar[bool] = False
    """Whether `combine` is slow enough for the gallery to store its result."""

    @abstractmethod
    def enroll(self, voice: Voice) -> Arrays:
        """One person's model."""

    def combine(self, models: Sequence[Arrays]) -> Arrays:
        """Join everyone's models into what `score` reads. By default each array gains a first axis of speakers."""
        try:
            return {key: np.stack([model[key] for model in models]) for key in models[0]}
        except ValueError as error:
            raise PluginError(f"{self} enrols arrays of differing shapes, so it must define combine()") from error

    @abstractmethod
    def score(self, probe: Probe, models: Arrays) -> Array:
        """(speakers,), in the order given to `combine`. Higher is likelier; average over frames, do not sum."""

    def adapt(self, model: Arrays, features: Sequence[Array], shares: Array) -> Arrays:
        """Optional: a person's model, moved towards the features of clips in which they were heard later.

        Each clip has its share of the result, and the model keeps what they leave of one. Without this method, a
        correction enrols the person again and nothing is learnt from answers.
        """
        raise NotImplementedError

    @property
    def adapts(self) -> bool:
        return type(self).adapt is not Classifier.adapt and not self.fits_gallery

    def compare(self, first: Array, second: Array) -> Array | None:
        """Optional: (n, width) and (m, width) vectors -> (n, m) scores, for comparing voices without enrolment."""
        return None


@dataclass(frozen=True)
class Quality:
    """The quality measures of trials. Each is a number, or an array that broadcasts against the scores."""

    seconds: Array | float
    """Of speech in the clip."""
    snr_db: Array | float
    bandwidth: Array | float
    """From 0 for telephone speech to 1 for wideband."""
    enrolment_seconds: Array | float


@dataclass(frozen=True)
class Trials:
    """One member's scores of clips, each against its own gallery. The galleries are of one size."""

    scores: Array
    """(clips, speakers)."""
    targets: Array
    """(clips, speakers): true where the clip is that speaker's. A stranger's row is all false."""
    quality: Quality
    repeats: int = 1
    """How many rows each clip fills. They are no more evidence than one."""

    @property
    def counted(self) -> Array:
        """(clips, speakers): the targets, and the scores of strangers, which a ratio is to tell apart.

        A speaker's clip against the rest of their gallery is neither. Their own high score gives those away.
        """
        return self.targets | ~self.targets.any(1, keepdims=True)


class Calibration(Plugin):
    """Turns a member's scores into log-likelihood ratios: of "this speaker" against "a stranger"."""

    kind = "calibration"

    @abstractmethod
    def fit(self, trials: Sequence[Trials]) -> Arrays:
        """The parameters for one member."""

    @abstractmethod
    def log_ratios(self, scores: Array, quality: Quality, parameters: Arrays) -> Array:
        """(..., speakers) scores against one gallery -> natural logs of the same shape."""


class Fusion(Plugin):
    """Merges the members' opinions."""

    kind = "fusion"

    @abstractmethod
    def combine(self, scores: Array, weights: Array) -> Array:
        """(members, speakers) log-likelihood ratios and (members,) weights -> (speakers,). Higher is likelier."""


@dataclass(frozen=True)
class Hearing:
    """What a condition estimator makes of a clip."""

    speech: Array
    """(frames,): the probability that someone speaks, for each frame of the clip's spectrum."""
    snr_db: float
    signature: Array
    """A short vector that describes the noise. Rule files say which signatures are theirs."""


class ConditionEstimator(Plugin):
    """Finds the speech in a clip, and judges the noise around it."""

    kind = "conditions"

    @abstractmethod
    def estimate(self, clip: Clip, pause: Clip | None = None) -> Hearing:
        """`pause`, when there is one, holds the noise alone, at its true `level` beside the clip's."""
