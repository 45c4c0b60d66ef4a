"""The work of `bench`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import kblp
from kblp._cli import estimators, outputs
from kblp._cli.console import note, progress, say_table
from kblp._cli.inputs import read_inputs
from kblp._cli.names import items
from kblp._cli.options import FitOptions, KernelOptions, Repeated
from kblp._comparison.compare import COLUMNS, checked_backends
from kblp._data.spelling import read_number
from kblp._examples.tower import BOX, tower
from kblp._fitting.places import Item, Place, place
from kblp._util.errors import InputError
from kblp._util.limits import require_memory
from kblp_backends import write_whole

_MESHES = (1000, 10_000)
# The tower's price at the paper's 2,500 points, times those. Any mesh then counts as much in all.
_TOWER_PRICE = 1e3 * 2500
_BYTES_PER_POINT = 100  # at the least: its place, its target, its residual and its dual
_TABLE = outputs.FileKind("a table of times", (".csv",), rb"\A" + ",".join(COLUMNS).encode())


def bench(
    data: Path | None,
    options: KernelOptions,
    meshes: Repeated,
    backends: Repeated,
    time_limit: float,
    output: Path | None,
    plot: Path | None,
    force: bool,
) -> None:
    """Time back ends on a table's fit or on the tower, at each size of mesh."""
    outputs.check_apart(output, plot)
    sources = [data, *(options.rule_files or ())]
    outputs.check(output, _TABLE, sources, force)
    outputs.check(plot, outputs.PICTURE, sources, force)
    sizes = _sizes(meshes)
    names = checked_backends([*dict.fromkeys(items(backends))] or None)
    problems = _fits(data, options, sizes) if data else _towers(options, sizes or _MESHES)
    table = kblp.compare(problems, names, time_limit=time_limit)
    if output:
        with write_whole(output) as file:
            table.to_csv(file, index=False)
    say_table([COLUMNS, *map(_cells, table.itertuples(index=False))])
    if plot:
        from kblp._comparison.picture import figure_of  # matplotlib is slow to import

        outputs.save_picture(lambda: figure_of(table), plot)
    outputs.say_written(output, plot)


def _sizes(meshes: Repeated) -> list[int]:
    sizes = sorted(set(map(read_number, items(meshes))))
    if not all(size >= 1 and size.is_integer() for size in sizes) or (meshes and not sizes):
        raise InputError(
            "--mesh must be numbers of points with commas between them, as in 1000,10000, not "
            f"{','.join(meshes or ())!r}"
        )
    most = int(max(sizes, default=0))
    require_memory(_BYTES_PER_POINT * most, f"a mesh of {most:,} points", "give a smaller --mesh")
    return [*map(int, sizes)]


def _towers(options: KernelOptions, sizes: Sequence[int]) -> dict[str, kblp.Problem]:
    """State the paper's tower on the square grid that is nearest to each size."""
    if replace(options, C=None, gamma=None, loss=None, penalty=None) != KernelOptions():
        raise InputError("the tower takes only --C, --gamma, --loss and --penalty; else give DATA")
    X = kblp.Grid(BOX, 20).points()
    plain = kblp.Problem(
        X,
        tower(X).clip(max=2),
        kernel=kblp.Gaussian(estimators.gamma_of(options) or 1.0),
        C=10.0 if options.C is None else options.C,
        loss=estimators.loss_of(options) or "absolute",
        penalty=cast(Any, options.penalty or "l1"),  # which Problem checks
    )
    problems = {}
    for size in sizes:
        mesh = kblp.Grid(BOX, max(round(math.sqrt(size)), 2))
        known = kblp.Knowledge(lower=tower, upper=tower, mesh=mesh, nu=_TOWER_PRICE / len(mesh))
        problems[f"tower {len(mesh)}"] = plain.replace(knowledge=known)
    return problems


def _fits(data: Path, kernel: KernelOptions, sizes: Sequence[int]) -> dict[str, kblp.Problem]:
    """State the problem that `fit` solves, with each rule on a fixed mesh of each size."""
    options = FitOptions(**vars(kernel), model="kernel")
    inputs = read_inputs(data, options)
    if sizes and not inputs.rules:
        raise InputError("a mesh is where a rule is imposed, so --mesh needs a --rule")
    estimator = estimators.estimator_for(inputs, options)
    with progress("fitting"):
        inputs.data.fitted(estimator)
    note(estimators.settings_of(estimator, options), "settings")
    problem: kblp.Problem = estimator._record
    if not inputs.rules:
        return {"no rules": problem}
    places = place(inputs.rules, inputs.domain, problem._fitter.rows)
    return {
        f"mesh {size}": problem.replace(knowledge=[_on_mesh(each, size) for each in places])
        for size in sizes or _MESHES
    }


def _on_mesh(place: Place, size: int) -> Item:
    return replace(place.item, mesh=place.restored(place.region.sample(size)))


def _cells(row: Any) -> list[str]:
    answered = not math.isnan(row.objective)
    figures = [f"{row.objective:.9g}", f"{row.gap:.1e}"] if answered else ["-", "-"]
    return [row.case, row.backend, f"{row.points:,}", f"{row.seconds:.3g}", *figures, row.status]
