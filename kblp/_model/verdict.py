"""Judge each statement on its whole region: by proof where possible, else by search."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias, cast

import numpy as np

from kblp._components.basis import Function
from kblp._components.net import Look, Reading
from kblp._enforce.controls import prove_by_controls
from kblp._enforce.proof import can_prove, prove
from kblp._enforce.search import find_peaks
from kblp._model.beyond import is_tested
from kblp._model.fit import Fit, Unsaved
from kblp._rules.everywhere import places_read
from kblp._rules.missing import Violations
from kblp._rules.outputs import at_each_position, for_quantiles, never_cross
from kblp._rules.regions.region import Region
from kblp._rules.relations import is_bound
from kblp._rules.statement import Claim, Statement
from kblp._rules.units import claim_size, constant_factor, evened
from kblp._solve.report import StatementReport
from kblp._util.numerics import Array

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


def verify(fit: Fit, tol: float, relative: bool) -> Iterator[Verdict]:
    """Judge each statement of a fit."""
    for k, report in enumerate(fit.report.statements):
        broken, worst, at, proved, _ = _judged(fit, k, tol, relative)
        status: Status = "violated" if broken else "proved" if proved else "sampled"
        yield Verdict(report.name, status, max(worst, 0.0), at)


def remembered(fit: Fit, index: int) -> Unsaved:
    """Return what a file can keep of a statement that it cannot hold."""
    statement = fit.statements[index]
    if statement is None:
        return _unsaved(fit, index)
    found = _judged(fit, index, fit.tol, relative=True)
    tested = statement.guaranteed and any(is_tested(statement, c) for c in statement.claims)
    return Unsaved(max(found.worst, 0.0), found.at, found.unit, tested)


def _unsaved(fit: Fit, index: int) -> Unsaved:
    """Return what a file said of a statement. An older one knows only of the mesh."""
    report = fit.report.statements[index]
    return fit.unsaved.get(index) or Unsaved(report.worst, report.at, fit.y_scale, tested=False)


def _judged(fit: Fit, index: int, tol: float, relative: bool) -> _Finding:
    """Return the worst finding about one entry of the report; proved only if all of them are."""
    if index < len(fit.statements) and fit.statements[index] is None:
        unsaved = _unsaved(fit, index)
        broken = unsaved.worst > tol * (unsaved.unit if relative else 1.0)
        return _Finding(broken, unsaved.worst, unsaved.at, proved=False)
    region, count = _region(fit, index), len(fit.functions)
    hints = _hints(fit.report.statements[index])
    hints = at_each_position(hints, count) if count > 1 else hints
    findings = [_finding(fit, c, region, hints, tol, relative) for c in region.statement.claims]
    nothing = _Finding(False, 0.0, region.box[:, 0], True)  # a link can meet a claim by itself
    worst = max(findings, key=lambda finding: finding[:2], default=nothing)
    proved = all(finding.proved for finding in findings) and not _reads_continuation(fit, index)
    return worst._replace(at=worst.at[: len(fit.features)], proved=proved)


def _region(fit: Fit, index: int) -> Region:
    """Return the region of an entry of the report. The position of a quantile is a feature."""
    names, count = fit.feature_names, len(fit.functions)
    if index == len(fit.statements):
        statement, box = never_cross(len(names)), fit.domain
    else:
        statement, box = cast(Statement, fit.statements[index]), fit.boxes[index]
        if count == 1:
            return Region(statement, box, names, None if fit.data is None else fit.data[0])
        statement = for_quantiles(statement, len(names), count)
    return Region(statement, np.vstack([box, (0, count - 1)]), (*names, "quantile"))


def _reads_continuation(fit: Fit, index: int) -> bool:
    """Tell whether a statement reads f where it is continued, of which no proof knows."""
    if fit.continuation is None or index == len(fit.statements):
        return False
    read = places_read(cast(Statement, fit.statements[index]), fit.boxes[index])
    return bool(fit.continuation.excludes(read.T).any())


def _finding(
    fit: Fit, written: Claim, region: Region, hints: Array, tol: float, relative: bool
) -> _Finding:
    """Judge one claim. Its violation is given in the units of what `predict` returns."""
    f = fit.function
    claim = evened(written, f.spread)
    unit = fit.y_scale * claim_size(claim, region.box.T, f.spread)
    factor = constant_factor(claim, f.spread)
    allowed = tol * unit if relative else _on_link_scale(fit, claim, tol) * factor
    points, heights, proved = _worst_points(f, claim, region, hints, allowed)
    broken = heights.max() > allowed
    if claim.of_mean:
        heights = _of_mean(fit, claim, points)
        broken = broken if relative else heights.max() > tol * factor
        unit *= _steepest(fit, claim)
    worst = int(heights.argmax())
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
    points, heights = find_peaks(f, claim, region, hints[region.contains(hints)], _SAMPLES)
    if not can_prove(f, claim, region):
        return points, heights, False
    # Once the claim is known to fail, only a brief look for a worse place is worthwhile.
    proof = prove(f, claim, region, allowed, effort=0.05 if heights[0] > allowed else 1.0)
    points = np.vstack([points, proof.points])
    return points, np.append(heights, violations(proof.points)), proof.holds


def _on_link_scale(fit: Fit, claim: Claim, tol: float) -> float:
    """Return a violation of link(mean) that moves the mean by no more than `tol`.

    Over a step δ the inverse of either link grows steeper by at most exp(δ), hence the logarithm.
    """
    return math.log1p(tol / _steepest(fit, claim)) if claim.of_mean else tol


def _steepest(fit: Fit, claim: Claim) -> float:
    """Return how fast the mean may change with link(mean), where a claim binds."""
    if is_bound(claim) and not callable(claim.target):
        return fit.link.steepest(claim.target, claim.target)
    size = len(fit.function.spread)
    everywhere, ends = np.tile([-np.inf, np.inf], (size, 1)), []
    for sign in (1.0, -1.0):
        looks = ((Look(factor=sign),), *[(Look(),)] * (size - 1))
        net = fit.function.net(Reading(looks, everywhere, may_be_missing=frozenset(range(size))))
        ends.append(-sign * np.inf if net is None else sign * net.least)
    return fit.link.steepest(*ends)


def _of_mean(fit: Fit, claim: Claim, points: Array) -> Array:
    """Return the violations of a claim as it was written: for the mean, not for its link."""
    f, link = fit.function, fit.link

    def mean(at: Array, axes: tuple[int, ...]) -> Array:
        values = link.inverse(f(at))
        return link.slopes(values)[0] * f(at, axes) if axes else values

    def bound(at: Array) -> Array:
        return link.inverse(claim.targets(at))

    with np.errstate(over="ignore"):
        return (replace(claim, target=bound) if is_bound(claim) else claim).violation(mean, points)


def _hints(report: StatementReport) -> Array:
    return np.vstack([report.at, report.binding[:: 1 + len(report.binding) // _MAX_HINTS]])
