"""What version 0.1 offered still works: its names, arguments, flags and optima."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kblp
from tests.surface import surface

FIXTURES = Path(__file__).parent / "fixtures"
NEW_DEFAULTS = {
    ("kblp.Model.verify", "tol"): "None",  # now the tolerance that the fit used
    ("$ kblp fit", "--quantile"): "None",  # still the median for a kernel, but the mean for a GAM
    ("$ kblp export", "--quantile"): "None",
    ("$ kblp fit", "--kernel"): "None",  # still rbf, but giving it asks for a kernel
    ("$ kblp export", "--kernel"): "None",
}


def recorded(name):
    return json.loads((FIXTURES / f"{name}-0.1.json").read_text())


def breaks(name, old, new):
    """Yield each way in which a call that suited the old parameters could now go wrong."""
    now = {
        parameter: (place, kind, default) for place, (parameter, kind, default) in enumerate(new)
    }
    for place, (parameter, kind, default) in enumerate(old):
        if parameter not in now:
            yield f"{name} lost {parameter}"
            continue
        new_place, new_kind, new_default = now.pop(parameter)
        if new_kind not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"{name} takes {parameter} as {new_kind}"
        if kind != "KEYWORD_ONLY" and new_place != place:
            yield f"{name} moved {parameter}"
        allowed = default, NEW_DEFAULTS.get((name, parameter), default)
        if default is not None and new_default not in allowed:
            yield f"{name} changed the default of {parameter} to {new_default}"
    for parameter, (_, kind, default) in now.items():
        if default is None and not kind.startswith("VAR"):
            yield f"{name} now requires {parameter}"


def test_every_name_argument_and_flag_is_still_there():
    old, new = recorded("surface"), surface()
    assert not old.keys() - new.keys()
    assert not [b for name in old if old[name] for b in breaks(name, old[name], new[name] or [])]


A, B, KEY = (
    ["a", "POSITIONAL_OR_KEYWORD", None],
    ["b", "POSITIONAL_OR_KEYWORD", "1"],
    "KEYWORD_ONLY",
)


@pytest.mark.parametrize(
    "new", [[A], [B, A], [A, [*B[:2], "2"]], [A, ["b", KEY, "1"]], [A, B, ["c", KEY, None]]]
)
def test_a_break_is_noticed(new):
    assert list(breaks("f", [A, B], new))
    assert not list(breaks("f", [A, B], [A, B, ["c", KEY, "0"]]))


rng = np.random.default_rng(0)
X, POINTS = rng.uniform([0, 10], [2, 50], (40, 2)), rng.uniform([0.2, 15], [1.8, 45], (6, 2))
Y = np.sin(2 * X[:, 0]) + X[:, 1] / 20 + rng.normal(0, 0.1, 40)
WEIGHTS, MESH = rng.uniform(0.5, 2, 40), kblp.Grid([(0, 2), (10, 50)], 12)


def problem(**arguments):
    return kblp.Problem(X, Y, **{"kernel": kblp.Gaussian([2, 0.003]), "C": 5} | arguments).solve()


def regressor(*knowledge, **arguments):
    estimator = kblp.KnowledgeRegressor(knowledge, centers="data", **arguments)
    return estimator.fit(X, Y, WEIGHTS).model_


def classifier():
    return kblp.KnowledgeClassifier("x2 >= 45 => f >= 1", centers="data").fit(X, Y > 2).model_


# Version 0.1 gave the recorded values for these very calls.
FITS = {
    "data alone": problem,
    "a hard bound": lambda: problem(knowledge=kblp.rule("x1 <= 1 => f <= 2.4", mesh=MESH)),
    "a soft slope": lambda: problem(knowledge=kblp.rule("increasing(x1)", mesh=MESH, nu=0.5)),
    "a refined mesh": lambda: problem(knowledge="f <= 2.4", linear=True, quantile=0.7),
    "the multiplier": lambda: problem(
        kernel=kblp.Laplacian(0.7),
        knowledge=kblp.Knowledge(lower=2, where=lambda P: P[:, 0] - 1, mesh=MESH, restrict=False),
        sample_weight=WEIGHTS,
        standardize=True,
    ),
    "the default regressor": regressor,
    "a cubic quantile": lambda: regressor(kernel="poly", quantile=0.8),
    "a regressor with rules": lambda: regressor("increasing(x2)", "f <= 2.8", gamma=[1, 0.2]),
    "a regressor with a soft rule": lambda: regressor(kblp.rule("f <= 2", weight=20), C=3),
    "a classifier": classifier,
}


@pytest.mark.parametrize("name", FITS)
def test_a_fit_has_the_same_optimum(name):
    model, (objective, *predictions) = FITS[name](), recorded("fits")[name]
    # Each answer may break a hard rule by tol = 1e-6, which the rule's price multiplies.
    assert model.objective == pytest.approx(objective, rel=1e-5)
    # Near a smooth optimum, f moves by the square root of a change in the objective.
    assert_allclose(model.predict(POINTS), predictions, atol=3e-3)


def test_fitted_estimators_keep_their_attributes():
    search = kblp.KnowledgeRegressorCV(Cs=[1, 2], gammas=1, cv=2).fit(X, Y)
    classifier = kblp.KnowledgeClassifier().fit(X, Y > 2)
    for fitted in (search, classifier, kblp.KnowledgeRegressor().fit(X, Y)):
        assert vars(fitted).keys() >= {"model_", "C_", "gamma_", "n_features_in_"}
    assert classifier.classes_.tolist() == [False, True]
    scores = {f"{kind}_test_score" for kind in ("split0", "split1", "mean", "rank")}
    assert search.cv_results_.keys() >= {"params", "param_C", "param_gamma", "max_gap", *scores}
