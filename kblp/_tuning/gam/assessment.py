"""How a fit would do on rows that it has not seen, from each row's leverage."""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import orth

from kblp._data.rows import Rows
from kblp._families.family import LeftOut
from kblp._families.links import IDENTITY
from kblp._model.bounds import crossed_by
from kblp._model.fit import Assessment, HeldOut
from kblp._model.uncertainty import Uncertainty
from kblp._tuning.gam.solving import Record
from kblp._tuning.gam.variance import RESIDUALS
from kblp._util.numerics import Array
from kblp._util.threads import own_threads

# Of 1 − leverage. For squares the step is exact, down to rounding; else it must stay short.
_LEAST_FREEDOM = 1e-8
_LEAST_FREEDOM_OF_A_STEP = 0.01
# The terms and their smoothness were chosen on the same rows, which flatters the errors. Squared,
# they are raised by this much per choice and spare row: it gave 90% coverage on simulated tables.
_PER_CHOICE = 2.5
_PER_SCALE = 2  # choices for each of a kernel's features. With 1, 150 rows covered 86 to 88%
_LEAST_SPARE = 0.5  # of the rows. An exact fit leaves none spare, yet its choices are no less sure


def assess(record: Record) -> Assessment:
    """Return the uncertainty of a fit, and its error by leaving out one row at a time."""
    loss = record.tuning.loss
    with own_threads():
        left_out = _left_out(record)
    rows = left_out.rows

    def median(values: Array) -> float:
        return float(np.quantile(values, 0.5, weights=rows.counts, method="inverted_cdf"))

    uncertainty = Uncertainty(
        record.data.basis,
        *Uncertainty.packed(record.root * left_out.optimism),
        noise=loss.family.noise(left_out),
        noise_variance=loss.noise_variance,
        weight=median(loss.family.observation_weights(rows) / rows.exposures),
        crossed=crossed_by(record.fit, record.rows),
        exposure=None if rows.exposure is None else median(rows.exposure),
    )
    # Leaving out the only observation leaves nothing to fit.
    return Assessment(
        uncertainty, _held_out(record, left_out) if record.tuning.observations >= 2 else None
    )


def _left_out(record: Record) -> LeftOut:
    """Leave out each observation, with its copies, by one Newton step (Pregibon, 1981)."""
    loss = record.tuning.loss
    rows = record.tuning.rows.first(RESIDUALS // len(loss.outputs))
    single = loss.outputs.rows(replace(rows, weights=rows.weights / rows.counts))
    f = record.fit.function(single.X)
    costs = loss(single, f)
    _, gradient, _, information = costs
    least = _LEAST_FREEDOM if loss.family.quadratic else _LEAST_FREEDOM_OF_A_STEP
    moves = record.data.basis.columns(single.X) @ record.root
    blocked = _blocked_directions(record)
    held = np.square(moves - moves @ blocked @ blocked.T).sum(axis=1)
    variance = np.square(moves).sum(axis=1)
    f += held * gradient / np.maximum(1 - information * held, least)
    variance /= np.maximum(1 - information * variance, least)
    # Each cell's effect is left out likewise, as if no other table overlapped its own.
    cells = record.tuning.fit.cells
    by_row = loss.by_row(costs)
    for table in cells.tables:
        own, elsewhere = table.left_out_variances(rows.X, by_row.information * loss.scale**2)
        f += np.tile(own * by_row.gradient, len(loss.outputs)) * loss.scale**2
        variance += np.tile(own + elsewhere, len(loss.outputs)) * loss.scale**2
    weights = loss.family.observation_weights(rows)
    return LeftOut(
        rows,
        record.fit.cutoff(f, single.X),
        variance,
        weights=weights / loss.noise_variance(rows.X) if loss.noise_variance else weights,
        dispersion=loss.dispersion * loss.scale**2,
        optimism=_optimism(record),
    )


def _optimism(record: Record) -> float:
    """Return the factor by which tuning on the same rows has made left-out errors too small.

    A term counts as a choice for each of its features, but for no more than its degrees of freedom.
    """
    basis = record.data.basis
    freedoms = 1 - np.square(record.root).sum(axis=1)
    choices = sum(
        min(freedoms[basis.columns_of(term)].sum(), len(term)) for term in record.fit.function.terms
    )
    kernel = record.tuning.fit.prior.kernel
    choices += _PER_SCALE * len(kernel.bumps.features) if kernel else 0
    spare = max(record.residual_freedom, _LEAST_SPARE * record.tuning.observations)
    return math.sqrt(1 + _PER_CHOICE * max(choices, 0) / spare)


def _blocked_directions(record: Record) -> Array:
    """Return the directions, in units of the posterior, in which hard rules hold f in place."""
    lp = record.checked.lp
    binding = [
        lp.entries(k, np.flatnonzero(np.abs(u) > 1e-6 * np.abs(u).max()))[:, : lp.basis.size]
        for k, u in enumerate(record.checked.duals)
        if lp.blocks[k].hard
    ]
    rows = np.vstack([record.root[:0], *binding]) @ record.root
    rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-300)
    return orth(rows.T, 1e-6)


def _held_out(record: Record, left_out: LeftOut) -> HeldOut:
    """Return the loss on all the rows, plus what leaving out adds to it on a sample of them.

    The loss itself varies far more from sample to sample than that difference does.
    """
    fit = record.fit
    family = fit.family

    def deviance(rows: Rows) -> float:
        return rows.mean(family.deviances(rows.y, fit.predict(rows.X)))

    rows = left_out.rows
    unseen = family.link.inverse(left_out.f).reshape(-1, len(rows)).T
    rise = rows.mean(family.deviances(rows.y, unseen)) - deviance(rows)
    error = family.error(deviance(record.rows) + max(rise, 0.0))
    if family.link == IDENTITY:
        error *= left_out.optimism
    return HeldOut(family.error_name, error, "leave-one-out, estimated")
