"""Data, a kernel and knowledge: the public way in."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from numpy.typing import ArrayLike

from kblp._components.basis import Basis
from kblp._components.kernel.gram import surely_semidefinite
from kblp._components.kernel.kernels import KernelBasis
from kblp._components.plane import PlaneBasis
from kblp._data.arrays import as_named_points
from kblp._data.canonical import merged
from kblp._data.features import plain_features
from kblp._data.reader import read_rows
from kblp._data.rows import Rows
from kblp._families.cost import PENALTIES
from kblp._families.losses import Huber, family_of, loss_of
from kblp._fitting.centers import MAX_CENTERS, centers_of
from kblp._fitting.fitter import Fitter, Imposed, warn_if_short
from kblp._fitting.places import place
from kblp._model.breaches import require_met_between_rows
from kblp._model.model import Model
from kblp._program.data import Observed
from kblp._program.editing import Edit
from kblp._program.export import Export, export
from kblp._rules.binding import Domain, KnowledgeList, bind, items_of
from kblp._solve.exchange import checked_answer
from kblp._solve.settings import Settings
from kblp._util.errors import InfeasibleKnowledge, InputError
from kblp._util.numerics import Array, as_positive
from kblp._util.threads import own_threads
from kblp.kernels import Kernel
from kblp_backends import Backend, Solution


class Problem:
    """Fit f(x) = K(x, centers)·α + b to data and knowledge, by the LP of Mangasarian and Wild.

    The LP minimises ‖α‖₁ + C·Σ|f(xᵢ) − yᵢ| + ν·Σz, where z is the knowledge's violation at each
    mesh point. Another loss or penalty makes it a quadratic program.
    Nothing is scaled and no centre is added unless an argument says so.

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
        The candidate centres, of shape (n, d). None means the rows of X. ``"auto"`` places up to
        1,000 as the estimators do: among the rows, and inside the regions of the knowledge.
    sample_weight
        A factor on each row's price; shape (m,). A row of weight 0 is left out, whatever it holds.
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
    loss
        With r = y − f, a row costs C·|r| under ``"absolute"``, which fits a median; C·r²/2 under
        ``"squared"``, which fits a mean; or as `Huber` says.
    penalty
        ``"l1"`` is ‖α‖₁ + ‖w‖₁, which uses few centres. ``"l2"`` is αᵀKα/2 + ‖w‖²/2, and needs a
        positive semidefinite kernel. With the squared loss that is kernel ridge regression.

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
        knowledge: KnowledgeList = (),
        centers: ArrayLike | Literal["auto"] | None = None,
        sample_weight: ArrayLike | None = None,
        quantile: float = 0.5,
        linear: bool = False,
        domain: Domain = None,
        feature_names: Sequence[str] | None = None,
        standardize: bool = False,
        loss: Literal["absolute", "squared"] | Huber = "absolute",
        penalty: Literal["l1", "l2"] = "l1",
    ) -> None:
        knowledge = items_of(knowledge)
        rows = _named(read_rows(X, y, sample_weight, numeric=True).with_weight(), feature_names)
        tables = {"X": X, "y": y, "centers": centers, "sample_weight": sample_weight}
        self._arguments: dict[str, Any] = {  # for `replace`
            **{name: _kept(table) for name, table in tables.items()},
            "domain": _kept(domain),
            "feature_names": None if feature_names is None else rows.names,
            "kernel": kernel,
            "C": C,
            "knowledge": knowledge,
            "quantile": quantile,
            "linear": linear,
            "standardize": standardize,
            "loss": loss,
            "penalty": penalty,
        }
        if not callable(kernel) or isinstance(kernel, type):
            raise InputError(f"kernel must be a callable such as Gaussian(mu=1), not {kernel!r}")
        if not isinstance(penalty, str) or penalty not in PENALTIES:
            raise InputError(f'penalty must be "l1" or "l2", not {penalty!r}')
        chosen = _centers(centers, rows, knowledge, domain, penalty)
        kernels = KernelBasis(kernel, chosen, *rows.standardization(), bool(standardize))
        plane = PlaneBasis(kernels.shift, kernels.scale) if linear else PlaneBasis()
        basis = Basis([kernels], kernels.spread, plane, kernels.standardize)
        data = Observed(rows, loss_of(loss, quantile), as_positive(C, "C"))
        family = family_of(data.loss, quantile)
        self._fitter = Fitter(basis, data, rows, *bind(rows, knowledge, domain), family, penalty)
        first = self._fitter.first
        complete = not (self._fitter.peaks or any(block.region for block in first.blocks))
        # The knowledge's rows, as the last solve left them.
        self._refined = first if complete else None
        self._exported: Imposed | None = None
        if penalty == "l2" and not surely_semidefinite(kernel):
            self._fitter.whitened  # noqa: B018  (it refuses a kernel that is not)

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(
                f"a Problem cannot be changed once it is made, so setting {name!r} would have no "
                f"effect; problem.replace({name}=...) makes a new Problem with that argument"
            )
        super().__setattr__(name, value)

    def replace(self, **changes: Any) -> "Problem":
        """Return a new problem with some arguments changed, as in ``problem.replace(C=100)``."""
        unknown = [name for name in changes if name not in self._arguments]
        if unknown:
            raise InputError(
                f"Problem has no argument {unknown[0]!r}; choose from {', '.join(self._arguments)}"
            )
        return Problem(**self._arguments | changes)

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
        edit: Edit | None = None,
    ) -> Model:
        """Solve the LP, and check the answer against the untruncated kernel.

        Parameters
        ----------
        backend
            One of `available_backends()`, ``"pyomo:NAME"``, or an object with
            ``solve(lp, ...) -> Solution``. ``"auto"`` is ``"interior"``, then HiGHS if that answer
            fails its check. With an `edit` it is HiGHS.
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
            If a linear program's start is shown to be optimal still, no solver runs.
        margin
            Impose hard inequalities that have no mesh with this much to spare, measured like
            `tol`. In many dimensions, 1e-3 makes refinement several times faster, for a slightly
            higher objective. It shrinks if it would cost over 5%, or leave no slack.
        edit
            A function that gets the primal of each round, as `to_lp` would give it, and returns it
            with other costs or bounds, or with more rows and columns after kblp's. The answer is
            checked against that program, and the model's objective is that program's.

        Warns
        -----
        AccuracyWarning
            If the answer is not shown to be optimal within `tol`. Its report then says why.

        Raises
        ------
        InfeasibleKnowledge
            If the hard statements cannot all be met, or an edit makes the program infeasible.
        SolveError
            If the back end gives no answer, or one that breaks hard knowledge, or if an edit makes
            the program unbounded.
        """
        settings = Settings(backend, method, tol, time_limit, progress, options, margin, edit=edit)
        model = self._solve(settings, start)
        warn_if_short(model.report, stacklevel=2)
        return model

    def to_lp(self, form: Literal["primal", "dual"] = "primal") -> Export:
        """Return the whole program as sparse matrices, at its true prices.

        Automatic meshes are exported as the last solve refined them. If there was none, one runs;
        should it find that the rules conflict, it warns, and the program that shows it is returned.

        Parameters
        ----------
        form
            ``"primal"`` is the paper's equation 10. ``"dual"`` is its dual, written as a
            minimisation, whose optimum is therefore minus the primal's.

        Returns
        -------
        LinearProgram
            Its `Q` is None unless the loss or the penalty is curved. Its `statements` give each
            statement's `name`, its `rows` as a slice, and the `points` of those rows. A solution
            times its `column_units`, and a row times its `row_units`, are in your units. Its
            ``f_rows(X)`` is the sparse matrix whose product with a solution is f at X. Kernel
            values that cannot move the objective by a relative 1e-9 are left out.
        """
        imposed = self._imposed()
        lp = self._fitter.program(imposed, compact=False)
        exported = export(lp, imposed.statements, form, self._fitter.read_points)
        self._exported = imposed
        return exported

    def read_solution(
        self,
        path: str | os.PathLike[str] | Solution | ArrayLike,
        *,
        tol: float = 1e-6,
        edited: bool = False,
    ) -> Model:
        """Turn an outside solver's answer to the exported primal or dual into a checked model.

        Parameters
        ----------
        path
            A file from ``glpsol -w``, ``cbc -solution`` or HiGHS's ``writeSolution``, or one of
            "name value" lines as Gurobi and SCIP write; or a `Solution`, or the values of the
            columns. An answer to the dual must have the duals of its rows.
        tol
            As in `solve`.
        edited
            Whether you changed the primal's costs, or added rows or columns after kblp's. The
            answer must still obey this problem's rows, but may cost more; its report's gap says
            how much.

        Warns
        -----
        AccuracyWarning
            If values that were not read from a file are not optimal, unless `edited` is set.

        Raises
        ------
        InputError
            If the file is no solution file, or its LP has another shape.
        SolveError
            If the answer breaks this problem's rows, or anywhere a hard rule that has no mesh of
            its own, or if an unedited file's is not optimal.
        """
        run, _ = Settings(tol=tol).begin(quadratic=False)
        imposed = self._exported or self._imposed()
        with own_threads():
            lp = self._fitter.program(imposed, compact=False)
            fit = self._fitter.describe(imposed, checked_answer(path, lp, run, edited), run)
            require_met_between_rows(fit)
        if not edited:
            warn_if_short(fit.report, stacklevel=2)
        return Model(fit)

    def _solve(self, settings: Settings, start: Model | None = None) -> Model:
        names = self._fitter.rows.names
        if start is not None and getattr(start, "feature_names", None) != names:
            raise InputError(f"start must be a Model of the features {names}")
        fitted = self._fitter.fit(settings, start._fit if start else None)
        self._refined = fitted.imposed
        return Model(fitted.fit)

    def _imposed(self) -> Imposed:
        """Return the knowledge's rows as the last solve left them. If need be, a solve runs."""
        try:
            self._refined = self._refined or self._fitter.fit(Settings()).imposed
        except InfeasibleKnowledge as conflict:
            warnings.warn(f"this program has no solution: {conflict}", stacklevel=3)
            if self._fitter.peaks:
                return self._fitter.first
            return replace(self._fitter.first, blocks=conflict._program.uncapped().blocks[1:])
        return self._refined


