"""The settings of HiGHS, which both highspy and SciPy's copy of it get."""

from math import inf

from kblp_backends.backend import DUAL_TOLERANCE

HIGHS_SETTINGS = {
    "dual_feasibility_tolerance": DUAL_TOLERANCE,
    # Scaling by a kernel's tiniest entries makes the simplex method slow, or fail.
    "simplex_scale_strategy": 0,
    # The least allowed. Dropping entries up to the default, 1e-9, shows when α is large.
    "small_matrix_value": 1e-12,
    # By default 1e20 means infinity.
    "infinite_cost": inf,
    "infinite_bound": inf,
}
# When the row duals are huge, rounding alone exceeds the tolerance, and HiGHS gives no answer.
FALLBACK_TOLERANCE = 1e-6
