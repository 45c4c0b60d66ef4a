"""Force link(f) to be a plane, and compare the fit with scikit-learn's generalised linear model."""

import logging
from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, TweedieRegressor
from sklearn.utils.class_weight import compute_sample_weight

import kblp
from benchmarks.campaign.draws import choose, decades, pick
from benchmarks.campaign.trial import TOL

KINDS = {"binomial": 3, "poisson": 4, "classifier": 3, "tweedie": 3}
# kblp has a prior, and the GLM has none. A prior whose width is learnt from the data moves a slope
# that is z standard errors from zero by about 1/z of one. kblp spreads a line over several
# modes, which each pull: in all, three to seven times as hard in most fits.
PULL = 10
UNNOTICED = 0.1  # standard errors: a distance that changes no conclusion, whatever the prior

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Case:
    """The features are U·units. If `flat`, a rule forbids the first slope that the data have.

    The variance is `dispersion` times the mean to the `power`, unless y is a share or a class. With
    `totals`, the weights are given as exposures.
    """

    kind: str
    U: np.ndarray
    units: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    flat: bool
    totals: bool
    power: float = 1.0
    dispersion: float = 1.0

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
            family = kblp.Tweedie(self.power) if self.kind == "tweedie" else self.kind
            estimator = kblp.KnowledgeGAM(self.rules, family=family, **arguments)
        X = self.U * self.units
        if self.totals:
            return estimator.fit(X, self.y * self.weights, exposure=self.weights).model_
        return estimator.fit(X, self.y, sample_weight=self.weights).model_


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
    noise = {}
    if kind == "binomial":
        weights = 1.0 * rng.integers(20, 500, rows)
        y = rng.binomial(weights.astype(int), expit(plane)) / weights
    elif kind == "poisson":
        weights = choose(rng, [np.ones(rows), rng.uniform(0.2, 5, rows)])  # the exposure
        y = rng.poisson(weights * decades(rng, 10, 1000) * np.exp(plane)) / weights
    elif kind == "tweedie":
        power = rng.uniform(1.1, 1.9)
        weights = rng.uniform(0.2, 5, rows) * decades(rng, 1e-2, 365)
        mean = decades(rng, 1e-3, 1e4) * np.exp(plane)
        information = weights * mean ** (2 - power)
        noise = {"power": power, "dispersion": np.median(information) / decades(rng, 1, 100)}
        number = information / (noise["dispersion"] * (2 - power))
        shape = (2 - power) / (power - 1)
        y = rng.gamma(shape * rng.poisson(number), mean / (number * shape))
    else:
        y = 1 * (rng.random(rows) < expit(2 * plane))
        weights = choose(rng, [1, 10, compute_sample_weight("balanced", y)]) * np.ones(rows)
    flat = bool(features > 1 and rng.random() < 0.3)
    units = decades(rng, 1e-3, 1e3, features)
    totals = kind != "classifier" and rng.random() < 0.5
    return Case(kind, U, units, y, weights, flat, totals, **noise)


def outside_fit(case):
    """Return the GLM's features, its slopes and its means."""
    U = case.U[:, 1:] if case.flat else case.U
    settings = {"solver": "newton-cholesky", "tol": 1e-10}
    if case.kind in ("poisson", "tweedie"):
        unit = case.y.mean()
        glm = TweedieRegressor(power=case.power, link="log", alpha=0, **settings)
        glm.fit(U, case.y / unit, case.weights)
        return U, glm.coef_, unit * glm.predict(U)
    outcomes = np.repeat([1, 0], len(U))  # each row once as its successes, and once as its failures
    shares = np.append(case.weights * case.y, case.weights * (1 - case.y))
    glm = LogisticRegression(C=np.inf, **settings).fit(np.vstack([U, U]), outcomes, shares)
    return U, glm.coef_[0], glm.predict_proba(U)[:, 1]


def judge(case, means, objective, trial):
    U, slopes, expected = outside_fit(case)
    is_share = case.kind in ("binomial", "classifier")
    derivatives = expected * (1 - expected) if is_share else expected  # of the mean, in its link
    variances = derivatives if is_share else case.dispersion * expected**case.power
    # Weights on classes add no evidence.
    weights = case.weights / case.weights.mean() if case.kind == "classifier" else case.weights
    design = np.column_stack([U, np.ones(len(U))])
    information = design.T @ (design * (weights * derivatives**2 / variances)[:, None])
    errors = np.sqrt(np.linalg.inv(information).diagonal()[:-1])
    unfinished = np.sqrt(2 * TOL * objective)  # how far from its optimum the gap allows a fit to be
    allowed = max(PULL * np.linalg.norm(errors / slopes) + unfinished, UNNOTICED)
    distance = np.sqrt(weights @ ((means - expected) ** 2 / variances))
    words = f"the fit is {distance:.3g} standard errors from the GLM's; {allowed:.3g} are allowed"
    log.info(words)
    trial.compared = bool(distance <= allowed)
    if not trial.compared:
        trial.note("wrong answer", words)
