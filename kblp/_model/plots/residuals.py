"""What the fit leaves over."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from kblp._model.plots.labels import Keys, set_plain
from kblp._model.plots.marks import BLUE, draw_dots, jittered, label_axis
from kblp._model.plots.scene import Scene


def draw_residuals(axes: Sequence[Axes], scene: Scene, against: Sequence[int | None]) -> Keys:
    """Draw y − f against features, or for None against f."""
    rows, target = scene.data, scene.fit.target_name
    assert rows is not None
    fitted = scene.predict(rows.X)
    keys: Keys = {}
    for ax, j in zip(axes, against, strict=True):
        x = fitted if j is None else jittered(scene, j, rows.X[:, j])
        keys |= draw_dots(ax, x, rows.y - fitted, rows.weights, "residuals", len(axes) == 1)
        ax.axhline(0, color=BLUE, lw=1, zorder=4)
        set_plain(ax.yaxis.label, f"{target} − fit")
        if j is None:
            set_plain(ax.xaxis.label, f"fit of {target}")
        else:
            label_axis(ax, scene, j)
    return keys
