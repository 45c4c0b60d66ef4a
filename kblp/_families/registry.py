"""Find a family by its name, as an argument or a file gives it."""

import math
from dataclasses import fields
from pkgutil import resolve_name
from typing import Any

from kblp._data.spelling import read_number
from kblp._families import FAMILIES
from kblp._families.family import Family, Likelihood
from kblp._families.hinge import Hinge
from kblp._families.quantiles import Quantiles
from kblp._util.errors import InputError
from kblp._util.saved import decoded


def likelihood_named(name: object) -> Likelihood:
    """Return the family that an estimator's argument stands for, or its `spelling`."""
    if isinstance(name, Likelihood):
        return name
    stem, colon, parameter = name.partition(":") if isinstance(name, str) else ("", "", "")
    if stem not in FAMILIES:
        raise InputError(f"family must be one of {list(FAMILIES)} or a Tweedie, not {name!r}")
    kind = resolve_name(FAMILIES[stem])
    if colon and (not fields(kind) or math.isnan(read_number(parameter))):
        raise InputError(f"family {name!r} is amiss: only a power may follow, as in 'tweedie:1.5'")
    family: Likelihood = kind(read_number(parameter)) if colon else kind()
    return family


def family_from(entry: dict[str, Any]) -> Family:
    """Rebuild a family from its `name` and its fields."""
    unlisted: dict[Any, type[Family]] = {kind.name: kind for kind in (Family, Hinge, Quantiles)}
    name = str(entry.get("name"))
    return decoded(entry, unlisted.get(name) or type(likelihood_named(name)))
