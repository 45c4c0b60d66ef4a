"""What a solver says about a linear program."""

from dataclasses import dataclass, field
from enum import Enum

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]


class Status(Enum):
    """Why a solver stopped. ``OPTIMAL`` is the solver's claim, and is worth checking."""

    OPTIMAL = "optimal"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    TIME_LIMIT = "time limit"
    FAILED = "failed"


@dataclass(frozen=True, eq=False)
class Solution:
    """A solver's answer. The built-in back ends give values only with ``Status.OPTIMAL``.

    Attributes
    ----------
    status : Status
    x : ndarray of shape (columns,), or None
    duals : ndarray of shape (rows,), or None
        The objective's rate of change with each row's bound: positive on a row held by its
        lower bound, negative on one held by its upper bound.
    message : str
        The solver's own words for the status.
    seconds : dict of str to float
        Time spent on the ``"hand-over"`` of the program, and in the ``"solve"``.
    """

    status: Status
    x: Vector | None = None
    duals: Vector | None = None
    message: str = ""
    seconds: dict[str, float] = field(default_factory=dict)
