"""SciPy's modules, each imported when it is first used.

To import any of them takes about as long as pandas does, and a spline's prediction needs none.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["distance", "elementwise", "linalg", "optimize", "sparse", "special", "stats"]


class _Deferred:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, member: str) -> Any:
        return getattr(import_module(self._name), member)


if TYPE_CHECKING:
    from scipy import linalg, optimize, sparse, special, stats
    from scipy.optimize import elementwise
    from scipy.spatial import distance
else:
    distance = _Deferred("scipy.spatial.distance")
    elementwise = _Deferred("scipy.optimize.elementwise")
    linalg = _Deferred("scipy.linalg")
    optimize = _Deferred("scipy.optimize")
    sparse = _Deferred("scipy.sparse")
    special = _Deferred("scipy.special")
    stats = _Deferred("scipy.stats")
