"""Split the points that meet a condition into pieces, by multiplying out its `or`s."""

from typing import NamedTuple

import numpy as np

from kblp._data.features import UNSEEN
from kblp._rules.regions.contraction import contract, intersection
from kblp._rules.regions.piece import Piece, make_piece
from kblp._rules.statement import Field
from kblp._rules.text.condition import Comparison, Condition, Conjunct, Either
from kblp._util.numerics import Array

# One `or` has no more alternatives than words. Only a product of them needs these limits.
_MAX_ALTERNATIVES = 64
_MAX_TRIED = 4 * _MAX_ALTERNATIVES  # before the empty and the needless ones are dropped
_MAX_EITHERS = 12  # left whole in one piece, which they may cut into 2¹² parts for a search to find


class Alternative(NamedTuple):
    """The points of a box at which the parts hold. Plain limits are in the box, not the parts.

    The features in `present` must not be missing.
    """

    box: Array  # (d, 2)
    parts: tuple[Conjunct, ...]
    present: frozenset[int]


def pieces_of(where: Field | None, box: Array) -> tuple[Piece, ...]:
    """Return pieces that together are the points of the box (d, 2) that meet the condition."""
    if where is None or isinstance(where, Condition):
        ways = alternatives(where or Condition(()), box)
        pieces = [make_piece(Condition(way.parts), way.box, way.present) for way in ways]
    else:
        pieces = [make_piece(where, box, frozenset())]
    return tuple(piece for piece in pieces if piece is not None)


def alternatives(condition: Condition, box: Array) -> list[Alternative]:
    """Return the ways to meet a condition in a box, each contracted. Empty ones are left out."""
    categories = unknown_levels(condition)
    wider = box.copy()
    wider[categories, 0] = UNSEEN
    found = []
    for way in _multiply_out(condition, wider):
        _require_few_eithers(way)
        own = way.box.copy()
        known = [k for k in categories if own[k, 1] > UNSEEN]
        own[known, 0] = np.maximum(own[known, 0], box[known, 0].clip(min=0.0))
        contracted = contract(Condition(way.parts), own) if way.parts else own
        if contracted is not None:
            found.append(way._replace(box=contracted))
    return found


def unknown_levels(condition: Condition) -> list[int]:
    """Return the categories in which a condition may hold at an unseen level."""
    return sorted({k for c in condition.comparisons() if c.unknown for k in c.g.features})


def _require_few_eithers(way: Alternative) -> None:
    """Refuse a piece with so many `or`s left in it that no search could cover it."""
    rest = Condition(way.parts)
    eithers = sum(isinstance(part, Either) for part in way.parts)
    if eithers > _MAX_EITHERS or unknown_levels(rest):
        g = next(rest.comparisons()).g
        raise g.source.error(
            (0, len(g.source.text)),
            "this condition joins so many 'or's or '!='s by 'and' that its region falls into too "
            "many pieces; write it as a few alternatives joined by 'or', or as several rules",
        )


def _multiply_out(condition: Condition, box: Array) -> list[Alternative]:
    comparisons = [part for part in condition.parts if isinstance(part, Comparison)]
    limited = contract(Condition(tuple(c for c in comparisons if c.limit)), box, sweeps=1)
    if limited is None:
        return []
    others = tuple(c for c in comparisons if not c.limit)
    ways = [Alternative(limited, others, condition.present)]
    eithers = [part for part in condition.parts if isinstance(part, Either)]
    eithers.sort(key=lambda either: not _is_flat(either))
    fewest = ways
    for k, either in enumerate(eithers):
        options = [way for option in either.options for way in _multiply_out(option, limited)]
        product = _product(ways, options)
        if product is None:
            return fewest
        ways = product
        # If some `or` must stay whole, every piece must be searched for. Then few are best.
        if k == 0 or _is_flat(either):
            fewest = [way._replace(parts=(*way.parts, *eithers[k + 1 :])) for way in ways]
    return ways


def _is_flat(either: Either) -> bool:
    """Tell whether an option is flat, so that no sample would hit it unless it is split off."""
    return any(c.equal or c.unknown for c in Condition((either,)).comparisons())


def _product(ways: list[Alternative], options: list[Alternative]) -> list[Alternative] | None:
    """Join each way with each option, or return None if that gives too many."""
    if len(ways) > 1 and len(ways) * len(options) > _MAX_TRIED:
        return None
    if not ways or not options:
        return []
    boxes, met = intersection(_boxes(ways)[:, None], _boxes(options))
    found = [
        Alternative(
            boxes[j, k], ways[j].parts + options[k].parts, ways[j].present | options[k].present
        )
        for j, k in np.argwhere(met)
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
    within &= [[outer.present <= inner.present for outer in ways] for inner in ways]
    needless = (within & ~np.triu(within.T)).any(axis=1)
    return [way for way, dropped in zip(ways, needless, strict=True) if not dropped]


def _boxes(ways: list[Alternative]) -> Array:
    return np.array([way.box for way in ways])
