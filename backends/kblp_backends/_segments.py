"""A quadratic program with a diagonal Q, as a sequence of linear programs.

Write each curved variable as z = √q·x, so that it adds z²/2 to the cost. About a centre a, that is
a·z + (z − a)²/2 and a constant. The square is replaced by straight segments, short near a and ever
longer away from it. The linear program's answer is the next centre, and each round cuts the
distance to the optimum by a steady factor. Only costs and right-hand sides change between rounds,
so the simplex method goes on from its last basis.
"""

import numpy as np
from scipy import sparse

from kblp_backends.program import LinearProgram
from kblp_backends.solution import Vector

# The shortest segment is ten times the solver's tolerance on bounds, and costs under 1e-12.
FINEST = 1e-6
# Each is four times as long as the last, up to 2e7. About ten rounds are then enough.
ENDS = np.append(0.0, FINEST * 4.0 ** np.arange(23))
ROUNDS = 60  # several times what converging runs take
# The share of the objective that is lost in rounding.
ROUNDING = 1e-13


class Segments:
    """The piecewise linear approximation of `lp`, whose Q has the given `diagonal`.

    Attributes
    ----------
    program : LinearProgram
        The approximation about the centre 0. It begins with the rows and columns of `lp`. Then
        each curved column has a row that says z − its segments = its centre.
    curved : ndarray of shape (p,)
        The columns that have a curvature.
    """

    def __init__(self, lp: LinearProgram, diagonal: Vector) -> None:
        self._lp = lp
        self.curved = np.flatnonzero(diagonal)
        self._roots = np.sqrt(diagonal[self.curved])
        p = len(self.curved)
        lengths = np.tile(np.append(np.diff(ENDS)[:-1], np.inf), 2 * p)
        slopes = np.tile((ENDS[:-1] + ENDS[1:]) / 2, 2 * p)
        z = sparse.diags_array(np.sqrt(diagonal), format="csr")[self.curved]
        up_and_down = np.repeat([[-1.0, 1.0]], len(ENDS) - 1, axis=1)
        steps = sparse.kron(sparse.eye_array(p), up_and_down, format="csr")
        self.program = LinearProgram(
            c=np.append(lp.c, slopes),
            A=sparse.block_array([[lp.A, None], [z, steps]], format="csr"),
            row_lower=np.pad(lp.row_lower, (0, p)),
            row_upper=np.pad(lp.row_upper, (0, p)),
            col_lower=np.pad(lp.col_lower, (0, len(lengths))),
            col_upper=np.append(lp.col_upper, lengths),
        )

    def centre(self, x: Vector) -> Vector:
        """Return z at the approximation's answer `x`."""
        return self._roots * x[self.curved]

    def costs(self, centre: Vector) -> Vector:
        """Return the curved columns' costs about `centre`."""
        return self._lp.c[self.curved] + self._roots * centre

    def settled(self, centre: Vector, x: Vector, duals: Vector) -> bool:
        """Return whether the answer about `centre` closes the quadratic program's duality gap."""
        # The dual of an added row is minus the slope that the segments gave to (z − a)²/2.
        slope_errors = duals[len(self._lp.row_lower) :] + self.centre(x) - centre
        objective = self._lp.objective(x[: len(self._lp.c)])
        allowed = len(centre) * FINEST**2 + ROUNDING * abs(objective)
        return bool(slope_errors @ slope_errors / 2 <= allowed)
