"""The work of `fit`."""

from pathlib import Path
from typing import Any

from kblp._cli import outputs
from kblp._cli.console import note, progress, say, say_table
from kblp._cli.estimators import estimator_for, settings_of, with_model
from kblp._cli.inputs import Inputs, read_inputs
from kblp._cli.options import FitOptions
from kblp._cli.verdicts import require_hard_rules_met, show_checks, show_verdicts, verdicts_of
from kblp._model import summary
from kblp._solve.report import solver_of
from kblp._util.errors import InputError
from kblp._util.wording import counted
from kblp_backends.solution_files import SolutionFile


def describe(inputs: Inputs, estimator: Any, options: FitOptions, *facts: tuple[str, str]) -> None:
    """Print the data, the settings, some other facts, and how the solve ended."""
    fit = estimator.model_._fit
    rows = counted(len(inputs.data.y), "row")
    report = fit.report
    say_table(
        [
            ("data", f"{fit.subject} from {', '.join(fit.feature_names)}; {rows}"),
            ("settings", settings_of(estimator, options)),
            *facts,
            ("objective", f"{report.objective:.10g}"),
            ("status", f"{report.status}, gap {report.gap:.1e}, back end {solver_of(report)}"),
        ]
    )


def fit(
    data: Path,
    options: FitOptions,
    solution: Path | None,
    output: Path | None,
    plot: Path | None,
    force: bool,
) -> None:
    """Fit, verify, save, describe and draw. A model that breaks a hard rule is not saved."""
    outputs.check_apart(output, plot)
    sources = [data, solution, *(options.rule_files or ())]
    outputs.check(output, outputs.MODEL, sources, force)
    outputs.check(plot, outputs.PICTURE, sources, force)
    options = with_model(options, default="kernel" if solution else "gam")  # as `export` has it
    if solution:
        if options.model == "gam":
            raise InputError("--solution goes with --model kernel; a gam's cannot be read back")
        SolutionFile.read(solution)  # so that a bad file is refused before the work
    inputs = read_inputs(data, options)
    estimator = estimator_for(inputs, options)
    with progress("fitting"):
        inputs.data.fitted(estimator)
        if solution:
            _use_solution(estimator, solution)
    model = estimator.model_
    verdicts = verdicts_of(model)
    require_hard_rules_met(model, verdicts)
    if output:
        model.save(output)
    errors = ", ".join(f"{name} {error:.4g}" for name, error in model._fit.scores().items())
    describe(
        inputs,
        estimator,
        options,
        ("training error", errors),
        ("unseen error", summary.unseen_error(model._fit)),
        ("form", summary.form_of(model._fit)),
    )
    for text in model.report.notes:
        note(text)
    if verdicts:
        say("")
        show_verdicts(model, verdicts)
    if inputs.rules:
        say("")
        show_checks(model, estimator)
    if plot:
        outputs.save_picture(model.plot, plot)
    outputs.say_written(output, plot)


def _use_solution(estimator: Any, path: Path) -> None:
    try:
        estimator._read_solution(path)
    except InputError as error:
        raise InputError(f"{error} Were the data and the options those of the export?") from None
