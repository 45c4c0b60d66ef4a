"""The methods compared. Each imports its own library, since pyGAM needs an environment apart."""

from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from benchmarks.accuracy.data import Split

MAX_KERNEL_ROWS = 1000  # beyond it, a kernel method's search takes minutes for each split


def has_classes(split: Split) -> bool:
    return split.metric == "log loss"


def tuned(split: Split, estimator: Any, grid: dict[str, Any]) -> Any:
    scoring = "neg_log_loss" if has_classes(split) else "neg_mean_squared_error"
    return GridSearchCV(estimator, grid, cv=KFold(5, shuffle=True, random_state=0), scoring=scoring)


def gam(split: Split, rules: bool = True) -> Any:
    import kblp

    kind = kblp.KnowledgeGAMClassifier if has_classes(split) else kblp.KnowledgeGAM
    domain = {x: (c.min(), c.max()) for x, c in split.data.X.select_dtypes("number").items()}
    return kind(split.data.rules if rules else (), domain=domain)


def kernel_lp(split: Split) -> Any:
    import kblp

    X = split.data.numbers
    return kblp.KnowledgeRegressorCV(split.data.rules, domain=np.column_stack([X.min(), X.max()]))


def boosting(split: Split) -> Any:
    kind = HistGradientBoostingClassifier if has_classes(split) else HistGradientBoostingRegressor
    estimator = kind(monotonic_cst=split.data.slopes, random_state=0)
    return tuned(split, estimator, {"min_samples_leaf": [2, 5, 20]})


def long_boosting(split: Split) -> Any:
    """Boosting with more trees, and a search of their size and of how fast they learn."""
    estimator = boosting(split).estimator.set_params(max_iter=400, min_samples_leaf=5)
    grid = {"max_leaf_nodes": [4, 16], "learning_rate": [0.025, 0.1]}
    return tuned(split, estimator.set_params(early_stopping=False), grid)


def ebm(split: Split) -> Any:
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    kind = ExplainableBoostingClassifier if has_classes(split) else ExplainableBoostingRegressor
    signs = [split.data.slopes.get(x, 0) for x in split.data.numbers]
    return kind(monotone_constraints=signs, outer_bags=4, n_jobs=1, random_state=0)


class PyGAM:
    """A curve per feature, with pyGAM's shape constraints and its own search for smoothness."""

    def __init__(self, split: Split) -> None:
        from pygam import LinearGAM, LogisticGAM, l, s

        slopes, bends = {1: "monotonic_inc", -1: "monotonic_dec"}, {1: "convex", -1: "concave"}
        data, terms = split.data, []
        for j, (x, column) in enumerate(data.numbers.items()):
            shapes = [slopes.get(data.slopes.get(x)), bends.get(data.bends.get(x))]
            shapes = [shape for shape in shapes if shape] or None
            terms.append(s(j, constraints=shapes) if shapes or column.nunique() > 2 else l(j))
        self.gam = (LogisticGAM if has_classes(split) else LinearGAM)(reduce(add, terms))

    def fit(self, X: Any, y: Any) -> None:
        self.gam.gridsearch(X.to_numpy(), y.to_numpy(), progress=False)

    def predict(self, X: Any) -> Any:
        return self.gam.predict_mu(X.to_numpy())


def kernel_peer(split: Split, estimator: Any, grid: dict[str, Any]) -> Any:
    gammas = 4.0 ** np.arange(-3, 3) / split.data.numbers.shape[1]
    pipeline = make_pipeline(StandardScaler(), tuned(split, estimator, {"gamma": gammas, **grid}))
    return TransformedTargetRegressor(pipeline, transformer=StandardScaler())


def svr(split: Split) -> Any:
    return kernel_peer(split, SVR(), {"C": 10.0 ** np.arange(4), "epsilon": [0.01, 0.1]})


def kernel_ridge(split: Split) -> Any:
    return kernel_peer(split, KernelRidge(kernel="rbf"), {"alpha": 10.0 ** np.arange(-6, 1)})


METHODS: dict[str, Callable[[Split], Any]] = {
    "GAM": gam,
    "GAM-free": lambda split: gam(split, rules=False),
    "kernel-LP": kernel_lp,
    "boosting": boosting,
    "long-boosting": long_boosting,
    "EBM": ebm,
    "pyGAM": PyGAM,
    "SVR": svr,
    "KernelRidge": kernel_ridge,
}


def applies(method: str, split: Split) -> bool:
    if method in ("kernel-LP", "SVR", "KernelRidge"):
        return not has_classes(split) and len(split.train) <= MAX_KERNEL_ROWS
    return True
