"""The units and the link of y. The judge's values are of order 1, and on the link's scale."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from benchmarks.campaign.draws import number

EPS = np.finfo(float).eps
TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Target:
    """link(f) is offset + unit·value. Under a link the unit is 1."""

    link: str = "identity"
    offset: float = 0.0
    unit: float = 1.0

    @property
    def name(self):
        """What a rule calls the function in a claim that cannot pass through the link."""
        return "f" if self.link == "identity" else "link(f)"

    def literal(self, value):
        return number(self.offset + self.unit * value)

    def mean(self, values):
        linked = self.offset + self.unit * values
        return {"identity": np.positive, "logit": expit, "log": np.exp}[self.link](linked)

    def values(self, means):
        """Return the values that predictions stand for, and how far their last digit moves them."""
        if self.link == "logit":
            means = means.clip(TINY, 1 - EPS)
            linked = logit(means)
            blur = np.where(means < 1 - EPS, EPS / (1 - means), np.inf)  # at 1 the value is lost
        elif self.link == "log":
            linked, blur = np.log(means.clip(TINY)), EPS
        else:
            linked, blur = means, 0.0
        if self.link != "identity":  # a mean that underflows has lost its value
            blur = np.where(means <= TINY, np.inf, blur)
        return (linked - self.offset) / self.unit, (blur + EPS * abs(linked)) / self.unit
