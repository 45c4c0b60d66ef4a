"""Knowledge stated with Python functions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from kblp._data.arrays import as_floats
from kblp._data.features import Feature, positions_of
from kblp._data.mesh import Grid, Sobol
from kblp._rules.statement import (
    NO_BOUND,
    Claim,
    Field,
    Sense,
    Statement,
    Term,
    bind_mesh,
    check_options,
    derivative_fault,
    rounded,
    values_of,
)
from kblp._util.errors import InputError
from kblp._util.numerics import EPS, Array, as_number, format_point, require_finite

UserFunction: TypeAlias = Callable[[Array], ArrayLike]


@dataclass(frozen=True, kw_only=True, eq=False)
class Knowledge:
    """The statement "where g(x) ≤ 0, lower(x) ≤ f(x) ≤ upper(x)".

    Callables receive a NumPy array of points, of shape (ℓ, d), and may be called on any part of
    the mesh. If a table has missing values, so may the points, as NaN.

    Parameters
    ----------
    lower, upper
        A number, or a callable that returns shape (ℓ,). The same for both means equality. Where
        `upper` is infinite, or `lower` is minus infinity, there is no such bound.
    where
        g, a callable that returns shape (ℓ,) or (ℓ, k). The region is where every component is
        ≤ 0. None means everywhere.
    mesh
        Where the statement is imposed: an array of shape (ℓ, d), a `Grid` or a `Sobol`. With
        None, points are placed in the problem's domain and refined until the statement holds.
    nu
        The price ν of a unit of violation at one mesh point.
    weight
        Instead of `nu`: the statement counts as this many data points, whatever the mesh. With
        neither, the statement is hard.
    restrict
        True leaves out mesh points outside the region. False keeps them, and the paper's
        multiplier v does the work.
    name
        What reports and errors call the statement.
    derivative
        Bound a derivative of f instead of f: a feature's name or zero-based position for a
        slope, or a pair of them for a second derivative.

    Examples
    --------
    >>> outside_disc = Knowledge(upper=0, where=lambda X: 1 - (X**2).sum(axis=1))
    >>> increasing = Knowledge(lower=0, derivative="age")
    """

    lower: UserFunction | float | None = None
    upper: UserFunction | float | None = None
    where: UserFunction | None = None
    mesh: ArrayLike | Grid | Sobol | None = None
    nu: float | None = None
    weight: float | None = None
    restrict: bool = True
    name: str | None = None
    derivative: int | str | Sequence[int | str] = ()

    def __post_init__(self) -> None:
        if self.lower is None and self.upper is None:
            raise InputError("Knowledge needs lower, upper or both")
        fixed = []
        for label, bound, none in ("lower", self.lower, -np.inf), ("upper", self.upper, np.inf):
            if not (
                bound is None or callable(bound) or (isinstance(bound, float) and bound == none)
            ):
                fixed.append(as_number(bound, f"{label}, unless it is a callable,"))
        if fixed != sorted(fixed):
            raise InputError(f"lower ({fixed[0]:g}) is above upper ({fixed[1]:g})")
        if self.where is not None and not callable(self.where):
            raise InputError("where must be a callable; for a condition as text, use kblp.rule")
        if not self.restrict and self.mesh is None:
            raise InputError("restrict=False needs a mesh: automatic meshes stay in the region")
        check_options(self.nu, self.weight, self.name)

    def _bind(self, features: tuple[Feature, ...], default_name: str = "") -> Statement:
        """Return the statement for a problem with these features."""
        name = self.name or default_name
        along = self.derivative if isinstance(self.derivative, list | tuple) else [self.derivative]
        axes = tuple(sorted(positions_of(along, [feature.name for feature in features])))
        fault = derivative_fault([features[axis] for axis in axes])
        if fault:
            raise InputError(f"derivative of {name!r}: {fault}")
        terms = (Term(axes=axes),)
        whole = tuple(k for k, feature in enumerate(features) if feature.levels is not None)
        equal = self.lower == self.upper
        lower = _bound(self.lower, f"lower of {name!r}", whole, "==" if equal else ">=")
        upper = _bound(self.upper, f"upper of {name!r}", whole, "<=")
        where = None if self.where is None else _Where(self.where, f"where of {name!r}", whole)
        claims = []
        if lower is not None:
            claims.append(Claim(terms, "==" if equal else ">=", lower))
        if upper is not None and not equal:
            if lower is not None and (callable(lower) or callable(upper)):
                upper = _NotBelow(upper, lower, where, name)
            claims.append(Claim(terms, "<=", upper))
        mesh = bind_mesh(self.mesh, name, features)
        return Statement(
            name, tuple(claims), where, mesh, self.nu, self.weight, self.restrict, whole=whole
        )


def _bound(
    bound: UserFunction | float | None, label: str, whole: tuple[int, ...], sense: Sense
) -> Field | float | None:
    if callable(bound):
        return _Target(bound, label, whole, sense)
    return None if bound is None or bound == NO_BOUND[sense] else float(bound)


@dataclass(frozen=True)
class _Checked:
    """A user's function. It gets whole numbers along the features in `whole`."""

    function: UserFunction
    label: str
    whole: tuple[int, ...]

    def result(self, points: Array) -> ArrayLike:
        """Call the function. If a point has a missing value, it must have an answer there too."""
        points = rounded(points, self.whole)
        if not np.isnan(points).any():
            return self.function(points)
        refusal = InputError(
            f"{self.label} has no value where a feature is missing, as it is in some rows. Let it "
            "take NaN (an infinite bound, or a `where` above 0, says nothing of such a row), or "
            "write the statement as a rule"
        )
        try:
            with np.errstate(invalid="ignore"):
                result = self.function(points)
        except (ValueError, IndexError, KeyError) as error:  # as when a level indexes a table
            raise refusal from error
        if np.isnan(as_floats(result, self.label)).any():
            raise refusal
        return result


