"""Fit a function to data and to what you know about it, by linear programming."""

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
from kblp._model import Model
from kblp._problem import Problem
from kblp._report import Report, StatementReport
from kblp._solve.solvers import available_backends
from kblp._verify.verdict import Verdict
from kblp.kernels import FeatureMap, Gaussian, Laplacian, Linear, Polynomial
from kblp_backends import Backend, LinearProgram, MpsWarning, Solution, Status, get_backend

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
    "rule",
]
