"""A model as plain arrays, in the one form that every export writes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from kblp._components.kernel.basis import KernelSum
from kblp._components.spline.axis import Axis
from kblp._components.spline.spline import Spline, transformed
from kblp._data.features import Feature
from kblp._model.continuation import Continuation
from kblp._model.fit import Fit
from kblp._rules.clipping import NO_LIMITS, Limits
from kblp._util.errors import InputError
from kblp._util.numerics import Array
from kblp.kernels import Gaussian, Laplacian, Linear, Polynomial


@dataclass(frozen=True, eq=False)
class Pieces:
    """One feature's B-splines, of which a value picks three in a row.

    At a share s of the way through piece p, the slots p, p + 1 and p + 2 of a table weigh
    left[p]·(1 − s)², the rest of 1, and right[p]·s². Where left and right are zero, slot p + 1 has
    all the weight. So a category has a piece per level, and every feature has two more at the end:
    for a missing value, and for an unseen level.

    Attributes
    ----------
    knots
        A number's knots, at least two. None for a category.
    slots
        Maps the B-splines' coefficients to a table's slots; shape (len(left) + 2, B-splines).
    """

    feature: int
    knots: Array | None
    left: Array
    right: Array
    slots: Array

    @property
    def missing(self) -> int:
        """The piece of a missing value. The next is that of an unseen level."""
        return len(self.left) - 2

    @classmethod
    def of(cls, feature: int, axis: Axis) -> "Pieces":
        """Rewrite an axis."""
        at_knots, nothing = axis.values(axis.knots), np.zeros((1, axis.size))
        knots, left, right = None, np.zeros(0), np.zeros(0)
        if axis.degree == 1:
            slots = np.vstack([nothing, at_knots])
        elif len(axis.knots) == 1:
            knots, slots = np.array([0.0, 1.0]), np.repeat(at_knots, 3, axis=0)
        else:
            knots, slots = axis.knots, np.eye(len(axis.knots) + 1, axis.size)
            left, right = at_knots[:-1].diagonal(), at_knots[1:].diagonal(2)
        slots = np.vstack([slots, axis.values(np.array([np.nan])), axis.average, nothing])
        left, right = (np.pad(side, (0, len(slots) - 2 - len(side))) for side in (left, right))
        return cls(feature, knots, left, right, slots)


@dataclass(frozen=True, eq=False)
class SplineFormula:
    """One or more sums of tables. A term is its places in `pieces`, and a table of their slots."""

    pieces: list[Pieces]
    intercepts: list[float]
    sums: list[list[tuple[list[int], Array]]]

    @classmethod
    def of(cls, splines: Sequence[Spline]) -> "SplineFormula":
        """Rewrite the splines, which share the pieces of the axes that they share."""
        used = dict.fromkeys((j, f.axes[j]) for f in splines for scope in f.tables for j in scope)
        pieces, place = [Pieces.of(*key) for key in used], {key: k for k, key in enumerate(used)}

        def term(f: Spline, scope: tuple[int, ...]) -> tuple[list[int], Array]:
            places = [place[j, f.axes[j]] for j in scope]
            return places, transformed(f.tables[scope], [pieces[k].slots for k in places])

        sums = [[term(f, scope) for scope in f.tables] for f in splines]
        return cls(pieces, [float(f.intercept) for f in splines], sums)


@dataclass(frozen=True, eq=False)
class KernelFormula:
    """f = b + w·z + Σ alpha·kernel(z, centre), where z = (x − shift) / scale."""

    kernel: Gaussian | Laplacian | Polynomial
    shift: Array  # (d,)
    scale: Array  # (d,)
    centers: Array  # (n, d), with n at least 1, as C has no empty arrays
    alpha: Array  # (n,)
    b: float
    w: Array  # (d,)

    @property
    def mu(self) -> Array:
        """Each feature's factor in a squared distance; shape (d,)."""
        return np.full(len(self.w), self.kernel.mu if isinstance(self.kernel, Gaussian) else 1.0)

    @classmethod
    def of(cls, f: KernelSum) -> "KernelFormula":
        """Rewrite a sum of kernel functions."""
        basis, d = f.basis, len(f.basis.mean)
        # A subclass may compute anything.
        if type(basis.kernel) not in (Gaussian, Laplacian, Linear, Polynomial):
            raise InputError(
                f"the kernel {basis.kernel!r} is Python code, which cannot be exported; "
                "fit with Gaussian, Laplacian, Polynomial or Linear"
            )
        kernel = cast(Gaussian | Laplacian | Polynomial, basis.kernel)
        centers, alpha = (
            (basis.inner_centers, f.alpha) if len(f.alpha) else (np.zeros((1, d)), np.zeros(1))
        )
        return cls(kernel, basis.shift, basis.scale, centers, alpha, float(f.affine[0]), f.w)


@dataclass(frozen=True, eq=False)
class Formula:
    """What `predict` computes.

    `quantiles` is empty unless there is an output for each. An output is then raised to the one
    before it, so that not even rounding makes them cross. f is cut off at `limits` before the link.
    `untested` names the rules that `predict` tests beyond the domain, which an export cannot.
    """

    features: Sequence[Feature]
    target: str
    link: str
    quantiles: Sequence[float]
    body: SplineFormula | KernelFormula
    limits: Limits = NO_LIMITS
    continuation: Continuation | None = None
    classes: Sequence[str] = ()
    untested: Sequence[str] = ()

    @classmethod
    def of(cls, fit: Fit) -> "Formula":
        """Rewrite a fit."""
        body: SplineFormula | KernelFormula
        if isinstance(fit.function, KernelSum):
            body = KernelFormula.of(fit.function)
        else:
            body = SplineFormula.of(cast(Sequence[Spline], fit.functions))
        several = fit.quantiles if len(fit.quantiles) > 1 else ()
        return cls(
            fit.features,
            fit.target_name,
            fit.link.name,
            several,
            body,
            fit.limits,
            fit.continuation,
            fit.classes,
            fit.tested_rules,
        )

    @property
    def meaning(self) -> tuple[str, str] | None:
        """For a classifier: what its output is, and the class that this speaks of."""
        if not self.classes:
            return None
        return "probability" if self.link == "logit" else "decision value", self.classes[1]


def input_kind(feature: Feature) -> str:
    """Tell the reader of an export what to pass for a feature."""
    if feature.levels is not None:
        return "the position of a level"
    if feature.duration:
        return "a duration in days"
    return "days since 1970-01-01 UTC" if feature.date else "a number"
