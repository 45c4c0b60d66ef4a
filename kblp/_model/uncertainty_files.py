"""A fit's uncertainty in a model file."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from kblp._components.spline.axis import Axis
from kblp._components.spline.basis import Products, SplineBasis
from kblp._components.spline.files import SavedSpline, scope_of
from kblp._components.spline.spline import Spline
from kblp._model.spread import Spread
from kblp._model.uncertainty import Side, Uncertainty
from kblp._rules.clipping import NO_LIMITS
from kblp._util.errors import InputError
from kblp._util.numerics import Array
from kblp._util.saved import Count, Matrix, Number, Positive, Vector, shaped

_ROOT_TYPE = "<f4"  # seven digits are plenty for an error, and halve the largest part of a file


class _Products(Struct):
    features: list[Count]
    picks: list[list[Count]]
    scales: Vector


class SavedUncertainty(Struct):
    """`root` holds the upper triangle by rows, each over its entry of `root_scales`, in Base64."""

    modes: list[Matrix]
    terms: list[_Products]
    root: bytes
    root_scales: list[Positive]
    noise: Number
    spread: SavedSpline | None
    errors: Vector
    weight: Positive
    spread_limits: tuple[Number, Number] | None = None
    crossed: tuple[Side, ...] = ()

    @classmethod
    def of(cls, found: Uncertainty) -> "SavedUncertainty":
        """Describe an uncertainty."""
        basis, (digits, scales) = found.basis, _split(found.root)
        terms = [
            _Products([*map(int, t.features)], t.picks.tolist(), t.scales.tolist())
            for t in basis.terms
        ]
        spread = found.spread
        return cls(
            [modes.tolist() for modes in basis.modes],
            terms,
            digits[np.triu_indices(len(digits))].astype(_ROOT_TYPE).tobytes(),
            scales.tolist(),
            float(found.noise),
            SavedSpline.of(spread.spline, np.zeros(0)) if spread else None,
            found.errors.tolist(),
            float(found.weight),
            spread.limits if spread and spread.limits != NO_LIMITS else None,
            found.crossed,
        )

    def uncertainty(self, f: Spline, features: int) -> Uncertainty:
        """Rebuild it, for a function of which the user sees `features` features."""
        basis = self._basis(f.axes)
        size = basis.size + 1
        scales = shaped(self.root_scales, "uncertainty.root_scales", size)
        if len(self.root) != 2 * size * (size + 1) or not self.errors or self.noise < 0:
            raise InputError("the file is damaged: its uncertainty is incomplete")
        root = np.zeros((size, size))
        if not np.isfinite(digits := np.frombuffer(self.root, _ROOT_TYPE)).all():
            raise InputError("the file is damaged: uncertainty.root must be finite")
        root[np.triu_indices(size)] = digits
        root *= scales[:, None]
        spread = self._spread(features)
        errors = np.sort(self.errors)
        return Uncertainty(basis, root, self.noise, spread, errors, self.weight, self.crossed)

    def _spread(self, features: int) -> Spread | None:
        if self.spread is None:
            return None
        low, high = self.spread_limits or NO_LIMITS
        if low > high:
            raise InputError("the file is damaged: uncertainty.spread_limits must be in order")
        return Spread(self.spread.function(features, None), (low, high))

    def _basis(self, axes: Sequence[Axis]) -> SplineBasis:
        shaped([0] * len(self.modes), "uncertainty.modes", len(axes))
        modes = [
            shaped(own, "a feature's modes", axis.size, len(own[0]) if own else 0)
            for own, axis in zip(self.modes, axes, strict=True)
        ]
        terms = []
        for term in self.terms:
            scope = scope_of(term.features, len(axes))
            picks = shaped(term.picks, "a term's picks", len(term.scales), len(scope))
            if (picks >= [modes[j].shape[1] for j in scope]).any():
                raise InputError("the file is damaged: a term picks a mode that there is not")
            terms.append(Products(scope, picks.astype(np.intp), np.array(term.scales)))
        return SplineBasis(axes, modes, terms)


def as_saved(root: Array) -> Array:
    """Round a root as a file would, so that a loaded model gives the very same intervals."""
    digits, scales = _split(root)
    return np.asarray(digits.astype(_ROOT_TYPE) * scales[:, None])


def _split(root: Array) -> tuple[Array, Array]:
    """Divide each row by a power of two, as y's units may be beyond single precision."""
    scales = np.ldexp(1.0, np.frexp(np.abs(root).max(axis=1))[1])
    return root / scales[:, None], scales
