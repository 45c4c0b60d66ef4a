"""Force link(f) to be a plane, and compare the fit with scikit-learn's generalised linear model."""

import logging
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.utils.class_weight import compute_sample_weight

import kblp
from benchmarks.campaign.draws import choose, decades, pick
from benchmarks.campaign.trial import TOL

KINDS = {"binomial": 3, "poisson": 4, "classifier": 3}
# kblp has a prior, and the GLM has none. A prior whose width is learnt from the data moves a slope
# that is z standard errors from zero by about 1/z of one. kblp spreads a line over several
# modes, which each pull: in all, three to seven times as hard in most fits.
PULL = 10
UNNOTICED = 0.1  # standard errors: a distance that changes no conclusion, whatever the prior

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Case:
    """The features are U·units. If `flat`, a rule forbids the first slope that the data have."""

    kind: str
    U: np.ndarray
    units: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    flat: bool

    @property
    def rules(self):
        names = [f"x{j + 1}" for j in range(len(self.units))]
        straight = [f"{word}(link(f), {name})" for name in names for word in ("convex", "concave")]
        return straight + ["decreasing(x1)"] * self.flat

    def fit(self):
        arguments = {"interactions": "none", "progress": False}
        if self.kind == "classifier":
            estimator = kblp.KnowledgeGAMClassifier(self.rules, **arguments)
        else:
            estimator = kblp.KnowledgeGAM(self.rules, family=self.kind, **arguments)
        return estimator.fit(self.U * self.units, self.y, sample_weight=self.weights).model_


def run(trial):
    case = draw(np.random.default_rng([trial.seed, 5]))
    trial.label = "{}, {} by {}".format(case.kind, *case.U.shape)
    log.info("%s", case)
    model = trial.attempt(case.fit)
    if model is not None:
        trial.check_status(model)
    if not trial.findings:
        judge(case, model.predict(case.U * case.units), model.objective, trial)


def draw(rng):
    """Draw steep slopes and much evidence, so that the prior has next to no say."""
    kind, features = pick(rng, KINDS), rng.integers(1, 5)
    rows = 2000 if kind == "classifier" else round(decades(rng, 200, 2000))
    U = rng.uniform(-1, 1, (rows, features))
    slopes = rng.uniform(0.8, 1.5, features) * np.append(1, rng.choice([-1, 1], features - 1))
    plane = rng.uniform(-1.5, 1) + U @ slopes
    if kind == "binomial":
        weights = 1.0 * rng.integers(20, 500, rows)
        y = rng.binomial(weights.astype(int), expit(plane)) / weights
    elif kind == "poisson":
        weights = choose(rng, [np.ones(rows), rng.uniform(0.2, 5, rows)])  # the exposure
        y = rng.poisson(weights * decades(rng, 10, 1000) * np.exp(plane)) / weights
    else:
        y = 1 * (rng.random(rows) < expit(2 * plane))
        weights = choose(rng, [1, 10, compute_sample_weight("balanced", y)]) * np.ones(rows)
    flat = bool(features > 1 and rng.random() < 0.3)
    return Case(kind, U, decades(rng, 1e-3, 1e3, features), y, weights, flat)


def outside_fit(case):
    """Return the GLM's features, its slopes and its means."""
    U = case.U[:, 1:] if case.flat else case.U
    settings = {"solver": "newton-cholesky", "tol": 1e-10}
    if case.kind == "poisson":
        glm = PoissonRegressor(alpha=0, **settings).fit(U, case.y, case.weights)
        return U, glm.coef_, glm.predict(U)
    outcomes = np.repeat([1, 0], len(U))  # each row once as its successes, and once as its failures
    shares = np.append(case.weights * case.y, case.weights * (1 - case.y))
    glm = LogisticRegression(C=np.inf, **settings).fit(np.vstack([U, U]), outcomes, shares)
    return U, glm.coef_[0], glm.predict_proba(U)[:, 1]


def judge(case, means, objective, trial):
    U, slopes, expected = outside_fit(case)
    variances = expected if case.kind == "poisson" else expected * (1 - expected)
    # Weights on classes add no evidence.
    weights = case.weights / case.weights.mean() if case.kind == "classifier" else case.weights
    design = np.column_stack([U, np.ones(len(U))])
    information = design.T @ (design * (weights * variances)[:, None])
    errors = np.sqrt(np.linalg.inv(information).diagonal()[:-1])
    unfinished = np.sqrt(2 * TOL * objective)  # how far from its optimum the gap allows a fit to be
    allowed = max(PULL * np.linalg.norm(errors / slopes) + unfinished, UNNOTICED)
    distance = np.sqrt(weights @ ((means - expected) ** 2 / variances))
    words = f"the fit is {distance:.3g} standard errors from the GLM's; {allowed:.3g} are allowed"
    log.info(words)
    trial.compared = bool(distance <= allowed)
    if not trial.compared:
        trial.note("wrong answer", words)
