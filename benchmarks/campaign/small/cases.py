"""Draw one small problem from a seed."""

from dataclasses import dataclass, replace

import numpy as np

import kblp
from benchmarks.campaign.draws import deviation, pick
from benchmarks.campaign.small.rules import Author, Region, Rule, Units

# An offset of more units than this would leave too few digits to meet a tolerance of 1e-6.
WIDEST_OFFSET = 1e6
BASES = {"gaussian": 45, "laplacian": 10, "polynomial": 12, "linear": 5, "gam": 28}
BACKENDS = {"auto": 45, "interior": 25, "highs": 15, "scipy": 5, "glpk": 5, "cbc": 5}
# The share of rules that get a mesh, by the number of features. Refining one takes up to seconds.
MESHED = {1: 0.35, 2: 0.8, 3: 1.0}
FAMILIES = {"gaussian": 6, "binomial": 2, "poisson": 2}


@dataclass(frozen=True)
class Case:
    """A problem. `arguments` go to `Problem`, or to `KnowledgeGAM` if `basis` is "gam"."""

    basis: str
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    tame: np.ndarray  # the rows that are not wild
    rules: list[Rule]
    solvable: bool
    arguments: dict
    backend: str
    method: str

    @property
    def knowledge(self):
        return [kblp.rule(rule.text, mesh=rule.mesh, nu=rule.nu) for rule in self.rules]

    @property
    def y_scale(self):
        """What tolerances on f are relative to, as the manual defines it."""
        if self.arguments.get("family", "gaussian") != "gaussian":
            return 1.0
        return float(deviation(self.y, self.weights * self.tame))


def draw_units(rng, shape):
    if rng.random() < 0.2:
        return Units(np.zeros(shape), np.ones(shape))
    unit = 10 ** rng.uniform(-9, 9, shape)
    offset = np.minimum(10 ** rng.uniform(-9, 9, shape), WIDEST_OFFSET * unit)
    return Units(offset * rng.choice([-1, 0, 1], shape), unit)


def draw(seed):
    rng = np.random.default_rng(seed)
    basis, d, m = pick(rng, BASES), rng.choice([1, 2, 3], p=[0.6, 0.32, 0.08]), rng.integers(6, 31)
    family = pick(rng, FAMILIES) if basis == "gam" else "gaussian"
    linked, linear = family != "gaussian", rng.random() < 0.4
    x = draw_units(rng, d)
    # Under a link y has no units. These keep every bound strictly between 0 and 1.
    y = Units(np.array(0.5), np.array(0.6)) if linked else draw_units(rng, ())

    U = rng.random((m, d)) if rng.random() < 0.8 else rng.integers(0, 5, (m, d)) / 4
    U[:2] = [[0.0], [1.0]]  # so that the data span the domain
    signs, bends = rng.choice([-1, 1], (2, d))
    trend = signs * rng.uniform(0, 1.5, d)
    truth = (U - 0.5) @ trend + 0.4 * np.sin(U @ rng.normal(0, 4, d) + rng.uniform(0, 6))
    (values, weights), tame = observed(rng, family, truth), np.ones(m, bool)
    if basis != "gam" and rng.random() < 0.05:  # the splines rightly warn of a wild value
        values[-1], tame[-1] = 10 ** rng.uniform(4, 8), False

    sloped = (linear or basis == "gam") and not linked
    slopes = trend * rng.random() * sloped
    level = rng.uniform(-0.3, 0.3) - slopes.sum() / 2
    author = Author(rng, x, y, level, slopes, signs, bends, 2 * (basis != "laplacian"), linked)
    rules = [author.rule() for _ in range(rng.choice(4, p=[0.08, 0.5, 0.3, 0.12]))]
    solvable = rng.random() > 0.02

    if basis == "gam":
        quantile = rng.choice([0.2, 0.5, 0.9]) if not linked and rng.random() < 0.15 else None
        arguments, price = {"family": family, "quantile": quantile}, None
    else:
        arguments, price = kernel_arguments(rng, basis, x, float(y.unit), linear)
    for k, rule in enumerate(rules):
        if (basis != "gam" or rule.curved) and rng.random() < MESHED[d]:
            rules[k] = on_mesh(
                rng, rule, price, np.ones(d) if arguments.get("standardize") else x.unit
            )
    quadratic = basis == "gam" or (arguments["loss"], arguments["penalty"]) != ("absolute", "l1")
    backend = pick(rng, dict(list(BACKENDS.items())[:3]) if quadratic else BACKENDS)
    if basis == "gam" and (backend == "highs" or d == 3):  # pairs would take it many seconds
        arguments["interactions"] = "none"
    method = "working-set" if rng.random() < 0.15 else "auto"
    rules += [] if solvable else author.conflict()
    values = values if linked else y(values)
    return Case(basis, x(U), values, weights, tame, rules, solvable, arguments, backend, method)


def observed(rng, family, truth):
    """Return y, and each row's weight."""
    m = len(truth)
    if family == "binomial":
        trials = rng.integers(1, 20, m)
        return rng.binomial(trials, 1 / (1 + np.exp(-2 * truth))) / trials, 1.0 * trials
    if family == "poisson":
        return 1.0 * rng.poisson(np.exp(truth)), np.ones(m)
    y = truth + rng.choice([0, 0.01, 0.1, 0.3]) * rng.normal(size=m)
    return y, rng.uniform(0.2, 3, m) if rng.random() < 0.2 else np.ones(m)


def kernel_arguments(rng, basis, x, y_unit, linear):
    """Return `Problem`'s arguments, and the price of a unit of y that is like the penalty's."""
    width = 10 ** rng.uniform(-1.3, 0.7)
    if basis == "gaussian":
        standardize = rng.random() < 0.5
        kernel = kblp.Gaussian(width if standardize else 12 * width / x.unit**2)
    elif basis == "laplacian":
        standardize = len(x.unit) > 1 or rng.random() < 0.5
        kernel = kblp.Laplacian(width if standardize else 3 * width / x.unit[0])
    else:
        standardize = rng.random() < 0.9
        kernel = kblp.Linear() if basis == "linear" else kblp.Polynomial(int(rng.integers(2, 5)))
    loss = pick(rng, {"absolute": 5, "squared": 3, "huber": 2})
    penalty = pick(rng, {"l1": 6, "l2": 4})
    price = y_unit if penalty == "l2" else 1.0
    C = 10 ** rng.uniform(-1, 3.5)
    if rng.random() < 0.95:  # most users would suit C to the unit of y
        C *= price if loss == "absolute" else price / y_unit
    arguments = {
        "kernel": kernel,
        "C": C,
        "loss": kblp.Huber(y_unit * 10 ** rng.uniform(-2, 0)) if loss == "huber" else loss,
        "penalty": penalty,
        "quantile": rng.choice([0.5, 0.5, 0.1, 0.8]) if loss == "absolute" else 0.5,
        "linear": linear,
        "standardize": standardize,
    }
    return arguments, price


def on_mesh(rng, rule, price, units):
    """Give a rule a mesh of its own, and perhaps a price. A slope's is per one of `units`."""
    mesh = rule.region.sample(rng, 1 if rule.claim.equal else rng.integers(20, 60))
    if not rule.region.text:  # with no condition, the mesh marks out the region
        rule = replace(rule, region=Region(np.column_stack([mesh.min(axis=0), mesh.max(axis=0)])))
    if price is None or rng.random() < 0.4:
        return replace(rule, mesh=mesh)
    nu = price * 10 ** rng.uniform(-1, 6) * units[list(rule.claim.axes)].prod()
    return replace(rule, mesh=mesh, nu=nu)
