"""What the rows, the rules and the `interactions` argument ask of the basis."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import TypeAlias

import numpy as np

from kblp._components.elimination import Scope
from kblp._data.features import Feature, positions_of
from kblp._data.rows import Rows
from kblp._families.links import Link
from kblp._rules.clipping import cutoff_of
from kblp._rules.everywhere import enclosing_box, shapes_of, unconditional
from kblp._rules.link_scale import on_link_scale
from kblp._rules.shapes import Curvature
from kblp._rules.statement import Statement
from kblp._rules.text.condition import Condition
from kblp._tuning.gam.flexible import named_by_claims, reader_of, unnamed_features
from kblp._tuning.gam.free_fit import FreeFit
from kblp._tuning.gam.layouts import Layout, Numbers, Unread, first_layout, has_many_levels
from kblp._tuning.gam.left_out import refuse_terms_without_splines, warn_of_large_left_out
from kblp._tuning.gam.magnitudes import require_moderate
from kblp._tuning.gam.symmetry import cycle_layout, cycles_of, symmetric_knots, with_images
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
    shaped, may_level
        The features whose shape a rule states, and those in whose tails no rule needs f to move.
    free
        The features that a kernel and tables of cells may use.
    large
        The categories that have too many levels for the splines, and get a table of their own.
    hindrance
        A rule that would read a kernel or cells, so that there can be none.
    copies
        The columns that only repeat another.
    pilot
        An earlier fit to the same rows, whose kernel and cells are to be taken over.
    """

    layouts: tuple[Layout, ...]
    required: tuple[Scope, ...] = ()
    search: bool = False
    shaped: frozenset[int] = frozenset()
    may_level: frozenset[int] = frozenset()
    free: tuple[int, ...] = ()
    large: tuple[int, ...] = ()
    hindrance: Statement | None = None
    copies: frozenset[int] = frozenset()
    pilot: FreeFit | None = None


@dataclass(frozen=True, eq=False)
class Planner:
    """The user's arguments: the rules, bound to the table in a `domain` (d, 2), and the terms."""

    features: Sequence[Feature]
    statements: Sequence[Statement]
    domain: Array
    interactions: Interactions
    link: Link

    @property
    def search(self) -> bool:
        """Whether kblp is to choose the terms."""
        return isinstance(self.interactions, str) and self.interactions == "auto"

    @cached_property
    def listed(self) -> tuple[Scope, ...]:
        """The interactions that the user asks for."""
        names = [feature.name for feature in self.features]
        terms = () if self.search else _listed(self.interactions, names)
        refuse_terms_without_splines(terms, self.features)
        return terms

    @property
    def unnamed(self) -> frozenset[int]:
        """The features that neither a rule nor a list of interactions names."""
        return unnamed_features(self.statements, len(self.domain)).difference(*self.listed)

    @cached_property
    def _shaped(self) -> frozenset[int]:
        claims = [claim for each in self.statements if each.where is None for claim in each.claims]
        return frozenset(j for claim in claims for term in claim.terms for j in term.axes)

    @property
    def _may_level(self) -> frozenset[int]:
        """The features of which the rules say nothing, or only that f is monotone."""
        count = len(self.domain)
        needed: set[int] = set()
        for each in self.statements:
            for claim, named in zip(each.claims, named_by_claims(each, count), strict=True):
                needed |= named - {s.feature for s in shapes_of(claim) if s.order == 1}
        return frozenset(range(count)) - needed

    def plan(self, rows: Rows, copies: frozenset[int]) -> Plan:
        """Return the plan for tuning on some rows, of whose columns some are `copies`."""
        statements = self.statements
        pairs = (pair for each in statements for pair in _pairs(each, len(self.domain)))
        required = tuple(dict.fromkeys(pairs))[:MAX_PAIRS] if self.search else self.listed
        large = frozenset(j for j, feature in enumerate(self.features) if has_many_levels(feature))
        large -= copies
        rules = [on_link_scale(each, self.link).on(self.domain, each.box) for each in statements]
        imposed = list(map(cutoff_of(rules, self.features).remainder, rules))
        unnamed = unnamed_features(imposed, len(self.domain)) if self.search else frozenset()
        free = unnamed.intersection(np.flatnonzero(rows.varying).tolist())
        hindrance = reader_of(free, imposed)
        reader = reader_of(large, imposed)
        warn_of_large_left_out([self.features[j] for j in sorted(large)], reader)
        return Plan(
            self._layouts(rows, copies),
            required,
            self.search,
            self._shaped,
            self._may_level,
            free=() if hindrance else tuple(sorted(free)),
            large=() if reader else tuple(sorted(large)),
            hindrance=hindrance,
            copies=copies,
        )

    def _layouts(self, rows: Rows, copies: frozenset[int]) -> tuple[Layout, ...]:
        statements = self.statements
        edges = _edges(statements, self.domain)
        ends = with_images(statements, np.array([own[[0, -1]] for own in edges]))
        symmetric = symmetric_knots(statements, ends)
        # A curvature is stated wherever any rule reads f, so the knots must reach that far.
        read = enclosing_box(statements, self.domain)
        shapes = (shape for claim in unconditional(statements) for shape in shapes_of(claim))
        for j in {shape.feature for shape in shapes if shape.order == 2}:
            edges[j] = np.union1d(edges[j], read[j])
        cycles = cycles_of(statements, len(self.domain))
        width = max(int(rows.varying.sum()), 1)
        layouts: list[Layout] = []
        for j, (feature, x) in enumerate(zip(rows.features, rows.X.T, strict=True)):
            require_moderate(feature, x, j in self._shaped)
            layout = first_layout(feature, x, edges[j], j in self._shaped, width)
            if isinstance(layout, Numbers) and j in cycles:
                layout = cycle_layout(feature.name, x, ends[j], cycles[j])
            elif isinstance(layout, Numbers):
                layout = replace(layout, fixed=symmetric.get(j))
            layouts.append(Unread(x, self.domain[j, 0]) if j in copies else layout)
        return tuple(layouts)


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
    for claim, named in zip(statement.claims, named_by_claims(statement, features), strict=True):
        if isinstance(claim, Curvature):
            continue
        yield from combinations(sorted(named), 2)
        if claim.sense == "==" and len(claim.terms) == 1 and not claim.terms[0].axes:
            others = product(sorted(named), sorted(set(range(features)) - named))
            yield from (tuple(sorted(pair)) for pair in others)
