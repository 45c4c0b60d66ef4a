"""The work of `fit`."""

from dataclasses import replace
from typing import Any

import numpy as np

from kblp._cli import outputs
from kblp._cli.console import note, progress, say, say_table
from kblp._cli.estimators import estimator_for, settings_of, with_model
from kblp._cli.inputs import Task, read_task
from kblp._cli.request import Request
from kblp._cli.verdicts import require_hard_rules_met, show_checks, show_verdicts, verdicts_of
from kblp._model import summary
from kblp._model.model import Model
from kblp._solve.report import solver_of
from kblp._util.wording import counted


def heading(task: Task, estimator: Any, request: Request) -> list[tuple[str, ...]]:
    """Describe the data and the settings of a finished fit."""
    target = f"{task.y.name} = {task.classes[1]!r}" if task.classes else task.y.name
    data = f"{target} from {', '.join(task.X.columns)}; {counted(len(task.y), 'row')}"
    return [("data", data), ("settings", settings_of(estimator, request))]


def fit(request: Request) -> None:
    """Fit, verify, save, describe and draw. A model that breaks a hard rule is not saved."""
    wanted = [(request.output, outputs.MODEL), (request.plot, outputs.PICTURE)]
    outputs.check(wanted, request.inputs, request.force)
    request = with_model(request, default="gam")
    task = read_task(request)
    estimator = estimator_for(task, request)
    with progress("fitting"):
        estimator.fit(task.X, task.y, sample_weight=task.weights)
    record = replace(estimator.model_._fit, classes=task.classes)
    model, gam = Model(record), request.model == "gam"
    verdicts = verdicts_of(model, None)
    require_hard_rules_met(model, verdicts)
    if request.output:
        model.save(request.output)
    errors = ", ".join(f"{name} {error:.4g}" for name, error in record.scores().items())
    report = model.report
    say_table(
        [
            *heading(task, estimator, request),
            ("training error", errors),
            ("unseen error", summary.unseen_error(record)),
            ("terms", summary.form_of(record)) if gam else ("centres", f"{len(model.alpha):,}"),
            ("objective", f"{model.objective:.10g}"),
            ("status", f"{report.status}, gap {model.gap:.1e}, back end {solver_of(report)}"),
        ]
    )
    for text in report.notes:
        note(text)
    if report.statements:
        say("")
        show_verdicts(model, verdicts)
    if task.rules:
        say("")
        show_checks(model, estimator if gam else None)
    if request.plot:
        outputs.save_picture(lambda: np.ravel(model.plot())[0].figure, request.plot)
    if written := [str(path) for path in (request.output, request.plot) if path]:
        say(f"\nwrote {' and '.join(written)}")
