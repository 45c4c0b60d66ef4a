"""How a fit changes a feature's layout: its scale, its breaks and its knots."""

from dataclasses import replace

import numpy as np

from kblp._tuning.gam.breaks import best_break
from kblp._tuning.gam.free_fit import FreeFit
from kblp._tuning.gam.layouts import Layout, Numbers, fewest_knots
from kblp._tuning.gam.warps import best_warp

KNOTS_PER_MODE = 1.6
CLEAR = 30.0  # a curve's variance over its noise, below which it shows no break and no scale
BREAK_GAIN = 6.0  # chance alone gives about 4, at the best of several hundred places
WARP_GAIN = 3.5  # the log marginal likelihood by which another scale must beat the present one
BREAK_MODES = 24  # of a curve, which a break must improve on


def adapted(layout: Layout, j: int, fit: FreeFit) -> Layout:
    """Give feature j a better scale or a break, and enough knots for the modes that matter."""
    if not isinstance(layout, Numbers) or (j,) not in fit.columns:
        return layout
    signals = np.exp(fit.prior.table((j,))) * fit.information
    if signals.max() > CLEAR:
        layout = _reshaped(layout, j, fit)
    matter = np.count_nonzero(signals * fit.sample.multiple > 0.5)
    count = int(np.clip(KNOTS_PER_MODE * matter + 4, fewest_knots(fit.prior.width), layout.most))
    return layout if 0.7 < count / layout.count < 1.4 else replace(layout, count=count)


def _reshaped(layout: Numbers, j: int, fit: FreeFit) -> Numbers:
    """Change the scale or add a break, whichever gains more: both answer a sudden change."""
    _, gradient, _, curvature = fit.costs
    variances = np.exp(fit.prior.table((j,)))
    best = np.argsort(-variances, kind="stable")[:BREAK_MODES]
    curve = layout.modes.values[best] * np.sqrt(variances[best, None])
    counts = fit.sample.counts
    rows = fit.sample.loss.by_row(fit.costs)  # a row is one witness, however many outputs it has
    own = slice(len(counts))
    gain, found = best_break(layout.x[own], rows.gradient, rows.information, curve[:, own], counts)
    if not layout.breaks:
        warp_gain, warp = best_warp(layout, gradient - curvature * fit.values_of((j,)), curvature)
        if warp_gain > max(WARP_GAIN, gain - BREAK_GAIN):
            return replace(layout, warp=warp)
    if found and gain > BREAK_GAIN:
        return replace(layout, breaks=(*layout.breaks, found))
    return layout
