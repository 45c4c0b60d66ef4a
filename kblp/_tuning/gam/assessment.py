"""How a fit would do on rows that it has not seen, from each row's pull on its own prediction."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, orth

from kblp._data.observations import are_single
from kblp._data.rows import Distinct, Rows, varying
from kblp._families.counts import log_likelihoods
from kblp._families.links import IDENTITY, Link
from kblp._model.bounds import crossed_by
from kblp._model.fit import Assessment, HeldOut
from kblp._model.scores import loss_name, losses
from kblp._model.uncertainty import MIXED_DEVIATION, Uncertainty
from kblp._model.uncertainty_files import as_saved
from kblp._program.data import Condensed
from kblp._program.program import Program
from kblp._tuning.gam.families import Gaussian
from kblp._tuning.gam.solving import Record
from kblp._util.numerics import Array
from kblp._util.threads import own_threads

_MAX_ROWS = 4000  # they place a 90% interval's ends to within half a per cent of the rows
_KEPT_ERRORS = 999
# Of 1 − leverage. For squares the step is exact, down to rounding; else it must stay short.
_LEAST_FREEDOM = 1e-8
_LEAST_FREEDOM_OF_A_STEP = 0.01
_EXCESSES = np.append(0.0, np.geomspace(1e-6, 30, 350))  # neighbours differ by 5%
_CLEAR = 2.0  # the log likelihood that an excess must gain: two standard errors
# The terms and their smoothness were chosen on the same rows, which flatters the errors. Squared,
# they are raised by this much per term and spare row: it gave 90% coverage on simulated tables.
_PER_TERM = 2.5


@dataclass(frozen=True, eq=False)
class LeftOut:
    """What a fit would say of each of some rows, had it not seen that row; shapes (m,).

    `f` is on the link's scale, and `variance` is its posterior variance. `optimism` is the factor
    by which the errors of f are still too small.
    """

    rows: Distinct
    f: Array
    variance: Array
    optimism: float


def assess(record: Record) -> Assessment:
    """Return the uncertainty of a fit, and its error by leaving out one row at a time."""
    with own_threads():
        root = posterior_root(record)
        left_out = _left_out(record, root)
    uncertainty = _uncertainty(record, root * left_out.optimism, left_out)
    return Assessment(uncertainty, _held_out(record, left_out))


def posterior_root(record: Record) -> Array:
    """Return R⁻¹, where RᵀR is the coefficients' precision without the rules."""
    data = record.task.data
    assert isinstance(data, Condensed)
    unit = record.task.y_scale
    return _inverse_root(Program(record.tuned.basis, (data.block(unit, 1),), record.task.penalty))


def spare_rows(record: Record, root: Array) -> float:
    """Return the number of observations, less the coefficients that they settle."""
    settled = len(root) - np.square(root[:-1]).sum()
    return max(record.tuned.observations - float(settled), 2.0)


