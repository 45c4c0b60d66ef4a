"""Judge one claim on its whole region: by proof where possible, else by search."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kblp._components.function import Function
from kblp._components.operators import AxisOperator, TensorOperator
from kblp._enforce.budget import BRIEF, Budget
from kblp._enforce.cutting_off import cuts_for
from kblp._enforce.decision import Question
from kblp._enforce.incumbents import Incumbents
from kblp._enforce.seams import broken_seam
from kblp._enforce.search import local_maxima
from kblp._model.fit import Fit
from kblp._model.points import Measure, presentable
from kblp._rules.clipping import NO_LIMITS, Limits
from kblp._rules.missing import NOWHERE
from kblp._rules.relations import is_bound
from kblp._rules.statement import Claim, rounded
from kblp._util.errors import InputError
from kblp._util.intervals import between
from kblp._util.numerics import EPS, Array

_SAMPLES = 2**15
_SUMMED_SAMPLES = 2**5  # for a claim on an integral that is a sum of a thousand values
_FINER = 8  # times as many panels, with which such a sum is checked before it refutes a claim


class Finding(NamedTuple):
    """What is known of a claim. `worst` is in the units of what `predict` returns."""

    broken: bool
    worst: float
    at: Array
    proved: bool
    unit: float = 1.0  # the violation that is allowed, per unit of relative tolerance


def worst_of(findings: Iterable[Finding]) -> Finding:
    """Return the worst of some findings. It is proved only if all of them are."""
    findings = list(findings)
    worst = max(findings, key=lambda finding: finding[:2])
    return worst._replace(proved=all(finding.proved for finding in findings))


@dataclass(frozen=True, eq=False)
class Judge:
    """Holds a fit's claims to `tol`, which is `relative` to y's size or in the claim's units."""

    fit: Fit
    tol: float
    relative: bool

    def finding(self, question: Question, hints: Array | None = None) -> Finding:
        """Judge a question's claim. A search starts from the `hints` too."""
        unit = self._scale(question) * question.size
        factor = question.factor
        allowed = self.allowed(question)
        jump = min(self.fit.tol * self._scale(question), allowed / question.size)
        hints = np.zeros((0, len(question.features))) if hints is None else hints
        points, heights, proved = _worst_points(question, hints, allowed, jump)
        broken = heights[0] > allowed
        measure: Measure = question.violations
        if question.claim.of_mean and heights[0] < math.inf:
            measure = partial(self._of_mean, question)
            heights = measure(points)
            broken = broken if self.relative else heights.max() > self.tol * factor
        at = presentable(points[heights.argmax()], question, measure)
        if question.claim.of_mean:
            there = float(question.whole(at[None])[0])
            unit *= max(self._steepest(question.claim, (there, there)), EPS)  # a chance may be 1
        return Finding(bool(broken), float(heights.max()) / factor, at, proved, unit / factor)

    def allowed(self, question: Question) -> float:
        """Return the violation that is allowed, as a question's `violations` measure it."""
        if self.relative:
            return self.tol * self._scale(question) * question.size
        return self._on_link_scale(question) * question.factor

    def _scale(self, question: Question) -> float:
        return self.fit.y_scale if question.whole.on_link_scale else self.fit.mean_scale

    def _on_link_scale(self, question: Question) -> float:
        """Return a violation of link(mean) that moves the mean by no more than `tol`.

        Over a step δ the inverse of either link grows steeper by at most exp(δ), hence the log.
        """
        if not question.claim.of_mean:
            return self.tol
        f = question.whole.f
        changed = question.prediction.continuation or question.prediction.guard
        ends = NO_LIMITS if changed else (-_largest(f, -1.0), _largest(f, 1.0))
        low, high = cuts_for(question.prediction, question.statement)(between(*ends)).ends[0]
        return math.log1p(self.tol / self._steepest(question.claim, (low, high)))

    def _steepest(self, claim: Claim, ends: Limits) -> float:
        """Return how fast the mean may change where a claim binds, if its link is within `ends`."""
        if is_bound(claim) and not callable(claim.target):
            ends = claim.target, claim.target
        return self.fit.family.link.steepest(*ends)

    def _of_mean(self, question: Question, points: Array) -> Array:
        """Return the violations of a claim as it was written: for the mean, not for its link."""
        link = self.fit.family.link
        claim = question.violations.claim

        def bound(at: Array) -> Array:
            return link.inverse(claim.targets(at))

        written = replace(claim, target=bound) if is_bound(claim) else claim
        with np.errstate(over="ignore", invalid="ignore"):
            return np.fmax(written.violation(replace(question.whole, link=link), points), NOWHERE)


def _worst_points(
    question: Question, hints: Array, allowed: float, jump: float
) -> tuple[Array, Array, bool]:
    """Return the worst points found, worst first, their violations, and if it is proved.

    `jump` is the size of a step or a corner that counts as none, in f's units.
    """
    violations = question.violations
    found = Incumbents(violations, allowed)
    quick = question.by_controls(allowed)
    starts = hints if quick is None else np.vstack([hints, quick.points])
    if quick and quick.holds:
        found.visit(np.vstack([quick.points, violations.region.sample(1)]))
    else:
        found.visit(_searched(question, starts))
    if not found.refuted:
        at = broken_seam(question.prediction, violations.claim, violations.region, jump)
        if at is not None:
            return at[None], np.array([math.inf]), False
    # Once the claim is known to fail, only a brief look for a worse place is worthwhile.
    budget = Budget().part(BRIEF if found.refuted else 1.0)
    holds = (quick and quick.holds) or found.proof(question.bound(found, budget)).holds
    if question.is_summed and found.refuted:
        return found.points[:1], _less_doubt(question, found.points[:1], found.values[:1]), False
    proved = holds and not found.refuted and question.holds_at_seams(jump, budget)
    return found.points, found.values, proved


def _searched(question: Question, starts: Array) -> Array:
    """Return local maxima of the violation."""
    claim = question.violations.claim
    region = question.violations.region
    starts = rounded(starts, region.statement.whole)
    samples = _SUMMED_SAMPLES if question.is_summed else _SAMPLES
    starts = starts[region.contains(starts)]
    points, heights = local_maxima(question.prediction, claim, region, starts, samples)
    if heights[0] == NOWHERE and question.prediction.guard:
        raise InputError(
            f"{region.statement.name!r} speaks only of rows that predict refuses, since no value "
            "there is known to obey the model's rules. Fit with a domain that covers such rows"
        )
    return points


def _less_doubt(question: Question, points: Array, heights: Array) -> Array:
    """Return a violation of a claim on an integral, less what may be the error of its sum."""
    finer = replace(question.prediction, panels=_FINER * question.prediction.panels)
    better = question.violations.claim.violation(finer, points)
    return np.asarray(better - np.abs(better - heights))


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
