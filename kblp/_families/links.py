"""Links, which map a mean that must stay in a range to a scale on which f is free."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit

from kblp._util.numerics import Array


@dataclass(frozen=True)
class Link:
    """An increasing map from the means between `low` and `high` to all numbers.

    `slopes` gives the inverse's first and second derivatives, as functions of the mean.
    """

    name: str
    low: float
    high: float
    forward: Callable[..., Array] = field(compare=False, repr=False)
    inverse: Callable[..., Array] = field(compare=False, repr=False)
    slopes: Callable[[Array], tuple[Array, Array]] = field(compare=False, repr=False)

    def steepest(self, low: float, high: float) -> float:
        """Return the largest slope of the inverse between two places on the link's scale."""
        places = np.array([low, min(max(0.0, low), high), high])  # the logit's is steepest at 0
        with np.errstate(over="ignore"):
            return float(self.slopes(self.inverse(places))[0].max())

    def __reduce__(self) -> str:
        return self.name.upper()  # so that `link is IDENTITY` survives a pickle


IDENTITY = Link(
    "identity", -math.inf, math.inf, np.asarray, np.asarray, lambda m: (np.ones_like(m), 0 * m)
)
LOGIT = Link("logit", 0.0, 1.0, logit, expit, lambda m: (m * (1 - m), m * (1 - m) * (1 - 2 * m)))
LOG = Link("log", 0.0, math.inf, np.log, np.exp, lambda m: (m, m))
LINKS = {link.name: link for link in (IDENTITY, LOGIT, LOG)}
