"""Everything that is known about one fitted function. `Model` is its public face."""

from dataclasses import dataclass

import numpy as np

from kblp._function.kernel_basis import Function
from kblp._knowledge.statement import Statement
from kblp._solve.report import Report
from kblp._util.inputs import Array


@dataclass(frozen=True, eq=False)
class Fit:
    """A function, and what it was fitted to.

    Attributes
    ----------
    domain
        The problem's box, of shape (d, 2).
    y_scale
        The size of y that tolerances are relative to.
    statements, boxes
        One each per entry of `report.statements`: the statement, and the box in which it was
        imposed. A statement is None if it was made of callables and the fit came from a file.
    data
        X and y, or None if the fit came from a file.
    """

    function: Function
    feature_names: tuple[str, ...]
    target_name: str
    domain: Array
    y_scale: float
    statements: tuple[Statement | None, ...]
    boxes: tuple[Array, ...]
    report: Report
    data: tuple[Array, Array] | None = None

    @property
    def imposed_box(self) -> Array | None:
        """The box (d, 2) beyond which the knowledge was not imposed; None if there is none."""
        if not self.statements:
            return None
        if any(s is not None and s.where is None and s.mesh is None for s in self.statements):
            return self.domain  # this statement speaks of every point, but holds only here
        corners = np.hstack([self.domain, *self.boxes])
        return np.column_stack([corners.min(axis=1), corners.max(axis=1)])
