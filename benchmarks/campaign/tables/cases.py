"""Draw an estimator, a table and rules from a seed."""

from dataclasses import dataclass, replace

import numpy as np

import kblp
from benchmarks.campaign.draws import choose, decades, deviation, pick
from benchmarks.campaign.tables.claims import Bound
from benchmarks.campaign.tables.columns import frame_of
from benchmarks.campaign.tables.rules import Author, Rule
from benchmarks.campaign.tables.table import Table, draw_table, draw_truth
from benchmarks.campaign.tables.target import Target

SPLINES = {"gaussian": 35, "binomial": 10, "poisson": 12, "quantile": 6, "classifier": 12}
KERNELS = {"kernel": 18, "kernel classifier": 7}
ESTIMATORS = {
    "classifier": kblp.KnowledgeGAMClassifier,
    "kernel": kblp.KnowledgeRegressor,
    "kernel classifier": kblp.KnowledgeClassifier,
}
# The share of cases with a formula in a rule. On splines they take twenty times as long as others.
FORMULA_SHARE = {"splines": 0.15, "kernels": 0.4}
MOST_CENTERS = 150  # a kernel fit's time grows with their square


@dataclass(frozen=True)
class Case:
    """A problem for an estimator. `kind` is a key of SPLINES or KERNELS."""

    kind: str
    table: Table
    target: Target
    y: np.ndarray
    rules: list[Rule]
    arguments: dict

    @property
    def frame(self):
        return frame_of(self.table.columns, self.table.points)

    @property
    def scale(self):
        """What tolerances are relative to, in the judge's values. No y here is wild."""
        if self.target.link != "identity":
            return 1.0
        return deviation(self.y, self.table.weights) / self.target.unit

    def text(self, rule):
        return rule.text(self.table.columns, self.target)

    def __str__(self):
        rules = [
            f"{self.text(rule)}  (weight={rule.weight}, own mesh={rule.mesh is not None})"
            for rule in self.rules
        ]
        heading = f"{self.kind} {self.arguments} {self.target} domain={self.table.domain}"
        return "\n".join([heading, self.frame.assign(y=self.y).to_string(max_rows=12), *rules])

    def estimator(self):
        knowledge = [rule.knowledge(self.table.columns, self.target) for rule in self.rules]
        kind = ESTIMATORS.get(self.kind, kblp.KnowledgeGAM)
        return kind(knowledge, domain=self.table.domain, **self.arguments)

    def fit(self):
        return self.estimator().fit(self.frame, self.y, sample_weight=self.table.weights)

    def predict(self, estimator, frame):
        """Return what the rules speak of. Of several quantiles, that is here the last."""
        if self.kind == "classifier":
            return estimator.predict_proba(frame)[:, 1]
        if self.kind == "kernel classifier":
            return estimator.decision_function(frame)
        return estimator.predict(frame).reshape(len(frame), -1)[:, -1]


def draw(rng):
    kind = pick(rng, SPLINES | KERNELS)
    rows = round(decades(rng, 40, 2000 if rng.random() < 0.4 else 300))
    count = choose(rng, [1, 1, 2] if kind in KERNELS else [1, 2, 2, 3])
    case, author = draw_case(rng, kind, rows, rng.integers(4, 13), count)
    rules = case.rules
    if rng.random() < FORMULA_SHARE["kernels" if kind in KERNELS else "splines"]:
        rules = [author.formula_rule(), *rules[2:]]
    rules = [
        author.loosened(rule) if isinstance(rule.claim, Bound) and rng.random() < 0.15 else rule
        for rule in rules
    ]
    return replace(case, rules=rules)


def draw_case(rng, kind, rows, features, rules):
    """Return a case with hard rules, and their author."""
    table, target = draw_table(rng, rows, features, mixed=kind in SPLINES), draw_target(rng, kind)
    y, weights = observed(rng, kind, target, draw_truth(rng, table))
    table = replace(table, weights=weights)
    arguments = spline_arguments(rng, kind) if kind in SPLINES else kernel_arguments(rng, kind)
    author = Author.of(rng, table, smooth=arguments.get("kernel") != "laplacian")
    return Case(kind, table, target, y, author.rules(rules), arguments), author


def draw_target(rng, kind):
    if kind in ("binomial", "classifier"):
        return Target("logit", rng.uniform(-1, 1))
    if kind == "poisson":
        return Target("log", rng.uniform(0, 7))
    if kind == "kernel classifier" or rng.random() < 0.4:
        return Target()
    unit = decades(rng, 1e-5, 1e6)
    return Target("identity", unit * choose(rng, [0, 3, -100]), unit)


def observed(rng, kind, target, truth):
    """Return y, and each row's weight."""
    rows = len(truth)
    weights = rng.uniform(0.3, 3, rows) if rng.random() < 0.15 else np.ones(rows)
    if kind == "binomial":
        trials = rng.integers(1, 30, rows)
        return rng.binomial(trials, target.mean(truth)) / trials, 1.0 * trials
    if kind == "poisson":
        return 1.0 * rng.poisson(target.mean(truth)), weights
    if kind == "classifier":
        return 1 * (rng.random(rows) < target.mean(2 * truth)), weights
    noisy = truth + choose(rng, [0.05, 0.2, 0.5]) * rng.normal(size=rows)
    return np.sign(noisy) if kind == "kernel classifier" else target.mean(noisy), weights


def spline_arguments(rng, kind):
    arguments = {"interactions": pick(rng, {"auto": 6, "none": 4}), "progress": False}
    if kind == "quantile":
        return arguments | {"quantile": choose(rng, [0.2, 0.5, [0.25, 0.75]])}
    return arguments if kind == "classifier" else arguments | {"family": kind}


def kernel_arguments(rng, kind):
    arguments = {
        "kernel": pick(rng, {"rbf": 8, "laplacian": 1, "linear": 1}),
        "gamma": decades(rng, 0.5, 5) if rng.random() < 0.5 else "scale",  # narrow, or the default
        "max_centers": MOST_CENTERS,
    }
    if kind == "kernel" and rng.random() < 0.3:
        arguments |= {"loss": "squared", "penalty": choose(rng, ["l1", "l2"])}
    return arguments
