"""The types in which the parts of a model describe their JSON. msgspec checks them."""

import sys
from typing import Annotated, Any, TypeAlias

import numpy as np
from msgspec import Meta

from kblp._util.errors import InputError
from kblp._util.numerics import Array

Number: TypeAlias = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
Positive: TypeAlias = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
Count: TypeAlias = Annotated[int, Meta(ge=0, lt=2**62)]
Vector: TypeAlias = list[Number]
Matrix: TypeAlias = list[Vector]


def shaped(values: Any, name: str, *shape: int) -> Array:
    """Return a vector or a matrix as an array of this shape, in which −1 is any length."""
    fits = shape[0] in (-1, len(values)) and all(len(row) == n for n in shape[1:] for row in values)
    if not fits:
        raise InputError(
            f"the file is damaged: {name} must have shape {shape}".replace("-1", "any")
        )
    return np.array(values, dtype=np.float64).reshape(len(values), *shape[1:])
