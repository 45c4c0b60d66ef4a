"""From the options to an estimator, and from a fitted one back to options."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

import kblp
from kblp._cli.inputs import Task
from kblp._cli.names import find, items
from kblp._cli.request import Request
from kblp._tuning.kernel.defaults import has_width
from kblp._util.errors import InputError
from kblp._util.numerics import as_positive

_OWN_OPTIONS = {
    "kernel": ("C", "gamma", "kernel", "loss", "penalty"),
    "gam": ("family", "interactions", "category"),
}
_KERNEL = "rbf"
_OWN_BACKENDS = ("auto", "interior")  # any other is a solver for the kernel's linear program


def with_model(request: Request, default: str) -> Request:
    """Settle which model is fitted, and refuse options that it would ignore."""
    if request.model not in (None, *_OWN_OPTIONS):
        raise InputError(f"--model must be {' or '.join(_OWN_OPTIONS)}, not {request.model!r}")
    wishes = _wishes(request)
    if not wishes:
        return replace(request, model=default if request.backend in _OWN_BACKENDS else "kernel")
    first, model = wishes[0]
    for option, other in wishes:
        if other != model:
            raise InputError(f"{option} goes with --model {other}, not with {first}")
    return replace(request, model=model)


def _wishes(request: Request) -> list[tuple[str, str]]:
    """List the given options that only one model takes, each with that model."""
    wishes = [(f"--model {request.model}", request.model)] if request.model else []
    for model, options in _OWN_OPTIONS.items():
        given = (option for option in options if getattr(request, option) not in (None, []))
        wishes += [(f"--{option}", model) for option in given]
    if len(_quantiles(request)) > 1:
        wishes.append(("--quantile with several numbers", "gam"))
    return wishes


def estimator_for(task: Task, request: Request) -> Any:
    """Return the estimator that the options describe, not yet fitted."""
    limit = None if request.time_limit is None else as_positive(request.time_limit, "--time-limit")
    shared = {
        "knowledge": task.rules,
        "domain": task.domain,
        "backend": request.backend,
        "time_limit": limit,
    }
    return (_gam if request.model == "gam" else _kernel)(task, request, shared)


def is_tuned(request: Request) -> bool:
    """Tell whether a kernel's C or gamma is left to cross-validation."""
    return request.C is None or (request.gamma is None and has_width(request.kernel or _KERNEL))


def settings_of(estimator: Any, request: Request) -> str:
    """Give a fit's settings as options. A kernel's repeat the fit without tuning."""
    levels = ",".join(f"{level:g}" for level in _quantiles(request))
    if request.model == "gam":
        options = f"--model gam --family {getattr(estimator, 'family', 'binomial')}"
        return options + f" --quantile {levels}" * bool(levels)
    options = f"--kernel {estimator.kernel} --C {estimator.C_:.6g}"
    if has_width(estimator.kernel):
        options += f" --gamma {','.join(f'{value:.6g}' for value in np.ravel(estimator.gamma_))}"
    given = {
        "quantile": levels not in ("", "0.5") and levels,
        "loss": request.loss,
        "penalty": request.penalty,
    }
    options += "".join(f" --{option} {value}" for option, value in given.items() if value)
    return options + " (cross-validated)" * is_tuned(request)


def _gam(task: Task, request: Request, arguments: dict[str, Any]) -> Any:
    arguments |= {"interactions": _interactions(task, request), "progress": True}
    levels = _quantiles(request)
    if not task.classes:
        quantile = levels[0] if len(levels) == 1 else levels or None
        return kblp.KnowledgeGAM(
            family=request.family or "gaussian", quantile=quantile, **arguments
        )
    if levels or request.family not in (None, "binomial"):
        raise InputError(f"{task.y.name!r} holds two classes; leave out --quantile and --family")
    return kblp.KnowledgeGAMClassifier(**arguments)


def _interactions(task: Task, request: Request) -> str | list[tuple[str, ...]]:
    entries, names = list(request.interactions or ["auto"]), list(task.X.columns)
    if entries in (["auto"], ["none"]):
        return entries[0]
    pairs = [items([entry]) for entry in entries]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError(
            "--interactions must be auto, none, or a pair such as age,dose; repeat it for more"
        )
    failure = "--interactions: there is no feature"
    return [tuple(find(name, names, failure) for name in pair) for pair in pairs]


def _kernel(task: Task, request: Request, arguments: dict[str, Any]) -> Any:
    (level,) = _quantiles(request) or [0.5]
    kernel = request.kernel or _KERNEL
    arguments |= {"kernel": kernel, "quantile": level}
    arguments |= {"loss": _loss(request.loss or "absolute"), "penalty": request.penalty or "l1"}
    C = None if request.C is None else as_positive(request.C, "--C")
    gamma = None if request.gamma is None else _gamma(request.gamma, kernel)
    if C is not None and not is_tuned(request):
        return kblp.KnowledgeRegressor(C=C, gamma="scale" if gamma is None else gamma, **arguments)
    if len(task.y) < 2:
        raise InputError("one row is too few to tune on; give --C and --gamma")
    gammas: Any = None if gamma is None else [gamma]
    return kblp.KnowledgeRegressorCV(Cs=C, gammas=gammas, progress=True, **arguments)


def _quantiles(request: Request) -> list[float]:
    try:
        return sorted({float(level) for level in items(request.quantile)})
    except ValueError:
        raise InputError(
            "--quantile must be a number between 0 and 1, or several, as in 0.1,0.5,0.9"
        ) from None


def _loss(text: str) -> "str | kblp.Huber":
    if text in ("absolute", "squared"):
        return text
    if text.startswith("huber:"):
        with suppress(ValueError):
            return kblp.Huber(float(text.removeprefix("huber:")))
    raise InputError(
        "--loss must be absolute, squared, or huber:DELTA with a positive DELTA in the target's "
        f"units, as in huber:1.5, not {text!r}"
    )


def _gamma(text: str, kernel: str) -> float | list[float]:
    if not has_width(kernel):
        raise InputError(f"the {kernel} kernel has no width; leave out --gamma")
    try:
        values = [as_positive(float(part), "--gamma") for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"--gamma must be a positive number, or one per feature as in 0.5,2, not {text!r}"
        ) from None
    return values[0] if len(values) == 1 else values
