"""Split the points that meet a condition into pieces, by multiplying out its `or`s."""

from typing import NamedTuple

import numpy as np

from kblp._knowledge.regions.narrowing import intersection, narrow
from kblp._knowledge.regions.piece import Piece, make_piece
from kblp._knowledge.statement import Field
from kblp._knowledge.text.condition import Comparison, Condition, Either, Part
from kblp._util.inputs import Array

# One `or` has no more alternatives than words. Only a product of them needs these limits.
_MAX_ALTERNATIVES = 64
_MAX_TRIED = 4 * _MAX_ALTERNATIVES  # before the empty and the needless ones are dropped


class Alternative(NamedTuple):
    """The points of a box at which the parts hold. Plain limits are in the box, not the parts."""

    box: Array  # (d, 2)
    parts: tuple[Part, ...] = ()


def split(where: Field | None, box: Array) -> tuple[Piece, ...]:
    """Return pieces that together are the points of the box (d, 2) that meet the condition."""
    if where is None or isinstance(where, Condition):
        ways = alternatives(where or Condition(()), box)
        pieces = [make_piece(Condition(way.parts), way.box) for way in ways]
    else:
        pieces = [make_piece(where, box)]
    return tuple(piece for piece in pieces if piece is not None)


def alternatives(condition: Condition, box: Array) -> list[Alternative]:
    """Return the ways to meet a condition in a box, each narrowed, but for those that are empty."""
    ways = _multiply_out(condition, box)
    boxes = (narrow(Condition(way.parts), way.box) if way.parts else way.box for way in ways)
    return [Alternative(b, way.parts) for b, way in zip(boxes, ways, strict=True) if b is not None]


def _multiply_out(condition: Condition, box: Array) -> list[Alternative]:
    comparisons = [part for part in condition.parts if isinstance(part, Comparison)]
    limited = narrow(Condition(tuple(c for c in comparisons if c.limit)), box, sweeps=1)
    if limited is None:
        return []
    ways = [Alternative(limited, tuple(c for c in comparisons if not c.limit))]
    eithers = [part for part in condition.parts if isinstance(part, Either)]
    eithers.sort(key=lambda either: not _has_equality(either))
    fewest = ways
    for k, either in enumerate(eithers):
        options = [way for option in either.options for way in _multiply_out(option, limited)]
        if (product := _product(ways, options)) is None:
            return fewest
        ways = product
        # If some `or` must stay whole, every piece must be searched for. Then few are best.
        if k == 0 or _has_equality(either):
            fewest = [Alternative(way.box, (*way.parts, *eithers[k + 1 :])) for way in ways]
    return ways


def _has_equality(either: Either) -> bool:
    """Tell whether an option is flat, so that no sample would hit it unless it is split off."""
    return any(comparison.equal for comparison in Condition((either,)).comparisons())


def _product(ways: list[Alternative], options: list[Alternative]) -> list[Alternative] | None:
    """Join each way with each option, or return None if that gives too many."""
    if len(ways) > 1 and len(ways) * len(options) > _MAX_TRIED:
        return None
    if not ways or not options:
        return []
    boxes, met = intersection(_boxes(ways)[:, None], _boxes(options))
    found = [
        Alternative(boxes[j, k], ways[j].parts + options[k].parts) for j, k in np.argwhere(met)
    ]
    if len(ways) == 1 or not found:
        return found
    found = _needed(found)
    return found if len(found) <= _MAX_ALTERNATIVES else None


def _needed(ways: list[Alternative]) -> list[Alternative]:
    """Drop the ways that lie within one that is a plain box. Of equal boxes, the first stays."""
    low, high = _boxes(ways).transpose(2, 0, 1)
    within = ((low[:, None] >= low) & (high[:, None] <= high)).all(axis=2)
    within &= [not way.parts for way in ways]
    needless = (within & ~np.triu(within.T)).any(axis=1)
    return [way for way, dropped in zip(ways, needless, strict=True) if not dropped]


def _boxes(ways: list[Alternative]) -> Array:
    return np.array([way.box for way in ways])
