"""Tables that call for a kernel or for cell effects, under rules that let a GAM have them."""

import logging
import re
from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from benchmarks.campaign.draws import decades, pick
from benchmarks.campaign.tables.attack import Attack
from benchmarks.campaign.tables.cases import SPLINES, draw_case, observed
from benchmarks.campaign.tables.columns import Category
from benchmarks.campaign.tables.judge import judge
from benchmarks.campaign.tables.rules import ON_DERIVATIVES, Rule
from benchmarks.campaign.tables.table import draw_truth

SIDE = 32  # cells along each of two features: more than a pair of splines can follow

log = logging.getLogger(__name__)


def run(trial):
    rng = np.random.default_rng([trial.seed, 7])
    case = draw(rng)
    trial.label = f"{case.kind}, {len(case.y)} rows"
    log.info("%s", case)
    estimator = trial.attempt(case.fit)
    if estimator is not None:
        trial.label += f": {estimator.model_._fit.function.summary}"
        trial.check_status(estimator.model_)
        judge(Attack(case, estimator, rng), trial)


def draw(rng, features=None):
    """Draw a case. With a given number of features, its only rule is perhaps a bound."""
    has_cells = rng.random() < 0.4
    rows = round(decades(rng, 4000, 8000) if has_cells else decades(rng, 200, 1200))
    case, author = draw_case(rng, pick(rng, SPLINES), rows, features or rng.integers(6, 10), 0)
    claims = [getattr(author, pick(rng, ON_DERIVATIVES | {"order": 6}))() for _ in range(2)]
    count = 0 if features else rng.integers(1, 3)
    rules = [*map(author.with_condition, claims[:count]), *bounds(rng, author)]
    named = set(re.findall(r"\w+", " ".join(map(case.text, rules))))
    free = [j for j, column in enumerate(case.table.columns) if column.name not in named]
    truth = draw_truth(rng, case.table) + flexible_part(
        rng, case.table.points[:, free[:4]], has_cells
    )
    y, weights = observed(rng, case.kind, case.target, truth / truth.std())
    arguments = case.arguments | {"interactions": "auto"}
    return replace(
        case, table=replace(case.table, weights=weights), y=y, rules=rules, arguments=arguments
    )


def bounds(rng, author):
    """Return no bound, or one that a cut can meet: everywhere, or at some levels of a category."""
    columns = author.table.columns
    categories = [j for j, column in enumerate(columns) if isinstance(column, Category)]
    kind = pick(rng, {"none": 2, "everywhere": 1, "by level": 2 * bool(categories)})
    if kind == "by level":
        return [Rule(author.bound(), author.comparison(rng.choice(categories)))]
    return [Rule(author.bound())] if kind == "everywhere" else []


def flexible_part(rng, points, has_cells):
    """Return a wave across some features, or random effects of the cells of the first two."""
    ranks = rankdata(np.nan_to_num(points), axis=0) / (len(points) + 1)
    if points.shape[1] < 2 or not has_cells:
        return 2 * np.sin(2.5 * ranks.sum(axis=1))
    return rng.normal(0, 1.5, (SIDE, SIDE))[tuple((SIDE * ranks[:, :2]).astype(int).T)]
