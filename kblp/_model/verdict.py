"""Verdicts on the statements that a model was fitted with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from kblp._data.features import Feature, decode_point
from kblp._enforce.decision import Question
from kblp._model.fit import Fit
from kblp._model.judging import Finding, Judge, worst_of
from kblp._prediction.guard import Unsaved, is_tested
from kblp._prediction.prediction import Prediction
from kblp._rules.everywhere import places_read
from kblp._rules.regions.region import Region
from kblp._rules.statement import Statement
from kblp._solve.report import StatementReport
from kblp._util.numerics import Array, outside

Status: TypeAlias = Literal["proved", "sampled", "violated"]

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
        or of its derivative if the claim is about one. At a step or a corner that is infinite.
    at
        Where that is, or where the statement comes closest to failing; shape (d,). A missing
        feature is NaN, and a level that the fit did not see is −1.
    point
        `at`, as a dict from each feature's name to its value or its level's label. A missing
        number is NaN, and any other missing value is None.
    """

    name: str
    status: Status
    worst: float
    at: Array
    point: dict[str, Any]


def verdict_of(fit: Fit, name: str, found: Finding) -> Verdict:
    """Put a finding in the user's terms."""
    status: Status = "violated" if found.broken else "proved" if found.proved else "sampled"
    point = decode_point(found.at, fit.features)
    return Verdict(name, status, max(found.worst, 0.0), found.at, point)


def verify(judge: Judge) -> list[Verdict]:
    """Judge each entry of a fit's report."""
    fit = judge.fit
    own = (s if isinstance(s, Unsaved) else fit.outputs.statement(s) for s in fit.statements)
    verdicts = []
    pairs = zip([*own, *fit.outputs.ordering(fit.domain)], fit.report.statements, strict=True)
    for statement, report in pairs:
        if isinstance(statement, Unsaved):
            broken = statement.worst > judge.tol * (statement.unit if judge.relative else 1.0)
            found = Finding(broken, statement.worst, statement.at, proved=False)
        else:
            found = as_imposed(judge, statement, report)
        verdicts.append(verdict_of(fit, report.name, found))
    return verdicts


def remembered(fit: Fit, statement: Statement, report: StatementReport) -> Unsaved:
    """Return what a file can keep of a statement that it cannot hold."""
    found = as_imposed(Judge(fit, fit.tol, relative=True), fit.outputs.statement(statement), report)
    tested = statement.guaranteed and any(is_tested(statement, c) for c in statement.claims)
    return Unsaved(report.name, statement.box, max(found.worst, 0.0), found.at, found.unit, tested)


def as_imposed(judge: Judge, statement: Statement, report: StatementReport) -> Finding:
    """Judge a statement about the function that was fitted.

    The fit cuts f off, and moves its values, only in ways that keep its own statements true.
    """
    fit = judge.fit
    outputs = fit.outputs
    features = outputs.features(fit.features)
    X = None if fit.searched_rows is None else outputs.points(fit.searched_rows)
    binding = report.binding[:: 1 + len(report.binding) // _MAX_HINTS]
    hints = outputs.points(np.vstack([report.at, binding]))
    parts = (replace(statement, claims=(claim,)) for claim in statement.claims)
    questions = (Question(Prediction(fit.function), part, features, X) for part in parts)
    worst = worst_of(
        [judge.finding(each, hints) for each in questions] or [met(statement, features)]
    )
    # No proof about that function knows of where it is continued.
    read = outputs.own_features(places_read(statement).T)
    continued = fit.continuation is not None and outside(read, fit.continuation.box).any()
    return worst._replace(at=outputs.own_features(worst.at), proved=worst.proved and not continued)


def met(statement: Statement, features: Sequence[Feature]) -> Finding:
    """Return the finding about a statement that has no claim left: a link or a cut has met them."""
    region = Region(statement, statement.box, [feature.name for feature in features])
    return Finding(False, 0.0, region.sample(1)[0], proved=True)
