"""Find a family by its name, as an argument or a file gives it."""

from pkgutil import resolve_name
from typing import Any

from kblp._families import FAMILIES
from kblp._families.family import Family, Likelihood
from kblp._families.hinge import Hinge
from kblp._families.quantiles import Quantiles
from kblp._util.errors import InputError
from kblp._util.saved import decoded


def likelihood_named(name: object) -> Likelihood:
    """Return the family that an estimator's argument stands for."""
    if isinstance(name, Likelihood):
        return name
    if not isinstance(name, str) or name not in FAMILIES:
        raise InputError(f"family must be one of {list(FAMILIES)} or a Tweedie, not {name!r}")
    family: Likelihood = resolve_name(FAMILIES[name])()
    return family


def family_from(entry: dict[str, Any]) -> Family:
    """Rebuild a family from its `name` and its fields."""
    unlisted: dict[Any, type[Family]] = {kind.name: kind for kind in (Family, Hinge, Quantiles)}
    name = str(entry.get("name"))
    return decoded(entry, unlisted.get(name) or type(likelihood_named(name)))
