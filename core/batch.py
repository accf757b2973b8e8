"""Many files through one gallery: on this core, on several, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from earmark.audio.encoded import AudioFile, Encoded, is_encoded, opened
from earmark.audio.entrance import describe
from earmark.errors import AudioError, ConfigError, GalleryError, collected_warnings, warn
from earmark.gallery.gallery import Gallery
from earmark.result import Result

_FILES_PER_TASK = 32
_PATIENCE_SECONDS = 10  # for a scheduler to answer, and then for its first worker

T = TypeVar("T")
R = TypeVar("R")
Outcome = Result | AudioError


def identify_files(
    gallery: Gallery, files: Iterable[Encoded], *, jobs: int = 1, scheduler: Any = None
) -> Iterator[Outcome]:
    """A result for each file, or the error that it raised, in order and as they come.

    `scheduler` is a Dask scheduler's address, or a `Client`. Workers open the gallery and any paths by themselves,
    so a cluster must see them at the same places.
    """
    if is_encoded(files):
        raise AudioError(f"{describe(files)}: `files` must hold several recordings; put a single one in a list")
    portable = files if jobs == 1 and scheduler is None else map(_portable, files)
    yield from map_with_gallery(gallery, _attempt, portable, jobs=jobs, scheduler=scheduler, per_task=_FILES_PER_TASK)


def map_with_gallery(
    gallery: Gallery,
    work: Callable[[Gallery, T], R],
    items: Iterable[T],
    *,
    jobs: int = 1,
    scheduler: Any = None,
    per_task: int = 1,
) -> Iterator[R]:
    """`work(gallery, item)` for each item, in order. Each worker opens the gallery for itself."""
    if type(jobs) is not int or not jobs:
        raise ConfigError(f"jobs must be a number of processes, or -1 for one on each core, not {jobs!r}")
    gallery.identifier()  # once, here, and not in every worker
    if jobs == 1 and scheduler is None:
        yield from (work(gallery, item) for item in items)
        return

    import joblib

    opening, waiting = (*gallery.__reduce__(), gallery.path.stat().st_ctime_ns), iter(items)
    chunks = iter(lambda: list(islice(waiting, per_task)), [])
    tasks = (joblib.delayed(_work)(opening, work, chunk) for chunk in chunks)
    with joblib.parallel_config("loky", inner_max_num_threads=1) if scheduler is None else _cluster(scheduler):
        for outcomes in joblib.Parallel(jobs if scheduler is None else -1, return_as="generator", batch_size=1)(tasks):
            for outcome, doubts in outcomes:
                for doubt in doubts:
                    warn(doubt)
                yield outcome


@contextmanager
def _cluster(scheduler: Any) -> Iterator[None]:
    """Sends joblib's work to a Dask cluster that has a worker."""
    import joblib

    try:
        from distributed import Client
    except ImportError as error:
        raise ConfigError("a scheduler needs Dask; install earmark[dask]") from error
    with ExitStack() as stack:
        try:
            is_client = isinstance(scheduler, Client)
            client = scheduler if is_client else stack.enter_context(Client(scheduler, timeout=_PATIENCE_SECONDS))
            address = client.scheduler_info()["address"]
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise ConfigError(f"{scheduler}: no Dask scheduler answers there; check the address") from error
        try:
            if not client.nthreads():  # an adaptive cluster starts workers only when it has a task
                client.submit(os.getpid, pure=False).result(_PATIENCE_SECONDS)
        except TimeoutError as error:
            remedy = f"start one with `dask worker {address}`"
            raise ConfigError(f"{address}: the cluster has no workers; {remedy}") from error
        with joblib.parallel_config("dask", client=client):
            yield


def _portable(file: Encoded) -> Path | AudioFile | AudioError:
    """What a worker needs of a file: its whole path, or else its bytes, since an open file cannot be pickled."""
    if isinstance(file, str | os.PathLike):
        return Path(os.path.expanduser(file)).absolute()  # noqa: PTH111 (Path's fails on "~take.wav")
    if not is_encoded(file):
        return AudioError(f"{type(file).__name__} cannot be sent to workers; give paths, bytes or binary files")
    try:
        with opened(file, describe(file)) as audio:
            audio.file.seek(0)
            return AudioFile(BytesIO(audio.file.read()), audio.name)
    except AudioError as error:
        return error


def _attempt(gallery: Gallery, file: Encoded | AudioError) -> Outcome:
    try:
        return file if isinstance(file, AudioError) else gallery.identify(file)
    except AudioError as error:
        return error


@lru_cache(maxsize=1)
def _opened(open_gallery: Callable[..., Gallery], arguments: tuple[Any, ...], changed: int) -> Gallery:
    """Workers outlive a batch. `changed` tells a new gallery at the same path from the old one."""
    try:
        gallery = open_gallery(*arguments)
        gallery.identifier()
    except (ConfigError, GalleryError) as error:
        raise type(error)(
            f"{error}. That was in a worker, which needs the gallery at the same path, and each plugin installed "
            "as a package and not only registered in your program; or use jobs=1"
        ) from error
    return gallery


def _work(opening: tuple[Any, ...], work: Callable[[Gallery, T], R], items: list[T]) -> list[tuple[R, list[str]]]:
    """Each item's outcome, and its warnings, which would otherwise end in the worker's log."""
    gallery, done = _opened(*opening), []
    for item in items:
        with collected_warnings() as doubts:
            done.append((work(gallery, item), doubts))
    return done
