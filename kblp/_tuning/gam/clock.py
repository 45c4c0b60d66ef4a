"""The time that a fit has taken and has left, and telling the user how far it has got."""

import sys
import time

from kblp._util.errors import InputError

LONG = 3.0  # seconds, after which a fit in a terminal shows its progress unasked
TUNING_SHARE = 0.5  # of the time limit
LEAST_SHARE = 0.25  # of the time limit: the solve gets this much, however long tuning took


class Clock:
    """It starts when it is made."""

    def __init__(self, limit: float | None, progress: bool | str) -> None:
        if progress not in (True, False, "auto"):
            raise InputError(f"progress must be True, False or 'auto', not {progress!r}")
        self._limit = limit
        self._progress = progress
        self._start = time.monotonic()

    @property
    def elapsed(self) -> float:
        """Seconds so far."""
        return time.monotonic() - self._start

    @property
    def remaining(self) -> float | None:
        """Seconds for the solve, if there is a limit."""
        return self._limit and max(self._limit - self.elapsed, LEAST_SHARE * self._limit)

    @property
    def shown(self) -> bool:
        """Whether progress is being shown."""
        if self._progress == "auto":
            return self.elapsed > LONG and sys.stderr.isatty()
        return bool(self._progress)

    def tell(self, news: str) -> None:
        """Show a line, if progress is being shown."""
        if self.shown:
            print(f"{self.elapsed:7.2f} s  {news}", file=sys.stderr, flush=True)

    def go_on(self, news: str) -> bool:
        """Tell how tuning stands, and return whether there is time for another round of it."""
        self.tell(news)
        return self._limit is None or self.elapsed < TUNING_SHARE * self._limit
