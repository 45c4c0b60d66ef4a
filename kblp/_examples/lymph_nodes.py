"""The paper's third experiment: metastasised lymph nodes from tumour size, on real patients.

A random fifth of the patients is the past. A function f₁ fitted to them stands in for a surgeon's
advice: where their tumour sizes are dense, f ≥ f₁ − 0.01. The rest is scored by leaving one out.
All this is done with the paper's absolute loss, and again with the squared loss.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed
from rich.console import Console
from rich.progress import track
from scipy.stats import gaussian_kde

import kblp
from kblp._examples.figures import panels
from kblp._examples.result import Result
from kblp._examples.scores import rmse
from kblp._examples.text import page
from kblp._util.numerics import Array, Indices, require_finite

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Loss: TypeAlias = Literal["absolute", "squared"]
Fitter: TypeAlias = Callable[[Array, Array, float], kblp.Model]

KERNEL = kblp.Gaussian(2**-7)
CS = tuple(2.0**power for power in range(-7, 8))
_LOSSES: tuple[tuple[Loss, str], ...] = (("absolute", ""), ("squared", "squared loss, "))
_COLUMNS = 35
_TUNING_POINTS = 10
_MIN_PATIENTS = 60  # the past must be larger than its tuning set
_SAME_OBJECTIVE = 1e-8  # relative; just above the gaps that the solver leaves
_SAME_ERROR = 1e-4  # in nodes; tuning errors closer than this are a tie
_PUBLISHED = {"without knowledge": "5.92", "with knowledge": "5.04", "past fit alone": "6.12"}


@dataclass(frozen=True, eq=False)
class Split:
    """The present patients of one split, and what the past ones teach."""

    size: Array
    nodes: Array
    past_fit: kblp.Model
    advice: kblp.Knowledge


def read(path: Path) -> tuple[Array, Array]:
    """Return the tumour sizes and node counts of the complete rows."""
    try:
        table = pd.read_csv(path, header=None, na_values="?").dropna()
        if table.shape[1] != _COLUMNS or len(table) < _MIN_PATIENTS:
            raise ValueError(f"it has {len(table)} complete rows of {table.shape[1]} columns")
        size, nodes = require_finite(table.iloc[:, -2:].to_numpy(dtype=float), "a value").T
        if not 1 <= np.median(size) <= 5 or not np.ptp(size):
            raise ValueError("its last column but one does not hold sizes in centimetres")
    except ValueError as error:
        raise kblp.InputError(
            f"{path} is not wpbc.data, which has 198 rows of {_COLUMNS} columns, no header, and "
            f"tumour size and lymph nodes last: {error}"
        ) from None
    return size, nodes


def fit(
    size: Array,
    nodes: Array,
    C: float,
    knowledge: Sequence[kblp.Knowledge] = (),
    loss: Loss = "absolute",
) -> kblp.Model:
    """Fit with the paper's kernel and penalty."""
    weights = None
    if loss == "squared":  # patients of one size act as one row at their mean, and that is quicker
        size, group, weights = np.unique(size, return_inverse=True, return_counts=True)
        nodes = np.bincount(group, nodes) / weights
    problem = kblp.Problem(
        size, nodes, kernel=KERNEL, C=C, knowledge=knowledge, sample_weight=weights, loss=loss
    )
    return problem.solve()


def path_over(Cs: Sequence[float], solve: Callable[[float], kblp.Model]) -> list[kblp.Model]:
    """Return an optimal model for each of the increasing Cs, solving for few of them.

    The cost is linear in C, so a function that is optimal at two values is optimal between them.
    """
    solve = cache(solve)

    def between(Cs: Sequence[float]) -> list[kblp.Model]:
        if len(Cs) <= 2:
            return [solve(C) for C in Cs]
        first, last = solve(Cs[0]), solve(Cs[-1])
        repriced = first.objective + first.report.data_cost * (Cs[-1] / Cs[0] - 1)
        if repriced <= last.objective * (1 + _SAME_OBJECTIVE):
            return [first] * len(Cs)
        middle = len(Cs) // 2
        return between(Cs[: middle + 1]) + between(Cs[middle:])[1:]

    return between(Cs)


def tuning_errors(size: Array, nodes: Array, fitter: Fitter, held: Indices) -> Array:
    """Fit all but the held patients at every C, and return their errors; shape (held, len(CS))."""
    models = path_over(CS, partial(fitter, np.delete(size, held), np.delete(nodes, held)))
    return np.column_stack([model.predict(size[held]) - nodes[held] for model in models])


def best_C(errors: Array) -> float:
    """Return the C with the least tuning error, and the least C among ties."""
    scores = np.array([rmse(column) for column in errors.T])
    return CS[np.argmax(scores <= scores.min() + _SAME_ERROR)]


def tuned_fit(size: Array, nodes: Array, fitter: Fitter, seed: int) -> kblp.Model:
    """Choose C on ten random patients, and fit all the patients with it."""
    held = np.random.default_rng((seed, 0)).permutation(len(size))[:_TUNING_POINTS]
    return fitter(size, nodes, best_C(tuning_errors(size, nodes, fitter, held)))


