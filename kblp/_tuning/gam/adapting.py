"""A feature's first layout, and how a fit changes it: its scale, its breaks and its knots."""

from dataclasses import replace

import numpy as np

from kblp._data.features import Feature
from kblp._tuning.gam.breaks import best_break
from kblp._tuning.gam.layouts import Layout, Levels, Numbers
from kblp._tuning.gam.needs import Needs
from kblp._tuning.gam.trial import Trial
from kblp._tuning.gam.warps import best_warp
from kblp._util.numerics import Array

MAX_KNOTS, ROWS_PER_KNOT = 128, 30
SHAPED_KNOTS = 40  # a monotone or convex curve cannot wiggle, and each knot adds to its proof
KNOTS_PER_MODE = 1.6
CLEAR = 30.0  # a curve's variance over its noise, below which it shows no break and no scale
BREAK_GAIN = 6.0  # chance alone gives about 4, at the best of several hundred places
WARP_GAIN = 3.5  # the log evidence by which another scale must beat the present one
OUTLIER = 4.0  # standard deviations: no row may argue for a break more strongly
BREAK_MODES = 24  # of a curve, which a break must improve on


def first_layout(feature: Feature, x: Array, needs: Needs, j: int, width: int) -> Layout:
    """Lay out feature j before any fit, in a table of which `width` features vary."""
    if feature.levels is not None:
        levels = len(feature.levels)
        return Levels(x, levels, np.linspace(0, 1, levels) if feature.ordered else None)
    shaped = j in needs.shaped
    most = min(SHAPED_KNOTS if shaped else MAX_KNOTS, 24 + len(x) // ROWS_PER_KNOT)
    count = np.clip(min(2 * len(x) ** 0.38, 400 / width), _fewest(width), SHAPED_KNOTS)
    return replace(Numbers.of(x, needs.edges[j], int(count), most), fixed=needs.knots.get(j))


def adapted(layout: Layout, j: int, trial: Trial) -> Layout:
    """Give feature j a better scale or a break, and enough knots for the modes that matter."""
    if not isinstance(layout, Numbers) or (j,) not in trial.columns:
        return layout
    signals = np.exp(trial.prior.table((j,))) * trial.costs.information.sum()
    if signals.max() > CLEAR:
        layout = _reshaped(layout, j, trial)
    matter = np.count_nonzero(signals * trial.sample.multiple > 0.5)
    count = int(np.clip(KNOTS_PER_MODE * matter + 4, _fewest(trial.prior.width), layout.most))
    return layout if 0.7 < count / layout.count < 1.4 else replace(layout, count=count)


def _reshaped(layout: Numbers, j: int, trial: Trial) -> Numbers:
    """Change the scale or add a break, whichever gains more: both answer a sudden change."""
    pull, curvature = trial.costs.pull, trial.costs.information
    if trial.sample.family.quadratic:
        pull = np.clip(pull, -OUTLIER * np.sqrt(curvature), OUTLIER * np.sqrt(curvature))
    variances = np.exp(trial.prior.table((j,)))
    best = np.argsort(-variances, kind="stable")[:BREAK_MODES]
    curve = layout.modes.values[best] * np.sqrt(variances[best, None])
    gain, found = best_break(layout.x, pull, curvature, curve)
    if not layout.breaks:
        warp_gain, warp = best_warp(layout, pull + curvature * trial.curve(j), curvature)
        if warp_gain > max(WARP_GAIN, gain - BREAK_GAIN):
            return replace(layout, warp=warp)
    if found and gain > BREAK_GAIN:
        return replace(layout, breaks=(*layout.breaks, found))
    return layout


def _fewest(width: int) -> int:
    """Return how many knots even a straight curve keeps, so that rules can bend it."""
    return int(np.clip(60 / width, 10, 24))
