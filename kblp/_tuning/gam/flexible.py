"""Which features a kernel and cell effects may use, so that no rule needs to look at them.

A term that lacks the feature of a slope adds nothing to that slope. But a rule on f's values reads
every term, and only splines have the control values that impose it.
"""

from collections.abc import Iterator, Sequence

from kblp._rules.relations import reads
from kblp._rules.statement import Field, Statement
from kblp._rules.text.condition import Condition
from kblp._rules.text.expression import Expression


def unnamed_features(statements: Sequence[Statement], count: int) -> frozenset[int]:
    """Return those of `count` features that no statement names."""
    named = (own for statement in statements for own in named_by_claims(statement, count))
    return frozenset(range(count)).difference(*named)


def reader_of(features: frozenset[int], statements: Sequence[Statement]) -> Statement | None:
    """Return a statement that would read a term of these features, if there is one."""
    return next((s for s in statements if any(reads(c, features) for c in s.claims)), None)


def named_by_claims(statement: Statement, count: int) -> Iterator[set[int]]:
    """Yield, for each claim, the features that it or its condition names."""
    for claim in statement.claims:
        named = _named(statement.where, count) | _named(claim.target, count)
        for term in claim.terms:
            named |= {*term.axes, *term.overridden} | _named(term.coefficient, count)
        for _, place in claim.moves:
            named |= _named(place, count)
        yield named


def _named(formula: Field | float | None, count: int) -> set[int]:
    """Return the features that a field reads. A user's callable may read any."""
    if isinstance(formula, Condition | Expression):
        return formula.features
    return set(range(count)) if callable(formula) else set()
