"""One fit, whatever its basis: from data and knowledge to a program, and on to a checked model.

`Problem` and `KnowledgeGAM` are front doors to this. They choose a basis and a loss.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kblp import _setup
from kblp._function.basis import Basis, Function
from kblp._function.links import IDENTITY, Link
from kblp._knowledge.clipping import NO_LIMITS, beyond_cut, limits_of
from kblp._knowledge.conflicts import require_no_conflict
from kblp._knowledge.link_scale import on_link_scale
from kblp._knowledge.quantiles import for_quantiles, never_cross
from kblp._knowledge.regions.distance import far_from
from kblp._knowledge.regions.overlaps import shared_points
from kblp._knowledge.regions.region import Region, mesh_points
from kblp._knowledge.shapes import Peak, peaks_of, with_peaks
from kblp._knowledge.statement import Claim, Statement, values_of
from kblp._model.fit import Fit
from kblp._model.model import Model
from kblp._program.block import Block
from kblp._program.controls import control_block
from kblp._program.cost import PENALTIES
from kblp._program.data import Condensed, Data
from kblp._program.knowledge import claim_size, statement_blocks
from kblp._program.program import Program
from kblp._solve import driver, findings
from kblp._solve.exchange import Export, export
from kblp._solve.likelihood import solve_condensed
from kblp._solve.peaks import place_peaks
from kblp._solve.refine import Solved, first_mesh
from kblp._solve.report import Report
from kblp._solve.run import DenseSolver, Run, Warm
from kblp._solve.settings import Settings
from kblp._util.errors import AccuracyWarning, InfeasibleKnowledge
from kblp._util.features import Feature
from kblp._util.inputs import Array
from kblp._util.threads import own_threads

_PEAK_TOL = 1e-4  # of the fits that only compare places for a peak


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
        knowledge: _setup.KnowledgeList | None,
        domain: _setup.Domain,
        *,
        penalty: str = "l2",
        link: Link = IDENTITY,
        quantiles: Sequence[float] = (),
        may_clip: bool = False,
    ) -> None:
        self.basis, self.data, self.sample = basis, data, sample
        self.penalty, self.link, self.quantiles = PENALTIES[penalty], link, tuple(quantiles)
        names = tuple(feature.name for feature in sample.features)
        self.domain, given = _setup.domain_of(sample.X, domain, names, sample.features)
        bound = _setup.statements_of(knowledge, names, sample.features)
        self.boxes = tuple(_setup.box_of(s, self.domain, given) for s in bound)
        pairs = zip(bound, self.boxes, strict=True)
        self._given = tuple(on_link_scale(s, link).on(self.domain, box) for s, box in pairs)
        self.limits = limits_of(self._given) if may_clip else NO_LIMITS
        self._peaks = [peak for statement in self._given for peak in peaks_of(statement)]
        self._impose(self._peaks)

    def _impose(self, peaks: Sequence[Peak]) -> None:
        """Make the statements' regions and first rows, with these as their unimodal claims."""
        basis, data, sample, remaining = self.basis, self.data, self.sample, iter(peaks)
        self.rules = tuple(with_peaks(statement, remaining) for statement in self._given)
        self.statements = tuple(beyond_cut(rule, self.limits) for rule in self.rules)
        imposed, boxes, d = self.statements, self.boxes, len(self.domain)
        names = tuple(feature.name for feature in sample.features)
        if (count := len(self.quantiles)) > 1:
            imposed = (*(for_quantiles(s, d, count) for s in imposed), never_cross(d))
            boxes = tuple(np.vstack([box, (0, count - 1)]) for box in (*boxes, self.domain))
            names += ("quantile",)
        self.imposed = imposed
        pairs = zip(imposed, boxes, strict=True)
        self.regions = {s: Region(s, box, names) for s, box in pairs if s.mesh is None and s.claims}
        # These gain rows until they hold. A statement with a weight keeps its strength.
        self._growing = {s: region for s, region in self.regions.items() if s.weight is None}
        blocks = self._first_blocks()
        self.y_scale = data.scale or _setup.scale_of_constant(
            blocks, basis, sample.y[sample.weights.argmax()]
        )
        self._knowledge = tuple(replace(b, unit=b.unit * self.y_scale) for b in blocks)
        self._refined = None if self._growing or self._peaks else self._knowledge
        self.solved: Solved | None = None  # of condensed data, whose rows leave out `_constant`
        self._constant = 0.0

    def solve(self, settings: Settings, start: Model | None = None, warn: bool = True) -> Model:
        """Solve and check. Without `warn`, only the report tells of an answer that falls short."""
        run, fallbacks = settings.begin(quadratic=self.data.curved or self.penalty.curved)
        self._require_no_conflict(run.tol)
        with own_threads():
            if self._peaks:
                self._place_peaks(run, fallbacks)
            lp, warm = self._started(self._program(self._knowledge, compact=True), start)
            lp.require_moderate()
            try:
                solved, extra_cost = self._solve(lp, warm, run, fallbacks)
            finally:
                self._refined = (run.log.latest or lp).blocks[1:]
        if warn and (doubts := findings.doubts(solved.outcome, run)):
            warnings.warn("; ".join(doubts), AccuracyWarning, stacklevel=4)
        return self.model_of(solved, run, extra_cost)

    def to_lp(self, form: str = "primal") -> Export:
        """Return the whole program at its true prices, with the meshes of the last solve."""
        lp = self.solved.lp if self.solved else self.refined()
        return export(lp, self.imposed, form, self._constant)

    def refined(self) -> Program:
        """Return the program as the last solve left it. If it takes a solve, one runs."""
        if self._refined is None:
            try:
                self.solve(Settings())
            except InfeasibleKnowledge as conflict:
                warnings.warn(f"this program has no solution: {conflict}", stacklevel=4)
        return self._program(self._refined or (), compact=False)

    def model_of(self, solved: Solved, run: Run, extra_cost: float = 0.0) -> Model:
        """Describe an answer. `extra_cost` is the part of the data's cost that its rows omit."""
        report = findings.report(solved.lp, self.imposed, solved.outcome, run)
        d = len(self.domain)
        report = replace(report, notes=(*report.notes, *self.notes()))
        own = tuple(replace(s, at=s.at[:d], binding=s.binding[:, :d]) for s in report.statements)
        peaks = (
            f"{s.name!r} has its peak at {feature.name} = {feature.spell(peak.low)}"
            for s in self.statements
            for peak in peaks_of(s)
            for feature in [self.sample.features[peak.axis]]
        )
        cost, notes = report.data_cost + extra_cost, (*peaks, *report.notes)
        report = replace(report, data_cost=cost, statements=own, notes=notes)
        return self.model(solved.lp.basis.function(solved.outcome.checked.w), report, run.tol)

    def notes(self) -> list[str]:
        """Return what a user should know of how the rules were taken."""
        extent = np.column_stack([np.fmin.reduce(self.sample.X), np.fmax.reduce(self.sample.X)])
        found = [far_from(extent, region, self.sample.features) for region in self.regions.values()]
        if self.limits != NO_LIMITS:
            found.append("f is cut off at its constant bounds, so the program has no rows for them")
        return [note for note in found if note]

    def model(self, function: Function, report: Report, tol: float) -> Model:
        """Return the model of a function that was fitted to this task."""
        sample = self.sample
        fit = Fit(
            *(function, sample.features, sample.target_name, self.domain, self.y_scale),
            *(self.statements, self.boxes, report, (sample.X, sample.y), sample.weights),
            tol=tol,
            link=self.link,
            quantiles=self.quantiles,
            limits=self.limits,
        )
        return Model(fit)

    def _solve(
        self, lp: Program, warm: Warm | None, run: Run, fallbacks: Sequence[DenseSolver]
    ) -> tuple[Solved, float]:
        """Return the answer, and the part of the data's cost that its rows omit."""

        def rounds(lp: Program, run: Run, warm: Warm | None) -> Solved:
            return driver.solve(lp, self._growing, run, fallbacks, warm)

        data = self.data
        if isinstance(data, Condensed):
            solved, there = solve_condensed(rounds, lp, data, run)
            self.solved, self._constant = solved, there.omitted
            w = solved.lp.basis.widened(solved.outcome.checked.w)
            current = solved.lp.basis is lp.basis and not data.exact
            self.data = there if current else replace(data, w=w)
            return solved, there.omitted
        solved = rounds(lp.changed({0: data.tamed(lp.data)}), run, warm)
        residual = solved.outcome.checked.residuals[0]
        if (extra := data.wild_cost(lp.data, solved.lp.data, residual)) is not None:
            return solved, extra
        return rounds(solved.lp.changed({0: lp.data}), run, None), 0.0

    def _place_peaks(self, run: Run, fallbacks: Sequence[DenseSolver]) -> None:
        """Search for the peaks' places, on meshes that are not refined and in half of the time."""
        reserve, loosely = run.remaining / 2, replace(run, tol=max(run.tol, _PEAK_TOL))

        def trial(peaks: Sequence[Peak]) -> tuple[float, Function]:
            self._impose(peaks)
            meshed = {block.statement for block in self._knowledge if block.matrix is None}
            self._growing = {s: region for s, region in self._growing.items() if s not in meshed}
            lp = self._program(self._knowledge, compact=True)
            lp.require_moderate()
            solved, extra_cost = self._solve(lp, None, loosely, fallbacks)
            checked = solved.outcome.checked
            return checked.objective + extra_cost, solved.lp.basis.function(checked.w)

        samples = [
            self.regions[s].sample(64) if s.mesh is None else mesh_points(s, len(self.basis.spread))
            for s in self.imposed
            for _ in peaks_of(s)
        ]
        noise = loosely.tol * self.y_scale
        self._impose(
            place_peaks(self._peaks, samples, trial, noise, lambda: run.remaining < reserve)
        )

    @cached_property
    def whitened(self) -> Basis:
        """The basis in which the l2 penalty is ‖w‖²/2."""
        return self.basis.distinct().whitened()

    def _program(self, knowledge: Sequence[Block], compact: bool) -> Program:
        """Assemble the program. `compact` leaves out what cannot change the optimum."""
        basis = self.basis.distinct() if compact else self.basis
        data = self.data.block(self.y_scale, len(basis.spread), compact)
        return Program(
            self.whitened if self.penalty.curved else basis, (data, *knowledge), self.penalty
        )

    def _first_blocks(self) -> list[Block]:
        """Impose each claim on control values where it can be, and else on a mesh."""
        blocks, meshed = dict[Statement, list[Block]](), dict[Statement, tuple[Claim, ...]]()
        for s in self.imposed:
            region = self.regions.get(s)
            found = [control_block(c, region, self.basis) if region else None for c in s.claims]
            blocks[s] = [block for block in found if block is not None]
            if rest := tuple(c for c, block in zip(s.claims, found, strict=True) if block is None):
                meshed[s] = rest
        hard = [s for s in meshed if s.hard and s in self.regions]
        shared = dict(zip(hard, shared_points([self.regions[s] for s in hard]), strict=True))
        for s, claims in meshed.items():
            mesh = first_mesh(self.regions[s]) if s.mesh is None else s.mesh
            mesh = np.vstack([mesh, shared[s]]) if s in shared else mesh
            blocks[s] += statement_blocks(s, claims, mesh, self.basis, self.data.price)
        return [block for own in blocks.values() for block in own]

    def _require_no_conflict(self, tol: float) -> None:
        def allowed(claim: Claim, points: Array) -> float:
            return 2 * tol * self.y_scale * claim_size(claim, points, self.basis.spread)

        features = (*self.sample.features, Feature("quantile"))[: len(self.basis.spread)]
        hard = {s: region for s, region in self.regions.items() if s.hard}
        try:
            require_no_conflict([s for s in self.imposed if s.claims], hard, features, allowed)
        except InfeasibleKnowledge as conflict:  # so that the export shows it too
            point = np.array([conflict.point])
            self._refined = tuple(
                _grown(b, point)
                if b.statement in hard and b.statement.name in conflict.statements
                else b
                for b in self._knowledge
            )
            raise

    def _started(self, lp: Program, start: Model | None) -> tuple[Program, Warm | None]:
        """Take over a similar model's coefficients, and the points at which its rules bind."""
        if start is None or (w := lp.basis.coefficients(start._fit.function)) is None:
            return lp, None
        binding = {s.name: s.binding for s in start.report.statements}
        grown = {}
        for k, block in enumerate(lp.blocks):
            if block.hard and (s := block.statement) in self._growing and s.name in binding:
                grown[k] = _grown(block, binding[s.name][self.regions[s].contains(binding[s.name])])
        return lp.changed(grown), Warm(np.pad(w, (0, lp.columns.multipliers)))


def _grown(block: Block, points: Array) -> Block:
    if block.claim is None or block.matrix is not None or not len(points):
        return block
    return block.grown(points, values_of(block.claim.target, points))
