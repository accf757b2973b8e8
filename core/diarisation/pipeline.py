"""A pyannote.audio pipeline that gives names. Importing this module imports torch."""

import io
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from typing import Any

from earmark.audio.entrance import read
from earmark.audio.spectrum import SAMPLE_RATE
from earmark.diarisation.annotations import Diarisation
from earmark.diarisation.extra import require_pyannote
from earmark.diarisation.naming import Naming, name_speakers
from earmark.documents import StrPath, user_path
from earmark.errors import DiarisationError
from earmark.gallery.gallery import Gallery
from earmark.plugin.guard import in_one_line

require_pyannote()

import torch  # noqa: E402
from pyannote.audio import Audio, Pipeline  # noqa: E402

Hook = Callable[..., None]


class NamedDiarization(Pipeline):
    """Runs any diarisation pipeline, and returns its output with the gallery's names.

    `diarization` is a pipeline, or a hub id or folder; `gallery` is a `Gallery` or its path.
    """

    def __init__(
        self,
        diarization: Pipeline | StrPath,
        gallery: Gallery | StrPath,
        *,
        each_turn: bool = False,
        token: str | None = None,
        cache_dir: StrPath | None = None,
    ) -> None:
        super().__init__()
        self.gallery = gallery if isinstance(gallery, Gallery) else Gallery.open(gallery)
        self.each_turn = each_turn
        is_name = isinstance(diarization, str | os.PathLike)
        self.diarization: Pipeline = load_pipeline(os.fspath(diarization), token, cache_dir) if is_name else diarization

    def default_parameters(self) -> dict[str, Any]:
        return {"diarization": self.diarization.default_parameters()}

    def __call__(self, file: Any, *arguments: Any, **options: Any) -> Any:
        return super().__call__(_as_file(file), *arguments, **options)

    def apply(self, file: Mapping[str, Any], hook: Hook | None = None, **options: Any) -> Diarisation:
        return self.naming(file, hook, **options).diarisation

    def naming(self, file: Any, hook: Hook | None = None, **options: Any) -> Naming[Diarisation]:
        """The named output with each cluster's confidence. `options`, such as `num_speakers`, go to the diariser."""
        file = Audio.validate_file(_as_file(file))
        report = self.setup_hook(file, hook=hook)

        def relay(*arguments: Any, file: object = None, **counts: int) -> None:
            report(*arguments, **counts)  # with the caller's file, in which hooks keep what they collect

        def progress(steps: Sequence[Any], description: str) -> Iterator[Any]:
            for done, step in enumerate(steps):
                report(description.lower(), None, total=len(steps), completed=done)
                yield step
            report(description.lower(), None, total=len(steps), completed=len(steps))  # TimingHook needs the end

        self.gallery.identifier()  # an empty gallery is refused before the slow part
        loaded = _in_memory(file)
        output = self.diarization(loaded, **options, **({"hook": relay} if hook else {}))
        waveform, rate = loaded["waveform"], loaded["sample_rate"]
        naming = name_speakers(self.gallery, waveform, output, rate, each_turn=self.each_turn, progress=progress)
        report("naming", naming)
        return naming


def _as_file(file: Any) -> Any:
    """pyannote takes a file object, but not its bytes."""
    return io.BytesIO(file) if isinstance(file, bytes | bytearray | memoryview) else file


def _in_memory(file: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of the file with its chosen channel decoded, once for both stages."""
    channel = None if file.get("channel") == "downmix" else file.get("channel")
    if "waveform" in file or isinstance(channel, str):  # "random" and "all" are pyannote's own
        waveform, rate = Audio()(file)
    else:
        samples = read(file["audio"], channel=channel)
        waveform, rate = torch.from_numpy(samples)[None], SAMPLE_RATE
    kept = {key: file[key] for key in file if key not in ("channel", "pipeline_kwargs")}  # both are spent
    return kept | {"waveform": waveform, "sample_rate": rate}


def load_pipeline(name: str, token: str | None = None, cache_dir: StrPath | None = None) -> Pipeline:
    if not (path := user_path(name)).exists() and (path.is_absolute() or name.startswith(".")):
        raise DiarisationError(f"{name}: no such file or folder; give the pipeline's folder, or a hub id")
    try:
        with redirect_stdout(io.StringIO()):  # pyannote prints advice there, where the results go
            pipeline = Pipeline.from_pretrained(path if path.exists() else name, token=token, cache_dir=cache_dir)
        if pipeline is None:
            raise PermissionError("access was refused")
    except Exception as error:  # the hub's client, YAML, torch and the pipeline itself each raise their own
        raise DiarisationError(
            f"{name}: the pipeline could not be loaded ({in_one_line(error)}); give a folder with its config.yaml, "
            "or a hub id whose terms you have accepted, with your token in HF_TOKEN"
        ) from error
    return pipeline
