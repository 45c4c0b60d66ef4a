"""What kblp knows of each column of X. Inside kblp, a table is an array of floats."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import numpy as np

from kblp._data.spelling import PLAIN_NUMBER, read_number
from kblp._data.zones import clock_time, moment_of
from kblp._util.errors import InputError
from kblp._util.wording import listed

UNSEEN = -1.0
"""The code of a level that the training rows did not have. A missing value is NaN."""
UNSEEN_LABEL = "(unseen level)"
BOOLEANS = ("False", "True")


@dataclass(frozen=True)
class Feature:
    """One column, and how it is coded.

    A category is its level's position, a date is days since 1970 UTC, and a duration is days.
    `zone` is the time zone in which the column's dates are read and written; None is UTC.
    An `identifier` had a level for nearly every row. It is left out, by coding every value as 0.
    A `numbered` category had numbers as its levels, and gives them back as such.
    A `standardized` column had mean 0 and deviation 1, as it does behind a scaler.
    """

    name: str
    levels: tuple[str, ...] | None = None
    ordered: bool = False
    date: bool = False
    zone: str | None = None
    duration: bool = False
    identifier: bool = False
    standardized: bool = field(default=False, compare=False)
    numbered: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        require_unicode(self.name, "the feature's name")
        for level in self.levels or ():
            require_unicode(level, f"in column {self.name!r}, the level")

    @property
    def is_number(self) -> bool:
        """Whether f can have a slope along it: it is a number, a date or a duration."""
        return self.levels is None and not self.identifier

    def decode(self, code: float) -> object:
        """Return a coded value as a table would hold it. A missing one is NaN, or else None."""
        if self.identifier:
            return None
        if self.levels is None and not (self.date or self.duration):
            return float(code)
        if math.isnan(code):
            return None
        if self.levels is None:
            return moment_of(code, self.zone) if self.date else timedelta(days=code)
        if round(code) == UNSEEN:
            return UNSEEN_LABEL
        level = self.levels[min(round(code), len(self.levels) - 1)]
        if self.numbered and PLAIN_NUMBER.fullmatch(level):
            return int(level) if level.removeprefix("-").isdecimal() else read_number(level)
        return level == BOOLEANS[1] if self.levels == BOOLEANS else level

    def spell(self, code: float) -> str:
        """Write a coded value as the user knows it."""
        if math.isnan(code):
            return "missing"
        if self.levels is not None and 0 <= round(code) < len(self.levels):
            return repr(self.levels[round(code)])
        if self.levels is not None and code == UNSEEN:
            return "unseen"
        if self.date:
            with suppress(OverflowError):  # beyond the year 9999
                return str(clock_time(code, self.zone)).removesuffix(" 00:00:00")
        return f"{code:.6g} days" if self.duration else f"{code:.6g}"


def plain_features(names: Iterable[str]) -> tuple[Feature, ...]:
    """Return features that are numbers."""
    return tuple(map(Feature, names))


def positions_of(chosen: Iterable[object], names: Sequence[str]) -> tuple[int, ...]:
    """Return the positions of features that are given by name or by position."""
    positions = []
    for feature in chosen:
        if isinstance(feature, str) and feature in names:
            positions.append(names.index(feature))
        elif isinstance(feature, int | np.integer) and 0 <= feature < len(names):
            positions.append(int(feature))
        else:
            raise InputError(f"there is no feature {feature!r}; choose from {listed(names)}")
    return tuple(positions)


def require_unicode(text: str, what: str) -> str:
    """Return the text, or refuse one that no file or picture could hold."""
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(
            f"{what} {text!r:.60} has a lone surrogate, which is no character. It was probably "
            "read in the wrong encoding; read it again in the right one, or rename it"
        ) from None
    return text


def decode_point(point: Iterable[float], features: Iterable[Feature]) -> dict[str, Any]:
    """Return a point in the user's terms: each feature's name, and its value or its level."""
    return {each.name: each.decode(code) for each, code in zip(features, point, strict=True)}


def spell_point(point: Iterable[float], features: Iterable[Feature]) -> str:
    """Write a point for a message, as (age=1, city='Oslo')."""
    used = ((f, x) for f, x in zip(features, point, strict=True) if not f.identifier)
    pairs = (f"{f.name}={f.spell(x)}" for f, x in used)
    return f"({', '.join(pairs)})"
