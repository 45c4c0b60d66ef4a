"""Use every core without letting thread pools fight.

BLAS threads spin while they wait, so two fits at once, or NumPy's pool beside SciPy's, can run
many times slower than one thread. kblp therefore holds BLAS to one thread while it works, and
splits rows over threads of its own, which sleep when idle.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

_CHUNK_ENTRIES = 100_000  # 0.8 MB of kernel values: stays in cache, yet dwarfs Python's overhead


class _Shared:
    """What the threads of one process share."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.pool = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="kblp")
        self.users = 0
        self.limits = ExitStack()
        self.cores = 1


_shared = _Shared()
if hasattr(os, "register_at_fork"):  # threads do not survive a fork
    os.register_at_fork(after_in_child=_shared.reset)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def own_threads() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number of threads that it was allowed before.

    So OMP_NUM_THREADS, threadpoolctl and joblib's workers limit kblp as they limit NumPy.
    """
    with _shared.lock:
        if not _shared.users:
            allowed = [library["num_threads"] for library in _blas().info()]
            _shared.cores = min(allowed, default=os.cpu_count() or 1)
            _shared.limits.enter_context(_blas().limit(limits=1))
        _shared.users += 1
    try:
        yield _shared.cores
    finally:
        with _shared.lock:
            _shared.users -= 1
            if not _shared.users:
                _shared.limits.close()


def over_rows(work: Callable[[slice], T], rows: int, width: int) -> list[T]:
    """Call `work` on one contiguous share of the rows per thread, and return the results in order.

    `width` is the cost of a row, in kernel entries; a small job stays on the calling thread.
    """
    if rows * width < 2 * _CHUNK_ENTRIES or threading.current_thread().name.startswith("kblp_"):
        return [work(slice(0, rows))]
    with own_threads() as cores:
        count = min(cores, rows, rows * width // _CHUNK_ENTRIES)
        first, *rest = (slice(rows * k // count, rows * (k + 1) // count) for k in range(count))
        futures = [_shared.pool.submit(work, share) for share in rest]
        try:
            return [work(first), *(future.result() for future in futures)]
        finally:
            wait(futures)


def chunks(share: slice, width: int) -> Iterator[slice]:
    """Cut a share of the rows into pieces whose kernel values fit the cache."""
    step = max(8, _CHUNK_ENTRIES // max(width, 1))
    for start in range(share.start, share.stop, step):
        yield slice(start, min(start + step, share.stop))


def each_chunk(work: Callable[[slice], None], rows: int, width: int) -> None:
    """Call `work` on every cache-sized piece of the rows, on all cores."""

    def run(share: slice) -> None:
        for piece in chunks(share, width):
            work(piece)

    over_rows(run, rows, width)
