"""A general linear or quadratic program, and its other standard forms."""

import os
from dataclasses import dataclass, field, fields, replace
from importlib.util import find_spec
from itertools import count
from math import inf
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from kblp_backends import _mps
from kblp_backends.errors import InputError
from kblp_backends.solution import Vector

# HiGHS, GLPK and CBC all index with 32-bit integers, and HiGHS lets larger ones wrap.
MAX_SIZE = 2**31 - 1

Indices: TypeAlias = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class EqualityForm:
    """Minimise ``c @ x + offset`` subject to ``A @ x == b`` and ``x >= 0``.

    Attributes
    ----------
    c : ndarray of shape (n,)
    A : sparse array of shape (m, n)
    b : ndarray of shape (m,)
    offset : float
    """

    c: Vector
    A: sparse.csr_array
    b: Vector
    offset: float
    _origin: Vector = field(repr=False)
    _directions: sparse.csr_array = field(repr=False)

    def recover(self, x: ArrayLike) -> Vector:
        """Map a point of this form, of shape (n,), to the original program's columns."""
        moved: Vector = self._directions @ _vector("x", x, len(self.c), "column")
        return self._origin + moved


@dataclass(frozen=True, eq=False, repr=False)
class LinearProgram:
    """Minimise ``c @ x`` with ``row_lower <= A @ x <= row_upper``, ``col_lower <= x <= col_upper``.

    With `Q` it is a quadratic program, whose objective is ``c @ x + x @ Q @ x / 2``.

    Parameters
    ----------
    c : ndarray of shape (n,)
    A : sparse array of shape (m, n)
        Held in CSR format, with repeated entries summed.
    row_lower, row_upper : ndarray of shape (m,)
    col_lower, col_upper : ndarray of shape (n,)
        An absent bound is ``-inf`` or ``inf``.
    rows, columns : dict of str to slice, optional
        Named blocks.
    Q : sparse array of shape (n, n), optional
        Symmetric and positive semidefinite. One that is all zeros is held as None.

    Raises
    ------
    InputError
        For a wrong shape, a NaN, an infinite coefficient, crossed bounds, more than
        2³¹ − 1 rows, columns or entries, or a `Q` that is not symmetric or has a negative
        diagonal entry. No other test of definiteness is made.
    """

    c: Vector
    A: sparse.csr_array
    row_lower: Vector
    row_upper: Vector
    col_lower: Vector
    col_upper: Vector
    rows: dict[str, slice] = field(default_factory=dict)
    columns: dict[str, slice] = field(default_factory=dict)
    Q: sparse.csr_array | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "A", _matrix("A", self.A))
        m, n = self.A.shape
        if self.Q is not None:
            object.__setattr__(self, "Q", _curvature(self.Q, n))
        for name in ("c", "col_lower", "col_upper"):
            object.__setattr__(self, name, _vector(name, getattr(self, name), n, "column"))
        for name in ("row_lower", "row_upper"):
            object.__setattr__(self, name, _vector(name, getattr(self, name), m, "row"))
        if np.isinf(self.c).any():
            raise InputError(f"c[{np.isinf(self.c).argmax()}] is infinite; costs must be finite.")
        _check_bounds("row", self.row_lower, self.row_upper)
        _check_bounds("col", self.col_lower, self.col_upper)
        _check_blocks("rows", self.rows, m)
        _check_blocks("columns", self.columns, n)

    def __repr__(self) -> str:
        m, n = self.A.shape
        kind = "" if self.Q is None else ", quadratic"
        return f"<LinearProgram: {m:,} rows, {n:,} columns, {self.A.nnz:,} entries{kind}>"

    def objective(self, x: ArrayLike) -> float:
        """Return the cost of the point `x`, of shape (n,)."""
        x = _vector("x", x, len(self.c), "column")
        return float(self.c @ x + (0.0 if self.Q is None else x @ (self.Q @ x) / 2))

    def with_rows(
        self, A: Any, lower: ArrayLike = -inf, upper: ArrayLike = inf, name: str | None = None
    ) -> Self:
        """Return the program with the rows ``lower <= A @ x <= upper`` after its own.

        Parameters
        ----------
        A : sparse or dense array of shape (k, n)
            One row may have shape (n,).
        lower, upper : float or ndarray of shape (k,)
        name : str, optional
            Their key in `rows`. By default ``"added"``, then ``"added2"``, and so on.
        """
        m, n = self.A.shape
        try:
            given = sparse.csr_array(A, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"A must be a matrix of numbers: {error}") from None
        k, width = given.shape if given.ndim == 2 else (1, *given.shape)
        if width != n:
            raise InputError(f"A has {width:,} columns, but the program has {n:,}; give one each.")
        lower = _per_entry("lower", lower, k, "row of A")
        upper = _per_entry("upper", upper, k, "row of A")
        return replace(
            self,
            A=sparse.vstack([self.A, _matrix("A", given.reshape((k, n)))], format="csr"),
            row_lower=np.append(self.row_lower, lower),
            row_upper=np.append(self.row_upper, upper),
            rows=_with_block(self.rows, name, m, k),
        )

    def with_columns(
        self, c: ArrayLike, lower: ArrayLike = 0.0, upper: ArrayLike = inf, name: str | None = None
    ) -> Self:
        """Return the program with more variables after its own. No row has them yet.

        Parameters
        ----------
        c : float or ndarray of shape (k,)
            The cost of each.
        lower, upper : float or ndarray of shape (k,)
        name : str, optional
            Their key in `columns`, as in `with_rows`.
        """
        m, n = self.A.shape
        k = np.size(c)
        zeros = sparse.csr_array((k, k))
        return replace(
            self,
            c=np.append(self.c, _per_entry("c", c, k, "new column")),
            A=sparse.csr_array((self.A.data, self.A.indices, self.A.indptr), shape=(m, n + k)),
            col_lower=np.append(self.col_lower, _per_entry("lower", lower, k, "new column")),
            col_upper=np.append(self.col_upper, _per_entry("upper", upper, k, "new column")),
            columns=_with_block(self.columns, name, n, k),
            Q=None if self.Q is None else sparse.block_diag([self.Q, zeros], format="csr"),
        )

    def to_linprog(self) -> dict[str, Any]:
        """Return the keyword arguments of `scipy.optimize.linprog` for this program.

        ``A_ub`` holds the rows with an upper bound and then, negated, those with a lower bound.
        """
        require_linear(self, "linprog")
        equal, capped, floored = split_bounds(self.row_lower, self.row_upper)
        return {
            "c": self.c,
            "A_ub": sparse.vstack([self.A[capped], -self.A[floored]], format="csr"),
            "b_ub": np.concatenate([self.row_upper[capped], -self.row_lower[floored]]),
            "A_eq": self.A[equal],
            "b_eq": self.row_lower[equal],
            "bounds": np.column_stack([self.col_lower, self.col_upper]),
        }

    def to_equality_form(self) -> EqualityForm:
        """Return the same program with only equations and non-negative variables."""
        require_linear(self, "The equality form")
        m, n = self.A.shape
        # With a variable r for each row, the rows say A·x − r = 0 and only bounds remain.
        equations = sparse.hstack([self.A, -sparse.eye_array(m)], format="csr")
        lower = np.concatenate([self.col_lower, self.row_lower])
        upper = np.concatenate([self.col_upper, self.row_upper])
        floored = np.isfinite(lower)
        capped = np.isfinite(upper)

        # Each variable moves up from its lower bound, or else down from its upper bound.
        # A free one moves both ways from zero, and a fixed one not at all.
        origin = np.where(floored, lower, np.where(capped, upper, 0.0))
        rising = np.flatnonzero((floored | ~capped) & (lower < upper))
        falling = np.flatnonzero(~floored)
        # One that has both bounds gets an equation: its rise and a slack fill the box.
        boxed = np.flatnonzero(floored & capped & (lower < upper))
        unit = sparse.eye_array(n + m, format="csr")
        still = sparse.csr_array((n + m, len(boxed)))
        directions = sparse.hstack([unit[:, rising], -unit[:, falling], still], format="csr")
        slacks = sparse.eye_array(len(boxed), directions.shape[1], k=len(rising) + len(falling))
        return EqualityForm(
            c=np.asarray(self.c @ directions[:n]),
            A=sparse.vstack([equations @ directions, directions[boxed] + slacks], format="csr"),
            b=np.concatenate([-(equations @ origin), upper[boxed] - lower[boxed]]),
            offset=float(self.c @ origin[:n]),
            _origin=origin[:n],
            _directions=directions[:n],
        )

    def write_mps(self, path: str | os.PathLike[str]) -> None:
        """Write the program in free MPS format, whole or not at all, with every double exact.

        `Q` goes in a QUADOBJ section, which HiGHS reads and GLPK does not.

        Parameters
        ----------
        path : str or path-like
            Compressed if it ends in ``.gz``.

        Warns
        -----
        MpsWarning
            If a value will mean something else to a reader, as a cost of 1e20 does.
        """
        _mps.write(path, self.c, self.A, self.Q, *named_axes(self))


