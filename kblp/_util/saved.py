"""Turn kblp's own types into JSON's and back. msgspec does the work, and checks the fields."""

import sys
from typing import Annotated, Any, TypeAlias, TypeVar

import msgspec
import numpy as np
from msgspec import Meta

from kblp._util.errors import InputError
from kblp._util.numerics import Array

T = TypeVar("T")

Number: TypeAlias = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Positive: TypeAlias = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
Count: TypeAlias = Annotated[int, Meta(ge=0, lt=2**62)]
_Table: TypeAlias = list[float | list[float | None] | None]  # older formats have null for NaN


def encoded(value: object) -> Any:
    """Return dataclasses and arrays as dicts and lists. Any other type gives its `entry()`."""
    return msgspec.to_builtins(
        value, enc_hook=lambda x: x.tolist() if hasattr(x, "tolist") else x.entry()
    )


def decoded(entry: Any, kind: type[T]) -> T:
    """Undo `encoded`."""

    def rebuild(wanted: Any, value: Any) -> Any:
        if hasattr(wanted, "from_entry"):
            return wanted.from_entry(value)
        return np.array(msgspec.convert(value, _Table), dtype=np.float64)

    return msgspec.convert(entry, kind, dec_hook=rebuild)


def shaped(values: Any, name: str, *shape: int, finite: bool = True) -> Array:
    """Return an array that was read from a file, if it has this shape. −1 is any length."""
    array = np.asarray(values, dtype=np.float64)
    if array.shape == (0,) and shape[0] <= 0:  # JSON has but one empty list
        array = array.reshape(0, *shape[1:])
    fits = (
        array.ndim == len(shape) and array.shape[1:] == shape[1:] and shape[0] in (-1, len(array))
    )
    require(fits, f"{name} must have shape {shape}".replace("-1", "any"))
    require(not finite or np.isfinite(array).all(), f"{name} must be finite")
    return array


def require(sound: object, fault: str) -> None:
    """Refuse a file that is not sound."""
    if not sound:
        raise InputError(f"the file is damaged: {fault}")
