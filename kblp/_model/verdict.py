"""Judge each statement on its whole region: by proof where possible, else by search."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from kblp._components.component import Over
from kblp._components.function import Function
from kblp._components.operators import AxisOperator, TensorOperator
from kblp._enforce.controls import prove_by_controls
from kblp._enforce.proof import BRIEF, can_prove, prove
from kblp._enforce.search import SEARCHED_ROWS, local_maxima
from kblp._model.beyond import Unsaved, is_tested
from kblp._model.fit import Fit
from kblp._rules.clipping import NO_LIMITS, Limits
from kblp._rules.everywhere import places_read
from kblp._rules.missing import Violations
from kblp._rules.regions.region import Region
from kblp._rules.relations import is_bound
from kblp._rules.statement import Claim, Statement
from kblp._rules.units import claim_size, constant_factor, normalized
from kblp._solve.report import StatementReport
from kblp._util.numerics import EPS, Array, Axes, outside

Status: TypeAlias = Literal["proved", "sampled", "violated"]

_SAMPLES = 2**15
_MAX_HINTS = 500


@dataclass(frozen=True, eq=False)
class Verdict:
    """Whether a statement holds on its whole region.

    Attributes
    ----------
    name
        The statement's name.
    status
        ``"proved"``: it holds at every point, within the tolerance. ``"violated"``: it fails at
        `at`. ``"sampled"``: a search found no violation, but a proof was out of reach.
    worst
        The largest violation found, never negative. It is in the units of what `predict` returns,
        or of its derivative if the claim is about one.
    at
        Where that is, or where the statement comes closest to failing; shape (d,). A missing
        feature is NaN, and a level that the fit did not see is −1.
    """

    name: str
    status: Status
    worst: float
    at: Array


class _Finding(NamedTuple):
    broken: bool
    worst: float
    at: Array
    proved: bool
    unit: float = 1.0  # the violation that is allowed, per unit of relative tolerance


def verify(fit: Fit, tol: float, relative: bool) -> list[Verdict]:
    """Judge each entry of a fit's report."""
    verdicts = []
    for statement, report in zip(_as_imposed(fit), fit.report.statements, strict=True):
        if isinstance(statement, Unsaved):
            broken = statement.worst > tol * (statement.unit if relative else 1.0)
            found = _Finding(broken, statement.worst, statement.at, proved=False)
        else:
            found = _judged(fit, statement, report, tol, relative)
        status: Status = "violated" if found.broken else "proved" if found.proved else "sampled"
        verdicts.append(Verdict(report.name, status, max(found.worst, 0.0), found.at))
    return verdicts


def remembered(fit: Fit, statement: Statement, report: StatementReport) -> Unsaved:
    """Return what a file can keep of a statement that it cannot hold."""
    found = _judged(fit, fit.outputs.statement(statement), report, fit.tol, relative=True)
    tested = statement.guaranteed and any(is_tested(statement, c) for c in statement.claims)
    return Unsaved(report.name, statement.box, max(found.worst, 0.0), found.at, found.unit, tested)


def _as_imposed(fit: Fit) -> list[Statement | Unsaved]:
    own = (s if isinstance(s, Unsaved) else fit.outputs.statement(s) for s in fit.statements)
    return [*own, *fit.outputs.ordering(fit.domain)]


