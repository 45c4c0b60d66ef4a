"""What every step of one solve shares: its solver, its limits and its clocks."""

import logging
import math
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from kblp._dense import Answer, DenseLP, Start

_logger = logging.getLogger("kblp")


class OutOfTime(Exception):
    """The deadline passed before the back end had any answer."""


class DenseSolver(Protocol):
    """Solves dense rows with slopes."""

    @property
    def name(self) -> str:
        """What reports call it."""

    def __call__(self, lp: DenseLP, run: "Run", accuracy: float, start: Start | None) -> Answer:
        """Return an answer, or raise SolveError or OutOfTime."""


@dataclass(eq=False)
class Run:
    """One call of `Problem.solve`."""

    solver: DenseSolver
    method: str = "auto"
    tol: float = 1e-6
    deadline: float = math.inf
    progress: bool = False
    rounds: int = 0
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def accuracy(self) -> float:
        """The gap asked of each dense solve, which leaves most of `tol` for the other errors."""
        return min(self.tol, 1e-6) / 100

    @property
    def remaining(self) -> float:
        """The seconds left."""
        return self.deadline - time.monotonic()

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        """Add the time that the block takes to a phase."""
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[phase] += time.perf_counter() - start

    def solve(self, lp: DenseLP, accuracy: float, start: Start | None = None) -> Answer:
        """Hand one dense LP to the solver."""
        self.rounds += 1
        return self.solver(lp, self, accuracy, start)

    def announce(self, lp: DenseLP, total_rows: int, gap: float) -> None:
        """Report a finished round."""
        self.say(
            f"round {self.rounds}: working set of {len(lp.target):,} of {total_rows:,} rows and "
            f"{lp.columns.centers:,} centres, gap {gap:.1e}"
        )

    def say(self, message: str) -> None:
        """Log a line, and show it if progress was asked for."""
        _logger.info(message)
        if self.progress:
            print(message, file=sys.stderr, flush=True)
