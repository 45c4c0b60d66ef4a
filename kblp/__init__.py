"""Fit a function to data and to what you know about it, by linear programming."""

from contextlib import suppress as _suppress
from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kblp import kernels
    from kblp._comparison.compare import compare
    from kblp._data.mesh import Grid, Sobol
    from kblp._estimators.gam_classifier import KnowledgeGAMClassifier
    from kblp._estimators.gam_regressor import KnowledgeGAM
    from kblp._estimators.kernel_classifier import KnowledgeClassifier
    from kblp._estimators.kernel_regressor import KnowledgeRegressor
    from kblp._estimators.kernel_regressor_cv import KnowledgeRegressorCV
    from kblp._families.losses import Huber
    from kblp._families.tweedie import Tweedie
    from kblp._fitting.problem import Problem
    from kblp._model.model import Model, load
    from kblp._model.questions.optimum import Optimum
    from kblp._model.verdict import Verdict
    from kblp._rules.callables import Knowledge
    from kblp._rules.rule import Rule, rule
    from kblp._solve.dense.solvers import available_backends, get_backend
    from kblp._solve.report import Report, StatementReport
    from kblp._util.errors import (
        AccuracyWarning,
        BackendUnavailable,
        InfeasibleKnowledge,
        InputError,
        KblpError,
        SolveError,
    )
    from kblp.kernels import FeatureMap, Gaussian, Laplacian, Linear, Polynomial
    from kblp_backends import Backend, LinearProgram, MpsWarning, Solution, Status

__version__ = "0.2.0"

__all__ = [
    "AccuracyWarning",
    "Backend",
    "BackendUnavailable",
    "FeatureMap",
    "Gaussian",
    "Grid",
    "Huber",
    "InfeasibleKnowledge",
    "InputError",
    "KblpError",
    "Knowledge",
    "KnowledgeClassifier",
    "KnowledgeGAM",
    "KnowledgeGAMClassifier",
    "KnowledgeRegressor",
    "KnowledgeRegressorCV",
    "Laplacian",
    "Linear",
    "LinearProgram",
    "Model",
    "MpsWarning",
    "Optimum",
    "Polynomial",
    "Problem",
    "Report",
    "Rule",
    "Sobol",
    "Solution",
    "SolveError",
    "StatementReport",
    "Status",
    "Tweedie",
    "Verdict",
    "available_backends",
    "compare",
    "get_backend",
    "kernels",
    "load",
    "rule",
]

# Each name loads on first use, so that `kblp --help` waits for none of NumPy, SciPy and the rest.
_MODULES = {
    "AccuracyWarning": "kblp._util.errors",
    "Backend": "kblp_backends",
    "BackendUnavailable": "kblp._util.errors",
    "FeatureMap": "kblp.kernels",
    "Gaussian": "kblp.kernels",
    "Grid": "kblp._data.mesh",
    "Huber": "kblp._families.losses",
    "InfeasibleKnowledge": "kblp._util.errors",
    "InputError": "kblp._util.errors",
    "KblpError": "kblp._util.errors",
    "Knowledge": "kblp._rules.callables",
    "KnowledgeClassifier": "kblp._estimators.kernel_classifier",
    "KnowledgeGAM": "kblp._estimators.gam_regressor",
    "KnowledgeGAMClassifier": "kblp._estimators.gam_classifier",
    "KnowledgeRegressor": "kblp._estimators.kernel_regressor",
    "KnowledgeRegressorCV": "kblp._estimators.kernel_regressor_cv",
    "Laplacian": "kblp.kernels",
    "Linear": "kblp.kernels",
    "LinearProgram": "kblp_backends",
    "Model": "kblp._model.model",
    "MpsWarning": "kblp_backends",
    "Optimum": "kblp._model.questions.optimum",
    "Polynomial": "kblp.kernels",
    "Problem": "kblp._fitting.problem",
    "Report": "kblp._solve.report",
    "Rule": "kblp._rules.rule",
    "Sobol": "kblp._data.mesh",
    "Solution": "kblp_backends",
    "SolveError": "kblp._util.errors",
    "StatementReport": "kblp._solve.report",
    "Status": "kblp_backends",
    "Tweedie": "kblp._families.tweedie",
    "Verdict": "kblp._model.verdict",
    "available_backends": "kblp._solve.dense.solvers",
    "compare": "kblp._comparison.compare",
    "get_backend": "kblp._solve.dense.solvers",
    "kernels": "kblp.kernels",
    "load": "kblp._model.model",
    "rule": "kblp._rules.rule",
}

# Libraries that load on first use import these. That fails once the main thread has ended, though
# a fit may still be running in another.
with _suppress(RuntimeError):
    _import_module("concurrent.futures.process")
    _import_module("concurrent.futures.thread")

if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'kblp' has no attribute {name!r}")
        module = _import_module(_MODULES[name])
        return module if name == "kernels" else getattr(module, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
