"""Match the names that users type with columns, whatever their letter case and spaces."""

import csv
import unicodedata
from collections.abc import Iterable, Sequence

from kblp._util.errors import InputError
from kblp._util.wording import listed


def tidy(name: str) -> str:
    """Remove surrounding and repeated spaces."""
    return " ".join(name.split())


def fold(name: str) -> str:
    """Return the form in which names are compared."""
    return unicodedata.normalize("NFC", tidy(name).casefold())


def find(name: str, known: Sequence[str], failure: str) -> str:
    """Return the known spelling of a name. `failure` leads the message if there is none."""
    for candidate in known:
        if fold(candidate) == fold(name):
            return candidate
    raise InputError(f"{failure} {name!r}; choose from {listed(known)}")


def items(lists: Iterable[str] | None) -> list[str]:
    """Split options such as A,B. Double quotes keep a comma inside an item."""
    rows = csv.reader(map(tidy, lists or ()), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item]
