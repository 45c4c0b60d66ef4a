"""What the fit leaves over."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from kblp._model.plots.labels import set_plain
from kblp._model.plots.marks import BLUE, draw_dots, jittered, label_axis
from kblp._model.plots.scene import Scene


def draw_residuals(axes: Sequence[Axes], scene: Scene, against: Sequence[int | None]) -> None:
    """Draw y − f against features, or for None against f."""
    rows = scene.data
    assert rows is not None
    fitted = scene.predict(rows.X)
    for ax, j in zip(axes, against, strict=True):
        if j is None:
            x = fitted
            set_plain(ax.xaxis.label, f"fit of {scene.fit.target_name}")
        else:
            x = jittered(scene, j, rows.X)
            label_axis(ax, scene, j)
        draw_dots(ax, scene, x, rows.y - fitted, rows.weights, "residuals")
        ax.axhline(0, color=BLUE, lw=1, zorder=4)
        set_plain(ax.yaxis.label, f"{scene.fit.target_name} − fit")
