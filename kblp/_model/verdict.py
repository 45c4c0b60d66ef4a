"""Judge each statement on its whole region: by proof where possible, else by search."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from kblp._function.basis import Function
from kblp._knowledge.missing import missing_patterns
from kblp._knowledge.quantiles import at_each_position, for_quantiles, never_cross
from kblp._knowledge.regions.region import Region
from kblp._knowledge.statement import Claim
from kblp._model.fit import Fit
from kblp._program.knowledge import claim_size
from kblp._solve.report import StatementReport
from kblp._util.inputs import Array
from kblp._verify.controls import prove_by_controls
from kblp._verify.proof import can_prove, prove
from kblp._verify.search import find_peaks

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
        The largest violation found, never negative, in the claim's units.
    at
        Where that is, or where the statement comes closest to failing; shape (d,).
    """

    name: str
    status: Literal["proved", "sampled", "violated"]
    worst: float
    at: Array


class _Finding(NamedTuple):
    broken: bool
    worst: float
    at: Array
    proved: bool


def verify(fit: Fit, tol: float, relative: bool) -> Iterator[Verdict]:
    """Judge each statement of a fit."""
    statements, boxes, names = list(fit.statements), list(fit.boxes), fit.feature_names
    d, count = len(names), len(fit.quantiles)
    if count > 1:
        statements = [*(s and for_quantiles(s, d, count) for s in statements), never_cross(d)]
        boxes = [np.vstack([box, (0, count - 1)]) for box in (*boxes, fit.domain)]
        names += ("quantile",)

    def allowed(claim: Claim, region: Region) -> float:
        if not relative:
            return tol
        constant = not any(callable(term.coefficient) for term in claim.terms)
        points = region.box.T if constant else region.sample(256)
        return tol * fit.y_scale * claim_size(claim, points, fit.function.spread)

    for statement, box, report in zip(statements, boxes, fit.report.statements, strict=True):
        if statement is None:  # its callables were not saved, so the mesh is all that is known
            broken = report.worst > tol * (fit.y_scale if relative else 1.0)
            yield Verdict(report.name, "violated" if broken else "sampled", report.worst, report.at)
            continue
        region, hints = Region(statement, box, names), _hints(report)
        hints = at_each_position(hints, count) if count > 1 else hints
        verdict = _judge(fit.function, region, hints, allowed)
        yield replace(verdict, at=verdict.at[:d])


def _judge(
    f: Function, region: Region, hints: Array, allowed: Callable[[Claim, Region], float]
) -> Verdict:
    name, claims = region.statement.name, region.statement.claims
    findings = [x for c in claims for x in _findings(f, c, region, hints, allowed(c, region))]
    nothing = _Finding(False, 0.0, region.box[:, 0], True)  # a link can meet a claim by itself
    broken, worst, at, _ = max(findings, key=lambda finding: finding[:2], default=nothing)
    if broken:
        return Verdict(name, "violated", worst, at)
    proved = all(finding.proved for finding in findings)
    return Verdict(name, "proved" if proved else "sampled", max(worst, 0.0), at)


def _findings(
    f: Function, claim: Claim, region: Region, hints: Array, allowed: float
) -> Iterator[_Finding]:
    """Judge a claim at once by the bound that a fit imposes, or else for each pattern of gaps."""
    proof = prove_by_controls(f, claim, region, allowed, beyond=True)
    if proof is not None and proof.holds:
        yield _Finding(False, proof.worst, proof.points[0], True)
        return
    patterns, complete = missing_patterns(f, claim, region.statement)
    for missing in patterns:
        found = _finding(f.lacking(missing), claim, region, hints, allowed)
        yield found._replace(proved=found.proved and complete)


def _finding(f: Function, claim: Claim, region: Region, hints: Array, allowed: float) -> _Finding:
    proof = prove_by_controls(f, claim, region, allowed, beyond=False)
    if proof is not None and proof.holds:
        return _Finding(False, proof.worst, proof.points[0], True)
    hints = hints if proof is None else np.vstack([hints, proof.points])
    points, heights = find_peaks(f, claim, region, hints[region.contains(hints)], _SAMPLES)
    worst, at, proved = float(heights[0]), points[0], False
    if can_prove(f, claim, region):
        # Once the claim is known to fail, only a brief look for a worse place is worthwhile.
        proof = prove(f, claim, region, allowed, effort=0.05 if worst > allowed else 1.0)
        proved = proof.holds
        if proof.worst > worst:
            worst, at = proof.worst, proof.points[0]
    return _Finding(worst > allowed, worst, at, proved)


def _hints(report: StatementReport) -> Array:
    return np.vstack([report.at, report.binding[:: 1 + len(report.binding) // _MAX_HINTS]])
