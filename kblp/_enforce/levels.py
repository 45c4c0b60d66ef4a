"""A slope along a category is the step from one level to the next. Write it as that difference.

A spline is straight between levels, so its slope there is the step. A cut, a link, cell effects and
a kernel are not, and `predict` has no value there anyway.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from kblp._data.features import Feature
from kblp._rules.regions.splitting import pieces_of
from kblp._rules.statement import Statement, Term
from kblp._rules.text.condition import Comparison, Condition
from kblp._rules.text.edges import moved
from kblp._rules.text.expression import Expression, Formula, RuleText, leaf


def in_steps(statement: Statement, features: Sequence[Feature]) -> Statement:
    """Restate a statement of one claim. A level has the step above it, or else that below."""
    for k, feature in enumerate(features):
        (claim,) = statement.claims
        if len(feature.levels or ()) < 2 or not any(k in term.axes for term in claim.terms):
            continue
        top = len(feature.levels or ()) - 1
        own = leaf("feature", (0, 0), k, RuleText(""))
        # If a claim reads f at a level itself, it must speak of the highest level too.
        unmoved = [term for term in claim.terms if k not in term.moves]
        only_steps = bool(unmoved) and all(k in term.axes for term in unmoved)
        lower = own if only_steps else own.then("min", top - 1.0)
        terms = tuple(each for term in claim.terms for each in _stepped(term, k, lower, top))
        stepped = replace(statement, claims=(replace(claim, terms=terms),))
        stepped = _below_top(stepped, k) if only_steps else stepped
        statement = stepped if pieces_of(stepped.where, stepped.box) else statement
    return statement


def read_at(term: Term, feature: int, place: Formula) -> Term:
    """Return a term that reads f at another place along a feature."""
    return replace(term, at=tuple(sorted((term.moves | {feature: place}).items())))


def negated(term: Term) -> Term:
    """Return a term with the other sign."""
    factor = term.coefficient
    return replace(term, coefficient=factor.then("negate") if callable(factor) else -factor)


def _stepped(term: Term, k: int, lower: Expression, top: int) -> tuple[Term, ...]:
    """Return the terms of a step up from the level `lower`, or from that which the term names."""
    if k not in term.axes:
        return (term,)
    value = replace(term, axes=tuple(j for j in term.axes if j != k))
    if k not in term.moves:
        return read_at(value, k, lower.then("+", 1.0)), negated(read_at(value, k, lower))
    level = min(cast(float, term.moves[k]), top - 1.0)  # a category has no arithmetic
    return read_at(value, k, level + 1), negated(read_at(value, k, level))


def _below_top(statement: Statement, k: int) -> Statement:
    """Leave out the highest level of each range of a category that a statement speaks of."""

    def lowered(comparison: Comparison) -> Comparison:
        axis, level, slope = comparison.limit or (None, 0.0, 0.0)
        return moved(comparison, level - 1) if axis == k and slope > 0 else comparison

    box = statement.box.copy()
    box[k, 1] = max(box[k, 1] - 1, box[k, 0])
    where = statement.where
    return replace(
        statement, box=box, where=where.mapped(lowered) if isinstance(where, Condition) else where
    )
