"""One fit, whatever its basis: from data and knowledge to a program, and on to a checked model.

`Problem` and `KnowledgeGAM` are front doors to this. They choose a basis and a loss.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from kblp._components.basis import Basis
from kblp._components.function import Function
from kblp._data.arrays import as_named_points
from kblp._data.rows import SEARCHED_ROWS, Rows
from kblp._families.cost import PENALTIES
from kblp._families.family import Family
from kblp._fitting.continuing import continuation_of
from kblp._fitting.imposing import first_blocks, regions_of, scale_of_constant
from kblp._fitting.peaks import place_peaks
from kblp._model.breaches import require_met_at_rows
from kblp._model.fit import Fit
from kblp._program.block import Block
from kblp._program.data import Data, Summed
from kblp._program.editing import Editor
from kblp._program.export import ReadPoints
from kblp._program.program import Program
from kblp._rules.binding import domain_of
from kblp._rules.clipping import Cutoff, cutoff_of
from kblp._rules.everywhere import enclosing_box, holds_everywhere
from kblp._rules.link_scale import on_link_scale
from kblp._rules.outputs import Outputs
from kblp._rules.regions.distance import far_from
from kblp._rules.regions.region import Region, mesh_points
from kblp._rules.shapes import Peak, peaks_of, with_peaks
from kblp._rules.statement import Statement
from kblp._solve import driver
from kblp._solve.check import Checked, Solved, WarmStart
from kblp._solve.crossing import require_no_crossing
from kblp._solve.dense.solvers import solvers_for
from kblp._solve.equalities import require_expressible
from kblp._solve.findings import report_of
from kblp._solve.likelihood import solve_summed
from kblp._solve.prices import require_no_overflow
from kblp._solve.report import Report
from kblp._solve.run import DenseSolver, Run
from kblp._solve.settings import COMPARING_TOL, Settings
from kblp._solve.wild import solve_observed
from kblp._util.errors import AccuracyWarning
from kblp._util.numerics import Array
from kblp._util.threads import own_threads


@dataclass(frozen=True, eq=False)
class Imposed:
    """Some rules, and the rows that impose them.

    Attributes
    ----------
    rules
        The user's statements, on the link's scale.
    statements
        The same as the rows have them: less what the cut makes true, and for every output.
    scale
        The size of f that tolerances are relative to.
    """

    rules: Sequence[Statement]
    statements: Sequence[Statement]
    regions: Mapping[Statement, Region]
    blocks: Sequence[Block]
    scale: float


class Fitted(NamedTuple):
    """A fit, with the knowledge's rows as they grew, the answer, and the data's sums there."""

    fit: Fit
    imposed: Imposed
    checked: Checked
    data: Data


class Fitter:
    """A basis, data and bound knowledge, ready to be solved or exported.

    `rows` are all of the data, or some of a table too large to hold. With `may_clip`, constant
    bounds are met by cutting f off, if that keeps the other rules true.

    Attributes
    ----------
    first
        The rules as they are first imposed, with any peaks still to be placed.
    """

    def __init__(
        self,
        basis: Basis,
        data: Data,
        rows: Rows,
        statements: Sequence[Statement],
        domain: Array,
        family: Family,
        penalty: str = "l2",
        may_clip: bool = False,
    ) -> None:
        self.basis = basis
        self.data = data
        self.rows = rows
        self.domain = domain
        self.family = family
        self.penalty = PENALTIES[penalty]
        self.outputs = Outputs(family.outputs)
        linked = [on_link_scale(each, family.link) for each in statements]
        self._enclosing = enclosing_box(linked, domain, domain_of(rows, None)[0])
        rules = [s.on(domain, self._enclosing if holds_everywhere(s) else s.box) for s in linked]
        self.cutoff = cutoff_of(rules, rows.features) if may_clip else Cutoff()
        self.peaks = [peak for rule in rules for peak in peaks_of(rule)]
        self.first = self._impose(rules)

    def fit(self, settings: Settings, start: Fit | None = None) -> Fitted:
        """Solve, check, and describe the answer. Its report tells if it falls short."""
        run, fallbacks = settings.begin(quadratic=self.data.curved or self.penalty.curved)
        if settings.edit:
            run = replace(run, editor=Editor(settings.edit, self.read_points, self.rows.wild))
        with own_threads():
            imposed = self.first
            if self.peaks:
                imposed = self._with_peaks(self._placed_peaks(run, fallbacks))
            lp = self.program(imposed, compact=not run.editor)
            warm = None
            if start is not None:
                w = lp.basis.coefficients(start.function)
                warm = WarmStart(np.pad(w, (0, lp.columns.multipliers)))
            solved, data = self._solve(lp, warm, run, fallbacks)
        grown = replace(imposed, blocks=solved.checked.lp.uncapped().blocks[1:])
        return Fitted(self.describe(imposed, solved, run), grown, solved.checked, data)

    def program(self, imposed: Imposed, compact: bool = True) -> Program:
        """Assemble the program. `compact` leaves out columns that repeat others."""
        blocks = self.data.block(imposed.scale), *imposed.blocks
        if self.penalty.curved:
            return Program(self.whitened, blocks, self.penalty)
        return Program(self.basis.distinct() if compact else self.basis, blocks, self.penalty)

    @property
    def read_points(self) -> ReadPoints:
        """What an export reads the user's points with."""
        return partial(as_named_points, name="X", feature_names=self.rows.names)

    @cached_property
    def whitened(self) -> Basis:
        """The basis in which the l2 penalty is ‖w‖²/2."""
        return self.basis.whitened()

    def describe(self, imposed: Imposed, solved: Solved, run: Run) -> Fit:
        """Return the fit that an answer stands for, if it obeys the hard rules at the rows."""
        report = report_of(imposed.statements, solved, run)
        own = self.outputs.own_features
        entries = tuple(replace(s, at=own(s.at), binding=own(s.binding)) for s in report.statements)
        function = solved.checked.lp.basis.function(solved.checked.w)
        functions = self.outputs.functions(function)
        rows = self.rows
        allowed = run.tol * imposed.scale
        fit = Fit(
            function,
            self.family,
            rows.features,
            rows.target_name,
            self.domain,
            imposed.scale,
            run.tol,
            statements=tuple(map(self.cutoff.remainder, imposed.rules)),
            report=replace(
                report, statements=entries, notes=(*self._notes(imposed), *report.notes)
            ),
            rows=rows,
            y_spread=rows.scale or None,
            cutoff=self.cutoff,
            continuation=continuation_of(
                functions, imposed.rules, self._enclosing, rows.features, allowed
            ),
        )
        require_met_at_rows(fit, rows)
        return fit

    def _impose(self, rules: Sequence[Statement]) -> Imposed:
        statements = [self.outputs.statement(self.cutoff.remainder(rule)) for rule in rules]
        statements += self.outputs.ordering(self.domain)
        rows = self.outputs.rows(self.rows.at_most(SEARCHED_ROWS // len(self.outputs)))
        regions = regions_of(statements, rows, self.basis)
        blocks = first_blocks(statements, regions, rows.X, self.basis, self.data.price)
        scale = self.data.scale or scale_of_constant(
            blocks, self.basis, rows.y[rows.weights.argmax()]
        )
        blocks = [replace(block, unit=block.unit * scale) for block in blocks]
        return Imposed(rules, statements, regions, blocks, scale)

    def _solve(
        self, lp: Program, start: WarmStart | None, run: Run, fallbacks: Sequence[DenseSolver]
    ) -> tuple[Solved, Data]:
        """Return the answer, and the data as seen from there."""

        def solve(lp: Program, start: WarmStart | None) -> Solved:
            return driver.solve(lp, run, fallbacks, start)

        require_no_overflow(lp)
        require_no_crossing(lp, run.tol)
        require_expressible(lp, run.tol)
        if run.editor:
            return driver.solve(_refined_unedited(lp, start, run), run, fallbacks), self.data
        if isinstance(self.data, Summed):
            return solve_summed(solve, lp, self.data, run)
        return solve_observed(solve, lp, self.data, start), self.data

    def _with_peaks(self, peaks: Sequence[Peak]) -> Imposed:
        remaining = iter(peaks)
        return self._impose([with_peaks(rule, remaining) for rule in self.first.rules])

    def _placed_peaks(self, run: Run, fallbacks: Sequence[DenseSolver]) -> Sequence[Peak]:
        """Search for the peaks' places, on meshes that are not refined and in half of the time."""
        reserve = run.remaining / 2
        loosely = replace(run, tol=max(run.tol, COMPARING_TOL))

        def fit_with(peaks: Sequence[Peak]) -> tuple[float, Function]:
            lp = self.program(self._with_peaks(peaks), compact=not run.editor)
            lp = lp.with_blocks(replace(b, region=None) if b.searches else b for b in lp.blocks)
            checked = self._solve(lp, None, loosely, fallbacks)[0].checked
            return checked.objective + checked.lp.data.constant, lp.basis.function(checked.w)

        samples = [
            self.first.regions[s].sample(64) if s.mesh is None else mesh_points(s, len(s.box))
            for s in self.first.statements
            for _ in peaks_of(s)
        ]
        noise = loosely.tol * self.first.scale
        return place_peaks(self.peaks, samples, fit_with, noise, lambda: run.remaining < reserve)

    def _notes(self, imposed: Imposed) -> Iterator[str]:
        """Say what a user should know of how the rules were taken."""
        features = self.rows.features
        for rule in imposed.rules:
            for peak in peaks_of(rule):
                feature = features[peak.axis]
                yield f"{rule.name!r} has its peak at {feature.name} = {feature.spell(peak.low)}"
        extent = self.rows.extent
        yield from filter(None, (far_from(extent, r, features) for r in imposed.regions.values()))
        if self.cutoff:
            yield (
                "f is cut off at its constant bounds, so the program has no rows for them. The "
                "objective and the gap describe the sum of terms before it is cut off"
            )


def _refined_unedited(lp: Program, start: WarmStart | None, run: Run) -> Program:
    """Refine the meshes with the quick solver. That also tells a clash of rules from the edit's."""
    own, *fallbacks = solvers_for("auto", None, lp.curved)
    solved = driver.solve(
        lp, replace(run, solver=own, method="auto", editor=None), fallbacks, start
    )
    return solved.checked.lp.uncapped()


def warn_if_short(report: Report, stacklevel: int) -> None:
    """Warn if an answer is not shown to be optimal."""
    if report.status != "optimal":
        warnings.warn("; ".join(report.notes), AccuracyWarning, stacklevel=stacklevel + 1)
