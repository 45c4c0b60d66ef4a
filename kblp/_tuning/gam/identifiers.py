"""Columns that identify rows. A fit leaves them out, so nothing may depend on one."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from kblp._data.features import Feature
from kblp._rules.callables import Knowledge
from kblp._rules.rule import Rule
from kblp._rules.text.expression import Source
from kblp._rules.text.syntax import tokenize
from kblp._util.errors import InputError

_REASON = "is left out, since it has a level for nearly every row"


def notes_on(features: Sequence[Feature]) -> Iterator[str]:
    """Say which columns were left out."""
    for feature in features:
        if feature.identifier:
            yield f"column {feature.name!r} {_REASON}. If it spells numbers or dates, convert it"


def refuse_rules_on_identifiers(
    knowledge: Sequence[Knowledge | Rule], features: Sequence[Feature]
) -> None:
    """Refuse a rule that names a column that is left out."""
    left_out = [feature.name for feature in features if feature.identifier]
    for item in knowledge:
        for name in _names_in(item, features).intersection(left_out):
            raise InputError(
                f"{item!r:.200} names column {name!r}, which {_REASON}. Drop the rule, or give "
                "the column fewer levels, an order or the type of a number"
            )


def _names_in(item: Knowledge | Rule, features: Sequence[Feature]) -> set[str]:
    """Return the names that a statement uses. It is not bound, as its levels are not known."""
    if isinstance(item, Knowledge):
        along = item.derivative if isinstance(item.derivative, list | tuple) else [item.derivative]
        return {f.name for j, f in enumerate(features) if j in along or f.name in along}
    tokens = tokenize(Source(str(item)))
    called = {token for token, after in pairwise(tokens) if after.operator == "("}
    return {token.text for token in set(tokens) - called if token.kind in ("name", "quoted")}


def refuse_terms_of_identifiers(
    terms: Iterable[Sequence[int]], features: Sequence[Feature]
) -> None:
    """Refuse an interaction with a column that is left out."""
    for feature in (features[j] for term in terms for j in term):
        if feature.identifier:
            raise InputError(f"interactions names column {feature.name!r}, which {_REASON}")