def _left_out(record: Record, root: Array) -> LeftOut:
    """Leave out each observation, with its copies, by one Newton step (Pregibon, 1981)."""
    tuned = record.tuned
    fit = record.model._fit
    rows = tuned.rows.first(_MAX_ROWS // tuned.levels)
    stacked = Rows(rows.points, rows.y, rows.weights / rows.counts / tuned.noise)
    stacked = stacked.at_levels(tuned.levels) if tuned.levels > 1 else stacked
    f = fit.function(stacked.points)
    costs = tuned.family.costs(stacked.y, f, stacked.points)
    information = stacked.weights * costs.information
    least = _LEAST_FREEDOM if tuned.family.quadratic else _LEAST_FREEDOM_OF_A_STEP
    held = _held_variances(record, stacked.points)
    step = stacked.weights * held * costs.pull / np.maximum(1 - information * held, least)
    variance = np.square(tuned.basis.columns(stacked.points) @ root).sum(axis=1)
    variance /= np.maximum(1 - information * variance, least)
    varies = varying(stacked.points)
    chosen = sum(varies[list(term.features)].all() for term in tuned.basis.terms)
    optimism = math.sqrt(1 + _PER_TERM * chosen / spare_rows(record, root))
    return LeftOut(rows, (f - step).clip(*fit.limits), variance, optimism)


def _uncertainty(record: Record, root: Array, left_out: LeftOut) -> Uncertainty:
    """Return the posterior, with a model of the noise that fits the errors of the rows left out."""
    tuned = record.tuned
    fit = record.model._fit
    rows = left_out.rows
    weights = rows.unit_weights
    noise, spread, scores = tuned.noise, None, np.zeros(1)
    if isinstance(tuned.family, Gaussian):
        noise *= tuned.family.scale**2
        spread = tuned.family.spread
        own = tuned.noise * tuned.family.variances(rows.points) / weights
        deviations = np.sqrt(left_out.variance + own / left_out.optimism**2)
        scores = _kept((rows.y - left_out.f) / deviations, rows.counts)
    elif fit.link is not IDENTITY:
        weights = np.ones(len(rows)) if are_single(tuned.rows) else weights
        noise = _excess(fit.link, left_out, weights)
    weight = float(np.quantile(weights, 0.5, weights=rows.counts, method="inverted_cdf"))
    crossed = crossed_by(fit, record.task.sample.X, record.task.sample.y)
    return Uncertainty(tuned.basis, as_saved(root), noise, spread, scores, weight, crossed)


def _inverse_root(lp: Program) -> Array:
    rows = lp.data.entries_held / np.sqrt(lp.data.cost.q)
    stacked = np.vstack([rows, np.diag(lp.columns.penalised)])
    return np.asarray(lapack.dtrtri(np.linalg.qr(stacked, mode="r"))[0])


def _held_variances(record: Record, points: Array) -> Array:
    """Return f's variance if it may move only where no hard rule holds it in place."""
    solved = record.task.solved
    assert solved is not None
    lp, duals = solved.lp, solved.outcome.checked.duals
    root = _inverse_root(lp)
    moves = lp.basis.columns(points) @ root[: lp.basis.size + 1]
    binding = [
        lp.entries(k, np.flatnonzero(np.abs(u) > 1e-6 * np.abs(u).max())) @ root
        for k, u in enumerate(duals)
        if lp.blocks[k].hard
    ]
    if len(fixed := np.vstack([root[:0], *binding])):
        blocked = orth((fixed / np.linalg.norm(fixed, axis=1, keepdims=True).clip(1e-300)).T, 1e-6)
        moves -= moves @ blocked @ blocked.T
    return np.asarray(np.square(moves).sum(axis=1))


def _excess(link: Link, left_out: LeftOut, trials: Array) -> float:
    """Return the likeliest variance of the counts' means on the link's scale, if it is clear."""
    rows = left_out.rows
    mixed = np.minimum(left_out.variance, MIXED_DEVIATION**2)
    likelihoods = [
        rows.counts @ log_likelihoods(link, rows.y, left_out.f, mixed + excess, trials)
        for excess in _EXCESSES
    ]
    best = int(np.argmax(likelihoods))
    return float(_EXCESSES[best]) if likelihoods[best] > likelihoods[0] + _CLEAR else 0.0


def _kept(scores: Array, counts: Array) -> Array:
    """Return the sorted scores of all the observations, or as many quantiles as a file keeps."""
    if counts.sum() <= _KEPT_ERRORS:
        return np.sort(np.repeat(scores, counts.round().astype(int)))
    shares = np.arange(1, _KEPT_ERRORS + 1) / (_KEPT_ERRORS + 1)
    return np.asarray(np.quantile(scores, shares, weights=counts, method="inverted_cdf"))


def _held_out(record: Record, left_out: LeftOut) -> HeldOut | None:
    """Return the loss on all the rows, plus what leaving out adds to it on a sample of them.

    The loss itself varies far more from sample to sample than that difference does.
    """
    fit = record.model._fit
    sample = record.task.sample
    rows = left_out.rows
    if record.tuned.observations < 2:  # leaving out the only one leaves nothing to fit
        return None
    unseen = fit.link.inverse(left_out.f).reshape(-1, len(rows)).T
    rise = losses(fit, rows.y, unseen) - losses(fit, rows.y, fit.predict(rows.points))
    loss = _mean(losses(fit, sample.y, fit.predict(sample.X)), sample.weights)
    loss += max(_mean(rise, rows.weights), 0.0)
    name = loss_name(fit)
    value = math.sqrt(loss) if name == "RMSE" else loss
    if fit.link is IDENTITY:
        value *= left_out.optimism
    return HeldOut(name, value, "leave-one-out, estimated")


def _mean(values: Array, weights: Array) -> float:
    return float(values @ (weights / weights.sum()))
