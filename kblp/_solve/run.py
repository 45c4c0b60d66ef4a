"""What every step of one solve shares: its settings, which are fixed, and a log of its work."""

import logging
import math
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

from kblp._program.dense import Answer, DenseProgram, Start
from kblp._program.editing import Editor

_logger = logging.getLogger("kblp")


class OutOfTime(Exception):
    """The deadline passed before the back end had any answer."""


class DenseSolver(Protocol):
    """Solves a program whose rows are all in memory."""

    @property
    def name(self) -> str:
        """What reports call it."""

    @property
    def structured(self) -> bool:
        """Whether it is kblp's own, which alone takes an implicit matrix and a loose accuracy."""

    def __call__(
        self, lp: DenseProgram, run: "Run", accuracy: float, start: Start | None
    ) -> Answer:
        """Return an answer, or raise SolveError or OutOfTime."""


@dataclass(eq=False)
class Log:
    """The work done so far. Nothing that decides an answer reads it."""

    progress: bool = False
    rounds: int = 0
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        """Add the time that the block takes to a phase, but for other phases within it."""
        start = self._untimed()
        try:
            yield
        finally:
            self.seconds[phase] = self._untimed() - start + self.seconds[phase]

    def _untimed(self) -> float:
        return time.perf_counter() - sum(self.seconds.values())

    def say(self, message: str) -> None:
        """Log a line, and show it if progress was asked for."""
        _logger.info(message)
        if self.progress:
            print(message, file=sys.stderr, flush=True)


@dataclass(frozen=True, eq=False)
class Run:
    """How to solve. The fields are as in `Settings`; an `editor` changes each round's program."""

    solver: DenseSolver
    method: str = "auto"
    tol: float = 1e-6
    deadline: float = math.inf
    margin: float = 0.0
    shadow_prices: bool = True
    log: Log = field(default_factory=Log)
    editor: Editor | None = None

    @property
    def accuracy(self) -> float:
        """The gap asked of each dense solve, which leaves most of `tol` for the other errors."""
        return min(self.tol, 1e-6) / 100

    @property
    def negligible(self) -> float:
        """The violation, relative to a block's unit, that is not worth another round."""
        return self.accuracy / 10

    @property
    def remaining(self) -> float:
        """The seconds left."""
        return self.deadline - time.monotonic()

    def solve(self, lp: DenseProgram, accuracy: float, start: Start | None = None) -> Answer:
        """Hand one dense program to the solver."""
        lp, divisor = lp.at_one_size()
        answer = self.solver(lp, self, accuracy, start and Start(start.w, start.duals * divisor))
        return Answer(answer.w, answer.u / divisor)