def plain(lp: LinearProgram) -> LinearProgram:
    """Return the program alone, without what a subclass adds, which may not pickle."""
    return LinearProgram(*(getattr(lp, each.name) for each in fields(LinearProgram)))


def named_axes(lp: LinearProgram) -> tuple[_mps.Axis, _mps.Axis]:
    """Return the rows and the columns as an MPS file has them."""
    return (
        _mps.Axis(lp.rows, "R", lp.row_lower, lp.row_upper),
        _mps.Axis(lp.columns, "C", lp.col_lower, lp.col_upper),
    )


def require_linear(lp: LinearProgram, taker: str) -> None:
    """Raise InputError if `lp` has a quadratic part, which `taker` cannot take."""
    if lp.Q is not None:
        raise InputError(
            f"{taker} takes only linear programs, and this one is quadratic. "
            f"Give it to the back end {quadratic_backends()}."
        )


def quadratic_backends() -> str:
    """Name the general back ends here that take a quadratic program, for a message."""
    return '"highs" or "clarabel"' if has_clarabel() else '"highs"'


def has_clarabel() -> bool:
    """Tell whether Clarabel is installed. HiGHS is much slower on a large quadratic program."""
    return find_spec("clarabel") is not None


def is_diagonal(Q: sparse.csr_array) -> bool:
    """Return whether every entry off the diagonal is 0."""
    return bool(Q.count_nonzero() == np.count_nonzero(Q.diagonal()))


