"""Upper bounds on how far a Hessian's lowest eigenvalue is below zero, on boxes.

That eigenvalue is a concave function of the matrix. So where the matrix is linear in x, it is
least at a corner of the box. The rest of the matrix lowers it by no more than the rest's norm.
"""

from itertools import product
from typing import cast

import numpy as np

from kblp._enforce import taylor
from kblp._enforce.bounds import Bounder
from kblp._enforce.taylor import Taylor
from kblp._rules.shapes import Curvature
from kblp._util.numerics import EPS, Array

_CORNER_AXES = 4  # along any further axes, the slope counts as part of the rest


class CurvatureBounder(Bounder):
    """Bounds a claim of joint convexity."""

    def _maximum(self, features: list[Taylor], limits: list[Taylor]) -> tuple[Array, Array, Array]:
        claim, size = cast(Curvature, self.claim), len(self.axes)
        mixtures = ([(claim.sign * cast(float, t.coefficient), t.axes)] for t in claim.terms)
        entries = [self._read(self.expansions[()], one, None, features) for one in mixtures]
        value = np.stack([entry.value for entry in entries], axis=-1)  # (ℓ, terms)
        slope = np.stack([entry.slope for entry in entries], axis=-1)  # (ℓ, k, terms)
        loose = np.stack([entry.bend + entry.error for entry in entries], axis=-1)
        loose[:, _CORNER_AXES:] += np.abs(slope[:, _CORNER_AXES:])
        corners = np.array(
            [*product(*([-1.0, 1.0] if k < _CORNER_AXES else [0.0] for k in range(size)))]
        )
        linear = value[:, None] + corners @ slope
        known = np.isfinite(linear).all(axis=(1, 2))
        lowest = np.linalg.eigvalsh(claim.matrices(np.where(known[:, None, None], linear, 0.0)))[
            ..., 0
        ]
        rest = claim.matrices(loose.sum(axis=1)).sum(axis=2).max(axis=1)
        rounding = (
            16
            * (size + len(entries))
            * EPS
            * sum(np.abs(e.value) + e.swing.sum(axis=1) for e in entries)
        )
        upper = np.where(known, rest + rounding - lowest.min(axis=1), np.inf)
        blame = loose.sum(axis=2)
        for limit in limits:  # a cut box's bound may come from outside the piece
            cut = (limit.span.high > 0)[:, None]
            blame = blame + cut * taylor.shared(np.abs(slope).sum(axis=(1, 2)), limit.swing)
        return upper, corners[lowest.argmin(axis=1)], np.nan_to_num(blame, nan=np.inf)