def _kept(table: Any) -> Any:
    """Return a copy of an array, a list or a DataFrame, which the caller may go on to change."""
    return table.copy() if hasattr(table, "copy") else table


def _centers(
    centers: ArrayLike | None, rows: Rows, knowledge: KnowledgeList, domain: Domain, penalty: str
) -> Array:
    """Return the points that the argument `centers` stands for."""
    if centers is None:
        return rows.X
    if isinstance(centers, str):
        table = merged(rows)
        places = place(knowledge, domain, table)
        return centers_of(centers, MAX_CENTERS, places, table, penalty)(table)
    chosen = as_named_points(centers, "centers", rows.names)
    if not len(chosen):
        raise InputError("centers has no rows; leave it out to use the rows of X")
    return chosen


def _named(rows: Rows, given: Sequence[str] | None) -> Rows:
    """Give the features the names that the user chose, if any."""
    if given is None:
        return rows
    names = (given,) if isinstance(given, str) else tuple(given)
    count = len(rows.features)
    if len(names) != count or not all(isinstance(name, str) for name in names):
        raise InputError(f"feature_names must be {count} strings, one per column, not {given!r}")
    if len(set(names)) < count:
        raise InputError(
            f"feature names must differ, but {max(names, key=names.count)!r} appears twice"
        )
    return replace(rows, features=plain_features(map(str, names)))
