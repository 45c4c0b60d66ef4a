"""The work of `export`."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import kblp
from kblp._cli import outputs
from kblp._cli.console import progress, say, say_table
from kblp._cli.request import Request
from kblp._model.model import Model, load
from kblp._util.errors import InputError

if TYPE_CHECKING:  # a saved model is exported without pandas
    from kblp._cli.inputs import Task

_WRITERS = {outputs.C_SOURCE: Model.to_c, outputs.ONNX: Model.to_onnx}
_ALWAYS_SET = ("data", "output", "force", "backend", "decimal", "encoding")


def export(request: Request) -> None:
    """Write the function as code, or the program of the fit, as the output's name says."""
    output = request.output
    assert output is not None
    kind = next((kind for kind in _WRITERS if kind.names(output)), outputs.MPS)
    outputs.check([(output, kind)], request.inputs, request.force)
    if kind in _WRITERS:
        _export_function(request, output, kind)
    elif kind.names(output) or outputs.is_stream(output) or request.force:
        _export_program(request, output)
    else:
        raise InputError(
            f"the name {output} does not say what to write; end it in .mps or .mps.gz for the "
            "program, or in .c or .onnx for a saved model's function"
        )


def _export_function(request: Request, output: Path, kind: outputs.Kind) -> None:
    given = (getattr(request, f.name) for f in fields(request) if f.name not in _ALWAYS_SET)
    if any(given):
        raise InputError(
            f"{kind.noun} is made from a saved model, and takes none of a fit's options; "
            f"run 'kblp fit ... -o model.json', and then 'kblp export model.json -o {output}'"
        )
    _WRITERS[kind](load(request.data), output)
    say(f"wrote {output}")


def _export_program(request: Request, output: Path) -> None:
    """Write the program of the final fit. It takes a solve to place the rules' meshes."""
    from kblp._cli.estimators import estimator_for, with_model
    from kblp._cli.fitting import heading
    from kblp._cli.inputs import read_task

    if request.target is None:
        raise InputError(
            "an MPS file needs DATA and --target; for a saved model, -o must end in .c or .onnx"
        )
    request = with_model(request, default="kernel")  # a linear program, which any solver reads
    task = read_task(request)
    estimator = estimator_for(task, request)
    with progress("solving"):
        source, model = _solved(task, estimator)
    with progress("writing"):
        lp = source.to_lp()
        lp.write_mps(output)
    rows, columns = lp.A.shape
    say_table(
        [
            *heading(task, estimator, request),
            ("size", f"{rows:,} rows, {columns:,} columns, {lp.A.nnz:,} entries"),
            ("objective", f"{model.objective:.10g}"),
            ("status", f"{model.report.status}, gap {model.gap:.1e}"),
        ]
    )
    say(f"\nwrote {output}, in free MPS format; a solver should reach the objective above")


def _solved(task: "Task", estimator: Any) -> tuple[Any, Model]:
    """Fit the estimator, and return what holds its program, and its model."""
    if not isinstance(estimator, kblp.KnowledgeRegressor):
        estimator.fit(task.X, task.y, sample_weight=task.weights)
        if not isinstance(estimator, kblp.KnowledgeRegressorCV):
            return estimator, estimator.model_
        tuned = estimator.get_params(deep=False) | {"C": estimator.C_, "gamma": estimator.gamma_}
        estimator = kblp.KnowledgeRegressor()
        estimator.set_params(**{key: tuned[key] for key in estimator.get_params()})
    problem, model = estimator._solved(task.X, task.y, task.weights)
    return problem, model
