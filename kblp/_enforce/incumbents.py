"""The worst points that a proof has seen, and the bound that it must show for all the others."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from kblp._rules.missing import Violations
from kblp._rules.statement import rounded
from kblp._util.numerics import Array, separated

_PRECISION = 1e-3  # to which the worst violation is located, as a share of it
_MAX_POINTS = 100  # that are reported; a fit adds a row for each
_KEPT_POINTS = 20_000  # from which those are chosen; most crowd round the same few maxima
_SEPARATION = 0.02  # of the region's box, between points that are reported


@dataclass(frozen=True, eq=False)
class Proof:
    """The outcome of an attempt to prove a claim.

    Attributes
    ----------
    holds
        True if the violation is at most the tolerance at every point of the region.
    worst
        The violation at the first of `points`; negative if the claim has slack there.
    points
        Well-separated points of the region with the largest violations seen, worst first; (k, d).
    """

    holds: bool
    worst: float
    points: Array


def near_enough(worst: float) -> float:
    """Return a violation up to which a worse place is not worth finding."""
    return (1 + _PRECISION) * worst


class Incumbents:
    """The worst points seen so far, worst first.

    A proof sets out to show that no violation is above `tol`. Once one is, it shows only that none
    is above `enough(worst)`. So with no `tol`, it finds the largest violation.
    """

    def __init__(
        self,
        violations: Violations,
        tol: float | None,
        enough: Callable[[float], float] = near_enough,
    ) -> None:
        self.violations = violations
        self.tol = tol
        self.enough = enough
        self.points = np.zeros((0, len(violations.region.box)))
        self.values = np.zeros(0)

    @property
    def worst(self) -> float:
        """The largest violation seen."""
        return float(self.values.max(initial=-math.inf))

    @property
    def refuted(self) -> bool:
        """Whether that is above the tolerance."""
        return self.tol is not None and self.worst > self.tol

    @property
    def level(self) -> float:
        """A part of the region is settled if its bound is not above this."""
        return self.enough(self.worst) if self.tol is None or self.refuted else self.tol

    def visit(self, points: Array, absent: Mapping[int, float] | None = None) -> None:
        """Note the violation at those of some points that are in the region.

        `absent` has the code of each feature that is to be missing or unseen.
        """
        region = self.violations.region
        absent = absent or {}
        points = rounded(points, region.statement.whole)
        points[:, list(absent)] = np.nan  # a condition reads an unseen level as a missing one
        points = points[region.contains(points)]
        points[:, list(absent)] = list(absent.values())
        values = np.append(self.values, self.violations(points))
        kept = np.argsort(-values, kind="stable")[:_KEPT_POINTS]
        self.points = np.vstack([self.points, points])[kept]
        self.values = values[kept]

    def proof(self, bound: float) -> Proof:
        """Return the outcome, given a bound on the violation in the whole region."""
        points = self.points[self.values > 0] if self.refuted else self.points
        points = separated(points, _SEPARATION * self.violations.region.widths, _MAX_POINTS)
        return Proof(not self.refuted and bound <= self.level, self.worst, points)
