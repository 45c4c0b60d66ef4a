"""The work of `fit` and `export`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kblp._cli.console import counted, progress, say, say_table
from kblp._cli.outputs import save_picture
from kblp._cli.task import Task
from kblp._cli.verdicts import FIT_TOL, show_verdicts
from kblp._estimators.kernel.defaults import has_width
from kblp._estimators.kernel.regressor import KnowledgeRegressor
from kblp._estimators.kernel.regressor_cv import KnowledgeRegressorCV
from kblp._model.model import Model
from kblp._util.errors import InputError
from kblp._util.inputs import as_positive


@dataclass(frozen=True)
class Settings:
    """The options that shape the fit. C and gamma are None where they are to be tuned."""

    C: float | None
    gamma: str | None
    kernel: str
    quantile: float
    backend: str

    @property
    def tuned(self) -> bool:
        """Whether anything is left to cross-validation."""
        return self.C is None or (self.gamma is None and has_width(self.kernel))


def fit(task: Task, settings: Settings, output: Path | None, plot: Path | None) -> None:
    """Fit, save, describe, verify and draw, in an order that risks the fit least."""
    estimator = _estimator(task, settings)
    with progress("fitting"):
        model: Model = estimator.fit(task.X, task.y).model_
    if output:
        model.save(output)
    errors = model.predict(task.X) - task.y.to_numpy()
    error = f"mean absolute {np.abs(errors).mean():.4g}, RMS {np.sqrt(np.mean(errors**2)):.4g}"
    report = model.report
    say_table(
        [
            *_summary(task, settings, estimator.C_, estimator.gamma_),
            ("training error", error),
            ("centres", f"{len(model.alpha):,}"),
            ("objective", f"{model.objective:.10g}"),
            ("status", f"{report.status}, gap {model.gap:.1e}, back end {report.backend}"),
        ]
    )
    if task.rules:
        say("")
        show_verdicts(model, None)
    if plot:
        save_picture(lambda: np.ravel(model.plot())[0].figure, plot)
    if written := [str(path) for path in (output, plot) if path]:
        say(f"\nwrote {' and '.join(written)}")


def export(task: Task, settings: Settings, output: Path) -> None:
    """Write the LP of the final fit. It takes a solve to place the rules' meshes."""
    estimator = _estimator(task, settings)
    with progress("solving"):
        if isinstance(estimator, KnowledgeRegressorCV):
            estimator.fit(task.X, task.y)
            arguments = _arguments(task, settings)
            estimator = KnowledgeRegressor(C=estimator.C_, gamma=estimator.gamma_, **arguments)
        problem, model = estimator._solved(task.X, task.y)
    with progress("writing"):
        lp = problem.to_lp()
        lp.write_mps(output)
    rows, columns = lp.A.shape
    say_table(
        [
            *_summary(task, settings, estimator.C, estimator.gamma),
            ("size", f"{rows:,} rows, {columns:,} columns, {lp.A.nnz:,} entries"),
            ("objective", f"{model.objective:.10g}"),
            ("status", f"{model.report.status}, gap {model.gap:.1e}"),
        ]
    )
    say(f"\nwrote {output}, in free MPS format; a solver should reach the objective above")


def _estimator(task: Task, settings: Settings) -> KnowledgeRegressor | KnowledgeRegressorCV:
    C = None if settings.C is None else as_positive(settings.C, "--C")
    gamma, arguments = _gamma(settings), _arguments(task, settings)
    if C is not None and not settings.tuned:
        return KnowledgeRegressor(C=C, gamma="scale" if gamma is None else gamma, **arguments)
    if len(task.y) < 2:
        raise InputError("one row is too few to tune on; give --C and --gamma")
    gammas: Any = None if gamma is None else [gamma]
    return KnowledgeRegressorCV(Cs=C, gammas=gammas, progress=True, **arguments)


def _arguments(task: Task, settings: Settings) -> dict[str, Any]:
    return {
        "knowledge": task.rules,
        "domain": task.domain,
        "kernel": settings.kernel,
        "quantile": settings.quantile,
        "backend": settings.backend,
        "tol": FIT_TOL,
    }


def _gamma(settings: Settings) -> float | list[float] | None:
    if settings.gamma is None:
        return None
    if not has_width(settings.kernel):
        raise InputError(f"the {settings.kernel} kernel has no width; leave out --gamma")
    try:
        values = [as_positive(float(part), "--gamma") for part in settings.gamma.split(",")]
    except ValueError:
        raise InputError(
            "--gamma must be a positive number, or one per feature as in 0.5,2, "
            f"not {settings.gamma!r}"
        ) from None
    return values[0] if len(values) == 1 else values


def _summary(task: Task, settings: Settings, C: Any, gamma: Any) -> list[tuple[str, ...]]:
    """Describe the data, and give the settings as options that repeat the fit without tuning."""
    options = f"--kernel {settings.kernel} --C {C:.6g}"
    if has_width(settings.kernel):
        options += f" --gamma {','.join(f'{value:.6g}' for value in np.ravel(gamma))}"
    if settings.quantile != 0.5:
        options += f" --quantile {settings.quantile:g}"
    features = ", ".join(task.X.columns)
    return [
        ("data", f"{task.y.name} from {features}; {counted(len(task.y), 'row')}"),
        ("settings", options + " (cross-validated)" * settings.tuned),
    ]
