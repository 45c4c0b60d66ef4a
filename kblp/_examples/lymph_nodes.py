"""The paper's third experiment: metastasised lymph nodes from tumour size, on real patients.

A random fifth of the patients is the past. A function f₁ fitted to them serves as a surgeon's
advice: where their tumour sizes are dense, f ≥ f₁ − 0.01. The rest is scored by leaving one out.
All this is done with the paper's absolute loss, and again with the squared loss.

Where the paper is silent, ties go to the least C, and f₁ gets its C as f does. Each patient is
tuned on the other ten of a group of eleven, so that a group shares its tuning fits. The density is
SciPy's, with Silverman's bandwidth, and mesh points where it is below 0.1 are left out.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed
from matplotlib.figure import Figure
from scipy.stats import gaussian_kde
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict

import kblp
from kblp._examples.figures import panels
from kblp._examples.reading import FOLDS, expecting
from kblp._examples.report import Result, page, rmse
from kblp._util.numerics import Array, Indices, require_finite

FitAtC: TypeAlias = Callable[[Array, float], kblp.Model]
"""Fits some patients at a given C. A patient is a row of two numbers: tumour size, and nodes."""

CS = 2.0 ** np.arange(-7, 8)
_COLUMNS = 35
_TUNING_POINTS = 10
_SAME_ERROR = 1e-4  # in nodes; tuning errors closer than this are a tie
_PUBLISHED = {"without knowledge": 5.92, "with knowledge": 5.04, "past fit alone": 6.12}


def read(path: Path) -> Array:
    """Return the patients whose rows are complete."""
    layout = f"198 rows of {_COLUMNS} columns, no header, and tumour size and lymph nodes last"
    with expecting(path, f"wpbc.data, which has {layout}"):
        table = pd.read_csv(path, header=None, na_values="?").dropna()
        # The past must be larger than its tuning set.
        if table.shape[1] != _COLUMNS or len(table) // FOLDS <= _TUNING_POINTS:
            raise ValueError(f"its complete rows have the shape {table.shape}")
        patients = require_finite(table.iloc[:, -2:].to_numpy(dtype=float), "a value")
        size, _ = patients.T
        if not 1 <= np.median(size) <= 5 or not np.ptp(size):
            raise ValueError("its last column but one does not hold sizes in centimetres")
    return patients


def fit(patients: Array, C: float, **options: Any) -> kblp.Model:
    """Fit with the paper's kernel and penalty. The options are `Problem`'s."""
    return kblp.Problem(*patients.T, kernel=kblp.Gaussian(2**-7), C=C, **options).solve()


def errors_of(model: kblp.Model, patients: Array) -> Array:
    """Return by how many nodes each patient's prediction is too high."""
    size, nodes = patients.T
    return np.asarray(model.predict(size) - nodes)


def tuning_errors(patients: Array, fitter: FitAtC, held: Indices) -> Array:
    """Fit all but the held patients at every C, and return their errors; shape (len(CS), held)."""
    others = np.delete(patients, held, axis=0)
    return np.array([errors_of(fitter(others, C), patients[held]) for C in CS])


def best_C(errors: Array) -> float:
    """Return the C with the least tuning error, and the least C among ties."""
    scores = np.apply_along_axis(rmse, 1, errors)
    return float(CS[np.argmax(scores <= scores.min() + _SAME_ERROR)])


def tuned_fit(patients: Array, fitter: FitAtC, seed: int) -> kblp.Model:
    """Choose C on ten random patients, and fit all the patients with it."""
    held = np.random.default_rng((seed, 0)).permutation(len(patients))[:_TUNING_POINTS]
    return fitter(patients, best_C(tuning_errors(patients, fitter, held)))


def left_out_errors(patients: Array, fitter: FitAtC, seed: int) -> Array:
    """Predict each patient from the others, with C chosen on ten of those; shape (m,).

    The patients are dealt into groups of eleven, and each is tuned on the other ten of its group.
    So a whole group shares its tuning fits, which see none of it.
    """
    order = np.random.default_rng((seed, 1)).permutation(len(patients))
    count = _TUNING_POINTS + 1
    errors = np.empty(len(order))
    for first in range(0, len(order), count):
        group = np.roll(order, -first)[:count]  # the last is filled up from the first
        tuning = tuning_errors(patients, fitter, group)
        for k in order[first : first + count]:
            model = fitter(np.delete(patients, k, axis=0), best_C(tuning[:, group != k]))
            (errors[k],) = errors_of(model, patients[[k]])
    return errors


