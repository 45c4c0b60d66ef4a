"""A fitted function."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from kblp._function.kernel_basis import KernelSum
from kblp._function.kernel_calls import Kernel
from kblp._knowledge.statement import derivative_fault
from kblp._model.files import read_fit, write_fit
from kblp._model.fit import Fit
from kblp._model.verdict import Verdict, verify
from kblp._solve.report import Report
from kblp._util.errors import InputError
from kblp._util.inputs import Array, as_named_points, as_positive
from kblp._util.tables import encode, positions_of
from kblp._util.threads import own_threads

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Model:
    """A fitted function, with the record of its fit.

    Models come from `Problem.solve`, `Problem.read_solution`, `load` and the estimators. That of a
    `KnowledgeGAM` is a sum of splines. The others are
    f(x) = K(z(x), z(centers))·alpha + b + w·z(x), where z(x) = (x − shift) / scale.
    """

    def __init__(self, fit: Fit) -> None:
        self._fit = fit

    def __repr__(self) -> str:
        f = self._fit.function
        size = f"{len(f.alpha)} centres" if isinstance(f, KernelSum) else f"{f.size} coefficients"
        return (
            f"<Model of {', '.join(self.feature_names)}: {size}, "
            f"objective {self.objective:.9g}, {self.report.status}, gap {self.gap:.1e}>"
        )

    def __call__(self, x: ArrayLike) -> float:
        """Return the prediction at one point, as an optimiser asks for it."""
        if len(self._fit.quantiles) > 1:
            raise InputError("this model has several quantiles at each point; use predict")
        if (point := np.asarray(x, dtype=object)).size != len(self.feature_names):
            raise InputError(
                f"x must be one point, with a value for each of {self.feature_names}, but has "
                f"shape {point.shape}; for many points use predict"
            )
        return float(self.predict([point.ravel().tolist()])[0])

    @property
    def _function(self) -> KernelSum:
        if not isinstance(self._fit.function, KernelSum):
            raise AttributeError("a spline has no kernel, centres or weights; see effects")
        return self._fit.function

    @property
    def centers(self) -> Array:
        """The centres whose coefficient is not zero; shape (n, d)."""
        return self._function.basis.centers.copy()

    @property
    def alpha(self) -> Array:
        """Their coefficients; shape (n,)."""
        return self._function.alpha.copy()

    @property
    def b(self) -> float:
        """The intercept."""
        return float(self._function.affine[0])

    @property
    def w(self) -> Array:
        """The weights of the linear term, zero unless ``linear=True``; shape (d,)."""
        return self._function.w.copy()

    @property
    def shift(self) -> Array:
        """What is taken from x before K and w see it: zero unless standardised; shape (d,)."""
        return self._function.basis.shift.copy()

    @property
    def scale(self) -> Array:
        """What x is then divided by: one unless standardised; shape (d,)."""
        return self._function.basis.scale.copy()

    @property
    def kernel(self) -> Kernel:
        """The kernel."""
        return self._function.basis.kernel

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The features, in the order of X's columns."""
        return self._fit.feature_names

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
        """Evaluate f, in chunks. Under a link, this is the mean or the probability.

        Parameters
        ----------
        X
            Points of shape (m, d). A DataFrame's columns are matched by name.

        Returns
        -------
        ndarray of shape (m,), or (m, quantiles) for a fit of several
        """
        return self._fit.predict(self._points(X))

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
        return self._fit.predict(self._points(X), axes)

    def _points(self, X: ArrayLike) -> Array:
        if isinstance(self._fit.function, KernelSum):
            return as_named_points(X, "X", self.feature_names)
        return encode(X, self._fit.features)

    def verify(self, tol: float | None = None, *, relative: bool = False) -> list[Verdict]:
        """Check each statement on its whole region, between the mesh points too.

        Parameters
        ----------
        tol
            The violation allowed, in the claim's own units. By default it is what the fit allowed.
        relative
            Measure a given `tol` as `Problem.solve` does instead: in standard deviations of y, and
            for a derivative, per standard deviation of the feature.

        Returns
        -------
        list of Verdict
            One per statement, in order.
        """
        with own_threads():
            if tol is None:
                return list(verify(self._fit, self._fit.tol, relative=True))
            return list(verify(self._fit, as_positive(tol, "tol"), relative))

    def plot(self, ax: "Axes | Iterable[Axes] | None" = None) -> Any:
        """Draw f with its data and its knowledge.

        One feature gives a curve, with the zones that the knowledge forbids. Two give contours,
        with the statements' regions. More give one slice per feature, through the data's mean.

        Parameters
        ----------
        ax
            The matplotlib axes to draw on; beyond two features, one per feature. By default a
            new pyplot figure is made.

        Returns
        -------
        Axes, or beyond two features an array of Axes of shape (d,)
        """
        from kblp._model.plots import plot  # matplotlib is slow to import

        return plot(self._fit, ax)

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
