"""What kblp knows of each column of X. Inside kblp, a table is an array of floats."""

import datetime
import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

UNSEEN = -1.0
"""The code of a level that the training rows did not have. A missing value is NaN."""


@dataclass(frozen=True)
class Feature:
    """One column. A category is coded by its level's position, and a date in days since 1970."""

    name: str
    levels: tuple[str, ...] | None = None
    ordered: bool = False
    date: bool = False

    def spell(self, code: float) -> str:
        """Write a coded value as the user knows it."""
        if math.isnan(code):
            return "missing"
        if self.levels is not None and 0 <= round(code) < len(self.levels):
            return repr(self.levels[round(code)])
        if self.date:
            with suppress(OverflowError):  # beyond the year 9999
                moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(
                    seconds=round(code * 86400)
                )
                return str(moment).removesuffix(" 00:00:00")
        return f"{code:.6g}"


def spell_point(point: Iterable[float], features: Iterable[Feature]) -> str:
    """Write a point for a message, as (age=1, city='Oslo')."""
    pairs = (f"{f.name}={f.spell(x)}" for f, x in zip(features, point, strict=True))
    return f"({', '.join(pairs)})"
