"""Use every core without letting thread pools fight.

BLAS threads spin while they wait, so two fits at once, or NumPy's pool beside SciPy's, can run
many times slower than one thread. kblp therefore holds BLAS to one thread while it works, and
splits rows over threads of its own, which sleep when idle.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")

_CHUNK_ENTRIES = 100_000  # 0.8 MB of kernel values: stays in cache, yet dwarfs Python's overhead

_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)
"""In a worker, the event by which `over_rows` says that it no longer wants the result."""
_limited: ContextVar[bool] = ContextVar("limited", default=False)
"""Whether this thread is inside `own_threads` already."""


class _Shared:
    """What the threads of one process share.

    Attributes
    ----------
    users, cores
        How many threads are inside `own_threads`, and how many BLAS was allowed before the first.
    keeper, kept
        The thread that holds BLAS's limit while there are any, and its means to let go.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.pool = ThreadPoolExecutor(os.cpu_count(), "kblp")
        self.users = 0
        self.cores = 1
        self.keeper = ThreadPoolExecutor(1, "kblp")
        self.kept = ExitStack()


_shared = _Shared()
if hasattr(os, "register_at_fork"):  # threads do not survive a fork
    os.register_at_fork(after_in_child=_shared.__init__)  # type: ignore[misc]


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def own_threads() -> Iterator[int]:
    """Hold BLAS to one thread, and yield the number of threads that it was allowed before.

    So OMP_NUM_THREADS, threadpoolctl and joblib's workers limit kblp as they limit NumPy.

    A limit is the whole process's in some libraries and each thread's in others, so only the
    thread that set it can restore it. A keeper thread sets it first and restores it last.
    """
    if _limited.get():
        yield _shared.cores
        return
    _count(1)
    token = _limited.set(True)
    try:
        with _blas().limit(limits=1):
            yield _shared.cores
    finally:
        _limited.reset(token)
        _count(-1)


def _count(users: int) -> None:
    """Add to the number of users, and tell the keeper of the first and of the last."""
    with _shared.lock, suppress(RuntimeError):  # as in `over_rows`
        _shared.users += users
        if not _shared.users:
            _shared.keeper.submit(_shared.kept.close).result()
        elif _shared.users == users:
            _shared.cores = _allowed()
            _shared.keeper.submit(_keep).result()


def _keep() -> None:
    _shared.kept.enter_context(_blas().limit(limits=1))


def _allowed() -> int:
    if _blas().lib_controllers:
        return int(min(library.num_threads or 1 for library in _blas().lib_controllers))
    # Some libraries cannot be asked, such as Apple's Accelerate.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return (int(asked) if asked.isdecimal() else 0) or os.cpu_count() or 1


def over_rows(work: Callable[[slice], T], rows: int, width: int) -> list[T]:
    """Call `work` on one contiguous share of the rows per thread, and return the results in order.

    `width` is the cost of a row, in kernel entries; a small job stays on the calling thread.
    """
    if rows * width < 2 * _CHUNK_ENTRIES or _abandoned.get() is not None:
        return [work(slice(0, rows))]
    abandoned = threading.Event()

    def in_worker(share: slice) -> T:
        _abandoned.set(abandoned)
        with _blas().limit(limits=1):
            return work(share)

    with own_threads() as cores:
        count = min(cores, rows, rows * width // _CHUNK_ENTRIES)
        shares = [slice(rows * k // count, rows * (k + 1) // count) for k in range(count)]
        futures = []
        try:
            # Once the main thread has ended, a pool refuses work. This thread then does it.
            with suppress(RuntimeError):
                while len(shares) > 1:
                    futures.append(_shared.pool.submit(in_worker, shares[-1]))
                    shares.pop()
            return [*map(work, shares), *(future.result() for future in reversed(futures))]
        finally:
            abandoned.set()
            wait(futures)


def chunks(share: slice, width: int) -> Iterator[slice]:
    """Cut a share of the rows into pieces whose kernel values fit the cache."""
    step = max(8, _CHUNK_ENTRIES // max(width, 1))
    abandoned = _abandoned.get()
    for start in range(share.start, share.stop, step):
        if abandoned and abandoned.is_set():
            raise CancelledError
        yield slice(start, min(start + step, share.stop))


def each_chunk(work: Callable[[slice], None], rows: int, width: int) -> None:
    """Call `work` on every cache-sized piece of the rows, on all cores."""

    def run(share: slice) -> None:
        for piece in chunks(share, width):
            work(piece)

    over_rows(run, rows, width)
