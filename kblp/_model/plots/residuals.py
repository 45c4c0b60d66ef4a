"""What the fit leaves over."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from kblp._model.plots.labels import set_plain
from kblp._model.plots.marks import BLUE, draw_dots, draw_pools, jittered, trimmed_range
from kblp._model.plots.pools import Pools
from kblp._model.plots.scales import label_axis
from kblp._model.plots.scene import Scene
from kblp._util.numerics import Array

_OFF_PANEL = 0.001  # of the rows' weight, at each edge
_MARGIN = 0.3  # of the range that the rest have


def draw_residuals(axes: Sequence[Axes], scene: Scene, against: Sequence[int | None]) -> None:
    """Draw y − f against features, or for None against f."""
    rows = scene.rows if scene.pooled else scene.data
    assert rows is not None
    fitted = scene.fitted if scene.pooled else scene.fitted_data
    residuals = rows.y - fitted
    for ax, j in zip(axes, against, strict=True):
        if j is None:
            set_plain(ax.xaxis.label, f"fit of {scene.fit.subject}")
        else:
            label_axis(ax, scene, j)
        if scene.pooled:
            x = fitted if j is None else scene.placed(j, rows.X[:, j])
            pools = Pools.along(rows, x, j is not None and bool(scene.levels(j)))
            draw_pools(ax, scene, pools, x, pools.means(residuals), "pooled residuals")
        else:
            x = fitted if j is None else jittered(scene, j, rows.X)
            draw_dots(ax, scene, x, residuals, rows.weights, "residuals")
            if np.ptp(rows.weights):  # a row of next to no weight may miss by any amount
                _frame(ax, residuals, rows.weights)
        ax.axhline(0, color=BLUE, lw=1, zorder=4)
        set_plain(ax.yaxis.label, f"{scene.fit.subject} − fit")


def _frame(ax: Axes, residuals: Array, weights: Array) -> None:
    """Narrow the vertical axis to the residuals that have nearly all the weight."""
    low, high = trimmed_range(residuals, weights, _OFF_PANEL)
    if low < high:
        margin = _MARGIN * (high - low)
        ax.set_ylim(*np.clip((low - margin, high + margin), *ax.get_ylim()))