@dataclass(frozen=True)
class _Target(_Checked):
    """The user's h, with its result checked."""

    sense: Sense

    def __call__(self, points: Array) -> Array:
        values = as_floats(self.result(points), self.label)
        if values.shape not in ((), (len(points),), (len(points), 1)):
            raise InputError(
                f"{self.label} must return shape ({len(points)},) for points of shape "
                f"{points.shape}, but returned shape {values.shape}"
            )
        values = np.full(len(points), values.ravel())
        if not np.isfinite(values).all():
            bounds = np.where(values == NO_BOUND[self.sense], 0.0, values)
            require_finite(bounds, self.label, points)
        return values


class _Where(_Checked):
    """The user's g, with its result checked and given shape (ℓ, k)."""

    def __call__(self, points: Array) -> Array:
        result = self.result(points)
        if np.asarray(result).dtype == bool:
            raise InputError(
                f"{self.label} returned booleans, but must return numbers that are ≤ 0 in the "
                "region: write X[:, 0] - 1 instead of X[:, 0] <= 1"
            )
        values = as_floats(result, self.label)
        if values.ndim not in (1, 2) or len(values) != len(points) or not values.size:
            raise InputError(
                f"{self.label} must return shape ({len(points)},) or ({len(points)}, k) for "
                f"points of shape {points.shape}, but returned shape {values.shape}"
            )
        return require_finite(values.reshape(len(points), -1), self.label, points)


@dataclass(frozen=True)
class _NotBelow:
    """An upper bound that refuses to fall below its lower bound inside the region."""

    upper: Field | float
    lower: Field | float
    where: Field | None
    name: str

    def __call__(self, points: Array) -> Array:
        upper = values_of(self.upper, points)
        lower = values_of(self.lower, points)
        crossed = lower - upper > 16 * EPS * np.abs(upper[np.isfinite(upper)]).max(initial=0.0)
        if crossed.any() and self.where is not None:
            crossed &= (self.where(points) <= 0).all(axis=1)
        if crossed.any():
            row = int(crossed.argmax())
            raise InputError(
                f"lower ({lower[row]:g}) is above upper ({upper[row]:g}) for {self.name!r} in "
                f"row {row}, the point {format_point(points[row])}"
            )
        return upper