def left_out_errors(size: Array, nodes: Array, fitter: Fitter, seed: int) -> Array:
    """Predict each patient from the others, with C chosen on ten of those; shape (m,).

    The patients are dealt into groups of eleven, and each is tuned on the other ten of its group.
    So a whole group shares its tuning fits, which see none of it.
    """
    order, count = np.random.default_rng((seed, 1)).permutation(len(size)), _TUNING_POINTS + 1
    errors = np.empty(len(size))
    for first in range(0, len(size), count):
        group = np.roll(order, -first)[:count]  # the last is filled up from the first
        tuning = tuning_errors(size, nodes, fitter, group)
        for k in order[first : first + count]:
            model = fitter(np.delete(size, k), np.delete(nodes, k), best_C(tuning[group != k]))
            errors[k] = model.predict([size[k]])[0] - nodes[k]
    return errors


def split(size: Array, nodes: Array, seed: int, loss: Loss = "absolute") -> Split:
    """Set a fifth of the patients aside, and turn them into knowledge."""
    past = np.random.default_rng(seed).permutation(len(size)) < round(len(size) / 5)
    past_fit = tuned_fit(size[past], nodes[past], partial(fit, loss=loss), seed)
    density = gaussian_kde(size[past], bw_method="silverman")
    advice = kblp.Knowledge(
        where=lambda X: 0.1 - density(X.T),
        lower=lambda X: past_fit.predict(X) - 0.01,
        mesh=kblp.Grid([(1, 5)], 400),
        nu=1e6,
        name="f >= past fit - 0.01",
    )
    return Split(size[~past], nodes[~past], past_fit, advice)


def scores(size: Array, nodes: Array, seed: int) -> dict[str, float]:
    """Return each method's leave-one-out RMSE on the present patients of one split."""
    errors = {}
    for loss, prefix in _LOSSES:
        present = split(size, nodes, seed, loss)
        x, y = present.size, present.nodes
        for label, knowledge in (("without knowledge", []), ("with knowledge", [present.advice])):
            fitter = partial(fit, knowledge=knowledge, loss=loss)
            errors[prefix + label] = left_out_errors(x, y, fitter, seed)
        errors[prefix + "past fit alone"] = present.past_fit.predict(x) - y
    for label, degree in (("constant (the mean)", 0), ("least-squares line", 1)):
        fits = (np.polyfit(np.delete(x, k), np.delete(y, k), degree) for k in range(len(x)))
        errors[label] = np.array(list(map(np.polyval, fits, x))) - y
    return {method: rmse(values) for method, values in errors.items()}


def run(path: Path, splits: int = 10) -> Result:
    """Run the paper's protocol on several splits, on all cores."""
    size, nodes = read(path)
    jobs = (delayed(scores)(size, nodes, seed) for seed in range(splits))
    console = Console(stderr=True)
    with_progress = partial(track, console=console, transient=True, disable=not console.is_terminal)
    finished = Parallel(n_jobs=min(splits, cpu_count()), return_as="generator")(jobs)
    table = pd.DataFrame(list(with_progress(finished, f"{splits} splits", total=splits)))
    return Result(describe(table, len(size)), partial(_draw, table, size, nodes))


def describe(table: pd.DataFrame, patients: int) -> str:
    """Put the scores, one row per split, beside the published ones."""
    gain = 100 * (1 - table["with knowledge"] / table["without knowledge"])
    line_wins = (table["least-squares line"] < table["with knowledge"]).sum()
    rows = [("", "median", "range", "published")]
    for method in table.columns:
        low, median, high = table[method].quantile([0, 0.5, 1])
        rows.append(
            (method, f"{median:.2f}", f"{low:.2f} to {high:.2f}", _PUBLISHED.get(method, ""))
        )
    rows.append(
        (
            "gain from knowledge",
            f"{gain.median():z.1f}%",
            f"{gain.min():z.1f}% to {gain.max():z.1f}%",
            "14.8%",
        )
    )
    return page(
        f"Metastasised lymph nodes from tumour size, for {patients} patients. Leave-one-out RMSE "
        f"on {len(table)} random splits into past (20%) and present (80%):",
        rows,
        f"The median gain is {'smaller' if gain.median() < 14.8 else 'no smaller'} than the "
        "paper's, which comes from one split that was not published. A least-squares line beats "
        f"the fit with knowledge on {line_wins} of {len(table)} splits. The LP fits a median, RMSE "
        "rewards a mean, and many of the counts are zero. The squared loss fits a mean.",
    )


def _draw(table: pd.DataFrame, size: Array, nodes: Array) -> "Figure":
    figure, (fits, spread) = panels(["the first split", "every split"])
    present = split(size, nodes, seed=0)
    fitter = partial(fit, knowledge=[present.advice])
    tuned_fit(present.size, present.nodes, fitter, seed=0).plot(fits)
    fits.set(xlabel="tumour size (cm)", ylabel="metastasised lymph nodes")
    for row, method in enumerate(table.columns):
        ours = spread.plot(table[method], np.full(len(table), row), "o", color="C0", alpha=0.5)
    published = [float(value) for value in _PUBLISHED.values()]
    theirs = spread.plot(published, range(len(published)), "kx", markersize=9)
    spread.legend([*ours, *theirs], ["one split", "published"], loc="lower right", fontsize="small")
    spread.set_yticks(range(len(table.columns)), table.columns)
    spread.set(xlabel="leave-one-out RMSE", ylim=(len(table.columns) - 0.5, -0.5))
    return figure
