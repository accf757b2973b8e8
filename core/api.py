"""The names that `import earmark` offers."""

from earmark.audio.clip import Clip
from earmark.audio.voice import Voice
from earmark.comparison import Comparison, Embedding, compare, embed
from earmark.errors import (
    ArgumentError,
    AudioError,
    ConfigError,
    DiarisationError,
    EarmarkError,
    EarmarkWarning,
    EnrolmentError,
    GalleryError,
    ManifestError,
    NotEnrolledError,
    PluginError,
    RuleError,
)
from earmark.gallery.database import Recording
from earmark.gallery.enrolment import Enrolment
from earmark.gallery.gallery import Gallery
from earmark.plugin.contracts import (
    Calibration,
    Classifier,
    ConditionEstimator,
    Feature,
    Fusion,
    Gate,
    Hearing,
    Options,
    Probe,
    Quality,
    Trials,
)
from earmark.plugin.diariser import Conversation, Diariser
from earmark.plugin.hooks import hookimpl
from earmark.plugin.registry import Registry, register
from earmark.result import Candidate, Conditions, Reason, Result, Vote

__all__ = [
    "ArgumentError",
    "AudioError",
    "Calibration",
    "Candidate",
    "Classifier",
    "Clip",
    "Comparison",
    "ConditionEstimator",
    "Conditions",
    "ConfigError",
    "Conversation",
    "DiarisationError",
    "Diariser",
    "EarmarkError",
    "EarmarkWarning",
    "Embedding",
    "Enrolment",
    "EnrolmentError",
    "Feature",
    "Fusion",
    "Gallery",
    "GalleryError",
    "Gate",
    "Hearing",
    "ManifestError",
    "NotEnrolledError",
    "Options",
    "PluginError",
    "Probe",
    "Quality",
    "Reason",
    "Recording",
    "Registry",
    "Result",
    "RuleError",
    "Trials",
    "Voice",
    "Vote",
    "compare",
    "embed",
    "hookimpl",
    "register",
]
