"""The pictures that the examples share."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from kblp._data.mesh import Grid
from kblp._model.model import Model
from kblp._util.numerics import Array, Mask, or_one

Functions = dict[str, Callable[[Array], Any]]
"""What each panel shows, by its title."""

_LIGHT = np.array([-0.2, -0.7, 0.68])  # from above and the left of the viewer; of length 1
_CLASS_POINTS = 300


def panels(titles: Collection[str], **options: Any) -> tuple[Figure, Any]:
    """Return a figure with one titled panel after another. The options are `Figure.subplots`'s."""
    figure = Figure(figsize=(12, 4.4), layout="constrained")
    axes = figure.subplots(1, len(titles), **options)
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(title)
    return figure, axes


def lattice(box: ArrayLike, n: int = 61) -> Array:
    """Return a grid on a box of two features; shape (n, n, 2)."""
    return Grid(box, n).points().reshape(n, n, 2)


def surfaces(
    functions: Functions,
    grid: Array,
    data: tuple[Array, Array] | None = None,
) -> Figure:
    """Draw the truth and then its fits over a grid (m, n, 2), on one scale."""
    figure, axes = panels(functions, subplot_kw={"projection": "3d", "computed_zorder": False})
    heights = np.array([_over(grid, f) for f in functions.values()])
    scale = Normalize(heights[0].min(), heights[0].max())
    for ax, z in zip(axes, heights, strict=True):
        colors = colormaps["viridis"](scale((z[1:, 1:] + z[:-1, :-1]) / 2))
        colors[..., :3] *= _brightness(np.dstack([grid / np.ptp(grid), z / np.ptp(heights)]))
        ax.plot_surface(
            *grid.transpose(2, 0, 1),
            z,
            facecolors=colors,
            shade=False,
            rstride=1,
            cstride=1,
            lw=0.5,
        )
        ax.set(xlabel="x1", ylabel="x2", zlim=(heights.min(), heights.max()))
        ax.set_box_aspect(None, zoom=0.95)
        ax.locator_params(nbins=5)
        ax.view_init(elev=27, azim=-58)
        if data is not None and ax is not axes[0]:
            ax.plot(*data[0].T, data[1], "o", color="white", markeredgecolor="black", markersize=4)
    return figure


def _over(grid: Array, function: Callable[[Array], Any]) -> Any:
    return function(grid.reshape(-1, 2)).reshape(grid.shape[:2])


def _brightness(surface: Array) -> Array:
    """Light the faces of a surface (m, n, 3). Matplotlib's own shading is too dark to read."""
    normals = np.cross(surface[1:, 1:] - surface[:-1, :-1], surface[:-1, 1:] - surface[1:, :-1])
    facing = normals @ _LIGHT / or_one(np.linalg.norm(normals, axis=2))
    return np.asarray(0.72 + 0.28 * facing[..., None])


def classes(
    classifiers: Functions,
    box: Sequence[tuple[float, float]],
    data: tuple[Array, Mask],
    test: tuple[Array, Mask] | None = None,
) -> Figure:
    """Draw each classifier's two regions, with the data in large dots and a test set in small."""
    figure, axes = panels(classifiers)
    grid = lattice(box, _CLASS_POINTS)
    for ax, classify in zip(axes, classifiers.values(), strict=True):
        ax.contourf(
            *grid.transpose(2, 0, 1),
            _over(grid, classify),
            [-0.5, 0.5, 1.5],
            colors=["#fdebd8", "#b9d5ec"],
        )
        for dots, size, edge in ((test, 2, "none"), (data, 30, "black")):
            if dots is not None:
                ax.scatter(*dots[0].T, size, np.where(dots[1], "#0b5394", "#e67e22"), ec=edge)
        ax.set(xlabel="x1", ylabel="x2", xlim=box[0], ylim=box[1], aspect="equal")
    return figure


def curves(models: Mapping[str, Model]) -> Figure:
    """Draw models of one feature side by side, on one scale."""
    figure, axes = panels(models, sharex=True, sharey=True)
    for ax, model in zip(axes, models.values(), strict=True):
        model.plot(ax)
    return figure
