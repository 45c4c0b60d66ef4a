"""The kinds of component, and of a basis's part, that a model file can hold."""

from typing import Any

from kblp._components.bumps.sum import BumpBasis, BumpSum
from kblp._components.cells.effects import CellBasis, CellEffects
from kblp._components.component import Saved
from kblp._components.kernel.kernels import KernelSum
from kblp._components.plane import Plane
from kblp._components.spline.basis import SplineBasis
from kblp._components.spline.spline import Spline
from kblp._util.errors import InputError
from kblp._util.saved import require

KINDS: list[type[Saved]] = [
    Plane,
    KernelSum,
    Spline,
    SplineBasis,
    BumpSum,
    BumpBasis,
    CellEffects,
    CellBasis,
]


def entry_of(saved: Saved) -> dict[str, Any]:
    """Return what a file holds of a component or a part, with its kind."""
    if type(saved) not in KINDS:
        raise InputError(
            f"a model file cannot hold a {type(saved).__name__}, which is not in KINDS"
        )
    return {"kind": saved.kind, **saved.entry()}


def rebuilt(entry: dict[str, Any], base: Any, code: object = None) -> Any:
    """Undo `entry_of`, for a kind that derives from `base`."""
    kinds = [kind for kind in KINDS if kind.kind == entry.get("kind") and issubclass(kind, base)]
    require(kinds, f"there is no kind {entry.get('kind')!r:.40}")
    return kinds[0].from_entry(entry, code)
