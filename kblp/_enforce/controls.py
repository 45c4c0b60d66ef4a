"""Prove a claim about a spline from its control values, in any number of features."""

from dataclasses import replace

import numpy as np

from kblp._components.basis import Function
from kblp._enforce.hessians import hessians_of
from kblp._enforce.operators import readings_of
from kblp._enforce.proof import Proof
from kblp._rules.regions.region import Region
from kblp._rules.shapes import Curvature
from kblp._rules.statement import Claim, Sense
from kblp._util.numerics import Array

_SIDES: dict[Sense, tuple[Sense, ...]] = {">=": (">=",), "<=": ("<=",), "==": (">=", "<=")}


def prove_by_controls(
    f: Function, claim: Claim, region: Region, tol: float, beyond: bool
) -> Proof | None:
    """Try to show that no control value on the region's boxes breaks a claim by more than `tol`.

    None if the claim or f has no control values. A failure here refutes nothing. `beyond` is as in
    `readings_of`.
    """
    holds, suspects = True, []
    for sense in _SIDES[claim.sense]:
        side = replace(claim, sense=sense)
        found = _shortfall(f, side, region, beyond)
        if found is None:
            return None
        holds &= found[0] <= tol
        suspects.append(found[1])
    points = np.vstack(suspects)
    points = points[inside] if (inside := region.contains(points)).any() else region.sample(8)
    violations = claim.violation(f, points)
    worst = float(violations.max())
    return Proof(holds and worst <= tol, worst, points[np.argsort(-violations)])


def _shortfall(
    f: Function, side: Claim, region: Region, beyond: bool
) -> tuple[float, Array] | None:
    """Return a bound on the violation of a one-sided claim, and the points that come nearest."""
    if isinstance(side, Curvature):
        if (found := hessians_of(f, side, region, beyond)) is None:
            return None
        suspects = [each.points(each.weakest()) for groups in found for each in groups]
        worst = max(sum(each.worst for each in groups) for groups in found)
        return worst, np.vstack([*suspects, region.box.T])
    readings = readings_of(side, region, beyond) or ()
    nets = [net for reading in readings if (net := f.net(reading)) is not None]
    if not nets:
        return None
    points = []
    for net, reading in zip(nets, readings, strict=True):
        values, picks = net.lowest()
        points.append(net.points(picks, len(values)).clip(*reading.box.T).clip(*region.box.T))
    shortfall = -np.min([net.least for net in nets])
    return float(shortfall), np.vstack(points)
