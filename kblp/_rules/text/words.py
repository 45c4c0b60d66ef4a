"""What a word in a rule stands for: a level, a date, or nothing known."""

import difflib
import math
from collections.abc import Sequence
from datetime import datetime

from kblp._data.features import Feature
from kblp._data.spelling import read_number
from kblp._data.zones import days_of
from kblp._util.errors import InputError
from kblp._util.wording import listed

_COMPARED = 100  # characters of a word: the likeness of long ones takes quadratic time


def unknown(what: str, word: str, known: Sequence[str]) -> str:
    """Say that a word is none of the known ones, and which is nearest."""
    folded = {name.lower()[:_COMPARED]: name for name in known}
    nearest = difflib.get_close_matches(word.lower()[:_COMPARED], folded, 1, 0.0)
    hint = f"; the nearest is {folded[nearest[0]]!r} (of {listed(known)})" if nearest else ""
    return f"unknown {what} {word!r}{hint}"


def level_position(feature: Feature, written: str, quoted: bool, exactly: bool) -> int:
    """Return the position of a category's level. Only numbers, True and False need no quotes.

    Unless it must match `exactly`, a number may be spelt in another way.
    """
    levels = feature.levels or ()
    number = read_number(written.replace("_", ""))
    if not quoted and math.isnan(number) and written not in ("True", "False"):
        raise InputError(
            f"{feature.name!r} is a category, so this must be one of its levels, in quotes"
        )
    if written in levels:
        return levels.index(written)
    same = [k for k, level in enumerate(levels) if read_number(level) == number]
    if len(same) == 1 and not exactly:  # 4 for "4.0"
        return same[0]
    raise InputError(f"for {feature.name!r}, {unknown('level', written, levels)}")


def as_days(text: str, zone: str | None = None) -> float | None:
    """Return an ISO date or time in days since 1970 UTC; None if the text is not one.

    Text that states no offset is read in `zone`, which is a `Feature`'s.
    """
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return days_of(moment, zone)
