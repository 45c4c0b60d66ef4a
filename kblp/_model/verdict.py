"""Judge each statement on its whole region: by proof where possible, else by search."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kblp._knowledge.regions.region import Region
from kblp._model.fit import Fit
from kblp._program.blocks import claim_size
from kblp._solve.report import StatementReport
from kblp._util.inputs import Array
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


def verify(fit: Fit, index: int, tol: float, relative: bool) -> Verdict:
    """Judge one statement of a fit."""
    statement, on_mesh = fit.statements[index], fit.report.statements[index]
    if statement is None:  # its callables were not saved, so the mesh is all that is known
        broken = on_mesh.worst > tol * (fit.y_scale if relative else 1.0)
        return Verdict(on_mesh.name, "violated" if broken else "sampled", on_mesh.worst, on_mesh.at)
    f, region = fit.function, Region(statement, fit.boxes[index], fit.feature_names)
    findings, proved = [], True  # each finding: is it a violation, its size, and its point
    for claim in statement.claims:
        points, heights = find_peaks(f, claim, region, _hints(on_mesh, region), _SAMPLES)
        size = claim_size(claim, region.sample(256), f.basis.spread)
        allowed = tol * size * fit.y_scale if relative else tol
        findings.append((heights[0] > allowed, float(heights[0]), points[0]))
        if not can_prove(f, claim, region):
            proved = False
            continue
        # Once the claim is known to fail, only a brief look for a worse place is worthwhile.
        proof = prove(f, claim, region, allowed, effort=0.05 if heights[0] > allowed else 1.0)
        proved &= proof.holds
        if len(proof.points):
            findings.append((proof.worst > allowed, proof.worst, proof.points[0]))
    broken, worst, at = max(findings, key=lambda finding: finding[:2])
    if broken:
        return Verdict(statement.name, "violated", worst, at)
    return Verdict(statement.name, "proved" if proved else "sampled", max(worst, 0.0), at)


def _hints(on_mesh: StatementReport, region: Region) -> Array:
    points = np.vstack([on_mesh.at, on_mesh.binding[:: 1 + len(on_mesh.binding) // _MAX_HINTS]])
    return np.asarray(points[region.contains(points)])
