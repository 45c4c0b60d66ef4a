"""A slope along a category is the step from one level to the next. Write it as that difference.

A spline is straight between levels, so its slope there is the step. A cut, a link, cell effects and
a kernel are not, and `predict` has no value there anyway.
"""

from collections.abc import Sequence
from dataclasses import replace

from kblp._data.features import Feature
from kblp._rules.regions.splitting import pieces_of
from kblp._rules.statement import Statement, Term
from kblp._rules.text.condition import Comparison, Condition
from kblp._rules.text.edges import moved
from kblp._rules.text.expression import Formula, RuleText, leaf


def in_steps(statement: Statement, features: Sequence[Feature]) -> Statement:
    """Restate a statement of one claim. It then speaks of the lower level of each step."""
    for k, feature in enumerate(features):
        (claim,) = statement.claims
        if len(feature.levels or ()) < 2 or not any(k in term.axes for term in claim.terms):
            continue
        top = len(feature.levels or ()) - 1
        terms = tuple(each for term in claim.terms for each in _stepped(term, k, top))
        stepped = replace(statement, claims=(replace(claim, terms=terms),))
        if any(k in term.axes and k not in term.moves for term in claim.terms):
            stepped = _below_top(stepped, k)
        statement = stepped if pieces_of(stepped.where, stepped.box) else statement
    return statement


def read_at(term: Term, feature: int, place: Formula) -> Term:
    """Return a term that reads f at another place along a feature."""
    return replace(term, at=tuple(sorted((term.moves | {feature: place}).items())))


def negated(term: Term) -> Term:
    """Return a term with the other sign."""
    factor = term.coefficient
    return replace(term, coefficient=factor.then("negate") if callable(factor) else -factor)


def _stepped(term: Term, k: int, top: int) -> tuple[Term, ...]:
    if k not in term.axes:
        return (term,)
    value = replace(term, axes=tuple(j for j in term.axes if j != k))
    level = term.moves.get(k)
    if level is None:
        return read_at(value, k, leaf("feature", (0, 0), k, RuleText("")).then("+", 1.0)), negated(
            value
        )
    assert not callable(level)  # a category has no arithmetic
    lower = min(level, top - 1.0)
    return read_at(value, k, lower + 1), negated(read_at(value, k, lower))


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
