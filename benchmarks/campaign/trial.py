"""The record of one seed, and what counts as a finding."""

import logging
import time
import traceback
import warnings
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import kblp

TOL = 1e-6  # kblp's default
# An objective is wrong once it is this many tolerances off. So is a fit that breaks a hard rule by
# as much between its mesh points, even if `verify` then says so.
WRONG = 10

FAULTS = ("wrong answer", "refuted proof", "raw exception", "slow input")
DOUBTS = ("warning", "refusal", "stall")
# These doubt the answer. A plain UserWarning is advice, which data that defy their rules provoke.
COUNTED_WARNINGS = (kblp.AccuracyWarning, kblp.MpsWarning)

log = logging.getLogger(__name__)


@dataclass
class Trial:
    """What one seed showed. `findings` holds pairs of a kind, from FAULTS or DOUBTS, and words."""

    part: str
    seed: int
    label: str = ""
    solvable: bool = True
    findings: list = field(default_factory=list)
    compared: bool = False  # whether a second answer was found, and agreed
    proofs: int = 0
    seconds: float = 0.0

    def note(self, kind, words):
        self.findings.append((kind, f"{words!s:.600}"))

    def has(self, *kinds):
        return any(kind in kinds for kind, _ in self.findings)

    def attempt(self, call, *arguments):
        """Return what a call of kblp gives, or None if it refuses. Record its doubts."""
        try:
            with warnings.catch_warnings(record=True) as caught:
                for category in COUNTED_WARNINGS:
                    warnings.simplefilter("always", category)
                result = call(*arguments)
        except kblp.KblpError as error:
            if self.solvable:
                self.note("refusal", repr(error))
            return None
        for warning in caught:
            if issubclass(warning.category, COUNTED_WARNINGS):
                self.note("warning", warning.message)
        return result

    def check_status(self, model):
        """Hold kblp to warn of any model that is not the optimum of a problem that has one."""
        log.info("%s", model.report)
        sound = model.report.status == "optimal" and self.solvable
        if not sound and not self.has("warning"):
            self.note("wrong answer", f"no warning: {model!r}, solvable={self.solvable}")

    @contextmanager
    def watching(self, what, seconds=float("inf")):
        """Record any error that escapes, NumPy's warnings included, and any slowness."""
        start = time.process_time()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                warnings.simplefilter("error", RuntimeWarning)
                yield
        except Exception as error:
            log.info("in %s", what, exc_info=True)
            self.note("raw exception", f"{place_of(error)}: {error!a:.200} in {what}")
        if time.process_time() - start > seconds:
            self.note("slow input", what)


def place_of(error):
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{Path(place.filename).name}:{place.lineno}"
