"""Ask the data whether a rule is true.

The fit without rules is compared with the rule at the data's points, and on average over runs of
them along each feature. The worst violation, in standard errors, is then held against what chance
would give if the rule were true with nothing to spare, wherever that is not plainly false.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from kblp._data.features import decode_point
from kblp._data.rows import Rows
from kblp._program.knowledge import statement_blocks
from kblp._rules.regions.region import Region
from kblp._rules.statement import Statement, combine
from kblp._tuning.gam.solving import Record
from kblp._util.numerics import Array
from kblp._util.threads import own_threads

_POINTS = 512
_FEW_POINTS = 16  # a region with fewer rows in it is judged at points of its own
_SINGLE_POINTS = 64
_RUNS = (2, 4, 8, 16)
_CLEARLY_MET = -3.0  # standard errors: a contrast with this much slack cannot fail by chance
_DRAWS = 1999


@dataclass(frozen=True, eq=False)
class RuleCheck:
    """What the data say of one rule.

    Attributes
    ----------
    name
        The rule's name.
    binds
        Whether the rule changed the fit.
    p_value
        The chance of a contradiction this strong if the rule is true. A small value, such as one
        below 0.05, says that the data contradict it. The least is 0.0005.
    at
        Where they contradict it most, or come nearest to that; shape (d,). A category is given
        as its level's position.
    point
        `at`, as a dict from each feature's name to its value or its level's label.
    """

    name: str
    binds: bool
    p_value: float
    at: Array
    point: dict[str, Any]


def check_rules(record: Record) -> list[RuleCheck]:
    """Check each rule by itself."""
    checks = []
    with own_threads():
        pairs = zip(record.imposed.rules, record.fit.rules, strict=True)
        for (rule, uncut), report in zip(pairs, record.fit.report.statements, strict=False):
            rows, violations, places = _contrasts(rule, _points(rule, record.rows), record)
            p_value, worst = _tested(rows @ record.root, violations, record.residual_freedom)
            cut = len(uncut.claims) < len(rule.claims) and violations.max() > 0
            binds = bool(report.shadow_price != 0 or cut)
            at = record.fit.outputs.own_features(places[worst])
            point = decode_point(at, record.fit.features)
            checks.append(RuleCheck(rule.name, binds, p_value, at, point))
    return checks


def _points(rule: Statement, rows: Rows) -> Array:
    """Return points of the region: the data's, moved onto any anchors, if enough are there."""
    rng = np.random.default_rng(0)
    if rule.mesh is not None:
        mesh = np.asarray(rule.mesh)
        return rng.permutation(mesh[rule.covers(mesh)])[:_POINTS]
    region = Region(rule, rule.box, rows.names)
    points = rows.X[rng.permutation(len(rows))[: 20 * _POINTS]]
    for k in {k for claim in rule.claims for term in claim.terms for k in term.axes}:
        points[:, k] = _spread_out(points[:, k], rng)
    fixed = region.box[:, 0] == region.box[:, 1]
    points = np.where(np.isnan(points) | fixed, region.box.mean(axis=1), points)
    points = points[region.contains(points)][:_POINTS]
    return points if len(points) >= _FEW_POINTS else np.vstack([points, region.sample(64)])


def _spread_out(x: Array, rng: np.random.Generator) -> Array:
    """Move values towards their neighbours: data tell a slope's mean there, not its value at x."""
    distinct = np.unique(x[~np.isnan(x)])
    if len(distinct) < 2:
        return x
    ranks = np.abs(np.searchsorted(distinct, x) + rng.uniform(-0.5, 0.5, len(x)))
    ranks = np.minimum(ranks, 2 * (len(distinct) - 1) - ranks)
    return np.where(np.isnan(x), x, np.interp(ranks, np.arange(len(distinct)), distinct))


def _contrasts(rule: Statement, points: Array, record: Record) -> tuple[Array, Array, Array]:
    """Return linear functionals of f, by how much each violates the rule, and where it acts."""
    outputs = record.fit.outputs
    basis = record.data.basis
    free, _ = record.data.unconstrained
    rule = outputs.statement(rule)
    points = outputs.points(points[: _POINTS // len(outputs) + 1])
    found = [(np.zeros((1, basis.size)), np.full(1, -np.inf), points[:1])]
    for block in statement_blocks(rule, rule.claims, points, basis, 1.0):
        rows = combine(block.terms, basis.columns, block.points, block.weights)
        groups = _groups(block.points)
        for side in block.sides():
            violations = side.violation(side.target - rows @ free)
            worst = np.where(groups > 0, violations, -np.inf).argmax(axis=1)
            found.append((side.sign * groups @ rows, groups @ violations, side.points[worst]))
    rows, violations, places = map(np.concatenate, zip(*found, strict=True))
    return rows, violations, places


def _groups(points: Array) -> Array:
    """Return weights that average all the points, single ones, and runs along each feature."""
    count = len(points)
    groups = [np.ones((1, count)), np.eye(min(count, _SINGLE_POINTS), count)]
    for column in points.T[np.ptp(points, axis=0) > 0]:
        ranks = np.searchsorted(np.sort(column), column) / count
        groups += [np.arange(runs)[:, None] == (ranks * runs).astype(int) for runs in _RUNS]
    members = np.vstack(groups)
    members = members[members.any(axis=1)]
    return np.asarray(members / members.sum(axis=1, keepdims=True))


def _tested(moves: Array, violations: Array, freedom: float) -> tuple[float, int]:
    """Return the chance of so large a violation in standard errors, and which one it is."""
    errors = np.linalg.norm(moves, axis=1)
    rng = np.random.default_rng(0)
    known = errors > 1e-9 * errors.max()
    if not known.any():
        return 1.0, 0
    scores = np.where(known, violations / np.where(known, errors, 1.0), -np.inf)
    known &= scores >= min(_CLEARLY_MET, scores.max())
    chance = (moves[known] / errors[known, None]) @ rng.standard_normal((moves.shape[1], _DRAWS))
    largest = chance.max(axis=0) / np.sqrt(rng.chisquare(freedom, _DRAWS) / freedom)
    return float((1 + np.sum(largest >= scores.max())) / (1 + _DRAWS)), int(scores.argmax())
