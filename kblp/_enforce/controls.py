"""A claim's control values, which impose and prove it on whole boxes, in any dimension."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from kblp._components.basis import Basis
from kblp._components.control_net import ControlNet
from kblp._components.function import Function
from kblp._components.operators import TensorOperator
from kblp._enforce.hessians import control_matrices
from kblp._enforce.incumbents import Proof
from kblp._enforce.tensors import operators_of
from kblp._rules.regions.region import Region
from kblp._rules.shapes import Curvature
from kblp._rules.statement import Claim
from kblp._util.numerics import Array


class ControlValues(Protocol):
    """Numbers of which f's violation of a claim, at any point of some box, is an average."""

    @property
    def violation(self) -> float:
        """The largest of them."""

    @property
    def violation_bound(self) -> float:
        """The same, with an allowance for rounding."""

    def suspects(self) -> Array:
        """Return points near the largest; shape (k, d)."""

    def cutting_planes(self, basis: Basis, allowed: float) -> tuple[Array, Array, Array]:
        """Return points, targets and rows for some that are above `allowed`, as the largest is.

        A row times the coefficients must be at least its target.
        """


@dataclass(frozen=True, eq=False)
class _OfOperator:
    net: ControlNet
    operator: TensorOperator

    @property
    def violation(self) -> float:
        return -self.net.least

    @property
    def violation_bound(self) -> float:
        return -self.net.lower_bound

    def suspects(self) -> Array:
        return self.net.points(self.net.lowest()).clip(*self.operator.box.T)

    def cutting_planes(self, basis: Basis, allowed: float) -> tuple[Array, Array, Array]:
        picks = self.net.below(-allowed)
        floor = self.net.floor_at(self.operator.floor, picks)
        return self.net.points(picks), floor, basis.control_rows(self.net, picks)


class Controls:
    """Finds the control values of a one-sided claim. `beyond` is as in `operators_of`."""

    def __init__(self, claim: Claim, region: Region, beyond: bool) -> None:
        self._claim = claim
        self._region = region
        self._beyond = beyond
        self._operators = operators_of(claim, region, beyond)

    def __call__(self, f: Function) -> Sequence[ControlValues] | None:
        """Return control values that cover the region, or None if the claim or f has none."""
        if isinstance(self._claim, Curvature):
            return control_matrices(f, self._claim, self._region, self._beyond)
        found = []
        for operator in self._operators or ():
            net = f.control_net(operator)
            if net is None:
                return None
            found.append(_OfOperator(net, operator))
        return found or None


def prove_by_controls(
    f: Function, claim: Claim, region: Region, tol: float, beyond: bool
) -> Proof | None:
    """Try to show that no control value on the region's boxes breaks a claim by more than `tol`.

    None if the claim or f has no control values. A failure here refutes nothing.
    """
    found: list[ControlValues] = []
    for side in claim.sides:
        own = Controls(side, region, beyond)(f)
        if own is None:
            return None
        found += own
    points = np.vstack([region.sample(8), *(each.suspects() for each in found)]).clip(*region.box.T)
    points = points[region.contains(points)]
    violations = claim.violation(f, points)
    worst = float(violations.max())
    holds = worst <= tol and all(each.violation_bound <= tol for each in found)
    return Proof(holds, worst, points[np.argsort(-violations)])
