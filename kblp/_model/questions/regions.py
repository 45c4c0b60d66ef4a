"""Where a question is asked: a new rule's box, and the candidates for an optimum."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from kblp._model.fit import Fit
from kblp._rules.binding import box_of
from kblp._rules.regions.splitting import alternatives, pieces_of, unknown_levels
from kblp._rules.statement import Claim, Statement
from kblp._rules.text.condition import Comparison, Condition, all_of
from kblp._rules.text.edges import with_open_edges
from kblp._rules.text.expression import RuleText, leaf
from kblp._rules.text.parser import parse_condition
from kblp._util.errors import InputError

Where: TypeAlias = str | Sequence[str] | None


def in_domain(fit: Fit, statement: Statement) -> Statement:
    """Give a new statement its box: the domain, widened to the limits that its condition names."""
    _require_far_ends(fit, statement)
    statement = with_open_edges(statement)
    box = box_of(statement, fit.domain, np.zeros(len(fit.domain), dtype=bool))
    return statement.on(fit.domain, box)


def candidates(fit: Fit, claim: Claim, where: Where) -> Statement:
    """Return a claim about the points of the domain that meet some conditions, and lack nothing."""
    texts = [] if where is None else where if isinstance(where, list | tuple) else [where]
    conditions = [_known_levels_only(fit, text) for text in texts]
    name = " and ".join(map(str, texts)) or "the domain"
    everything = frozenset(range(len(fit.features)))
    statement = Statement(name, (claim,), box=fit.domain, confined=everything)
    if not conditions:
        return statement
    condition = all_of(conditions)
    statement = with_open_edges(replace(statement, where=condition))
    pieces = pieces_of(statement.where, fit.domain)
    if not pieces:
        ranges = [_range(fit, k) for k in sorted(condition.features) if fit.features[k].is_number]
        advice = f", which has {', '.join(ranges)}; fit with a wider one" if ranges else ""
        raise InputError(f"the region of {name!r} is empty in the domain{advice}")
    for curved in (each.g for piece in pieces for each in piece.nonlinear_equalities):
        raise curved.source.error(
            curved.span,
            "an equality must be linear; write this one as a narrow band, with <= and >=",
        )
    return statement


def _known_levels_only(fit: Fit, text: object) -> Condition:
    """Read a condition, in which `!=` is not met by an unseen level."""
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"where must be a condition as text, such as 'x1 <= 2', not {text!r}")
    source = RuleText(text, fit.features)
    condition = parse_condition(source)
    levels = (leaf("feature", (0, len(text)), k, source) for k in unknown_levels(condition))
    zero = leaf("number", (0, len(text)), 0.0, source)
    return all_of([condition, Condition(tuple(Comparison(zero.then("-", x)) for x in levels))])


def _require_far_ends(fit: Fit, statement: Statement) -> None:
    """Refuse a region that starts beyond the domain and has no end. Only its start has a box."""
    if not isinstance(statement.where, Condition) or statement.mesh is not None:
        return
    for way in alternatives(statement.where, np.tile([-np.inf, np.inf], (len(fit.domain), 1))):
        for k, ((start, end), (low, high)) in enumerate(zip(way.box, fit.domain, strict=True)):
            endless = (start >= high and end == np.inf) or (end <= low and start == -np.inf)
            if endless and fit.features[k].is_number:
                name = fit.features[k].name
                raise InputError(
                    f"the region of {statement.name!r} lies beyond the domain, which has "
                    f"{_range(fit, k)}, and it has no far end. Give {name} both of its limits"
                )


def _range(fit: Fit, k: int) -> str:
    feature = fit.features[k]
    low, high = map(feature.spell, fit.domain[k])
    return f"{feature.name} from {low} to {high}"
