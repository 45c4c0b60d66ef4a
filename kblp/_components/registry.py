"""The kinds of component, and of a basis's part, that a model file can hold."""

from pkgutil import resolve_name
from typing import Any

from kblp._components.component import Saved
from kblp._util.errors import InputError
from kblp._util.saved import require

# Each module loads when a file first needs it.
KINDS = {
    "plane": "kblp._components.plane:Plane",
    "kernel": "kblp._components.kernel.kernels:KernelSum",
    "spline": "kblp._components.spline.spline:Spline",
    "spline basis": "kblp._components.spline.basis:SplineBasis",
    "bumps": "kblp._components.bumps.sum:BumpSum",
    "bump basis": "kblp._components.bumps.sum:BumpBasis",
    "cells": "kblp._components.cells.effects:CellEffects",
    "cell basis": "kblp._components.cells.effects:CellBasis",
}


def entry_of(saved: Saved) -> dict[str, Any]:
    """Return what a file holds of a component or a part, with its kind."""
    if _class_of(saved.kind) is not type(saved):
        raise InputError(
            f"a model file cannot hold a {type(saved).__name__}, which is not in KINDS"
        )
    return {"kind": saved.kind, **saved.entry()}


def rebuilt(entry: dict[str, Any], base: Any, code: object = None) -> Any:
    """Undo `entry_of`, for a kind that derives from `base`."""
    kind = _class_of(str(entry.get("kind")))
    require(kind and issubclass(kind, base), f"there is no kind {entry.get('kind')!r:.40}")
    return kind.from_entry(entry, code)


def _class_of(kind: str) -> Any:
    return resolve_name(KINDS[kind]) if kind in KINDS else None