def split_bounds(lower: Vector, upper: Vector) -> tuple[Indices, Indices, Indices]:
    """Return the indices of the equations, and of the others that are bounded above, and below."""
    equal = lower == upper
    return (
        np.flatnonzero(equal),
        np.flatnonzero(np.isfinite(upper) & ~equal),
        np.flatnonzero(np.isfinite(lower) & ~equal),
    )


def _per_entry(name: str, given: ArrayLike, size: int, per: str) -> Vector:
    """Return a value for each new row or column. One number serves all."""
    return _vector(name, np.full(size, given) if np.ndim(given) == 0 else given, size, per)


def _with_block(
    blocks: dict[str, slice], name: str | None, start: int, size: int
) -> dict[str, slice]:
    """Name some new rows or columns: by default "added", then "added2", and so on."""
    if name is None:
        names = (f"added{k if k > 1 else ''}" for k in count(1))
        name = next(name for name in names if name not in blocks)
    if not isinstance(name, str) or name in blocks:
        raise InputError(f"name must be a string other than {', '.join(blocks)}, not {name!r}.")
    return blocks | {name: slice(start, start + size)}


def _matrix(name: str, given: Any) -> sparse.csr_array:
    is_sparse: bool = sparse.issparse(given)
    if not is_sparse or given.ndim != 2 or given.dtype.kind not in "biuf":
        raise InputError(
            f"{name} must be a real 2-D sparse array, such as scipy.sparse.csr_array({name})."
        )
    m, n = given.shape
    if max(m, n, given.nnz) > MAX_SIZE:
        raise InputError(
            f"{name} has {m:,} rows, {n:,} columns and {given.nnz:,} entries, "
            f"but solvers take at most {MAX_SIZE:,} of each."
        )
    if n == 0:
        raise InputError(f"{name} has no columns; a linear program needs at least one variable.")
    A: sparse.csr_array = sparse.csr_array(given, dtype=np.float64)
    if not A.has_canonical_format:
        A = A.copy()
        A.sum_duplicates()
    if not np.isfinite(A.data).all():
        entry = np.isfinite(A.data).argmin()
        row = np.searchsorted(A.indptr, entry, side="right") - 1
        raise InputError(
            f"{name}[{row}, {A.indices[entry]}] is {A.data[entry]}; it must be finite."
        )
    return A


def _curvature(given: Any, n: int) -> sparse.csr_array | None:
    Q = _matrix("Q", given)
    if Q.shape != (n, n):
        raise InputError(f"Q has shape {Q.shape}; give a row and a column per variable, {n, n}.")
    if (Q - Q.T).count_nonzero():
        raise InputError("Q must be symmetric; (Q + Q.T) / 2 gives the same objective.")
    if Q.diagonal().min() < 0:
        j = Q.diagonal().argmin()
        raise InputError(f"Q[{j}, {j}] is negative; Q must be positive semidefinite.")
    return Q if Q.data.any() else None


def _vector(name: str, given: ArrayLike, size: int, per: str) -> Vector:
    try:
        vector = np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from None
    if vector.shape != (size,):
        raise InputError(f"{name} has shape {vector.shape}; give one value per {per}, ({size},).")
    if np.isnan(vector).any():
        raise InputError(f"{name}[{np.isnan(vector).argmax()}] is NaN; it must be a number.")
    return vector


def _check_bounds(axis: str, lower: Vector, upper: Vector) -> None:
    empty = (lower > upper) | np.isposinf(lower) | np.isneginf(upper)
    if empty.any():
        i = empty.argmax()
        raise InputError(
            f"No number lies between {axis}_lower[{i}] = {lower[i]} "
            f"and {axis}_upper[{i}] = {upper[i]}."
        )


def _check_blocks(axis: str, blocks: dict[str, slice], size: int) -> None:
    for name, block in blocks.items():
        if not isinstance(block, slice) or (block.stop or 0) > size:
            raise InputError(f"{axis}[{name!r}] is {block!r}; give a slice within 0:{size}.")
