"""Many files through one gallery: on this core, on several, or on a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from io import BytesIO
from itertools import batched, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from earmark.audio.clip import Clip
from earmark.audio.encoded import AudioFile, Encoded, is_encoded, opened
from earmark.audio.entrance import blocks, describe
from earmark.audio.pauses import blocks_at_pauses
from earmark.documents import user_path
from earmark.errors import ArgumentError, AudioError, ConfigError, GalleryError, collected_warnings, warn
from earmark.gallery.gallery import Gallery, check_gallery
from earmark.result import Reason, Result
from earmark.scoring.observation import Observation, pool_foreground

_FILES_PER_TASK = 32
_BATCH_SECONDS = 32  # of audio, decoded before any of it is scored
_PATIENCE_SECONDS = 10  # for a scheduler to answer, and then for its first worker

Outcome = Result | AudioError


def identify_files(
    gallery: Gallery, files: Iterable[Encoded], *, jobs: int = 1, scheduler: Any = None
) -> Iterator[Outcome]:
    """A result for each file, or the error that it raised, in order and as they come.

    `scheduler` is a Dask scheduler's address, or a `Client`. Workers open the gallery and any paths by themselves,
    so a cluster must see them at the same places.
    """
    check_gallery(gallery)
    if is_encoded(files):
        raise AudioError(f"{describe(files)}: `files` must hold several recordings; put a single one in a list")
    here = jobs == 1 and scheduler is None
    # An iterator may be waiting for its next recording, which must not hold up the answer to the last.
    size = 1 if here and not isinstance(files, Sized) else _FILES_PER_TASK
    tasks = batched(files if here else map(_portable, files), size, strict=False)
    yield from map_with_gallery(gallery, _identified, tasks, jobs=jobs, scheduler=scheduler)


def map_with_gallery[T, R](
    gallery: Gallery,
    work: Callable[[Gallery, T], Iterable[R]],
    tasks: Iterable[T],
    *,
    jobs: int = 1,
    scheduler: Any = None,
) -> Iterator[R]:
    """All that `work(gallery, task)` yields for each task, in order. Each worker opens the gallery for itself."""
    if type(jobs) is not int or not jobs:
        raise ArgumentError(f"jobs must be a number of processes, or -1 for one on each core, not {jobs!r}")
    identifier = gallery.identifier()  # once, here, and not in every worker
    if jobs == 1 and scheduler is None:
        for task in tasks:
            yield from work(gallery, task)
        return

    import joblib

    opening = *gallery.__reduce__(), (gallery.database.last_written(), identifier.ensemble.rules_digest)
    calls = (joblib.delayed(_work)(opening, work, task) for task in tasks)
    with joblib.parallel_config("loky", inner_max_num_threads=1) if scheduler is None else _cluster(scheduler):
        parallel = joblib.Parallel(jobs if scheduler is None else -1, return_as="generator", batch_size=1)
        for outcomes, doubts in parallel(calls):
            for doubt in doubts:
                warn(doubt)
            yield from outcomes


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
        return user_path(file).absolute()
    if not is_encoded(file):
        return AudioError(f"{type(file).__name__} cannot be sent to workers; give paths, bytes or binary files")
    try:
        with opened(file, describe(file)) as audio:
            audio.file.seek(0)
            return AudioFile(BytesIO(audio.file.read()), audio.name)
    except AudioError as error:
        return error


def _identified(gallery: Gallery, files: Sequence[Encoded | AudioError]) -> Iterator[Outcome]:
    """What `Gallery.identify` gives for each."""
    identifier, errors = gallery.identifier(), dict[int, AudioError]()

    def clips() -> Iterator[tuple[int, Clip]]:
        for number, file in enumerate(files):
            try:
                if isinstance(file, AudioError):
                    raise file
                yield from ((number, Clip(block)) for block in blocks_at_pauses(blocks(file)))
            except AudioError as error:
                errors[number] = error
                yield number, Clip(np.zeros(0))

    def observed() -> Iterator[tuple[int, Observation | Reason]]:
        for numbers, together in _in_batches(clips()):
            yield from zip(numbers, identifier.observe_each(together), strict=True)

    for number, parts in groupby(observed(), itemgetter(0)):
        heard = pool_foreground(map(itemgetter(1), parts))
        yield errors.get(number) or identifier.decide(heard)


def _in_batches(numbered: Iterable[tuple[int, Clip]]) -> Iterator[tuple[list[int], list[Clip]]]:
    numbers, clips, seconds = [], [], 0.0
    for number, clip in numbered:
        numbers.append(number)
        clips.append(clip)
        if (seconds := seconds + clip.seconds) >= _BATCH_SECONDS:
            yield numbers, clips
            numbers, clips, seconds = [], [], 0.0
    yield numbers, clips


@lru_cache(maxsize=1)
def _opened(open_gallery: Callable[..., Gallery], arguments: tuple[Any, ...], state: tuple[int, str]) -> Gallery:
    """Workers outlive a batch. `state` tells a new gallery, or new rules, from the old ones at the same path."""
    try:
        gallery = open_gallery(*arguments)
        gallery.identifier()
    except (ConfigError, GalleryError) as error:
        raise type(error)(
            f"{error}. That was in a worker, which needs the gallery at the same path, and each plugin installed "
            "as a package and not only registered in your program; or use jobs=1"
        ) from error
    return gallery


def _work[T, R](
    opening: tuple[Any, ...], work: Callable[[Gallery, T], Iterable[R]], task: T
) -> tuple[list[R], list[str]]:
    """The outcomes, and the warnings, which would otherwise end in the worker's log."""
    gallery = _opened(*opening)
    with collected_warnings() as doubts:
        return list(work(gallery, task)), doubts
