"""Upper bounds on how far a Hessian's lowest eigenvalue is below zero, on boxes.

That eigenvalue is a concave function of the matrix. So where the matrix is linear in x, it is
least at a corner of the box. The rest of the matrix lowers it by no more than the rest's norm.
"""

from itertools import product
from typing import cast

import numpy as np

from kblp._enforce.bounds import Bounder, Bounds, edge_looseness
from kblp._rules.shapes import Curvature
from kblp._util.numerics import EPS
from kblp._util.taylor import Taylor

FEW_AXES = 4
"""Up to this many axes, work that doubles with each axis can be afforded."""


class CurvatureBounder(Bounder):
    """Bounds a claim of joint convexity."""

    def _maximum(self, features: list[Taylor], constraints: list[Taylor]) -> Bounds:
        claim = cast(Curvature, self.claim)
        size = len(self.free)
        entries = [
            self._model(term, [(claim.sign * cast(float, term.coefficient), term.axes)], features)
            for term in claim.terms
        ]
        value = np.dstack([entry.value[:, None] for entry in entries])  # (ℓ, 1, terms)
        gradient = np.dstack([entry.gradient for entry in entries])  # (ℓ, k, terms)
        loose = np.dstack([entry.quadratic_size + entry.error for entry in entries])
        loose[:, FEW_AXES:] += np.abs(gradient[:, FEW_AXES:])  # these axes get no corners
        corners = np.array(
            [*product(*([-1.0, 1.0] if k < FEW_AXES else [0.0] for k in range(size)))]
        )
        linear = value + corners @ gradient
        known = np.isfinite(linear).all(axis=(1, 2))
        linear[~known] = 0.0
        lowest = np.linalg.eigvalsh(claim.matrices(linear))[..., 0]
        rest = claim.matrices(loose.sum(axis=1)).sum(axis=2).max(axis=1)
        rounding = 16 * (size + len(entries)) * EPS * sum(entry.size for entry in entries)
        upper = np.where(known, rest + rounding - lowest.min(axis=1), np.inf)
        looseness = edge_looseness(
            loose.sum(axis=2), np.abs(gradient).sum(axis=(1, 2)), constraints
        )
        return Bounds(upper, corners[lowest.argmin(axis=1)], looseness)
