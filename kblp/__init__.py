"""Fit a function to data and to what you know about it, by linear programming."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from kblp import kernels
from kblp._errors import (
    AccuracyWarning,
    BackendUnavailable,
    InfeasibleKnowledge,
    InputError,
    KblpError,
    SolveError,
)
from kblp._knowledge.callables import Knowledge
from kblp._knowledge.rule import Rule, rule
from kblp._mesh import Grid, Sobol
from kblp._model import Model, load
from kblp._problem import Problem
from kblp._report import Report, StatementReport
from kblp._solve.solvers import available_backends
from kblp._verify.verdict import Verdict
from kblp.kernels import FeatureMap, Gaussian, Laplacian, Linear, Polynomial
from kblp_backends import Backend, LinearProgram, MpsWarning, Solution, Status, get_backend

if TYPE_CHECKING:
    from kblp._estimators.classifier import KnowledgeClassifier
    from kblp._estimators.regressor import KnowledgeRegressor
    from kblp._estimators.regressor_cv import KnowledgeRegressorCV

__all__ = [
    "AccuracyWarning",
    "Backend",
    "BackendUnavailable",
    "FeatureMap",
    "Gaussian",
    "Grid",
    "InfeasibleKnowledge",
    "InputError",
    "KblpError",
    "Knowledge",
    "KnowledgeClassifier",
    "KnowledgeRegressor",
    "KnowledgeRegressorCV",
    "Laplacian",
    "Linear",
    "LinearProgram",
    "Model",
    "MpsWarning",
    "Polynomial",
    "Problem",
    "Report",
    "Rule",
    "Sobol",
    "Solution",
    "SolveError",
    "StatementReport",
    "Status",
    "Verdict",
    "available_backends",
    "get_backend",
    "kernels",
    "load",
    "rule",
]

# The estimators need scikit-learn, which is slow to import, so they load on first use.
_ESTIMATORS = {
    "KnowledgeClassifier": "classifier",
    "KnowledgeRegressor": "regressor",
    "KnowledgeRegressorCV": "regressor_cv",
}

if not TYPE_CHECKING:  # a type checker that saw this would accept any misspelt name

    def __getattr__(name: str) -> type:
        if name not in _ESTIMATORS:
            raise AttributeError(f"module 'kblp' has no attribute {name!r}")
        return getattr(_import_module(f"kblp._estimators.{_ESTIMATORS[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_ESTIMATORS})
