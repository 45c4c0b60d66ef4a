"""One fit, whatever its basis: from data and knowledge to a program, and on to a checked model.

`Problem` and `KnowledgeGAM` are front doors to this. They choose a basis and a loss.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kblp._components.basis import Basis, Function
from kblp._data.features import Feature
from kblp._families.cost import PENALTIES
from kblp._families.links import IDENTITY, Link
from kblp._fitting.imposing import Imposed, impose
from kblp._fitting.peaks import place_peaks
from kblp._model.breaches import require_no_breach
from kblp._model.continuation import continuation_of
from kblp._model.fit import Fit
from kblp._model.model import Model
from kblp._program.data import Condensed, Data
from kblp._program.program import Program
from kblp._rules.binding import Domain, KnowledgeList, box_of, domain_of, statements_of
from kblp._rules.clipping import NO_LIMITS, beyond_cut, limits_of
from kblp._rules.everywhere import enclosing_box, holds_everywhere
from kblp._rules.link_scale import on_link_scale
from kblp._rules.outputs import for_quantiles, never_cross
from kblp._rules.regions.distance import far_from
from kblp._rules.regions.region import Region, mesh_points
from kblp._rules.shapes import Peak, peaks_of, with_peaks
from kblp._rules.statement import Statement
from kblp._rules.text.edges import past_rows
from kblp._solve import driver, findings
from kblp._solve.equalities import require_expressible
from kblp._solve.exchange import Export, export
from kblp._solve.likelihood import solve_condensed
from kblp._solve.refine import Solved
from kblp._solve.report import Report
from kblp._solve.run import DenseSolver, Run, Warm
from kblp._solve.settings import Settings
from kblp._util.errors import AccuracyWarning, InfeasibleKnowledge
from kblp._util.numerics import Array
from kblp._util.threads import own_threads

_PEAK_TOL = 1e-4  # of the fits that only compare places for a peak
_MOST_ROWS = 20_000  # from which searches start; more would add little to their own samples


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that a model remembers: all of the data, or some of a table too large to hold."""

    X: Array
    y: Array
    weights: Array
    features: tuple[Feature, ...]
    target_name: str


