"""Taylor models of a prediction: those of f, taken through each step that `predict` takes."""

import math
import operator
from dataclasses import dataclass
from functools import cache, reduce

import numpy as np

from kblp._components.component import Over
from kblp._components.enclosure import Enclosure, Mixture, Places
from kblp._families.links import IDENTITY, LOG, Link
from kblp._prediction.continuation import Continuation
from kblp._prediction.prediction import Cuts, Prediction
from kblp._util.intervals import EVERYTHING, Interval, between, exactly
from kblp._util.numerics import Axes, Mask, outside
from kblp._util.taylor import Taylor, choose, compose, hull, larger, smaller

_STEPS_COST = 4000  # of the continuation, the cut and the link, for each axis of a box


def enclosure_of(prediction: Prediction, order: int, over: Over) -> Enclosure | None:
    """Return what bounds a prediction's derivatives up to an order, if anything does."""
    own = prediction.f.enclosure(order, over)
    if own is None or prediction.is_plain:
        return own
    return None if over else _Finished(prediction, own, order)


@dataclass(frozen=True, eq=False)
class _Finished:
    """Encloses a prediction. It leaves out the jumps at the fixed `steps` and `corners`."""

    prediction: Prediction
    of_f: Enclosure
    order: int

    def cost(self, size: int) -> int:
        return (1 + self.order) * (self.of_f.cost(size) + _STEPS_COST * size)

    def model(self, mixture: Mixture, places: Places) -> Taylor:
        cuts = self.prediction.cuts_on(hull(places.models))
        link = self.prediction.link

        @cache
        def continued(axes: Axes) -> Taylor:
            return _continued(self.of_f, self.prediction.continuation, axes, places).tightened()

        @cache
        def linked(axes: Axes) -> Taylor:
            if self.prediction.is_linear:
                return continued(axes)
            if not axes:
                return _cut_value(continued(()), cuts)
            return _cut_derivative(continued(axes), axes, continued(()).span, cuts)

        def mean(axes: Axes) -> Taylor:
            if link == IDENTITY:
                return linked(axes)
            value, slope, bend = _unlinked(link, linked(()))
            result = slope * linked(axes) if axes else value
            return result + bend * linked(axes[:1]) * linked(axes[1:]) if axes[1:] else result

        return reduce(operator.add, (mean(axes).times(weight) for weight, axes in mixture))


def _continued(
    of_f: Enclosure, continuation: Continuation | None, axes: Axes, places: Places
) -> Taylor:
    """Return the model of f, or of a derivative, as `Continuation` has it before its cut."""
    if continuation is None:
        return of_f.model([(1.0, axes)], places)
    boxes = hull(places.models)
    beyond = outside(boxes.low, continuation.box) | outside(boxes.high, continuation.box)
    unknown = np.asarray(beyond[:, [k for k, _, _ in continuation.cycles]].any(axis=1))
    if continuation.slopes is None or not beyond.any():
        return of_f.model([(1.0, axes)], places).or_within(EVERYTHING, unknown)
    left = np.flatnonzero(beyond.any(axis=0)).tolist()
    edges = list(places.models)
    for k in left:
        low, high = map(edges[k].enclosing, continuation.box[k])
        edges[k] = smaller(larger(edges[k], low), high)
    model = of_f.model([(1.0, axes)], Places(edges))
    for k in left:
        sides = zip(continuation.box[k], continuation.slopes[k], (-1.0, 1.0), strict=True)
        for edge, slope, outwards in sides:
            past = (places.models[k] - model.enclosing(edge)).times(outwards)
            if math.isnan(slope):
                unknown |= past.span.high > 0
            elif not axes:
                model = model + larger(past, model.enclosing(0.0)).times(outwards * slope)
            elif k in axes:
                straight = slope if len(axes) == 1 else 0.0
                model = _or_constant(model, straight, past.span.high > 0, past.span.low > 0)
    return model.or_within(EVERYTHING, unknown)


def _cut_value(value: Taylor, cuts: Cuts) -> Taylor:
    untouched = (value.span.low >= cuts.floor.high) & (value.span.high <= cuts.ceiling.low)
    return choose(untouched, value, value.enclosing(cuts(value.span), value.variation))


def _cut_derivative(model: Taylor, axes: Axes, values: Interval, cuts: Cuts) -> Taylor:
    """Allow for the slope of 0 where f is cut off, and for the corner where that begins."""
    raised = values.low < cuts.floor.high
    lowered = values.high > cuts.ceiling.low
    flat = (values.high < cuts.floor.low) | (values.low > cuts.ceiling.high)
    model = _or_constant(model, 0.0, raised | lowered, flat)
    if axes[1:]:
        corners = between(np.where(lowered, -np.inf, 0.0), np.where(raised, np.inf, 0.0))
        corners = corners if axes[0] == axes[1] else EVERYTHING
        model = model.or_within(corners, (raised | lowered) & ~flat)
    return model.or_within(EVERYTHING, (raised | lowered) & cuts.moved)


def _or_constant(model: Taylor, constant: float, partly: Mask, wholly: Mask) -> Taylor:
    """Put a constant in a model's place, on the whole of some boxes and on parts of others."""
    return choose(wholly, model.enclosing(constant), model.or_within(exactly(constant), partly))


def _unlinked(link: Link, linked: Taylor) -> tuple[Taylor, Taylor, Taylor]:
    """Return the models of the mean, and of its first two derivatives in the link."""
    if link == LOG:
        mean = compose("exp", linked)
        return mean, mean, mean
    # The logistic function is (1 + tanh(t/2)) / 2.
    one = linked.enclosing(1.0)
    tanh = compose("tanh", linked.times(0.5))
    slope = (one - compose("power", tanh, 2.0)).times(0.25)
    return (one + tanh).times(0.5), slope, -(slope * tanh)
