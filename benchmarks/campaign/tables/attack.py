"""Measure by how much a fitted estimator breaks a rule, from its predictions alone."""

from dataclasses import dataclass, field

import numpy as np

import kblp
from benchmarks.campaign.tables import probes
from benchmarks.campaign.tables.cases import SPLINES, Case
from benchmarks.campaign.tables.claims import Bend, Bound
from benchmarks.campaign.tables.columns import frame_of
from benchmarks.campaign.tables.target import EPS
from benchmarks.campaign.trial import TOL

ROUNDINGS = 16  # times ε, for a sum of many terms
MOST_REFUSABLE = 30  # rows for one rule. Each that is refused costs about two calls of `predict`
CLIMBERS = 12
TRIALS = 25  # of each climber, at each step
STEPS = 10  # each halves the reach, to 3e-4 of the domain in the end


@dataclass(frozen=True)
class Breach:
    """The worst that was found: a violation in tolerances, and the row."""

    excess: float = -np.inf
    point: np.ndarray | None = None

    @classmethod
    def among(cls, excesses, points):
        return cls(excesses.max(), points[excesses.argmax()]) if len(points) else cls()


@dataclass
class Attack:
    """`wrongly_refused` collects the errors of `predict` at rows that it had no right to refuse."""

    case: Case
    estimator: object
    rng: np.random.Generator
    wrongly_refused: list = field(default_factory=list)

    def at(self, rule, points):
        """Try the rule at some rows of its box."""
        steps = probes.steps_for(self.rng, len(points))
        return Breach.among(self.excesses(rule, points, steps, inside=True), points)

    def inside(self, rule):
        """Try the rule all over its box, and climb from the worst rows."""
        table, pool = self.case.table, self.inner_points(rule)
        points, steps = pool, probes.steps_for(self.rng, len(pool))
        for step in range(STEPS):
            excesses = self.excesses(rule, points, steps, inside=True)
            worst = np.argsort(-excesses)[:CLIMBERS]
            parents = np.repeat(points[worst], TRIALS, axis=0)
            children = probes.neighbours(self.rng, table, parents, pool, 0.3 * 0.5**step)
            points = np.vstack([points[worst], children])
            steps = np.append(steps[worst], probes.steps_for(self.rng, len(children)))
        return Breach.among(self.excesses(rule, points, steps, inside=True), points)

    def beyond(self, rule):
        """Try the rule far away, and between a strict edge and the next value."""
        table, inner = self.case.table, self.inner_points(rule)
        points = np.vstack([probes.far_points(self.rng, table, inner), inner[: probes.FAR_ROWS]])
        points = self.rng.permutation(points)
        steps = probes.steps_for(self.rng, len(points), longest=probes.FARTHEST)
        return Breach.among(self.excesses(rule, points, steps, inside=False), points)

    def inner_points(self, rule):
        untidy = self.case.kind in SPLINES
        return probes.inner_points(self.rng, self.case.table, rule.condition, untidy)

    def excesses(self, rule, points, steps, inside):
        """Return the violation at each row, in tolerances; −∞ where the rule says nothing."""
        stencil = rule.claim.stencil(self.case.table, points, steps)
        boxed = self.in_box(rule, points, stencil.places)
        speaks = boxed if inside else ~boxed & self.speaks_beyond(rule, points)
        speaks &= ~np.isnan(stencil.bound)
        refusable = speaks & np.any([self.refusable(each) for each in stencil.places], axis=0)
        # Apart, so that a refusal does not split the rows that cannot be refused.
        batches = np.flatnonzero(speaks & ~refusable), np.flatnonzero(refusable)[:MOST_REFUSABLE]
        excesses = np.full(len(points), -np.inf)
        for rows in filter(len, batches):
            excesses[rows] = self.shortfalls(rule.claim, stencil, rows)
        return excesses

    def shortfalls(self, claim, stencil, rows, blur=1):
        """Return the violations at some rows, in tolerances, less `blur` times their rounding."""
        values, rounding = self.values(stencil.places[:, rows])
        weights = stencil.weights[:, rows]
        short = claim.sign * (stencil.bound[rows] - (weights * values).sum(axis=0))
        short -= blur * (abs(weights) * rounding).sum(axis=0)
        excess = short / (TOL * self.case.scale * stencil.size[rows])
        return np.where(np.isnan(excess), -np.inf, excess)

    def contains(self, rule, points):
        return self.case.table.contains(points)

    def in_box(self, rule, points, places):
        """Tell where a fit and a proof must cover the rule: for a difference, on its whole step."""
        condition = rule.condition
        covered = condition.holds(points, imposed=True) & self.contains(rule, points)
        if rule.claim.on_values:
            return covered
        for comparison in condition.comparisons():
            truths = np.array([comparison.holds(each, imposed=True) for each in places])
            covered &= (truths == truths[0]).all(axis=0)
        return covered & self.contains(rule, places).all(axis=0)

    def speaks_beyond(self, rule, points):
        if rule.claim.on_values:
            return rule.condition.holds(points)
        return np.full(len(points), rule.endless and not self.yields_to_a_bound(rule))

    def yields_to_a_bound(self, rule):
        """Only a constant is convex and bounded above on the whole line. Then the bound wins."""
        bounds = [r.claim for r in self.case.rules if r.endless and isinstance(r.claim, Bound)]
        return isinstance(rule.claim, Bend) and any(b.sign != rule.claim.sign for b in bounds)

    def refusable(self, points):
        """Tell which rows lie beyond the box of a rule on values, or where a mean may overflow."""
        refusable = np.zeros(len(points), bool)
        for rule in self.case.rules:
            if rule.endless and isinstance(rule.claim, Bend) and self.case.target.link == "log":
                refusable |= ~self.case.table.contains(points)
            if rule.binding and rule.claim.on_values and not rule.endless:
                refusable |= rule.condition.holds(points) & ~self.in_box(rule, points, None)
        return refusable

    def values(self, places):
        """Return f in the judge's values, and a bound on its rounding; NaN if it is refused."""
        case, points = self.case, places.reshape(-1, places.shape[-1])
        means = self.predictions(frame_of(case.table.columns, points), self.refusable(points))
        values, blur = case.target.values(means)
        # Each feature's last digit moves f too, and so does that of each of a kernel's terms.
        coarseness = sum(column.coarseness for column in case.table.columns)
        alpha = getattr(self.estimator.model_, "alpha", 0.0)
        terms = case.scale * coarseness + np.abs(alpha).sum() / case.target.unit
        blur = ROUNDINGS * (blur + EPS * terms)
        return values.reshape(places.shape[:2]), blur.reshape(places.shape[:2])

    def predictions(self, frame, refusable):
        """Predict each row that kblp does not refuse, by halving the table round the others."""
        try:
            means = self.case.predict(self.estimator, frame)
        except kblp.InputError as error:
            if "domain" not in str(error) or not refusable.any():
                self.wrongly_refused.append(error)
            elif len(frame) > 1:
                halves = slice(len(frame) // 2), slice(len(frame) // 2, None)
                return np.concatenate([self.predictions(frame[h], refusable[h]) for h in halves])
            return np.full(len(frame), np.nan)
        if not np.isfinite(means).all():
            raise FloatingPointError("predict gave a value that is not finite")
        return means
