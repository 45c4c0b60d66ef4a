"""Choose among the ways to bound a claim about a prediction, and see to its steps and corners."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kblp._data.features import Feature
from kblp._enforce.budget import Budget
from kblp._enforce.controls import prove_by_controls
from kblp._enforce.cutting_off import bound_by_limits, idle_limits
from kblp._enforce.incumbents import Incumbents, Proof
from kblp._enforce.levels import in_steps
from kblp._enforce.proof import bound_by_halving, can_prove
from kblp._enforce.refinement import Refiner
from kblp._enforce.seams import statements_at_seams
from kblp._prediction.prediction import Prediction
from kblp._rules.clipping import bound_of
from kblp._rules.everywhere import places_read
from kblp._rules.missing import Violations
from kblp._rules.regions.region import Region
from kblp._rules.statement import Claim, Statement
from kblp._rules.units import claim_size, constant_factor, normalized
from kblp._util.errors import InputError
from kblp._util.numerics import EPS, Array

_ROUNDING = 64 * EPS  # of a feature's magnitude
_REFINING = 0.5  # of a budget, so that some is left for halving


class _FromInside(Violations):
    """On the edge of a region, a derivative may jump. Only its value on the inner side counts."""

    def __call__(self, points: Array) -> Array:
        along = sorted({k for term in self.claim.terms for k in term.axes})
        low, high = self.region.box[along].T
        margin = np.minimum(_ROUNDING * np.maximum(abs(low), abs(high)), (high - low) / 2)
        points = points.copy()
        points[:, along] = points[:, along].clip(low + margin, high - margin)
        return super().__call__(points)


@dataclass(frozen=True, eq=False)
class Question:
    """Is a statement of one claim true of a prediction? `X` has rows from which a search starts."""

    whole: Prediction
    statement: Statement
    features: Sequence[Feature]
    X: Array | None = None

    @cached_property
    def prediction(self) -> Prediction:
        """As much of the whole prediction as matters."""
        box = places_read(self.statement)
        return self.whole.within(box).as_read(self.statement.claims[0]).within(box)

    @cached_property
    def violations(self) -> Violations:
        """The claim as a search reads it: on levels alone, and in the units of f."""
        statement = in_steps(self._on_levels, self.features)
        return _FromInside(self.prediction, self._claim(statement), self._region(statement))

    @property
    def size(self) -> float:
        """The size of the claim's terms when f has size 1."""
        return claim_size(self.claim, self.violations.region.box.T, self.whole.f.spread)

    @property
    def factor(self) -> float:
        """What a violation must be divided by, to be in the units of f or of its derivative."""
        return constant_factor(self.claim, self.whole.f.spread)

    @property
    def is_summed(self) -> bool:
        """Whether the claim reads an integral that has no closed form."""
        return not self.prediction.has_integrals and any(term.over for term in self.claim.terms)

    @cached_property
    def claim(self) -> Claim:
        """The claim as control values read it, with any slope along a category."""
        return self._claim(self.statement)

    @cached_property
    def region(self) -> Region:
        """The region of that."""
        same = self.violations.region.statement is self._on_levels
        return self.violations.region if same else self._region(self._on_levels)

    def by_controls(self, allowed: float) -> Proof | None:
        """Try the control values as they are, which is quick. None if there are none."""
        proof = None
        for beyond in (True, False) if self.prediction.is_plain else ():
            # The first is the very bound that a fit imposes.
            proof = prove_by_controls(self.prediction.f, self.claim, self.region, allowed, beyond)
            if proof is None or proof.holds:
                break
        return proof

    def bound(self, found: Incumbents, budget: Budget) -> float:
        """Bound the violation, but for any jumps, and if possible as closely as `found` asks."""
        bound = bound_by_limits(self.prediction, self.statement)
        methods = [self._by_refinement, self._uncut, self._by_halving]
        # Along a sloping edge a rule's fine tolerance takes many boxes, and halving is quicker.
        if found.tol is not None and not all(piece.is_box for piece in self.region.pieces):
            methods = [self._uncut, self._by_halving, self._by_refinement]
        for method in methods:
            if bound > found.level:
                bound = min(bound, method(found, budget))
        return bound

    def holds_at_seams(self, tol: float, budget: Budget) -> bool:
        """Try to prove that no jump at a fixed place breaks the claim. `tol` is in f's units."""
        statements = statements_at_seams(self.prediction, self.violations.region.statement)
        if statements is None:
            return False
        questions = (replace(self, statement=each) for each in statements)
        try:
            return all(
                each._holds(tol * each.size, budget) and each.holds_at_seams(tol, budget)
                for each in questions
            )
        except InputError:  # the region touches a seam too narrowly for any point to be found
            return False

    def _holds(self, allowed: float, budget: Budget) -> bool:
        proof = self.by_controls(allowed)
        if proof and proof.holds:
            return True
        found = Incumbents(self.violations, allowed, enough=lambda worst: math.inf)
        found.visit(self.violations.region.sample(256))
        return not found.refuted and found.proof(self.bound(found, budget)).holds

    def _by_refinement(self, found: Incumbents, budget: Budget) -> float:
        refiner = Refiner.of(self.prediction, self.claim, self.region)
        return refiner.bound(found, budget.part(_REFINING)) if refiner else math.inf

    def _by_halving(self, found: Incumbents, budget: Budget) -> float:
        if not can_prove(self.prediction, self.violations.claim, self.violations.region):
            return math.inf
        return bound_by_halving(self.prediction, found, budget)

    def _uncut(self, found: Incumbents, budget: Budget) -> float:
        """Try to prove the claim before f is cut off, and that the cut cannot break it."""
        prediction = self.prediction
        is_cut = prediction.on_link_scale and not prediction.is_linear
        if found.tol is None or found.refuted or not is_cut:
            return math.inf
        limits = idle_limits(prediction, self._on_levels)
        if not all(math.isfinite(bound_of(each.claims[0]) or 0.0) for each in limits):
            return math.inf
        budget = budget.part(1 / 2)
        uncut = replace(self, whole=prediction.uncut)
        idle = (replace(uncut, statement=each)._holds(0.0, budget) for each in limits)
        return found.tol if all(idle) and uncut._holds(found.tol, budget) else math.inf

    @cached_property
    def _on_levels(self) -> Statement:
        whole = tuple(k for k, feature in enumerate(self.features) if feature.levels is not None)
        box = self.statement.box.copy()
        for k in whole:  # a mesh may end between two levels
            box[k] = sorted([np.ceil(box[k, 0]), np.floor(box[k, 1])])
        return replace(self.statement, whole=whole, box=box)

    def _claim(self, statement: Statement) -> Claim:
        return normalized(statement.claims[0], self.whole.f.spread)

    def _region(self, statement: Statement) -> Region:
        return Region(statement, statement.box, [each.name for each in self.features], self.X)
