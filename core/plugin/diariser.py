"""What a diariser must do, and what it is given to do it with."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from earmark.arrays import Array
from earmark.audio.clip import Clip
from earmark.plugin.contracts import ConditionEstimator, Plugin
from earmark.progress import Progress, silent


class VoiceScorer(Protocol):
    """Tells whether two stretches of speech are one person's, with nobody enrolled."""

    @property
    def estimator(self) -> ConditionEstimator:
        """Finds the speech."""

    def embed(self, clips: Sequence[Clip]) -> Array:
        """(clips, width) unit vectors. A mean of them stands for all of their speech."""

    def log_ratios(self, first: Array, second: Array, first_seconds: Array, second_seconds: Array) -> Array:
        """(first, second) log-likelihood ratios for one speaker against two."""


@dataclass(frozen=True)
class Conversation:
    """A recording to be diarised, and what earmark knows that may help."""

    blocks: Iterator[Array]
    """Successive 16 kHz mono samples, to be read once. The last block may be empty."""
    scorer: VoiceScorer
    recognise: Callable[[Clip], str | None] = lambda clip: None
    """The enrolled person who speaks in a clip, if it is one."""
    speakers: int | None = None
    """How many people speak, if the user said."""
    progress: Progress = silent
    """For work that follows the reading of `blocks`."""


class Diariser(Plugin):
    """Finds who speaks when. The names come afterwards, from the gallery."""

    kind = "diariser"

    @abstractmethod
    def diarise(self, conversation: Conversation) -> Iterable[tuple[float, float, int | str]]:
        """(start, end, cluster) in seconds; turns may overlap.

        A stranger keeps a cluster's label if it is text. If it is a number, they become guest-1, guest-2 and so on.
        """
