"""What kblp knows of each column of X. Inside kblp, a table is an array of floats."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from kblp._util.zones import clock_time

UNSEEN = -1.0
"""The code of a level that the training rows did not have. A missing value is NaN."""


@dataclass(frozen=True)
class Feature:
    """One column, and how it is coded.

    A category is its level's position, a date is days since 1970 UTC, and a duration is days.
    `zone` is the time zone in which the column's dates are read and written; None is UTC.
    """

    name: str
    levels: tuple[str, ...] | None = None
    ordered: bool = False
    date: bool = False
    zone: str | None = None
    duration: bool = False

    def spell(self, code: float) -> str:
        """Write a coded value as the user knows it."""
        if math.isnan(code):
            return "missing"
        if self.levels is not None and 0 <= round(code) < len(self.levels):
            return repr(self.levels[round(code)])
        if self.date:
            with suppress(OverflowError):  # beyond the year 9999
                return str(clock_time(code, self.zone)).removesuffix(" 00:00:00")
        return f"{code:.6g}"


def spell_point(point: Iterable[float], features: Iterable[Feature]) -> str:
    """Write a point for a message, as (age=1, city='Oslo')."""
    pairs = (f"{f.name}={f.spell(x)}" for f, x in zip(features, point, strict=True))
    return f"({', '.join(pairs)})"
