"""Any diarisation pipeline of pyannote.audio."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
from pydantic import Field

import earmark
from earmark import Conversation, Diariser
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.progress import Progress


class PyannotePipeline(Diariser):
    """A pipeline of pyannote.audio, which finds overlapped speech too. It needs earmark[pyannote]."""

    name = "pyannote"

    class Options(earmark.Options):
        pipeline: str = Field("pyannote/speaker-diarization-community-1", description="a hub id, or a folder")

    def diarise(self, conversation: Conversation) -> Iterable[tuple[float, float, str]]:
        samples = np.concatenate(list(conversation.blocks))  # first, so that a bad file is refused before torch loads
        pipeline = _loaded(self.options.pipeline)

        import torch

        file = {"waveform": torch.from_numpy(samples)[None], "sample_rate": SAMPLE_RATE, "uri": "conversation"}
        count = {"num_speakers": conversation.speakers} if conversation.speakers else {}
        output = pipeline(file, hook=_Hook(conversation.progress), **count)
        tracks = getattr(output, "speaker_diarization", output).itertracks(yield_label=True)
        return [(max(segment.start, 0), segment.end, str(label)) for segment, _, label in tracks]


@cache
def _loaded(name: str) -> Any:
    from earmark.diarisation.pipeline import load_pipeline

    return load_pipeline(name)


class _Hook:
    """Passes on what pyannote reports of each stage."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._stages: dict[str, Iterator[int]] = {}

    def __call__(self, stage: str, *_: object, total: int | None = None, completed: int = 0, **__: object) -> None:
        if total:
            steps = self._stages.setdefault(stage, iter(self._progress(range(total), stage.capitalize())))
            next((step for step in steps if step >= completed), None)
