"""A fitted function."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
from narwhals.dependencies import is_pandas_series
from numpy.typing import ArrayLike

from kblp._data.arrays import as_floats, shape_of
from kblp._data.features import positions_of
from kblp._data.pairing import paired
from kblp._model import intervals, summary
from kblp._model.exports.c import c_source
from kblp._model.files import read_fit, write_fit
from kblp._model.fit import Fit
from kblp._model.single import Single
from kblp._rules.statement import derivative_fault
from kblp._solve.report import Report
from kblp._util.errors import InputError
from kblp._util.numerics import Array, as_positive
from kblp._util.threads import own_threads
from kblp.kernels import Kernel
from kblp_backends import write_whole

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame, Series

    from kblp._model.questions.optimum import Optimum
    from kblp._model.verdict import Verdict
    from kblp._rules.binding import KnowledgeList


class Model:
    """A fitted function, with the record of its fit.

    Models come from `Problem.solve`, `Problem.read_solution`, `load` and the estimators. That of a
    `KnowledgeGAM` is a sum of splines, perhaps with cell effects and a kernel. The others are
    f(x) = K(z(x), z(centers))·alpha + b + w·z(x), where z(x) = (x − shift) / scale.
    """

    def __init__(self, fit: Fit) -> None:
        self._fit = fit

    def __getstate__(self) -> dict[str, Any]:
        """Leave the training rows out of a pickle, as out of a file."""
        return {"_fit": replace(self._fit, rows=None)}

    def __repr__(self) -> str:
        return (
            f"<Model of {', '.join(self.feature_names)}: {self._fit.main_function.summary}, "
            f"objective {self.objective:.9g}, {self.report.status}, gap {self.gap:.1e}>"
        )

    def __str__(self) -> str:
        return summary.as_text(self._fit)

    def _repr_html_(self) -> str:
        return summary.as_html(self._fit)

    def __call__(self, x: ArrayLike | Mapping[str, object]) -> float:
        """Return the prediction at one point, quickly, as an optimiser asks for it.

        Parameters
        ----------
        x
            A value for each feature: in order, or by name in a dict or a DataFrame's row.
        """
        single = self._single
        return single.value(single.read(x))

    @cached_property
    def _single(self) -> Single:
        self._fit.outputs.require_single("use predict, or derivative")
        return Single(self._fit)

    def _parameter(self, name: str) -> Any:
        parameters = self._fit.function.parameters
        if name not in parameters:
            raise AttributeError("a spline has no kernel, centres or weights; see effects")
        return parameters[name]

    @property
    def centers(self) -> Array:
        """The centres whose coefficient is not zero; shape (n, d)."""
        return np.array(self._parameter("centers"))

    @property
    def alpha(self) -> Array:
        """Their coefficients; shape (n,)."""
        return np.array(self._parameter("alpha"))

    @property
    def b(self) -> float:
        """The intercept."""
        return float(self._parameter("b"))

    @property
    def w(self) -> Array:
        """The weights of the linear term, zero unless ``linear=True``; shape (d,)."""
        return np.array(self._parameter("w"))

    @property
    def shift(self) -> Array:
        """What is taken from x before K and w see it: zero unless standardised; shape (d,)."""
        return np.array(self._parameter("shift"))

    @property
    def scale(self) -> Array:
        """What x is then divided by: one unless standardised; shape (d,)."""
        return np.array(self._parameter("scale"))

    @property
    def kernel(self) -> Kernel:
        """The kernel."""
        return cast(Kernel, self._parameter("kernel"))

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The features, in the order of X's columns."""
        return self._fit.feature_names

    @property
    def domain(self) -> dict[str, tuple[float, float]]:
        """The range of each number or date. Dates are in days since 1970."""
        pairs = zip(self._fit.features, self._fit.domain.tolist(), strict=True)
        return {each.name: (low, high) for each, (low, high) in pairs if each.is_number}

    @property
    def objective(self) -> float:
        """The objective, recomputed from f."""
        return self.report.objective

    @property
    def gap(self) -> float:
        """The relative duality gap: no function has an objective lower by more than this share."""
        return self.report.gap

    @property
    def report(self) -> Report:
        """What the solve did and found."""
        return self._fit.report

    def predict(self, X: ArrayLike) -> Array:
        """Evaluate f, in chunks. Under a link, this is the mean, the rate or the probability.

        Beyond the domain, hard bounds and shapes with no condition still hold. Any other hard rule
        on values is tested at such a row, which gets a value that obeys it or an `InputError`.

        Parameters
        ----------
        X
            Points of shape (m, d). A DataFrame's columns are matched by name. A dict, such as an
            optimum's `point`, is one point.

        Returns
        -------
        ndarray of shape (m,), or (m, quantiles) for a fit of several
        """
        return self._fit.outputs.predictions(self._fit.predict(self._fit.points(X)))

    def derivative(self, X: ArrayLike, *features: str | int) -> Array:
        """Evaluate a first or second derivative of what `predict` returns.

        It is exact for splines and the built-in kernels, and numerical for other kernels.

        Parameters
        ----------
        X
            As in `predict`.
        features
            One feature for a slope, or two for a second derivative, by name or by position.
        """
        axes = tuple(sorted(positions_of(features, self.feature_names)))
        fault = derivative_fault([self._fit.features[k] for k in axes])
        if fault or not axes:
            raise InputError(fault or "name one or two features, as in derivative(X, 'age')")
        return self._fit.outputs.predictions(self._fit.predict(self._fit.points(X), axes))

    def gradient(self, X: ArrayLike | Mapping[str, object]) -> Array:
        """Return the slopes of what `predict` returns, with 0 for a category.

        It serves as ``jac`` in `scipy.optimize.minimize`.

        Parameters
        ----------
        X
            As in `predict`, or one point: a dict, or a vector with a value for each feature.

        Returns
        -------
        ndarray of shape (m, d), or (d,) for one point
        """
        single = self._single
        if isinstance(X, Mapping) or shape_of(X) == (len(self.feature_names),):
            return np.asarray(single.gradient(np.array([single.read(X)]))[0])
        return single.gradient(self._fit.points(X))

    def predict_interval(
        self,
        X: ArrayLike,
        level: float = 0.9,
        kind: Literal["observation", "mean"] = "observation",
        *,
        sample_weight: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> Array:
        """Return an interval at each point, for a model of `KnowledgeGAM`; shape (m, 2).

        A band for the mean stays within the hard, constant bounds. So does an interval for an
        observation, except at a bound that some training y crosses.

        Parameters
        ----------
        X
            As in `predict`.
        level
            The share of cases that the intervals should hold.
        kind
            ``"observation"`` is for a new y, and ``"mean"`` for f itself.
        sample_weight
            The new rows' weights, such as a proportion's trials. By default the data's median.
        exposure
            The new rows' exposures. The intervals are then for their totals. Without it, those of
            a model of a rate are for the rate of a row with the data's median exposure.
        """
        X, *of_rows = paired(X=X, sample_weight=sample_weight, exposure=exposure)
        return intervals.interval(self._fit, self._fit.points(X), level, kind, *of_rows)

    def effects(self, X: ArrayLike, *, quantile: float | None = None) -> "DataFrame":
        """Split f into its terms, for a model of `KnowledgeGAM`.

        The columns are ``intercept``, each feature, and each interaction, as in ``age:dose``. If f
        is cut off at its bounds, ``bounds`` has what that changed. If some row lies where the rules
        continue f past its last knots, ``beyond`` has what they add. Any kernel is ``kernel``, and
        cell effects count with the term of their features. A row sums to link(f).

        Parameters
        ----------
        X
            As in `predict`.
        quantile
            Which of several quantiles to split. By default the nearest to the median.
        """
        from kblp._model.terms.effects import effects  # pandas is slow to import

        table = effects(self._fit, self._fit.points(X), quantile)
        return table.set_axis(X.index) if isinstance(X, type(table)) else table

    def importances(self, *, quantile: float | None = None) -> "Series[float]":
        """Rank a GAM's terms by the standard deviation of their effects, the largest first.

        It is taken over the training rows, with their weights and exposures, on the link's scale.

        Parameters
        ----------
        quantile
            As in `effects`.
        """
        from kblp._model.terms.effects import importances

        return importances(self._fit, quantile)

    def tables(self, *, quantile: float | None = None) -> "dict[str, DataFrame]":
        """Return a GAM as look-up tables, named as the columns of `effects`.

        Each has a column for every feature of its term, and then `effect`, its standard `error`,
        and the `weight` of the training rows nearest to the entry. One effect from each table adds
        up to link(f). Levels and whole numbers are listed in full, and other numbers on a grid. So
        are whole numbers, in a table that would have over 20,000 entries. If f is cut off, the
        table ``bounds`` has the limits of that sum. A model with a kernel is refused.

        Parameters
        ----------
        quantile
            As in `effects`.
        """
        from kblp._model.terms.tables import tables

        return tables(self._fit, quantile)

    def verify(
        self,
        tol: float | None = None,
        *,
        relative: bool = False,
        knowledge: "KnowledgeList | None" = None,
    ) -> "list[Verdict]":
        """Check each statement on its whole region, between the mesh points too.

        Parameters
        ----------
        tol
            The violation allowed, in the units of what `predict` returns, or of its derivative. By
            default it is what the fit allowed.
        relative
            Measure a given `tol` as `Problem.solve` does instead: in standard deviations of y, and
            for a derivative, per standard deviation of the feature.
        knowledge
            A rule or a list of them, to be checked in place of the model's own. Each speaks of
            what `predict` returns, in the domain and up to any limits that its condition names.

        Returns
        -------
        list of Verdict
            One per statement, in order.
        """
        from kblp._model.judging import Judge
        from kblp._model.questions.claims import verify_new
        from kblp._model.verdict import verify

        if isinstance(tol, str | list | tuple):
            raise InputError(
                f"tol must be a number; for rules, write verify(knowledge={tol!r:.60})"
            )
        fit = self._fit
        judge = Judge(
            fit, fit.tol if tol is None else as_positive(tol, "tol"), relative or tol is None
        )
        with own_threads():
            return verify(judge) if knowledge is None else verify_new(judge, knowledge)

    def minimize(
        self,
        where: str | Sequence[str] | None = None,
        *,
        tol: float | None = None,
        time_limit: float | None = None,
    ) -> "Optimum":
        """Find the least value of `predict` in the domain, and prove how much less it could be.

        Parameters
        ----------
        where
            A condition, as in a rule, such as ``"a + b >= 1.2 and city != 'Oslo'"``, or a list
            of conditions. A point with a missing value or an unseen level is no candidate.
        tol
            How close the bound must be for a proof, in the units of what `predict` returns. By
            default it is a thousandth of y's standard deviation.
        time_limit
            The seconds that the proof may take. By default it has a budget of operations, which
            lasts up to about half a minute.
        """
        from kblp._model.questions.optimum import optimum

        with own_threads():
            return optimum(self._fit, ">=", where, tol, time_limit)

    def maximize(
        self,
        where: str | Sequence[str] | None = None,
        *,
        tol: float | None = None,
        time_limit: float | None = None,
    ) -> "Optimum":
        """Find the greatest value of `predict` in the domain. See `minimize` for the arguments."""
        from kblp._model.questions.optimum import optimum

        with own_threads():
            return optimum(self._fit, "<=", where, tol, time_limit)

    def invert(
        self,
        y: ArrayLike,
        feature: str | int | None = None,
        *,
        at: Mapping[str, object] | None = None,
        level: float = 0.95,
        kind: Literal["observation", "mean"] | None = None,
    ) -> "DataFrame":
        """Find the value of a feature that gives each response, such as a sample's dose.

        f must be provably monotone in that feature, with the others as `at` has them.

        Parameters
        ----------
        y
            One response or several, in the units of what `predict` returns.
        feature
            A number or a date, by name or by position. It is needed if the model has several.
        at
            The value of each other feature on which f depends, as in ``{"plate": "B"}``.
        level
            The share of cases in which the interval should hold the true value.
        kind
            ``"observation"`` if each y is one measurement, with noise like that of the data. That
            is the default, except for classes and quantiles. ``"mean"`` if y is exact.

        Returns
        -------
        DataFrame
            A row for each y. `value` is the least value in the domain at which f reaches y, and
            NaN if there is none. A GAM also gives `low` and `high`. An end that lies on the
            domain's edge means that the data set no limit on that side.
        """
        from kblp._model.questions.inverse import Curve, inverse

        fit = self._fit
        fit.outputs.require_single("fit one quantile alone to read it backwards")
        responses = np.atleast_1d(as_floats(y, "y"))
        if responses.ndim > 1:
            raise InputError(
                f"y must be a number or a list of them, but has shape {responses.shape}"
            )
        kind = kind or ("mean" if fit.classes or fit.family.quantiles else "observation")
        with own_threads():
            table = inverse(Curve.of(fit, feature, at), responses, level, kind)
        return table.set_axis(y.index) if is_pandas_series(y) else table

    def plot(
        self,
        ax: "Axes | Iterable[Axes] | None" = None,
        *,
        features: Sequence[str | int] | str | int | None = None,
        at: Mapping[str, object] | None = None,
        kind: str | None = None,
        X: ArrayLike | None = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> Any:
        """Draw f with its data and its knowledge.

        Parameters
        ----------
        ax
            The matplotlib axes to draw on, one per panel. By default a new pyplot figure is made.
        features
            The features to draw along, by name or by position. By default, the twelve strongest
            of those that are not in `at`.
        at
            Where a slice holds the other features, as in ``{"city": "Oslo"}``. By default, each is
            at a typical value: a kernel's at its mean, a spline's at its median or commonest level.
        kind
            ``"slices"`` draws f on the scale of y: contours for two numeric features, and otherwise
            a curve per feature, with the zones that the knowledge forbids. ``"effects"`` draws each
            curve of a spline model with its band and partial residuals, and on a new figure the
            strongest pairs. It is the default for such a model of several features, unless there
            are contours to draw, `at` or several quantiles. ``"residuals"`` draws y − f against f,
            or against `features`.
        X, y, sample_weight, exposure
            The rows to draw. By default they are the training rows, which a model no longer has
            after `load` or a pickle.

        Returns
        -------
        Axes, or for several panels a flat array of them
        """
        from kblp._model.plots import plot  # matplotlib is slow to import

        fit = self._fit
        if any(given is not None for given in (X, y, sample_weight, exposure)):
            if X is None or y is None:
                raise InputError("to draw rows, pass both X and y")
            fit = fit.with_rows(X, y, sample_weight, exposure)
        return plot(fit, ax, features, at, kind)

    def to_c(self, path: str | os.PathLike[str]) -> None:
        """Write `predict` as one C99 file that defines ``double kblp_predict(const double *x)``.

        A category is passed as its level's position, and the file's first comment lists the levels.
        """
        with write_whole(path) as file:
            file.write(c_source(self._fit).encode("ascii"))

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write `predict` as an ONNX graph with one float64 input, X. It needs ``kblp[onnx]``.

        A category is passed as its level's position, and the file's metadata lists the levels.
        """
        from kblp._model.exports.onnx import onnx_bytes

        with write_whole(path) as file:
            file.write(onnx_bytes(self._fit))

    def to_pyomo(self, inputs: Mapping[str, Any]) -> Any:
        """Return `predict` as a Pyomo expression, for an objective or a constraint of your own.

        A spline's pieces and a cut at a bound are written with ``Expr_if``, which Ipopt takes.

        Parameters
        ----------
        inputs
            For each feature's name, a Pyomo variable or expression, or a number. A category takes
            a level's label. A variable for a date counts the days since 1970.
        """
        from kblp._model.exports.pyomo import expression

        return expression(self._fit, inputs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one JSON file, for `load`. It holds no code, and not X or y.

        Parameters
        ----------
        path
            The file. If the write fails, an existing file stays as it was.
        """
        write_fit(self._fit, path)


def load(path: str | os.PathLike[str], *, kernel: Kernel | None = None) -> Model:
    """Read a model that `Model.save` wrote. Nothing in the file is executed.

    Its predictions are the same to the last bit, and its rules can be verified again. A statement
    made of callables keeps only its name and its report.

    Parameters
    ----------
    path
        The file.
    kernel
        The model's kernel, if that was a callable, a `FeatureMap` or a subclass of your own.

    Raises
    ------
    InputError
        If the file is damaged, no model file, or from a newer kblp, or if `kernel` is missing or
        is not the one that the model was fitted with.
    """
    return Model(read_fit(path, kernel))