def _judged(
    fit: Fit, statement: Statement, report: StatementReport, tol: float, relative: bool
) -> _Finding:
    """Return the worst finding about a statement's claims; proved only if all of them are."""
    outputs = fit.outputs
    names = [feature.name for feature in outputs.features(fit.features)]
    X = outputs.points(fit.rows.at_most(SEARCHED_ROWS).X) if fit.rows else None
    region = Region(statement, statement.box, names, X)
    binding = report.binding[:: 1 + len(report.binding) // _MAX_HINTS]
    hints = outputs.points(np.vstack([report.at, binding]))
    findings = [_finding(fit, claim, region, hints, tol, relative) for claim in statement.claims]
    nothing = _Finding(False, 0.0, region.box[:, 0], True)  # a link can meet a claim by itself
    worst = max(findings, key=lambda finding: finding[:2], default=nothing)
    # No proof knows of f where it is continued.
    read = outputs.own_features(places_read(statement).T)
    continued = fit.continuation is not None and outside(read, fit.continuation.box).any()
    proved = all(finding.proved for finding in findings) and not continued
    return worst._replace(at=outputs.own_features(worst.at), proved=proved)


def _finding(
    fit: Fit, written: Claim, region: Region, hints: Array, tol: float, relative: bool
) -> _Finding:
    """Judge one claim. Its violation is given in the units of what `predict` returns."""
    f = fit.function
    claim = normalized(written, f.spread)
    unit = fit.y_scale * claim_size(claim, region.box.T, f.spread)
    factor = constant_factor(claim, f.spread)
    allowed = tol * unit if relative else _on_link_scale(fit, claim, tol) * factor
    points, heights, proved = _worst_points(f, claim, region, hints, allowed)
    broken = heights.max() > allowed
    if claim.of_mean:
        heights = _of_mean(fit, claim, points)
        broken = broken if relative else heights.max() > tol * factor
    worst = int(heights.argmax())
    if claim.of_mean:
        there = float(f(points[[worst]])[0])
        unit *= max(_steepest(fit, claim, (there, there)), EPS)  # a chance may be rounded to 1
    found = float(heights[worst]) / factor
    return _Finding(bool(broken), found, points[worst], proved, unit / factor)


def _worst_points(
    f: Function, claim: Claim, region: Region, hints: Array, allowed: float
) -> tuple[Array, Array, bool]:
    """Return the worst points found, their violations, and whether the claim is proved."""
    violations = Violations(f, claim, region)
    for beyond in (True, False):  # first by the very bound that a fit imposes
        proof = prove_by_controls(f, claim, region, allowed, beyond)
        if proof is not None and proof.holds:
            return proof.points[:1], np.array([proof.worst]), True
    hints = hints if proof is None else np.vstack([hints, proof.points])
    points, heights = local_maxima(f, claim, region, hints[region.contains(hints)], _SAMPLES)
    if not can_prove(f, claim, region):
        return points, heights, False
    # Once the claim is known to fail, only a brief look for a worse place is worthwhile.
    proof = prove(f, claim, region, allowed, effort=BRIEF if heights[0] > allowed else 1.0)
    points = np.vstack([points, proof.points])
    return points, np.append(heights, violations(proof.points)), proof.holds


def _on_link_scale(fit: Fit, claim: Claim, tol: float) -> float:
    """Return a violation of link(mean) that moves the mean by no more than `tol`.

    Over a step δ the inverse of either link grows steeper by at most exp(δ), hence the logarithm.
    """
    if not claim.of_mean:
        return tol
    ends = -_largest(fit.function, -1.0), _largest(fit.function, 1.0)
    return math.log1p(tol / _steepest(fit, claim, ends))


def _steepest(fit: Fit, claim: Claim, ends: Limits) -> float:
    """Return how fast the mean may change where a claim binds, if link(mean) is between `ends`."""
    if is_bound(claim) and not callable(claim.target):
        ends = claim.target, claim.target
    return fit.family.link.steepest(*ends)


def _largest(f: Function, sign: float) -> float:
    """Return a number that f times a sign never exceeds."""
    everywhere = np.tile(NO_LIMITS, (len(f.spread), 1))
    negated = TensorOperator.along(0, AxisOperator(-sign), everywhere)
    total = 0.0
    for each in f.components:
        net = each.control_net(negated)
        if net:
            total -= net.less(negated.floor, 0.0).lower_bound
        else:
            total += each.largest_value(everywhere) if each.features else sign * each.offset
    return total


def _of_mean(fit: Fit, claim: Claim, points: Array) -> Array:
    """Return the violations of a claim as it was written: for the mean, not for its link."""
    f = fit.function
    link = fit.family.link

    def mean(at: Array, axes: Axes, over: Over) -> Array:
        values = link.inverse(f(at))
        return link.slopes(values)[0] * f(at, axes) if axes else values

    def bound(at: Array) -> Array:
        return link.inverse(claim.targets(at))

    with np.errstate(over="ignore"):
        return (replace(claim, target=bound) if is_bound(claim) else claim).violation(mean, points)
