"""Choose a feature's scale from its curve, which may be steep in one place and calm elsewhere."""

import numpy as np
from scipy import linalg

from kblp._components.spline.axis import sites
from kblp._tuning.gam.knots import Warp, positions
from kblp._tuning.gam.layouts import Numbers
from kblp._tuning.gam.modes import matern
from kblp._util.numerics import Array

FEWEST_VALUES = 6
ENDS = (1 / 3, 1 / 10, 1 / 40, 1 / 200)  # widths tried at each end, as shares of the range
INNER = (1 / 5, 1 / 20)  # and at each quartile
POWERS = np.array([0.35, 0.5, 0.67, 0.83, 1.0, 1.2])[:, None, None]  # of the modes' variances
SIZES = np.exp(np.arange(0.0, 30, 1.5))[:, None]  # of the first mode's variance over its noise


def best_warp(layout: Numbers, gradient: Array, curvature: Array) -> tuple[float, Warp | None]:
    """Return how much log marginal likelihood a lone curve gains on the best scale, and that scale.

    `gradient` and `curvature` are those of the rows' costs without that curve.
    """
    present = ~np.isnan(layout.x)
    x, gradient, curvature = (each[present] for each in (layout.x, gradient, curvature))
    axis = layout.modes.axis
    if len(np.unique(x)) < FEWEST_VALUES:
        return 0.0, layout.warp
    places = sites(axis.knots)
    values = axis.values(x)[:, : len(places)]
    means = curvature @ values / curvature.sum()
    gram = values.T @ (values * curvature[:, None])
    sizes, vectors = linalg.eigh(gram - curvature.sum() * np.outer(means, means))
    seen = sizes > 1e-9 * sizes[-1]
    root = vectors[:, seen] * np.sqrt(sizes[seen])
    scores = (gradient @ values - gradient.sum() * means) @ root / sizes[seen]

    def log_marginal_likelihood(warp: Warp | None) -> float:
        variances, modes = np.linalg.eigh(root.T @ matern(positions(places, warp)) @ root)
        signals = SIZES * np.maximum(variances / variances[-1], 1e-16) ** POWERS
        gains = (scores @ modes) ** 2 * signals / (1 + signals) - np.log1p(signals)
        return float(gains.sum(axis=2).max() / 2)

    low, *quartiles, high = np.quantile(x, np.linspace(0, 1, 5))
    warps = [None, *(Warp(end, (high - low) * share) for end in (low, high) for share in ENDS)]
    warps += [Warp(centre, (high - low) * share) for centre in quartiles for share in INNER]
    found = [log_marginal_likelihood(warp) for warp in warps]
    return max(found) - log_marginal_likelihood(layout.warp), warps[np.argmax(found)]
