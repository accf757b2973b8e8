"""How much the service takes on at once, and the threads that do it."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from starlette.exceptions import HTTPException


class Quota:
    """A count of what is under way. One too many is refused at once, not queued. For the event loop's thread."""

    def __init__(self, most: int, what: str) -> None:
        self._most, self._what, self.used = most, what, 0

    @contextmanager
    def slot(self) -> Iterator[None]:
        if self.used >= self._most:
            full = f"the limit of {self._most} {self._what} at once is reached; try again shortly"
            raise HTTPException(503, full, {"Retry-After": "1"})
        self.used += 1
        try:
            yield
        finally:
            self.used -= 1


class Lane:
    """Threads for one kind of blocking work, so that it waits behind no other kind."""

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads)

    def __call__[**Arguments, Value](
        self, work: Callable[Arguments, Value], *arguments: Arguments.args, **options: Arguments.kwargs
    ) -> asyncio.Future[Value]:
        return asyncio.get_running_loop().run_in_executor(self._pool, partial(work, *arguments, **options))

    def close(self) -> None:
        """Finishes what has begun, and drops the rest."""
        self._pool.shutdown(cancel_futures=True)
