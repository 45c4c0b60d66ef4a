"""How a fit would do on rows that it has not seen, from each row's pull on its own prediction."""

import numpy as np
from scipy.linalg import lapack, orth

from kblp._estimators.gam.families import Gaussian
from kblp._estimators.gam.rows import Rows
from kblp._estimators.gam.solving import Record
from kblp._function.links import IDENTITY, LOGIT
from kblp._model.fit import Assessment, HeldOut
from kblp._model.uncertainty import Uncertainty
from kblp._model.uncertainty_files import as_saved
from kblp._program.data import Condensed
from kblp._program.program import Program
from kblp._util.inputs import Array
from kblp._util.threads import own_threads

_MAX_ROWS = 4000  # they place a 90% interval's ends to within half a per cent of the rows
_KEPT_ERRORS = 999
_MOST_LEVERAGE = 0.99
# The terms and their smoothness were chosen on the same rows, which flatters the errors. Squared,
# they are raised by this much per term and spare row: it gave 90% coverage on simulated tables.
_PER_TERM = 2.5


def assess(record: Record) -> Assessment:
    """Return the uncertainty of a fit, and its error by leaving out one row at a time."""
    tuned, fit, sample = record.tuned, record.model._fit, record.task.sample
    rows = Rows(sample.X, sample.y, sample.weights)
    rows = rows[np.random.default_rng(0).permutation(len(rows))[: _MAX_ROWS // tuned.levels]]
    rows = rows.at_levels(tuned.levels) if tuned.levels > 1 else rows
    with own_threads():
        root, f = posterior_root(record), fit.function(rows.points)
        optimism = np.sqrt(1 + _PER_TERM * len(tuned.basis.terms) / spare_rows(record, root))
        costs, weights = tuned.family.costs(rows.y, f, rows.points), rows.weights / tuned.noise
        held = _held_variances(record, rows.points)
        leverage = np.minimum(weights * costs.information * held, _MOST_LEVERAGE)
        unseen = (f - weights * costs.pull * held / (1 - leverage)).clip(*fit.limits)
        variance = np.square(tuned.basis.columns(rows.points) @ root).sum(axis=1)
    variance /= np.maximum(1 - weights * costs.information * variance, 1 - _MOST_LEVERAGE)
    errors = (rows.y - fit.link.inverse(unseen)) * optimism
    spread = tuned.family.spread if isinstance(tuned.family, Gaussian) else None
    if fit.link is IDENTITY:
        noise, scores = (
            tuned.noise,
            errors / np.sqrt(optimism**2 * variance + 1 / (weights * costs.information)),
        )
    else:
        noise, scores = _excess(rows, errors, costs.information, variance), np.zeros(1)
    weight = float(np.median(sample.weights))
    found = Uncertainty(
        tuned.basis, as_saved(root * optimism), noise, spread, _kept(scores), weight
    )
    name, value = _measure(record, rows, unseen, errors)
    return Assessment(found, HeldOut(name, value, "leave-one-out, estimated"))


def posterior_root(record: Record) -> Array:
    """Return R⁻¹, where RᵀR is the coefficients' precision without the rules."""
    data = record.task.data
    assert isinstance(data, Condensed)
    unit = record.task.y_scale
    return _inverse_root(Program(record.tuned.basis, (data.block(unit, 1),), record.task.penalty))


def spare_rows(record: Record, root: Array) -> float:
    """Return the number of rows, less the coefficients that the data settle and not the prior."""
    settled = len(root) - np.square(root[:-1]).sum()
    return max(len(record.task.sample.y) - float(settled), 2.0)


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


def _excess(rows: Rows, errors: Array, slopes: Array, variance: Array) -> float:
    """Return the variance, on the link's scale, that counts clearly show beyond their own."""
    own = slopes / rows.weights + slopes**2 * variance
    votes = (errors**2 / own - 1) * slopes**2 / own
    clear = votes.sum() > 2 * np.linalg.norm(votes)
    return float(votes.sum() / np.sum((slopes**2 / own) ** 2)) if clear else 0.0


def _kept(scores: Array) -> Array:
    if len(scores) <= _KEPT_ERRORS:
        return np.sort(scores)
    return np.quantile(scores, np.arange(1, _KEPT_ERRORS + 1) / (_KEPT_ERRORS + 1))


def _measure(record: Record, rows: Rows, unseen: Array, errors: Array) -> tuple[str, float]:
    fit = record.model._fit
    if fit.quantiles:
        level = np.repeat(fit.quantiles, len(rows) // len(fit.quantiles))
        name, each = "pinball loss", (level - (errors < 0)) * errors
    elif fit.link is IDENTITY:
        return "RMSE", float(np.sqrt(np.average(errors**2, weights=rows.weights)))
    elif fit.link is LOGIT:
        name, each = "log loss", np.logaddexp(0, unseen) - rows.y * unseen
    else:
        name, each = (
            "mean deviance",
            2 * record.tuned.family.costs(rows.y, unseen, rows.points).value,
        )
    return name, float(np.average(each, weights=rows.weights))
