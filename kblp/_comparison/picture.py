"""Draw a table from `compare`: times against mesh size, or side by side if the sizes are alike."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from kblp._model.plots.labels import Legend, add_legend
from kblp._util.errors import InputError
from kblp._util.wording import one_line
from kblp_backends import write_whole

_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
_INCHES = (7.5, 4.2)
_MARKS = {"optimal": "o", "time limit": "^", "inaccurate": "s"}  # any other has no time to draw
_LABEL = 24  # characters of a case's label
_SPREAD = 0.3  # of the space between two cases, over which the back ends are set side by side


def require_savable(path: str | os.PathLike[str]) -> None:
    """Refuse a name that would fail only after all the solves."""
    if not isinstance(path, str | os.PathLike) or Path(path).suffix.lower() not in _FORMATS:
        raise InputError(f"plot must be a file that ends in {', '.join(_FORMATS)}, not {path!r}")
    if not Path(path).resolve().parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {Path(path).parent}")


def save(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write the picture whole or not at all."""
    with write_whole(path) as file:
        figure_of(table).savefig(file, format=Path(path).suffix.lower()[1:])


def figure_of(table: pd.DataFrame) -> Figure:
    """Return the picture, with its legend."""
    figure = Figure(figsize=_INCHES, layout="constrained")
    add_legend(figure, draw(figure.subplots(), table), loc="outside right center")
    return figure


def draw(axes: Axes, table: pd.DataFrame) -> Legend:
    """Draw a line for each back end, and return the keys for a legend."""
    cases = table.drop_duplicates("case")
    by_size = len(cases) > 1 and cases.points.is_unique and cases.points.min() > 0
    places = pd.factorize(table.case)[0].astype(float)
    backends = table.backend.unique()
    keys: Legend = {}
    for k, backend in enumerate(backends):
        beside = _SPREAD * (k - (len(backends) - 1) / 2) / len(backends)
        own = table.backend == backend
        # Time-outs would all fall on one spot, so they too are set side by side.
        sizes = table.points * np.exp(beside * (table.status == "time limit"))
        rows = table.assign(x=sizes if by_size else places + beside)
        rows = rows[own & rows.status.isin(_MARKS)].sort_values("x")
        colour = f"C{k}"
        if by_size:
            axes.plot(rows.x, rows.seconds, ":", color=colour)
            axes.plot(rows.x, rows.seconds.where(rows.status != "time limit"), color=colour)
        for status, alike in rows.groupby("status"):
            axes.plot(alike.x, alike.seconds, **_style(str(status), colour))
        failures = own.sum() - len(rows)
        label = f"{backend} (no answer to {failures} of {own.sum()})" if failures else backend
        keys[backend] = Line2D([], [], color=colour, marker="o"), label
    for status in ("time limit", "inaccurate"):
        if (table.status == status).any():
            keys[status, None] = Line2D([], [], **_style(status, "black")), status

    axes.set(ylabel="seconds")
    times = table.seconds[table.status.isin(_MARKS)]
    if len(times):
        axes.set_yscale("log")
        axes.set_ylim(times.min() / 2, times.max() * 2)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    axes.grid(alpha=0.3)
    if by_size:
        axes.set(xlabel="mesh points", xscale="log")
        axes.set_xticks(cases.points, [f"{points:,}" for points in cases.points])
        axes.minorticks_off()
    else:
        labels = [one_line(str(case), _LABEL) for case in cases.case]
        axes.set_xticks(np.arange(len(cases)), labels, parse_math=False, usetex=False)
        axes.set_xlim(-0.5, len(cases) - 0.5)
    return keys


def _style(status: str, colour: str) -> dict[str, Any]:
    face = colour if status == "optimal" else "none"
    return {"marker": _MARKS[status], "linestyle": "", "color": colour, "markerfacecolor": face}
