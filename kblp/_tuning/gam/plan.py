"""What the rows, the rules and the `interactions` argument ask of the basis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from typing import TypeAlias

import numpy as np

from kblp._components.elimination import Scope
from kblp._data.features import positions_of
from kblp._data.rows import Rows
from kblp._rules.everywhere import enclosing_box, shapes_of, unconditional
from kblp._rules.shapes import Curvature
from kblp._rules.statement import Field, Statement
from kblp._rules.text.condition import Condition
from kblp._rules.text.expression import Expression
from kblp._tuning.gam.identifiers import refuse_terms_of_identifiers
from kblp._tuning.gam.layouts import Layout, Numbers, first_layout
from kblp._tuning.gam.magnitudes import require_moderate
from kblp._tuning.gam.symmetry import symmetric_knots
from kblp._util.errors import InputError
from kblp._util.numerics import Array

Interactions: TypeAlias = str | Sequence[Sequence[str | int]]

MAX_EDGES = 24  # knots that rules may add to one feature. A rule holds between knots too
MAX_PAIRS = 30  # that rules may add


@dataclass(frozen=True, eq=False)
class Plan:
    """What is settled before tuning.

    Attributes
    ----------
    layouts
        Each feature's first layout.
    required
        Interactions that must be there, because the user listed them or a rule may need them.
    search
        Whether to look for other interactions.
    shaped
        The features along which a rule limits a slope or a curvature everywhere.
    """

    layouts: tuple[Layout, ...]
    required: tuple[Scope, ...] = ()
    search: bool = False
    shaped: frozenset[int] = frozenset()


def plan_of(
    rows: Rows, statements: Sequence[Statement], domain: Array, interactions: Interactions
) -> Plan:
    """Return the plan for tuning on some rows, in a domain (d, 2)."""
    claims = [claim for each in statements if each.where is None for claim in each.claims]
    shaped = frozenset(j for claim in claims for term in claim.terms for j in term.axes)
    edges = _edges(statements, domain)
    symmetric = symmetric_knots(statements, np.array([own[[0, -1]] for own in edges]))
    # A curvature is stated wherever any rule reads f, so the knots must reach that far.
    read = enclosing_box(statements, domain)
    for j in {s.feature for c in unconditional(statements) for s in shapes_of(c) if s.order == 2}:
        edges[j] = np.union1d(edges[j], read[j])
    width = max(int(rows.varying.sum()), 1)
    layouts = []
    for j, (feature, x) in enumerate(zip(rows.features, rows.X.T, strict=True)):
        require_moderate(feature, x, j in shaped)
        layout = first_layout(feature, x, edges[j], j in shaped, width)
        layouts.append(
            replace(layout, fixed=symmetric.get(j)) if isinstance(layout, Numbers) else layout
        )
    search = isinstance(interactions, str) and interactions == "auto"
    if search:
        pairs = (pair for each in statements for pair in _pairs(each, len(domain)))
        required = tuple(dict.fromkeys(pairs))[:MAX_PAIRS]
    else:
        required = _listed(interactions, rows.names)
        refuse_terms_of_identifiers(required, rows.features)
    return Plan(tuple(layouts), required, search, shaped)


def _edges(statements: Sequence[Statement], domain: Array) -> list[Array]:
    """Return for each feature the places that must be knots. They include its domain's ends."""
    named = [place for each in statements for place in _places(each)]
    edges = []
    for j, ends in enumerate(np.hstack([domain, *(each.box for each in statements)])):
        places = np.unique([*ends, *(place for axis, place in named if axis == j)])
        kept = np.linspace(0, len(places) - 1, MAX_EDGES).round().astype(int)
        edges.append(np.unique(places[kept]))
    return edges


def _listed(interactions: Interactions, names: Sequence[str]) -> tuple[Scope, ...]:
    if isinstance(interactions, str) and interactions == "none":
        return ()
    if isinstance(interactions, list | tuple):
        terms = [
            tuple(sorted(set(positions_of(each, names)))) if isinstance(each, list | tuple) else ()
            for each in interactions
        ]
        if all(len(term) in (2, 3) for term in terms):
            return tuple(sorted(set(terms)))
    raise InputError(
        "interactions must be 'auto', 'none', or a list of pairs or triples of different "
        f"features, such as [('age', 'dose')], not {interactions!r}"
    )


def _places(statement: Statement) -> Iterator[tuple[int, float]]:
    """Yield each feature and number that the statement compares, or at which it reads f."""
    if isinstance(statement.where, Condition):
        written = statement.written or statement.where
        for old, new in zip(written.comparisons(), statement.where.comparisons(), strict=True):
            if old.limit and new.limit:
                # Between a strict edge and the next row, f needs two pieces to take a step.
                yield from ((old.limit[0], x) for x in np.linspace(old.limit[1], new.limit[1], 3))
    for claim in statement.claims:
        for term in claim.terms:
            yield from ((j, at) for j, at in term.at if not callable(at))


def _pairs(statement: Statement, features: int) -> Iterator[Scope]:
    """Yield the pairs of features that a claim and its condition name together.

    Where a claim fixes f on a slice, every curve must be cancelled there, by a pair of its own.
    """
    where = _named(statement.where, features)
    for claim in (claim for claim in statement.claims if not isinstance(claim, Curvature)):
        named = where | _named(claim.target, features)
        for term in claim.terms:
            moved = {*term.moves, *(j for j, _, _ in term.over)}
            named |= {*term.axes, *moved} | _named(term.coefficient, features)
        yield from combinations(sorted(named), 2)
        if claim.sense == "==" and len(claim.terms) == 1 and not claim.terms[0].axes:
            others = product(sorted(named), sorted(set(range(features)) - named))
            yield from (tuple(sorted(pair)) for pair in others)


def _named(formula: Field | float | None, features: int) -> set[int]:
    """Return the features that a field reads. A user's callable may read any."""
    if isinstance(formula, Condition | Expression):
        return formula.features
    return set(range(features)) if callable(formula) else set()
