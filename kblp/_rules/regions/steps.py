"""A slope along a category is the step between two levels, so its region must hold both."""

from collections.abc import Sequence

import numpy as np

from kblp._rules.regions.splitting import alternatives
from kblp._rules.statement import Claim
from kblp._rules.text.condition import Condition
from kblp._rules.text.expression import RuleText


def require_steps(source: RuleText, where: Condition | None, claims: Sequence[Claim]) -> None:
    """Refuse a slope along a category where the condition singles out one of its levels."""
    if where is None or source.saved:
        return
    features = source.features or ()
    along = {
        k for claim in claims for term in claim.terms for k in term.axes if k not in term.moves
    }
    for k in sorted(k for k in along & where.features if features[k].levels is not None):
        everything = np.tile([-np.inf, np.inf], (len(features), 1))
        if any(way.box[k, 0] >= way.box[k, 1] for way in alternatives(where, everything)):
            name = features[k].name
            raise source.error(
                next(c.g.span for c in where.comparisons() if k in c.g.features),
                f"a slope along {name!r} compares neighbouring levels, but this picks a level by "
                "itself; pick a range of levels, or compare two, as in "
                f"f({name}=...) >= f({name}=...)",
            )
