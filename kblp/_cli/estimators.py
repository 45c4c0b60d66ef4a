"""From the options to an estimator, and from a fitted one back to options."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import numpy as np

import kblp
from kblp._cli.inputs import Inputs
from kblp._cli.names import find, find_features, items
from kblp._cli.options import FitOptions, KernelOptions
from kblp._data.spelling import read_number
from kblp._families.registry import likelihood_named
from kblp._tuning.kernel.defaults import has_width
from kblp._util.errors import InputError

ModelName = Literal["gam", "kernel"]

_OWN_OPTIONS: dict[ModelName, tuple[str, ...]] = {
    "kernel": ("C", "gamma", "kernel", "loss", "penalty"),
    "gam": ("family", "interactions", "category", "exposure", "positive"),
}
_OWN_BACKENDS = ("auto", "interior")  # any other is a solver for the kernel's linear program


def with_model(options: FitOptions, default: ModelName) -> FitOptions:
    """Settle which model is fitted, and refuse options that it would ignore."""
    asked_by = {options.model: f"--model {options.model}"} if options.model else {}
    for model, names in _OWN_OPTIONS.items():
        for name in names:
            if getattr(options, name) is not None:
                asked_by.setdefault(model, f"--{name}")
    if isinstance(_quantile(options), list):
        asked_by.setdefault("gam", "--quantile with several numbers")
    if not asked_by:
        return replace(options, model=default if options.backend in _OWN_BACKENDS else "kernel")
    if len(asked_by) > 1:
        first, other = asked_by
        raise InputError(f"{asked_by[other]} goes with --model {other}, not with {asked_by[first]}")
    return replace(options, model=next(iter(asked_by)))


def estimator_for(inputs: Inputs, options: FitOptions) -> Any:
    """Return the estimator that the options describe, not yet fitted."""
    shared = _given(
        knowledge=inputs.rules,
        domain=inputs.domain,
        quantile=_quantile(options),
        backend=options.backend,
        time_limit=options.time_limit,
    )
    return (_gam if options.model == "gam" else _kernel)(inputs, options, shared)


def settings_of(estimator: Any, options: FitOptions) -> str:
    """Give a fit's settings as options. A kernel's repeat the fit without tuning."""
    if options.model == "gam":
        family = estimator.model_._fit.family
        chosen = _given(model="gam", family=None if options.quantile else family.spelling)
    else:
        gamma = _joined(estimator.gamma_) if has_width(estimator.kernel) else None
        chosen = _given(kernel=estimator.kernel, C=_joined(estimator.C_), gamma=gamma)
    quantile = options.quantile and _joined(_quantile(options))
    chosen |= _given(quantile=quantile, loss=options.loss, penalty=options.penalty)
    text = " ".join(f"--{name} {value}" for name, value in chosen.items())
    return f"{text} (cross-validated)" if isinstance(estimator, kblp.KnowledgeRegressorCV) else text


def _gam(inputs: Inputs, options: FitOptions, arguments: dict[str, Any]) -> Any:
    arguments |= _given(interactions=_interactions(inputs, options), progress=True)
    y = inputs.data.y
    family = options.family
    if y.dtype != "category":
        return kblp.KnowledgeGAM(**arguments, **_given(family=family))
    # A family of probabilities is the classifier's own, and `settings_of` names it.
    if options.quantile or (family and likelihood_named(family).link.high != 1):
        raise InputError(f"{y.name!r} holds two classes; leave out --quantile and --family")
    if options.positive is not None:
        lacking = f"--positive: {y.name!r} has no class"
        classes = list(y.cat.categories)
        equal = [x for x in classes if read_number(x) == read_number(options.positive)]
        arguments["positive"] = equal[0] if equal else find(options.positive, classes, lacking)
    return kblp.KnowledgeGAMClassifier(**arguments)


def _interactions(inputs: Inputs, options: FitOptions) -> str | list[list[str]]:
    entries = options.interactions or ["auto"]
    if entries in (["auto"], ["none"]):
        return entries[0]
    if any(len(items([entry])) != 2 for entry in entries):
        raise InputError(
            "--interactions must be auto, none, or a pair such as age,dose; repeat it for more"
        )
    return [find_features("--interactions", [entry], inputs.data.X.columns) for entry in entries]


def _kernel(inputs: Inputs, options: FitOptions, arguments: dict[str, Any]) -> Any:
    arguments |= _given(kernel=options.kernel, loss=loss_of(options), penalty=options.penalty)
    gamma = gamma_of(options)
    fixed = kblp.KnowledgeRegressor(**arguments, **_given(C=options.C, gamma=gamma))
    if gamma and not has_width(fixed.kernel):
        raise InputError(f"the {fixed.kernel} kernel has no width; leave out --gamma")
    if options.C and (gamma or not has_width(fixed.kernel)):
        return fixed
    if len(inputs.data.y) < 2:
        raise InputError("one row is too few to tune on; give --C and --gamma")
    gammas: Any = gamma and [gamma]
    return kblp.KnowledgeRegressorCV(Cs=options.C, gammas=gammas, progress=True, **arguments)


def _given(**arguments: Any) -> dict[str, Any]:
    """Leave out what the user did not give, so that the defaults are the estimator's."""
    return {name: value for name, value in arguments.items() if value is not None}


def _numbers(texts: list[str], option: str) -> float | list[float]:
    """Read one positive number, or a list of several."""
    numbers = list(map(read_number, texts))
    if not (numbers and all(number > 0 for number in numbers)):
        raise InputError(f"{option} must be a positive number, or several as in 0.1,0.9")
    return numbers if numbers[1:] else numbers[0]


def _joined(numbers: Any) -> str:
    return ",".join(f"{number:.6g}" for number in np.ravel(numbers))


def _quantile(options: FitOptions) -> float | list[float] | None:
    levels = sorted(set(items(options.quantile)), key=read_number)
    return _numbers(levels, "--quantile") if options.quantile else None


def gamma_of(options: KernelOptions) -> float | list[float] | None:
    """Read --gamma."""
    return None if options.gamma is None else _numbers(items([options.gamma]), "--gamma")


def loss_of(options: KernelOptions) -> Any:
    """Read --loss."""
    text = options.loss
    if text is None or text in ("absolute", "squared"):
        return text
    if text.startswith("huber:"):
        with suppress(ValueError):
            return kblp.Huber(float(text.removeprefix("huber:")))
    raise InputError(
        "--loss must be absolute, squared, or huber:DELTA with a positive DELTA in the target's "
        f"units, as in huber:1.5, not {text!r}"
    )
