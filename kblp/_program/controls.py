"""Rows that impose a claim on a spline's control values, and so at every point of a box."""

import math
from dataclasses import replace

import numpy as np

from kblp._components.basis import Basis, Function
from kblp._components.net import Reading
from kblp._enforce.hessians import hessians_of
from kblp._enforce.operators import jumps, readings_of
from kblp._families.cost import Cost
from kblp._program.block import Block
from kblp._rules.regions.region import Region
from kblp._rules.shapes import Curvature
from kblp._rules.statement import Claim, Sense, combine
from kblp._rules.units import claim_size
from kblp._util.numerics import Array


def control_block(claim: Claim, region: Region, basis: Basis) -> Block | None:
    """Return the first rows for a hard claim, if control values can carry it. Rounds add more."""
    sense: Sense = "<=" if claim.sense == "<=" else ">="
    zero = basis.function(np.zeros(basis.size + 1 + basis.linear))
    if isinstance(claim, Curvature):
        return _curvature_block(claim, region, basis, zero)
    readings = _readings(claim, sense, region)
    suited = jumps(claim) or all(piece.is_box for piece in region.pieces)
    suited &= claim.sense != "==" or bool(_readings(claim, "<=", region))
    if not (readings and suited and zero.net(readings[0])):
        return None
    points, target, matrix, _ = worst_controls(zero, basis, claim, sense, region, -math.inf)
    cost, unit = Cost.of_claim(claim.sense, math.inf), claim_size(claim, points, basis.spread)
    return Block(points[:1], target[:1], cost, unit, region.statement, claim, matrix=matrix[:1])


def _curvature_block(
    claim: Curvature, region: Region, basis: Basis, zero: Function
) -> Block | None:
    """Start with one second derivative at one point, as f may have no mixed ones."""
    if hessians_of(zero, claim, region, beyond=True) is None:
        return None
    point = region.sample(1)[:1]
    row, unit = (
        combine(claim.terms[:1], basis.columns, point),
        claim_size(claim, point, basis.spread),
    )
    cost = Cost.of_claim(claim.sense, math.inf)
    return Block(point, np.zeros(1), cost, unit, region.statement, claim, matrix=row)


def worst_controls(
    f: Function, basis: Basis, claim: Claim, sense: Sense, region: Region, aim: float
) -> tuple[Array, Array, Array, float]:
    """Return control values that break one side of a claim by more than `aim`.

    They come as points, targets and rows, followed by the worst violation of any.
    """
    sign, found, worst = -1.0 if sense == "<=" else 1.0, [], -math.inf
    if isinstance(claim, Curvature):
        for groups in hessians_of(f, claim, region, beyond=True) or ():
            worst = max(worst, sum(hessians.computed_worst for hessians in groups))
            for hessians in groups:
                if len(chosen := hessians.broken(aim / len(groups))):
                    rows = sign * hessians.rows(basis, chosen)
                    found.append((hessians.points(chosen), np.zeros(len(rows)), rows))
    for reading in _readings(claim, sense, region):
        net = f.net(reading)
        assert net is not None
        assert reading.floor is not None
        values, picks = net.below(-aim)
        worst = max(worst, -net.computed_least)
        if len(values):
            floor = net.floor_at(reading.floor, picks, len(values))
            found.append(
                (net.points(picks, len(values)), sign * floor, sign * basis.net_rows(net, picks))
            )
    if not found:
        return region.box.T[:0], np.zeros(0), np.zeros(0), worst
    points, targets, rows = map(np.concatenate, zip(*found, strict=True))
    return points.clip(*region.box.T), targets, rows, worst


def _readings(claim: Claim, sense: Sense, region: Region) -> tuple[Reading, ...]:
    return readings_of(replace(claim, sense=sense), region, beyond=True) or ()
