"""Threads that wait for work.

The standard executor refuses work once the main thread has ended, though a fit may still be
running in another.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

_POLL = 0.1  # seconds; on Windows, Ctrl-C is noticed only between waits


class Workers:
    """Up to `count` threads, started when first needed. They never keep the process alive."""

    def __init__(self, count: int) -> None:
        self._unstarted = threading.Semaphore(count)
        self._idle = threading.Semaphore(0)
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        """Have one of the threads call `work`."""
        if not self._idle.acquire(blocking=False) and self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._serve, name="kblp", daemon=True).start()
        future: Future[T] = Future()
        self._jobs.put((future, work))
        return future

    def _serve(self) -> None:
        while True:
            _fulfil(*self._jobs.get())
            self._idle.release()


def _fulfil(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def finish(*futures: Future[T]) -> None:
    """Wait until the futures are done, in a way that Ctrl-C can interrupt."""
    while wait(futures, _POLL).not_done:
        pass
