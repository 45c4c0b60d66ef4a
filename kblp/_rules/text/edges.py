"""Keep the rows that lie on a strict edge out of a rule's region.

A continuous f that obeys a claim for x > 0 obeys it at 0 too, so a region is closed. But where
rows lie at 0, "x > 0" is written to leave them out. The region then starts at x's next value.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kblp._rules.statement import Statement
from kblp._rules.text.condition import Comparison, Condition
from kblp._util.intervals import Interval
from kblp._util.numerics import Array, Mask

_TINY = 1e-300  # stands for the next float after 0, since intervals ignore underflow


def strict_comparisons(statement: Statement) -> list[Comparison]:
    """Return the comparisons that were written with < or >."""
    where = statement.where
    return [c for c in where.comparisons() if c.strict] if isinstance(where, Condition) else []


def past_rows(statement: Statement, X: Array) -> Statement:
    """Return the statement with each strict edge on which a row lies moved to the next row."""
    return with_edges(statement, [_next_edge(c, X) for c in strict_comparisons(statement)])


def with_open_edges(statement: Statement) -> Statement:
    """Return the statement without the points on its strict edges, and with all the others."""
    where = statement.where
    if not isinstance(where, Condition):
        return statement
    opened = where.mapped(lambda c: moved(c, _first_inside(c)) if c.strict else c)
    return replace(statement, where=opened)


def may_be_in_gap(statement: Statement, boxes: Interval) -> Mask:
    """Tell which boxes (ℓ, d) may hold a point between a strict edge and where it was moved to."""
    found = np.zeros(len(boxes.low), dtype=bool)
    if statement.written and isinstance(statement.where, Condition):
        pairs = zip(statement.written.comparisons(), statement.where.comparisons(), strict=True)
        for written, imposed in pairs:
            if written != imposed:
                found |= (written.g.enclose(boxes).low < 0) & (imposed.g.enclose(boxes).high > 0)
    return found


def with_edges(statement: Statement, edges: Sequence[float | None]) -> Statement:
    """Return the statement with its strict edges at these places."""
    if not isinstance(statement.where, Condition) or all(edge is None for edge in edges):
        return statement
    remaining = iter(edges)
    where = statement.where.mapped(lambda c: moved(c, next(remaining)) if c.strict else c)
    return replace(statement, where=where, written=statement.where, edges=tuple(edges))


def _next_edge(comparison: Comparison, X: Array) -> float | None:
    """Return the nearest value inside the region. With none, mirror the nearest outside it."""
    values = comparison.violation(X)
    if not (values == 0).any():
        return None
    inside = np.flatnonzero(values < 0)
    step = float(np.min(values[np.isfinite(values) & (values > 0)], initial=np.inf))
    step = step if np.isfinite(step) else 1.0  # with one value in all, as for whole numbers
    if comparison.limit is None:
        return float(values[inside].max()) if len(inside) else -step
    axis, edge, slope = comparison.limit
    return float(X[inside[values[inside].argmax()], axis]) if len(inside) else edge - slope * step


def _first_inside(comparison: Comparison) -> float:
    if comparison.limit is None:
        return -_TINY
    _, edge, slope = comparison.limit
    return float(np.nextafter(edge, -slope * np.inf)) if edge else -slope * _TINY


def moved(comparison: Comparison, edge: float | None) -> Comparison:
    """Give a limit another number, or make any other comparison say g ≤ edge."""
    if edge is None:
        return comparison
    g = comparison.g.then("-", edge)
    if comparison.limit:  # it must stay a bare feature and a number
        postfix = (
            replace(s, value=edge) if s.kind == "number" else s for s in comparison.g.postfix
        )
        g = replace(g, postfix=tuple(postfix))
    return replace(comparison, g=g, strict=False)
