"""Hand a tuned basis to the engine, which imposes the knowledge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kblp._components.spline.basis import SplineBasis
from kblp._data.rows import varying
from kblp._families.links import IDENTITY
from kblp._fitting.fitter import Sample, Task
from kblp._model.model import Model
from kblp._program.data import Condensed, scale_of
from kblp._rules.binding import Domain, KnowledgeList, statements_of
from kblp._rules.statement import Statement
from kblp._rules.text.condition import Condition
from kblp._solve.settings import Settings
from kblp._tuning.gam.clock import Clock
from kblp._tuning.gam.sums import Sums
from kblp._tuning.gam.training import Training
from kblp._tuning.gam.tuning import Tuned, Tuning
from kblp._util.numerics import Array

FLOORS = (1e-3, 1e-1)  # of y's variance: what every term gets, in turn, if the rules need it
FEW_FEATURES = 2  # in so few, the data reach the corners, and f itself can keep within its bounds
QUICK = 25  # rounds of a solve, beyond which another would take too long
STRAIN = 8.0  # the log likelihood that rules may cost before they are given such room


@dataclass(frozen=True, eq=False)
class Job:
    """All that the engine is told, apart from what tuning found."""

    training: Training
    knowledge: KnowledgeList
    domain: Domain
    quantiles: Sequence[float]
    settings: Settings
    clock: Clock


@dataclass(frozen=True, eq=False)
class Record:
    """A finished fit, with what went into it. The task has the rows, or a sample of them."""

    tuned: Tuned
    task: Task
    model: Model


def solved(job: Job, tuning: Tuning) -> Record:
    """Fit under the knowledge.

    Tuning saw no rules, so it may have made stiff what they need to bend. If they cost much, the
    terms are loosened for as long as that raises the evidence of the fit with rules.
    """
    best = _solve(job, tuning.tuned())
    for floor in FLOORS if any(map(_may_bend, best.task.statements)) else ():
        if best.model.report.rounds > QUICK or _strain(best) < STRAIN:
            break
        if not job.clock.go_on("loosening the terms for the rules"):
            break
        looser = _solve(job, tuning.tuned(floor))
        if _evidence(looser) < _evidence(best) - 1:
            break
        best = max(best, looser, key=_evidence)
    return best


def _may_bend(statement: Statement) -> bool:
    """Tell whether a statement may ask more of f than to be flat where the data disagree."""
    signs = all(c.target == 0 and all(term.axes for term in c.terms) for c in statement.claims)
    return statement.where is not None or not signs


def _solve(job: Job, tuned: Tuned) -> Record:
    training, family, rows = job.training, tuned.family, job.training.at_hand
    tuned = replace(tuned, basis=_unseen_averaged(tuned.basis, job))
    sums = Sums(training.source, tuned, job.clock)
    scale = scale_of(rows.y, rows.weights) if family.link is IDENTITY else 1.0
    data = Condensed(sums, tuned.start, family.quadratic, scale, tuned.price)
    sample = Sample(rows.points, rows.y, rows.weights, training.features, training.target_name)
    task = Task(
        tuned.basis,
        data,
        sample,
        job.knowledge,
        job.domain,
        link=family.link,
        quantiles=job.quantiles,
        may_clip=int(varying(rows.points).sum()) > FEW_FEATURES,
    )
    settings = replace(job.settings, time_limit=job.clock.remaining, progress=job.clock.shown)
    return Record(tuned, task, task.solve(settings, warn=False))


def _unseen_averaged(basis: SplineBasis, job: Job) -> SplineBasis:
    """Let an unseen level be the average of those levels that no `!=` leaves out.

    It meets the same conditions as they do, and so obeys the same rules at no cost to the fit.
    """
    features = job.training.features
    names = tuple(feature.name for feature in features)
    conditions = [s.where for s in statements_of(job.knowledge, names, features)]
    comparisons = [c for w in conditions if isinstance(w, Condition) for c in w.comparisons()]
    axes = list(basis.axes)
    for comparison in (c for c in comparisons if c.unknown):
        (k,) = comparison.gap.features
        shares = axes[k].average * (np.arange(axes[k].size) != comparison.other_than)
        if shares.any():
            axes[k] = replace(axes[k], average=shares / shares.sum())
    return replace(basis, axes=axes)


def _precision(record: Record) -> tuple[Condensed, Array, Array]:
    data = record.task.data
    assert isinstance(data, Condensed)
    penalty = np.append(np.ones(len(data.w) - 1), 0.0)
    return data, penalty, data.moments.gram + np.diag(penalty)


def _strain(record: Record) -> float:
    """Return by how much the knowledge has raised the objective."""
    data, penalty, precision = _precision(record)
    pull = data.moments.pull - penalty * data.w
    free = (
        data.moments.value + penalty @ data.w**2 / 2 - pull @ np.linalg.solve(precision, pull) / 2
    )
    return float(record.model.report.objective - free)


def _evidence(record: Record) -> float:
    """Return Laplace's approximation to the log evidence, up to a constant."""
    return float(-record.model.report.objective - np.linalg.slogdet(_precision(record)[2])[1] / 2)