def split(
    patients: Array, seed: int, loss: str = "absolute"
) -> tuple[Array, kblp.Model, kblp.Knowledge]:
    """Return the present patients, the fit to the past ones, and the knowledge that it gives."""
    past = np.random.default_rng(seed).permutation(len(patients)) < round(len(patients) / FOLDS)
    past_fit = tuned_fit(patients[past], partial(fit, loss=loss), seed)
    density = gaussian_kde(patients[past, 0], bw_method="silverman")
    advice = kblp.Knowledge(
        where=lambda X: 0.1 - density(X.T),
        lower=lambda X: past_fit.predict(X) - 0.01,
        mesh=kblp.Grid([(1, 5)], 400),
        nu=1e6,
        name="f >= past fit - 0.01",
    )
    return patients[~past], past_fit, advice


def scores(patients: Array, seed: int) -> dict[str, float]:
    """Return each method's leave-one-out RMSE on the present patients of one split."""
    found = {}
    for loss, prefix in (("absolute", ""), ("squared", "squared loss, ")):
        present, past_fit, advice = split(patients, seed, loss)
        for label, knowledge in (("without knowledge", []), ("with knowledge", [advice])):
            fitter = partial(fit, knowledge=knowledge, loss=loss)
            found[prefix + label] = rmse(left_out_errors(present, fitter, seed))
        found[prefix + "past fit alone"] = rmse(errors_of(past_fit, present))
    size, nodes = present.T
    for label, simple in (
        ("constant (the mean)", DummyRegressor),
        ("least-squares line", LinearRegression),
    ):
        found[label] = rmse(cross_val_predict(simple(), size[:, None], nodes, cv=len(size)) - nodes)
    return found


def run(path: Path, splits: int = 10) -> Result:
    """Run the paper's protocol on several splits, on all cores."""
    patients = read(path)
    # What joblib prints on standard error becomes the command's line of progress.
    parallel = Parallel(n_jobs=min(splits, cpu_count()), verbose=splits)
    table = pd.DataFrame(parallel(delayed(scores)(patients, seed) for seed in range(splits)))
    return Result(describe(table, len(patients)), partial(_draw, table, patients))


def describe(table: pd.DataFrame, patients: int) -> str:
    """Put the scores, one row per split, beside the published ones."""
    gain = 1 - table["with knowledge"] / table["without knowledge"]
    line_wins = (table["least-squares line"] < table["with knowledge"]).sum()

    def summary(values: "pd.Series[float]", spec: str) -> tuple[str, str]:
        return f"{values.median():{spec}}", f"{values.min():{spec}} to {values.max():{spec}}"

    return page(
        f"Metastasised lymph nodes from tumour size, for {patients} patients. Leave-one-out RMSE "
        f"on {len(table)} random splits into past (20%) and present (80%):",
        [
            ("", "median", "range", "published"),
            *(
                (name, *summary(table[name], ".2f"), str(_PUBLISHED.get(name, "")))
                for name in table.columns
            ),
            ("gain from knowledge", *summary(gain, "z.1%"), "14.8%"),
        ],
        f"The median gain is {'smaller' if gain.median() < 0.148 else 'no smaller'} than the "
        "paper's, which comes from one split that was not published. A least-squares line beats "
        f"the fit with knowledge on {line_wins} of {len(table)} splits. The LP fits a median, RMSE "
        "rewards a mean, and many of the counts are zero. The squared loss fits a mean.",
    )


def _draw(table: pd.DataFrame, patients: Array) -> Figure:
    figure, (fits, spread) = panels(["the first split", "every split"])
    present, _, advice = split(patients, seed=0)
    tuned_fit(present, partial(fit, knowledge=advice), seed=0).plot(fits)
    fits.set(xlabel="tumour size (cm)", ylabel="metastasised lymph nodes")
    spread.plot("value", "variable", "o", data=table.melt(), alpha=0.5, label="one split")
    spread.plot(_PUBLISHED.values(), list(_PUBLISHED), "kx", markersize=9, label="published")
    spread.legend(loc="lower right", fontsize="small")
    spread.set(xlabel="leave-one-out RMSE", ylim=(len(table.columns) - 0.5, -0.5))
    return figure
