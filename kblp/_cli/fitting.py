"""The work of `fit`."""

from dataclasses import replace
from typing import Any

import numpy as np

from kblp._cli import outputs
from kblp._cli.console import counted, note, progress, say, say_table
from kblp._cli.estimators import check_model, estimator_for, settings_of
from kblp._cli.request import Request
from kblp._cli.task import Task, read_task
from kblp._cli.verdicts import show_checks, show_verdicts
from kblp._model import summary
from kblp._model.model import Model
from kblp._model.scores import errors_of


def prepared(request: Request) -> tuple[Task, Any]:
    """Read the files, after the checks that cost nothing, and return the estimator to fit."""
    outputs.check(text=request.output, picture=request.plot, inputs=request.inputs)
    check_model(request)
    task = read_task(request)
    return task, estimator_for(task, request)


def heading(task: Task, estimator: Any, request: Request) -> list[tuple[str, ...]]:
    """Describe the data and the settings of a finished fit."""
    target = f"{task.y.name} = {task.classes[1]!r}" if task.classes else task.y.name
    data = f"{target} from {', '.join(task.X.columns)}; {counted(len(task.y), 'row')}"
    return [("data", data), ("settings", settings_of(estimator, request))]


def fit(request: Request) -> None:
    """Fit, save, describe, verify and draw, in an order that risks the fit least."""
    task, estimator = prepared(request)
    with progress("fitting"):
        estimator.fit(task.X, task.y, sample_weight=task.weights)
    record = replace(estimator.model_._fit, classes=task.classes)
    model, gam = Model(record), request.model == "gam"
    if request.output:
        model.save(request.output)
    errors = ", ".join(f"{name} {error:.4g}" for name, error in errors_of(record).items())
    report = model.report
    say_table(
        [
            *heading(task, estimator, request),
            ("training error", errors),
            ("unseen error", summary.unseen_error(record)),
            ("terms", summary.form_of(record)) if gam else ("centres", f"{len(model.alpha):,}"),
            ("objective", f"{model.objective:.10g}"),
            ("status", f"{report.status}, gap {model.gap:.1e}, back end {report.backend}"),
        ]
    )
    for text in report.notes:
        note(text)
    if report.statements:
        say("")
        show_verdicts(model, None)
    if task.rules:
        say("")
        show_checks(model, estimator if gam else None)
    if request.plot:
        outputs.save_picture(lambda: np.ravel(model.plot())[0].figure, request.plot)
    if written := [str(path) for path in (request.output, request.plot) if path]:
        say(f"\nwrote {' and '.join(written)}")
