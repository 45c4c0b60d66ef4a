"""Data, a kernel and knowledge: the public way in."""

import math
import os
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from kblp import _setup
from kblp._function.kernel_basis import Basis
from kblp._function.kernel_calls import Kernel
from kblp._knowledge.regions.region import Region
from kblp._model.fit import Fit
from kblp._model.model import Model
from kblp._program import equation10
from kblp._program.blocks import as_in_the_paper, statement_blocks
from kblp._program.whole import Block, WholeLP
from kblp._solve import driver
from kblp._solve.dense.solvers import Interior, solvers_for
from kblp._solve.outside import checked_outside_answer
from kblp._solve.prices import Outcome
from kblp._solve.refine import first_mesh
from kblp._solve.run import Run
from kblp._util.errors import AccuracyWarning, InputError
from kblp._util.inputs import Array, as_named_points, as_number, as_points, as_positive, as_vector
from kblp._util.threads import own_threads
from kblp_backends import Backend, LinearProgram

_METHODS = ("auto", "direct", "working-set")


class Problem:
    """Fit f(x) = K(x, centers)·α + b to data and knowledge, by the LP of Mangasarian and Wild.

    The LP minimises ‖α‖₁ + C·Σ|f(xᵢ) − yᵢ| + ν·Σz, where z is the knowledge's violation at each
    mesh point. Nothing is scaled and no centre is added unless an argument says so.

    Parameters
    ----------
    X
        Points of shape (m, d), as a list, an array or a DataFrame. A 1-D X is one feature.
    y
        Values of shape (m,).
    kernel
        A kernel such as `Gaussian`, or any callable ``k(X, Y)``.
    C
        The price of a unit of error at one data point.
    knowledge
        `Knowledge` objects, rules, or the text of rules.
    centers
        The candidate centres, of shape (n, d). None means the rows of X.
    sample_weight
        A factor on each row's price; shape (m,).
    quantile
        The quantile of y to fit. A row costs 2·C·pinball(r), which is C·|r| at the median.
    linear
        Add w·x to f, and ‖w‖₁ to the cost.
    domain
        The box in which statements with no mesh hold: one (low, high) pair per feature, or a dict
        by name. By default it is the data's range, widened to the limits that a rule names.
    feature_names
        What rules call the features. By default a DataFrame's columns, or else x1, ..., xd.
    standardize
        Let the kernel, the linear term and the prices of slopes see each feature in standard
        deviations from its mean. All arguments and results stay in the user's units.

    Examples
    --------
    >>> from kblp import Gaussian
    >>> problem = Problem([0, 1, 2], [0, 2, 1], kernel=Gaussian(1), C=10, knowledge=["f <= 1.5"])
    >>> problem.solve().verify()[0].status
    'proved'
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        kernel: Kernel,
        C: float = 1.0,
        knowledge: _setup.KnowledgeList = (),
        centers: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        quantile: float = 0.5,
        linear: bool = False,
        domain: _setup.Domain = None,
        feature_names: Sequence[str] | None = None,
        standardize: bool = False,
    ) -> None:
        points = as_points(X, "X").copy()
        if not len(points):
            raise InputError("X has no rows; a fit needs at least one data point")
        values = as_vector(y, "y", len(points)).copy()
        self._names = names = _setup.names_of(X, feature_names, points.shape[1])
        self._target_name = name if isinstance(name := getattr(y, "name", None), str) else "y"
        if not callable(kernel) or isinstance(kernel, type):
            raise InputError(f"kernel must be a callable such as Gaussian(mu=1), not {kernel!r}")
        chosen = points if centers is None else as_named_points(centers, "centers", names).copy()
        if not len(chosen):
            raise InputError("centers has no rows; leave it out to use the rows of X")
        C, weights = as_positive(C, "C"), _setup.weights_of(sample_weight, len(points))
        mean, deviation = _setup.moments(points, weights)
        spread = np.where(deviation > 0, deviation, 1.0)
        basis = Basis(kernel, chosen, bool(linear), mean, spread, bool(standardize))

        lo, hi = self._loss_slopes(values, quantile)
        blocks = [Block(points, values, (C * weights * lo, C * weights * hi), unit=1.0)]
        self._domain, given = _setup.domain_of(points, domain, names)
        self._statements = _setup.statements_of(knowledge, names)
        self._boxes = tuple(_setup.box_of(s, self._domain, given) for s in self._statements)
        self._regions = {}
        for statement, box in zip(self._statements, self._boxes, strict=True):
            if (mesh := statement.mesh) is None:
                mesh = first_mesh(region := Region(statement, box, names))
                if statement.weight is None:
                    self._regions[statement] = region
            blocks += statement_blocks(statement, mesh, basis, C)
        self._y_scale = _setup.scale_of(blocks, basis, weights)
        self._lp = WholeLP(basis, tuple(replace(b, unit=b.unit * self._y_scale) for b in blocks))
        self._refined: WholeLP | None = None if self._regions else self._lp
        self._exported: WholeLP | None = None

    def solve(
        self,
        backend: str | Backend = "auto",
        *,
        method: Literal["auto", "direct", "working-set"] = "auto",
        tol: float = 1e-6,
        time_limit: float | None = None,
        progress: bool = False,
        options: Mapping[str, object] | None = None,
        start: Model | None = None,
        margin: float = 0.0,
    ) -> Model:
        """Solve the LP, and check the answer against the untruncated kernel.

        Parameters
        ----------
        backend
            One of `available_backends()`, or an object with ``solve(lp, ...) -> Solution``.
            ``"auto"`` is ``"interior"``, then HiGHS if that answer fails its check.
        method
            ``"direct"`` hands the back end everything at once, ``"working-set"`` generates rows
            and columns as needed, and ``"auto"`` chooses by size.
        tol
            The relative duality gap allowed, and the violation allowed of hard knowledge,
            relative to the standard deviation of y.
        time_limit
            Seconds. The step in hand and the check still finish.
        progress
            Show each round on standard error.
        options
            An outside solver's own options.
        start
            A model of a similar problem, such as one with another C. It can only change the speed.
        margin
            Impose hard inequalities that have no mesh with this much to spare, measured like
            `tol`. In many dimensions, 1e-3 makes refinement several times faster, for a slightly
            higher objective. It shrinks if it would cost over 5%, or leave no room.

        Warns
        -----
        AccuracyWarning
            If the answer is not shown to be optimal within `tol`. Its report then says why.

        Raises
        ------
        InfeasibleKnowledge
            If the hard statements cannot all be met.
        SolveError
            If the back end gives no answer, or one that breaks hard knowledge.
        """
        if method not in _METHODS:
            raise InputError(f"method must be one of {_METHODS}, not {method!r}")
        if as_positive(tol, "tol") >= 1:
            raise InputError(f"tol is relative, so it must be below 1, not {tol}")
        if not 0 <= as_number(margin, "margin") < 1:
            raise InputError(f"margin is relative, so it must lie in [0, 1), not {margin}")
        seconds = math.inf if time_limit is None else as_positive(time_limit, "time_limit")
        solver, *fallbacks = solvers_for(backend, options)
        run = Run(
            solver, method, tol, time.monotonic() + seconds, progress, margin * bool(self._regions)
        )
        lp = self._compact(self._lp)
        if start is not None and getattr(start, "feature_names", None) != self._names:
            raise InputError(f"start must be a Model of the features {self._names}")
        w = None if start is None else lp.coefficients(start._function)
        with own_threads():
            lp, outcome = driver.solve(lp, self._regions, run, fallbacks, w)
        self._refined = replace(self._lp, blocks=(self._lp.blocks[0], *lp.blocks[1:]))
        if doubts := driver.doubts(outcome, run):
            warnings.warn("; ".join(doubts), AccuracyWarning, stacklevel=2)
        return self._model(lp, outcome, run)

    def to_lp(self, form: Literal["primal", "dual"] = "primal") -> LinearProgram:
        """Return the whole LP as sparse matrices, at its true prices.

        Automatic meshes are exported as the last solve refined them. If there was none, one runs.

        Parameters
        ----------
        form
            ``"primal"`` is the paper's equation 10. ``"dual"`` is its dual, written as a
            minimisation, whose optimum is therefore minus the primal's.
        """
        if form not in ("primal", "dual"):
            raise InputError(f'form must be "primal" or "dual", not {form!r}')
        self._exported = self._refined_lp()
        lp = _written_out(self._exported)
        equation10.require_room(lp.row_count + len(lp.blocks[0]), lp.columns)
        return (equation10.primal if form == "primal" else equation10.dual)(lp.dense())

    def read_solution(self, path: str | os.PathLike[str]) -> Model:
        """Read an outside solver's answer to the exported primal, and check it.

        Parameters
        ----------
        path
            A file from ``glpsol -w``, ``cbc -solution`` or HiGHS's ``writeSolution``.

        Raises
        ------
        InputError
            If the file is no solution file, or its LP has another shape.
        SolveError
            If its answer is not optimal for this problem.
        """
        exported = self._exported or self._refined_lp()
        lp, run = _written_out(exported), Run(Interior())
        with own_threads():
            outcome = checked_outside_answer(path, lp, self._compact(exported), run)
        model = self._model(lp, outcome, run)
        report = replace(model.report, backend="solution file")
        return Model(replace(model._fit, report=report))

    def _loss_slopes(self, y: Array, quantile: float) -> tuple[Array | float, Array | float]:
        """Return the slopes of a data row's cost in y − f, at C = 1."""
        return _setup.pinball_slopes(quantile)

    def _refined_lp(self) -> WholeLP:
        if self._refined is None:
            self.solve()
        assert self._refined is not None
        return self._refined

    @staticmethod
    def _compact(lp: WholeLP) -> WholeLP:
        """Leave out the rows and columns that cannot change the optimum."""
        data, *knowledge = lp.blocks
        return WholeLP(
            _setup.without_repeats(lp.basis), (data.subset(data.hi > data.lo), *knowledge)
        )

    def _model(self, lp: WholeLP, outcome: Outcome, run: Run) -> Model:
        data = self._lp.blocks[0]
        fit = Fit(
            function=lp.function(outcome.checked.w),
            feature_names=self._names,
            target_name=self._target_name,
            domain=self._domain,
            y_scale=self._y_scale,
            statements=self._statements,
            boxes=self._boxes,
            report=driver.report(lp, self._statements, outcome, run),
            data=(data.points, data.target),
        )
        return Model(fit)


def _written_out(lp: WholeLP) -> WholeLP:
    """Give every side of every statement its own rows and its own v, as the paper does."""
    data, *knowledge = lp.blocks
    return replace(lp, blocks=(data, *(side for b in knowledge for side in as_in_the_paper(b))))
