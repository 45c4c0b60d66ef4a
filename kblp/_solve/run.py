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

from kblp._program.dense import Answer, DenseLP, Start
from kblp._util.inputs import Array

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
    margin: float = 0.0
    rough: bool = False
    rounds: int = 0
    # The data rows' anchors and their column sums, which cost an m × n pass to find afresh.
    data_anchors: tuple[Array, Array] | None = None
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    @property
    def accuracy(self) -> float:
        """The gap asked of each dense solve, which leaves most of `tol` for the other errors."""
        return self.tol / 10 if self.rough else min(self.tol, 1e-6) / 100

    @property
    def negligible(self) -> float:
        """The violation, relative to a block's unit, that is not worth another round."""
        return self.tol / 2 if self.rough else min(self.tol, 1e-6) / 1000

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

    @contextmanager
    def tolerating(self, tol: float) -> Iterator[None]:
        """Solve roughly for a while, for an answer that only points the way."""
        asked, self.tol, self.rough = self.tol, tol, True
        try:
            yield
        finally:
            self.tol, self.rough = asked, False

    def solve(self, lp: DenseLP, accuracy: float, start: Start | None = None) -> Answer:
        """Hand one dense LP to the solver."""
        self.rounds += 1
        lp, divisor = lp.at_one_size()
        answer = self.solver(lp, self, accuracy, start and Start(start.w, start.duals * divisor))
        return Answer(answer.w, answer.u / divisor)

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
