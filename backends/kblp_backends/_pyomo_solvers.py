"""What kblp knows of some of the solvers that Pyomo drives. Any other runs with its defaults."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

from kblp_backends._highs_settings import FALLBACK_TOLERANCE, HIGHS_SETTINGS
from kblp_backends.backend import DUAL_TOLERANCE, Options


@dataclass(frozen=True)
class Known:
    """How to install and to run one solver. `form`, `quadratic` and `fallback` are a back end's.

    Attributes
    ----------
    settings, for_quadratic
        The solver's options, and those that override them in a quadratic program.
    form
        The coefficients are the dual's duals, so only a solver that gives them in full takes it.
    duals
        Whether to ask for duals.
    sets_options_late
        Whether its driver loads the model first. Options on which entries to keep then come too
        late, unless an empty model has been solved before.
    """

    install: str = "put its program on the PATH, or pip install its Python package"
    settings: Options = field(default_factory=dict)
    for_quadratic: Options = field(default_factory=dict)
    fallback: Options = field(default_factory=dict)
    form: Literal["primal", "dual"] = "primal"
    quadratic: bool = True
    duals: bool = True
    sets_options_late: bool = False


KNOWN = {
    "highs": Known(
        "pip install highspy",
        {"solver": "ipm", "presolve": "off", **HIGHS_SETTINGS},
        # Its active-set method can cycle, and by default adds 1e-7 to Q's diagonal.
        {"solver": "choose", "qp_iteration_limit": 100_000, "qp_regularization_value": 0.0},
        fallback={
            "solver": "choose",
            "simplex_scale_strategy": 2,
            "dual_feasibility_tolerance": FALLBACK_TOLERANCE,
            "qp_regularization_value": 1e-10,
        },
        form="dual",
        sets_options_late=True,
    ),
    "gurobi": Known("pip install gurobipy", {"OptimalityTol": DUAL_TOLERANCE}, form="dual"),
    "scip": Known(
        "conda install -c conda-forge scip; or pip install pyscipopt and use pyomo:scip_direct",
        {
            "lp/scaling": 0,
            "presolving/maxrounds": 0,
            "numerics/epsilon": 1e-12,  # smaller entries are dropped
            "numerics/feastol": 1e-9,
            "numerics/dualfeastol": DUAL_TOLERANCE,
        },
        fallback={"numerics/feastol": 1e-6, "numerics/dualfeastol": FALLBACK_TOLERANCE},
        duals=False,
    ),
    # With presolve or scaling, these two call wrong answers optimal.
    "glpk": Known(
        "apt install glpk-utils, or brew install glpk",
        {"nopresol": "", "noscale": ""},
        quadratic=False,
    ),
    "cbc": Known(
        "apt install coinor-cbc, or brew install cbc",
        {"scaling": "off", "presolve": "off", "dualTolerance": DUAL_TOLERANCE},
        quadratic=False,
    ),
    "ipopt": Known(
        "conda install -c conda-forge ipopt",
        {"bound_relax_factor": 0.0, "tol": 1e-10},  # by default every bound gives by 1e-8
    ),
    "cplex": Known("pip install cplex and use pyomo:cplex_direct"),
    "mosek": Known("pip install mosek"),
    "xpress": Known("pip install xpress"),
}


def known_of(name: str) -> Known:
    """Return the entry for any of a solver's interfaces, such as appsi_highs or gurobi_direct."""
    known = next((KNOWN[word] for word in re.split("[_:]", name) if word in KNOWN), Known())
    return replace(known, quadratic=False) if name == "appsi_highs" else known
