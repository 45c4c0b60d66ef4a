"""Climb the ladders of gamma and C until no neighbour of the leader has a clearly lower error.

Hard statements with no mesh are too slow to refine in every fold, so the climb imposes them on
coarse meshes. The winner, or every candidate if the user listed them, is then scored on fine ones.
If it does much worse there, it had slipped between the coarse points, and the climb goes on.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from kblp._fitting.imposing import FIRST_POINTS
from kblp._fitting.places import Place
from kblp._model.model import Model
from kblp._rules.binding import domain_of
from kblp._tuning.kernel.defaults import Gamma
from kblp._tuning.kernel.folds import Fold
from kblp._tuning.kernel.ladder import Candidate, Ladder
from kblp._tuning.kernel.meshes import on_mesh
from kblp._tuning.kernel.recipe import Recipe
from kblp._util.errors import InfeasibleKnowledge, SolveError
from kblp._util.numerics import Array

_ROWS_PER_POINT = 4  # of a coarse mesh; more rows allow narrower kernels
_TIE = 1.03  # among the user's own candidates, the lowest C within this factor of the best wins
_CLEAR_GAIN = 0.7  # over the root of the number of rows scored: a smaller share is mostly noise
_SLIPPED = 1.25  # a smaller rise of the loss on fine meshes is as likely to be chance
_HEAT = 1 / 3  # the share of the folds in which a challenger must first beat the leader
_BATCH = 10  # fits per worker between two lines of progress
# While the error is above this share of y's deviation, and twice the noise, the kernel may be far
# too wide for the knowledge, and one rung would change nothing. So the search looks further ahead.
_POOR = 0.5
_REACH = 3
_PROBES = 256  # points of the domain, at which the folds' models are compared


@dataclass(frozen=True, eq=False)
class FoldScore:
    """One candidate in one fold. With no answer, its held-out loss is infinite.

    `probed` are the model's values at points all over the domain, in units of the size of y.
    """

    loss: float = math.inf
    model: Model | None = None
    probed: Array | None = None


@dataclass(eq=False)
class Search:
    """The trials so far, by candidate and fold. `recipe` has the meshes now in use."""

    recipe: Recipe
    ladder: Ladder
    folds: Sequence[Fold]
    parallel: Parallel
    progress: bool
    trials: dict[Candidate, dict[int, FoldScore]] = field(default_factory=dict)
    current: set[Candidate] = field(default_factory=set)  # those tried on the meshes in use

    def winner(self, places: Sequence[Place]) -> Candidate:
        """Run the whole search."""
        points = max(FIRST_POINTS, len(self.folds[0].train) // _ROWS_PER_POINT)
        self._use(places, points, fine=False)
        starts = self.ladder.starts()
        leader = self._climb(self._best_of(starts))
        if all(place.item.mesh is not None for place in places):
            return leader
        coarse_loss = self.loss(leader)
        self._use(places, points, fine=True)
        leader = self._best_of(starts if self.ladder.all_listed else [leader])
        slipped = self.loss(leader) > _SLIPPED * coarse_loss
        return self._climb(leader, smoother=True) if slipped else leader

    def losses(self, candidate: Candidate) -> Array:
        """Return the held-out loss in each fold, NaN where it was not tried; shape (folds,)."""
        done = self.trials[candidate]
        return np.array([done[k].loss if k in done else np.nan for k in range(len(self.folds))])

    def loss(self, candidate: Candidate) -> float:
        """Return the mean held-out loss, which is infinite unless every fold gave one."""
        return float(np.nan_to_num(self.losses(candidate).mean(), nan=np.inf, posinf=np.inf))

    def risk(self, candidate: Candidate) -> float:
        """Return the mean held-out loss, plus what the domain's empty parts are likely to add.

        No fold tests a fit where no row is. But one that swings there swings differently in each
        fold, and about one new row in as many as there are rows will land there.
        """
        loss = self.loss(candidate)
        if math.isinf(loss):
            return loss
        values = np.array([trial.probed for trial in self.trials[candidate].values()])
        variance = (len(values) - 1) * np.var(values, axis=0)  # the jackknife's
        squared = self.recipe.objective.quantile == 0.5
        swing = float(np.mean(variance if squared else np.sqrt(variance) / 2))
        return loss + swing / sum(len(fold.test) for fold in self.folds)

    def estimated_loss(self, candidate: Candidate, leader: Candidate) -> float:
        """Return the mean held-out loss. One that dropped out trails as in the folds it ran."""
        own = self.losses(candidate)
        tried = ~np.isnan(own)
        if tried.all() or not tried.any() or math.isinf(self.loss(leader)):
            return self.loss(candidate)
        return self.loss(leader) + abs(float((own - self.losses(leader))[tried].mean()))

    def error(self, loss: float) -> float:
        """Return a loss as a share of y's deviation: a squared one by its root."""
        return math.sqrt(loss) if self.recipe.objective.quantile == 0.5 else loss

    @cached_property
    def _probes(self) -> Array:
        """Points of the final fit's domain. A fold's own may be narrower."""
        domain, *_ = domain_of(self.ladder.table, self.recipe.domain)
        shares = np.random.default_rng(0).random((_PROBES, len(domain)))
        return np.asarray(domain[:, 0] + shares * np.ptp(domain, axis=1))

    def _use(self, places: Sequence[Place], points: int, fine: bool) -> None:
        knowledge = tuple(on_mesh(place, points, fine) for place in places)
        self.recipe = replace(self.recipe, knowledge=knowledge)
        self.current = set()

    def _clearly(self, lower: float, higher: float) -> bool:
        rows = sum(len(fold.test) for fold in self.folds)
        return lower * (1 + _CLEAR_GAIN / math.sqrt(rows)) < higher

    def _best_of(self, candidates: Sequence[Candidate]) -> Candidate:
        """Score the candidates in every fold, and return the first that ties with the best."""
        self._score(candidates)
        least = min(map(self.loss, candidates))
        return next(c for c in candidates if self.loss(c) <= _TIE * least)

    def _climb(self, leader: Candidate, smoother: bool = False) -> Candidate:
        """Race challengers, first in the folds where the leader does worst."""
        challengers = self._challengers(leader, smoother)
        while challengers:
            losses = self.losses(leader)
            heat = np.argsort(-losses)[: math.ceil(_HEAT * len(losses))].tolist()
            self._score(challengers, heat)
            hopeful = [c for c in challengers if self.losses(c)[heat].sum() < losses[heat].sum()]
            self._score(hopeful)
            best = min([leader, *hopeful], key=self.risk)
            leader = best if self._clearly(self.risk(best), self.risk(leader)) else leader
            challengers = self._challengers(leader, smoother)
        return leader

    def _challengers(self, leader: Candidate, smoother: bool) -> list[Candidate]:
        """Return the untried neighbours, and whatever beat the leader's loss on coarser meshes."""
        loss = self.loss(leader)
        if self.recipe.remaining <= 0 or self.error(loss) < self.recipe.objective.finest:
            return []
        poor = self.error(loss) > max(_POOR, 2 * self.ladder.noise)
        near = self.ladder.neighbours(leader, _REACH if poor else 1)
        if smoother and math.isfinite(loss):  # a narrower kernel or a higher C would slip more
            near = [c for c in near if c.width <= leader.width and c.price <= leader.price]
        rivals = [c for c in self.trials if self._clearly(self.risk(c), self.risk(leader))]
        return [c for c in dict.fromkeys(near + rivals) if c not in self.current]

    def _score(self, candidates: Sequence[Candidate], folds: Sequence[int] = ()) -> None:
        """Try the candidates in some folds, or else in all."""
        known = dict(self.trials)
        for c in (c for c in candidates if c not in self.current):
            # A fold that had no answer on coarser meshes has none on these.
            self.trials[c] = {k: t for k, t in known.get(c, {}).items() if t.model is None}
        self.current |= set(candidates)
        pairs = [(c, k) for c in candidates for k in folds or range(len(self.folds))]
        pairs = [(c, k) for c, k in pairs if k not in self.trials[c]]
        ladder = self.ladder
        job = partial(delayed(_trial), self.recipe, self._probes)
        jobs = [
            job(self.folds[k], ladder.gamma(c, k), ladder.C(c), _start(known, c, k))
            for c, k in pairs
        ]
        for (c, k), new in zip(pairs, self._results(jobs), strict=True):
            trial = new or known.get(c, {}).get(k)  # out of time, a coarser score stands
            if trial:
                self.trials[c][k] = trial

    def _results(self, jobs: Sequence[object]) -> Iterator[FoldScore | None]:
        """Run the jobs in batches, as not every joblib back end can report on single ones."""
        size = _BATCH * effective_n_jobs(self.parallel.n_jobs)
        for first in range(0, len(jobs), size):
            yield from self.parallel(jobs[first : first + size])
            if self.progress:
                done = f"{min(first + size, len(jobs))} of {len(jobs)} fits"
                print(f"cross-validation: {done}, {len(self.trials)} candidates", file=sys.stderr)


def _start(known: dict[Candidate, dict[int, FoldScore]], to: Candidate, fold: int) -> Model | None:
    """Return a fold's latest model of the same width, for a solve to start from."""
    alike = (done[fold].model for c, done in known.items() if c[:2] == to[:2] and fold in done)
    return [None, *alike][-1]


def _trial(
    recipe: Recipe, probes: Array, fold: Fold, gamma: Gamma, C: float, start: Model | None
) -> FoldScore | None:
    """Fit and score one fold, or return None if the time runs out."""
    if recipe.remaining <= 0:
        return None
    try:
        model = fold.fit(recipe, gamma, C, start)
        probed = model._fit.function(probes) / fold.unit
        trial = FoldScore(fold.loss(model, recipe.objective.quantile), model, probed)
    except (InfeasibleKnowledge, SolveError):
        trial = FoldScore()
    return trial if recipe.remaining > 0 else None
