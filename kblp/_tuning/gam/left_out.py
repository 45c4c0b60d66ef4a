"""Columns of which no spline is a function: identifiers, copies, and categories of many levels.

Nothing that needs a spline may name one.
"""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from kblp._data.features import Feature
from kblp._rules.callables import Knowledge
from kblp._rules.clipping import bound_of
from kblp._rules.rule import Rule
from kblp._rules.statement import Claim, Statement
from kblp._rules.text.expression import RuleText
from kblp._rules.text.syntax import tokenize
from kblp._tuning.gam.layouts import MAX_DENSE_LEVELS, has_many_levels
from kblp._util.errors import InputError

_IDENTIFIES = "is left out, since it has a level for nearly every row"
_LARGE = f"has over {MAX_DENSE_LEVELS} levels, so that only cell effects can take it"


def notes_on(
    features: Sequence[Feature], copies: Iterable[int], hindrance: Statement | None
) -> Iterator[str]:
    """Say which columns were left out, and which rule kept the flexible terms out."""
    for name in (feature.name for feature in features if feature.identifier):
        yield f"column {name!r} {_IDENTIFIES}. If it spells numbers or dates, convert it"
    for j in sorted(copies):
        yield f"column {features[j].name!r} is left out, since it only repeats another"
    if hindrance:
        yield f"no cell effects or kernel were tried, as {_unprovable(hindrance)}"


def warn_of_large_left_out(large: Sequence[Feature], reader: Statement | None) -> None:
    """Warn if a rule has switched off the effects of some categories with many levels."""
    if reader is None:
        return
    for feature in large:
        warnings.warn(
            f"column {feature.name!r} is left out. It {_LARGE}, and {_unprovable(reader)}. To keep "
            "it, merge its rare levels or drop that rule.",
            stacklevel=6,
        )


def refuse_rules_without_splines(
    knowledge: Sequence[Knowledge | Rule], features: Sequence[Feature]
) -> None:
    """Refuse a rule that names a column with no splines."""
    reasons = {feature.name: _reason(feature) for feature in features if _reason(feature)}
    for item in knowledge:
        for name in _names_in(item, features).intersection(reasons):
            raise InputError(
                f"{item!r:.200} names column {name!r}, which {reasons[name]}. Drop the rule, or "
                "give the column fewer levels or the type of a number"
            )


def refuse_terms_without_splines(
    terms: Iterable[Sequence[int]], features: Sequence[Feature]
) -> None:
    """Refuse an interaction with a column that has no splines."""
    for feature in (features[j] for term in terms for j in term):
        if _reason(feature):
            raise InputError(
                f"interactions names column {feature.name!r}, which {_reason(feature)}"
            )


def _unprovable(reader: Statement) -> str:
    """Say why a rule switches terms off. A plain bound does so only if f cannot be cut off."""
    bounds = reader.guaranteed and reader.where is None and all(map(_is_inequality, reader.claims))
    why = ", since cutting f off there would break another rule" if bounds else ""
    return f"{reader.name!r} could not be proved beside those{why}"


def _is_inequality(claim: Claim) -> bool:
    return bound_of(claim) is not None and claim.sense != "=="


def _reason(feature: Feature) -> str:
    """Say why a column can have no splines, if it cannot."""
    return _IDENTIFIES if feature.identifier else _LARGE if has_many_levels(feature) else ""


def _names_in(item: Knowledge | Rule, features: Sequence[Feature]) -> set[str]:
    """Return the names that a statement uses. It is not bound, as its levels are not known."""
    if isinstance(item, Knowledge):
        along = item.derivative if isinstance(item.derivative, list | tuple) else [item.derivative]
        return {f.name for j, f in enumerate(features) if j in along or f.name in along}
    tokens = tokenize(RuleText(str(item)))
    called = {token for token, after in pairwise(tokens) if after.operator == "("}
    return {token.text for token in set(tokens) - called if token.kind in ("name", "quoted")}
