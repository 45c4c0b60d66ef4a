"""Interrupt a case that runs on."""

import signal
from contextlib import contextmanager

# A child process uses none of this one's processor time, so the clock on the wall is watched too.
# It allows this many times as long, so that a busy machine makes no stall.
PATIENCE = 5


class Stall(BaseException):
    """Time is up. Like Ctrl-C, it passes through any `except Exception`."""


def _interrupt(signum, frame):
    raise Stall


@contextmanager
def limited_to(seconds):
    """Raise `Stall` in the main thread after this much processor time."""
    timers = [
        (signal.SIGPROF, signal.ITIMER_PROF, seconds),
        (signal.SIGALRM, signal.ITIMER_REAL, PATIENCE * seconds),
    ]
    handlers = {}
    for signum, timer, delay in timers:
        handlers[signum] = signal.signal(signum, _interrupt)
        signal.setitimer(timer, delay)
    try:
        yield
    finally:
        for signum, timer, _ in timers:
            signal.setitimer(timer, 0)
            signal.signal(signum, handlers[signum])