class Task:
    """A basis, data and knowledge, ready to be solved or exported.

    With several `quantiles`, the basis has their position as one more feature, its last. With
    `may_clip`, constant bounds are met by cutting f off, if that keeps the other rules true.
    """

    def __init__(
        self,
        basis: Basis,
        data: Data,
        sample: Sample,
        knowledge: KnowledgeList | None,
        domain: Domain,
        *,
        penalty: str = "l2",
        link: Link = IDENTITY,
        quantiles: Sequence[float] = (),
        may_clip: bool = False,
    ) -> None:
        self.basis, self.data, self.sample = basis, data, sample
        self.penalty, self.link, self.quantiles = PENALTIES[penalty], link, tuple(quantiles)
        names = tuple(feature.name for feature in sample.features)
        self.domain, given = domain_of(sample.X, domain, names, sample.features)
        bound = statements_of(knowledge, names, sample.features)
        linked = [on_link_scale(past_rows(s, sample.X), link) for s in bound]
        boxes = [box_of(s, self.domain, given) for s in linked]
        extent, _ = domain_of(sample.X, None, names, sample.features)
        self._enclosing = enclosing_box(linked, boxes, self.domain, extent)
        pairs = zip(linked, boxes, strict=True)
        self.boxes = tuple(self._enclosing if holds_everywhere(s) else box for s, box in pairs)
        pairs = zip(linked, self.boxes, strict=True)
        self._given = tuple(s.on(self.domain, box) for s, box in pairs)
        self.limits = limits_of(self._given) if may_clip else NO_LIMITS
        self._first = self._impose(self._given)
        self.y_scale = self._first.scale

        # What the last solve leaves: the rules with their peaks placed, and the rows as they grew.
        self.rules = self._given
        self.solved: Solved | None = None  # kept only for condensed data, where it is small
        self._last = None if self._first.growing or self._peaks else self._first

    @property
    def statements(self) -> tuple[Statement, ...]:
        """The rules, less the bounds that a cut makes true."""
        return tuple(beyond_cut(rule, self.limits) for rule in self.rules)

    @cached_property
    def whitened(self) -> Basis:
        """The basis in which the l2 penalty is ‖w‖²/2."""
        return self.basis.distinct().whitened()

    def solve(self, settings: Settings, start: Model | None = None, warn: bool = True) -> Model:
        """Solve and check. Without `warn`, only the report tells of an answer that falls short."""
        run, fallbacks = settings.begin(quadratic=self.data.curved or self.penalty.curved)
        imposed, warm = self._first, None
        with own_threads():
            try:
                imposed.require_no_conflict(self.basis, run.tol)
            except InfeasibleKnowledge as conflict:  # so that an export shows it too
                point = np.array([conflict.point])
                self._last = imposed.with_points(dict.fromkeys(conflict.statements, point))
                raise
            if self._peaks:
                self.rules = self._with_peaks(self._placed_peaks(run, fallbacks))
                imposed = self._impose(self.rules)
            if start is not None:
                imposed = imposed.with_points({s.name: s.binding for s in start.report.statements})
            lp = self._program(imposed, compact=True)
            if start is not None and (w := lp.basis.coefficients(start._fit.function)) is not None:
                warm = Warm(np.pad(w, (0, lp.columns.multipliers)))
            try:
                solved, self.data = self._solve(lp, imposed.growing, warm, run, fallbacks)
            finally:
                self._last = replace(imposed, blocks=(run.log.latest or lp).blocks[1:])
        self.solved = solved if isinstance(self.data, Condensed) else None
        if warn and (doubts := findings.doubts(solved.outcome, run)):
            warnings.warn("; ".join(doubts), AccuracyWarning, stacklevel=4)
        return self.model_of(solved, run)

    def to_lp(self, form: str = "primal") -> Export:
        """Return the whole program at its true prices, with the meshes of the last solve."""
        lp, constant = (self.solved.lp, self.solved.omitted) if self.solved else (self.refined(), 0)
        return export(lp, (self._last or self._first).statements, form, constant)

    def refined(self) -> Program:
        """Return the program as the last solve left it. If it takes a solve, one runs."""
        if self._last is None:
            try:
                self.solve(Settings())
            except InfeasibleKnowledge as conflict:
                warnings.warn(f"this program has no solution: {conflict}", stacklevel=4)
        return self._program(self._last or self._first, compact=False)

    def model_of(self, solved: Solved, run: Run) -> Model:
        """Describe an answer to the program of the last solve."""
        statements, d = (self._last or self._first).statements, len(self.domain)
        report = findings.report(solved.lp, statements, solved.outcome, run)
        own = tuple(replace(s, at=s.at[:d], binding=s.binding[:, :d]) for s in report.statements)
        cost, notes = report.data_cost + solved.omitted, (*self._notes(), *report.notes)
        report = replace(report, data_cost=cost, statements=own, notes=notes)
        return self.model(solved.lp.basis.function(solved.outcome.checked.w), report, run.tol)

    def model(self, function: Function, report: Report, tol: float) -> Model:
        """Return the model of a function that was fitted to this task, if it obeys the rules."""
        sample = self.sample
        fit = Fit(
            *(function, sample.features, sample.target_name, self.domain, self.y_scale),
            *(self.statements, self.boxes, report, (sample.X, sample.y), sample.weights),
            tol=tol,
            link=self.link,
            quantiles=self.quantiles,
            limits=self.limits,
        )
        rules = self.rules, self.boxes, self._enclosing
        continuation = continuation_of(fit.functions, *rules, sample.features, tol * self.y_scale)
        fit = replace(fit, continuation=continuation)
        require_no_breach(fit, sample.X)
        return Model(fit)

    def _notes(self) -> Iterator[str]:
        """Say what a user should know of how the rules were taken."""
        X, features = self.sample.X, self.sample.features
        for rule in self.rules:
            for peak in peaks_of(rule):
                feature = features[peak.axis]
                yield f"{rule.name!r} has its peak at {feature.name} = {feature.spell(peak.low)}"
        extent = np.column_stack([np.fmin.reduce(X), np.fmax.reduce(X)])
        yield from filter(
            None, (far_from(extent, r, features) for r in self._first.regions.values())
        )
        if self.limits != NO_LIMITS:
            yield (
                "f is cut off at its constant bounds, so the program has no rows for them. The "
                "objective and the gap describe the sum of terms before it is cut off"
            )

    def _impose(self, rules: Sequence[Statement]) -> Imposed:
        statements, boxes = [beyond_cut(rule, self.limits) for rule in rules], list(self.boxes)
        sample, features = self.sample, self.sample.features
        X = sample.X
        if len(X) > _MOST_ROWS:
            X = X[np.random.default_rng(0).choice(len(X), _MOST_ROWS, replace=False)]
        if (count := len(self.quantiles)) > 1:
            X = np.column_stack([X, np.arange(len(X)) % count])
            d, features = len(features), (*features, Feature("quantile"))
            statements = [*(for_quantiles(s, d, count) for s in statements), never_cross(d)]
            boxes = [np.vstack([box, (0, count - 1)]) for box in (*boxes, self.domain)]
        some_y = sample.y[sample.weights.argmax()]
        return impose(statements, boxes, features, self.basis, self.data, X, some_y)

    def _program(self, imposed: Imposed, compact: bool) -> Program:
        """Assemble the program. `compact` leaves out what cannot change the optimum."""
        basis = self.basis.distinct() if compact else self.basis
        blocks = self.data.block(imposed.scale, len(basis.spread), compact), *imposed.blocks
        return Program(self.whitened if self.penalty.curved else basis, blocks, self.penalty)

    def _solve(
        self,
        lp: Program,
        growing: Mapping[Statement, Region],
        warm: Warm | None,
        run: Run,
        fallbacks: Sequence[DenseSolver],
    ) -> tuple[Solved, Data]:
        """Return the answer, and the data as seen from there."""

        def rounds(lp: Program, run: Run, warm: Warm | None) -> Solved:
            return driver.solve(lp, growing, run, fallbacks, warm)

        lp.require_moderate()
        require_expressible(lp, growing, run.tol)
        if isinstance(data := self.data, Condensed):
            return solve_condensed(rounds, lp, data, run)
        solved = rounds(lp.changed({0: data.tamed(lp.data)}), run, warm)
        omitted = data.wild_cost(lp.data, solved.lp.data, solved.outcome.checked.residuals[0])
        if omitted is None:
            return rounds(solved.lp.changed({0: lp.data}), run, None), data
        return replace(solved, omitted=omitted), data

    @property
    def _peaks(self) -> list[Peak]:
        return [peak for statement in self._given for peak in peaks_of(statement)]

    def _with_peaks(self, peaks: Sequence[Peak]) -> tuple[Statement, ...]:
        remaining = iter(peaks)
        return tuple(with_peaks(statement, remaining) for statement in self._given)

    def _placed_peaks(self, run: Run, fallbacks: Sequence[DenseSolver]) -> Sequence[Peak]:
        """Search for the peaks' places, on meshes that are not refined and in half of the time."""
        reserve, loosely = run.remaining / 2, replace(run, tol=max(run.tol, _PEAK_TOL))

        def trial(peaks: Sequence[Peak]) -> tuple[float, Function]:
            imposed = self._impose(self._with_peaks(peaks))
            meshed = {block.statement for block in imposed.blocks if block.matrix is None}
            growing = {s: region for s, region in imposed.growing.items() if s not in meshed}
            solved, _ = self._solve(self._program(imposed, True), growing, None, loosely, fallbacks)
            checked = solved.outcome.checked
            return checked.objective + solved.omitted, solved.lp.basis.function(checked.w)

        first = self._first
        samples = [
            first.regions[s].sample(64) if s.mesh is None else mesh_points(s, len(first.features))
            for s in first.statements
            for _ in peaks_of(s)
        ]
        noise = loosely.tol * self.y_scale
        return place_peaks(self._peaks, samples, trial, noise, lambda: run.remaining < reserve)
