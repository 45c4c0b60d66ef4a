"""What every step of one solve shares: its settings, which are fixed, and a log of its work."""

import logging
import math
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Protocol

from kblp._program.dense import Answer, DenseProgram, Start
from kblp._program.program import Program
from kblp._util.numerics import Array

_logger = logging.getLogger("kblp")


class OutOfTime(Exception):
    """The deadline passed before the back end had any answer."""


class DenseSolver(Protocol):
    """Solves a program whose rows are all in memory."""

    @property
    def name(self) -> str:
        """What reports call it."""

    def __call__(
        self, lp: DenseProgram, run: "Run", accuracy: float, start: Start | None
    ) -> Answer:
        """Return an answer, or raise SolveError or OutOfTime."""


@dataclass(frozen=True, eq=False)
class Warm:
    """What a similar program's answer hands on. It can change only the speed of a solve.

    `duals` has an entry per block, which may since have grown. `memo` is whatever the method
    that made it would otherwise work out again.
    """

    w: Array
    duals: Sequence[Array] = ()
    memo: object = None


@dataclass(eq=False)
class Log:
    """The work done so far. Nothing that decides an answer reads it."""

    progress: bool = False
    rounds: int = 0
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    latest: Program | None = None  # with its meshes as they last stood

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        """Add the time that the block takes to a phase."""
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[phase] += time.perf_counter() - start

    def announce(self, rows: int, columns: int, whole: Program, gap: float) -> None:
        """Report a finished round."""
        self.say(
            f"round {self.rounds}: working set of {rows:,} of {whole.row_count:,} rows and "
            f"{columns:,} columns, gap {gap:.1e}"
        )

    def say(self, message: str) -> None:
        """Log a line, and show it if progress was asked for."""
        _logger.info(message)
        if self.progress:
            print(message, file=sys.stderr, flush=True)


@dataclass(frozen=True, eq=False)
class Run:
    """How to solve. A `rough` answer only points the way, and is not checked for its gap."""

    solver: DenseSolver
    method: str = "auto"
    tol: float = 1e-6
    deadline: float = math.inf
    margin: float = 0.0
    final_tol: float | None = None  # of a rough run: that of the close one which will follow
    shadow_prices: bool = True
    log: Log = field(default_factory=Log)

    @property
    def rough(self) -> bool:
        """Whether the answer will be superseded."""
        return self.final_tol is not None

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

    def roughly(self, tol: float) -> "Run":
        """Return the settings for a rough answer."""
        return replace(self, tol=tol, final_tol=self.closely().tol)

    def closely(self) -> "Run":
        """Return the settings for the final answer."""
        return replace(self, tol=self.final_tol or self.tol, final_tol=None)

    def solve(self, lp: DenseProgram, accuracy: float, start: Start | None = None) -> Answer:
        """Hand one dense program to the solver."""
        self.log.rounds += 1
        lp, divisor = lp.at_one_size()
        answer = self.solver(lp, self, accuracy, start and Start(start.w, start.duals * divisor))
        return Answer(answer.w, answer.u / divisor)
