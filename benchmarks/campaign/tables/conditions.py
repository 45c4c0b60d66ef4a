"""Conditions that write their own text, and tell at which rows they read true.

`holds(points)` is the plain reading. `holds(points, imposed=True)` is the part that a fit and a
proof must cover: past a strict edge on which training rows lie, it starts at their next value.
"""

import operator
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.campaign.draws import number

COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


class Comparison:
    """Along any one number, a comparison changes its truth at most once."""

    def opposite(self):
        return replace(self, op=OPPOSITE[self.op])

    def comparisons(self):
        return [self]


@dataclass(frozen=True)
class Limit(Comparison):
    """A number or a date against `edge`. NaN makes every comparison false.

    If training rows lie on the edge, `below` and `above` are the values next to it. Otherwise they
    are the edge.
    """

    j: int
    op: str
    edge: float
    below: float
    above: float

    def text(self, columns):
        return f"{columns[self.j].name} {self.op} {columns[self.j].literal(self.edge)}"

    def holds(self, points, imposed=False):
        u = points[:, self.j]
        reads = COMPARE[self.op](u, self.edge)
        if imposed and self.op == "<":
            return reads & (u <= self.below)
        if imposed and self.op == ">":
            return reads & (u >= self.above)
        return reads


@dataclass(frozen=True)
class Total(Comparison):
    """The sum of two numbers against `edge`."""

    j: int
    k: int
    op: str
    edge: float

    def text(self, columns):
        total = f"{columns[self.j].formula} + {columns[self.k].formula}"
        return f"{total} {self.op} {number(self.edge)}"

    def holds(self, points, imposed=False):
        return COMPARE[self.op](points[:, self.j] + points[:, self.k], self.edge)


@dataclass(frozen=True)
class Level(Comparison):
    """A category against a level. An unseen or missing one differs from it, and has no order."""

    j: int
    op: str
    level: int

    def text(self, columns):
        return f"{columns[self.j].name} {self.op} {columns[self.j].literal(self.level)}"

    def holds(self, points, imposed=False):
        u = points[:, self.j]
        if self.op == "==":
            return u == self.level
        if self.op == "!=":
            return u != self.level
        return (u >= 0) & COMPARE[self.op](u, self.level)


@dataclass(frozen=True)
class Joined:
    """Conditions joined by "and" or "or". With no parts, "and" is true everywhere."""

    word: str
    parts: tuple

    def text(self, columns):
        return f" {self.word} ".join(f"({part.text(columns)})" for part in self.parts)

    def holds(self, points, imposed=False):
        truths = np.array([part.holds(points, imposed) for part in self.parts], dtype=bool)
        truths = truths.reshape(len(self.parts), len(points))
        return truths.all(axis=0) if self.word == "and" else truths.any(axis=0)

    def opposite(self):
        word = "or" if self.word == "and" else "and"
        return Joined(word, tuple(part.opposite() for part in self.parts))

    def comparisons(self):
        return [each for part in self.parts for each in part.comparisons()]


class Unequal(Joined):
    """`x != 3`, which is `x < 3 or x > 3`."""

    @classmethod
    def of(cls, limit):
        return cls("or", (replace(limit, op="<"), replace(limit, op=">")))

    def text(self, columns):
        return self.parts[0].text(columns).replace(" < ", " != ")


@dataclass(frozen=True)
class Not:
    """`not` goes down to the comparisons, so that of a missing number stays false."""

    part: object

    def text(self, columns):
        return f"not ({self.part.text(columns)})"

    def holds(self, points, imposed=False):
        return self.part.opposite().holds(points, imposed)

    def opposite(self):
        return self.part

    def comparisons(self):
        return self.part.opposite().comparisons()


EVERYWHERE = Joined("and", ())
