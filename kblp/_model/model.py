"""A fitted function."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from kblp._function.kernel_basis import Function
from kblp._function.kernel_calls import Kernel
from kblp._model.files import read_fit, write_fit
from kblp._model.fit import Fit
from kblp._model.verdict import Verdict, verify
from kblp._solve.report import Report
from kblp._util.inputs import Array, as_named_points, as_positive
from kblp._util.threads import own_threads

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Model:
    """The function f(x) = K(x, centers)·alpha + b + w·x, with the record of its fit.

    Models come from `Problem.solve`, `Problem.read_solution`, `load` and the estimators. In one
    fitted with ``standardize=True``, K and w see standardised features, and everything else is in
    the user's units.
    """

    def __init__(self, fit: Fit) -> None:
        self._fit = fit

    def __repr__(self) -> str:
        return (
            f"<Model of {', '.join(self.feature_names)}: {len(self.alpha)} centres, "
            f"objective {self.objective:.9g}, {self.report.status}, gap {self.gap:.1e}>"
        )

    @property
    def _function(self) -> Function:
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
        weights = self._function.affine[1:]
        return weights.copy() if len(weights) else np.zeros(len(self.feature_names))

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
        """The LP's objective, recomputed from f."""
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
        """Evaluate f, in chunks.

        Parameters
        ----------
        X
            Points of shape (m, d). A DataFrame's columns are matched by name.

        Returns
        -------
        ndarray of shape (m,)
        """
        return self._function(as_named_points(X, "X", self.feature_names))

    def verify(self, tol: float = 1e-6, *, relative: bool = False) -> list[Verdict]:
        """Check each statement on its whole region, between the mesh points too.

        Parameters
        ----------
        tol
            The violation allowed, in the claim's own units.
        relative
            Measure `tol` as `Problem.solve` does instead: in standard deviations of y, and for a
            derivative, per standard deviation of the feature.

        Returns
        -------
        list of Verdict
            One per statement, in order.
        """
        tol = as_positive(tol, "tol")
        with own_threads():
            return [
                verify(self._fit, index, tol, relative)
                for index in range(len(self._fit.statements))
            ]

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
