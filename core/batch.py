"""Many files through one gallery: on this core, on several, or on a Dask cluster."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import lru_cache
from itertools import islice
from pathlib import Path

from earmark.documents import StrPath
from earmark.errors import AudioError, ConfigError
from earmark.gallery.gallery import Gallery
from earmark.result import Result

_FILES_PER_TASK = 32


def identify_files(
    gallery: Gallery, files: Iterable[StrPath], *, jobs: int = 1, scheduler: str | None = None
) -> Iterator[Result | AudioError]:
    """A result for each file, or the error that it raised, in order and as they come.

    Workers open the gallery and the files by their paths, so a cluster must see them at the same ones.
    """
    gallery.identifier()  # once, here, and not in every worker
    if jobs == 1 and scheduler is None:
        yield from (_attempt(gallery, file) for file in files)
        return

    import joblib

    rules = gallery.rules and (Path(gallery.rules).resolve() if Path(gallery.rules).is_dir() else gallery.rules)
    opening = gallery.path.resolve(), rules, gallery.stranger_rate, gallery.path.stat().st_ctime_ns
    paths = (Path(file).absolute() for file in files)
    tasks = (joblib.delayed(_work)(opening, chunk) for chunk in iter(lambda: list(islice(paths, _FILES_PER_TASK)), []))
    with ExitStack() as stack:
        if scheduler is None:
            stack.enter_context(joblib.parallel_config("loky", inner_max_num_threads=1))
        else:
            stack.enter_context(_dask_client(scheduler))
            stack.enter_context(joblib.parallel_config("dask"))
        for outcomes in joblib.Parallel(-1 if scheduler else jobs, return_as="generator", batch_size=1)(tasks):
            yield from outcomes


def _dask_client(scheduler: str) -> AbstractContextManager[object]:
    try:
        from distributed import Client

        return Client(scheduler, timeout=10)
    except ImportError as error:
        raise ConfigError("a scheduler needs Dask; install earmark[dask]") from error
    except (OSError, ValueError) as error:
        raise ConfigError(f"{scheduler}: no Dask scheduler answers there; check the address") from error


def _attempt(gallery: Gallery, file: StrPath) -> Result | AudioError:
    try:
        return gallery.identify(file)
    except AudioError as error:
        return error


@lru_cache(maxsize=1)
def _opened(path: Path, rules: str | Path | None, stranger_rate: float | None, changed: int) -> Gallery:
    """Workers outlive a batch. `changed` tells a new gallery at the same path from the old one."""
    return Gallery.open(path, rules, stranger_rate)


def _work(opening: tuple[Path, str | Path | None, float | None, int], files: list[Path]) -> list[Result | AudioError]:
    return [_attempt(_opened(*opening), file) for file in files]
