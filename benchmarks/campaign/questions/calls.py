"""Hold `model(x)`, `gradient`, `to_pyomo` and `invert` to `predict`, at some rows."""

import numpy as np
import pandas as pd
import pyomo.environ as pyo

import kblp
from benchmarks.campaign.draws import choose, deviation
from benchmarks.campaign.tables import probes
from benchmarks.campaign.tables.cases import SPLINES
from benchmarks.campaign.tables.columns import Category, Number, frame_of
from benchmarks.campaign.tables.conditions import EVERYWHERE

ROWS = 4  # within the domain, and as many beyond it
ROUNDING = 1e-7  # of y's spread or of the prediction, since a kernel's terms cancel
STEP = 1e-6  # of the domain
LINE = 2001  # points along a curve


def judge(case, model, rng, trial):
    table = case.table
    inner = probes.inner_points(rng, table, EVERYWHERE, untidy=case.kind in SPLINES)[:ROWS]
    spread = deviation(case.y, table.weights)
    for point in np.vstack([inner, probes.far_points(rng, table, inner)]):
        row = frame_of(table.columns, point[None])
        try:
            (expected,) = model.predict(row)
        except kblp.InputError:  # the other parts judge whether it may refuse a row
            continue
        cells = {name: None if pd.isna(x) else x for name, (x,) in row.items()}
        found = {"model(x)": model(cells)}
        if "unseen" not in cells.values():
            found["to_pyomo"] = through_pyomo(model, table.columns, cells)
        for call, value in found.items():
            if not abs(value - expected) <= ROUNDING * max(spread, abs(expected)):
                trial.note("wrong answer", f"{call} gives {value!r}, not {expected!r}, at {cells}")
    point = probes.random_points(rng, table, 1)
    j = choose(rng, [j for j, each in enumerate(table.columns) if isinstance(each, Number)])
    for check in (wrong_slope, wrong_inverse):
        for fault in check(model, table.columns, point, j, spread):
            trial.note("wrong answer", f"{fault}, along {table.columns[j].name} at {point}")


def through_pyomo(model, columns, cells):
    inputs = dict(cells)
    for column in columns:
        if isinstance(column, Number) and cells[column.name] is not None:
            inputs[column.name] = pyo.Var(initialize=float(cells[column.name]))
            inputs[column.name].construct()
    return pyo.value(model.to_pyomo(inputs))


def along(columns, point, j, u):
    points = np.repeat(point, len(u), axis=0)
    points[:, j] = u
    return frame_of(columns, points)


def wrong_slope(model, columns, point, j, spread):
    """A slope must lie between the differences on its two sides, or near them."""
    rows = along(columns, point, j, point[0, j] + STEP * np.array([-1, 0, 1]))
    try:
        values = model.predict(rows)
    except kblp.InputError:
        return
    low, high = np.sort(np.diff(values) / STEP)
    slack = 1e-2 * max(spread, abs(values).max(), abs(low), abs(high))
    for slopes in model.gradient(rows)[1], model.gradient(rows.iloc[1].to_dict()):
        if not low - slack <= slopes[j] * columns[j].unit <= high + slack:
            yield f"the gradient is {slopes}, but the differences are {low} and {high}"
        if any(slope for slope, c in zip(slopes, columns, strict=True) if isinstance(c, Category)):
            yield f"a category has a slope in {slopes}"


def wrong_inverse(model, columns, point, j, spread):
    """A curve that is read backwards must be monotone, and give each response again."""
    rows = along(columns, point, j, np.linspace(0, 1, LINE))
    name = columns[j].name
    at = {other: cells.iloc[0] for other, cells in rows.items() if other != name}
    try:
        curve = model.predict(rows)
        beyond = curve.max() + 0.01 * max(spread, abs(curve).max())
        responses = np.append(curve[:: LINE // 4], beyond)
        found = model.invert(responses, name, at=at)
    except kblp.InputError as error:
        if not any(word in str(error) for word in ("monotone", "does not change", "domain")):
            raise
        return
    size = max(spread, abs(curve).max())
    rising = np.sign(curve[-1] - curve[0]) * curve
    if (np.maximum.accumulate(rising) - rising).max() > 1e-5 * size:
        yield "a curve that turns back was inverted"
    values = found["value"].to_numpy()
    if np.isnan(values[:-1]).any() or not np.isnan(values[-1]):
        yield f"the responses {responses} have the values {values}"
        return
    again = model.predict(rows[: len(values) - 1].assign(**{name: values[:-1]}))
    if abs(again - responses[:-1]).max() > 1e-5 * size:
        yield f"the responses {responses} come back as {again}"
    if "low" in found and not found[:-1].eval("low <= value <= high").all():
        yield f"an interval misses its own value in {found}"
