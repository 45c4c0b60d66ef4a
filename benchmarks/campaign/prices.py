"""Hold each shadow price against the fall in the objective when its rule is loosened."""

import logging
import warnings
from dataclasses import dataclass, replace

import numpy as np

import kblp
from benchmarks.campaign.draws import choose, decades, number, pick
from benchmarks.campaign.trial import TOL, WRONG

BACKENDS = {"interior": 4, "highs": 3, "scipy": 1, "glpk": 1, "cbc": 1}
FINE = 1e-9  # the tolerance of the solves whose objectives are subtracted
STEPS = (1e-4, 1e-5)  # of a claim's size. The shorter leaves about four digits of a difference
# If the two steps' rates agree to this share, the objective is straight, and they give its slope.
SETTLED = 0.01

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Band:
    """low ≤ `side` ≤ high, where `where` holds. `size` is that of the side for an ordinary f."""

    side: str
    size: float
    low: float = -np.inf
    high: float = np.inf
    where: str = ""
    mesh: np.ndarray | None = None
    nu: float | None = None

    def loosened(self, by):
        return replace(self, low=self.low - by, high=self.high + by)

    @property
    def text(self):
        if self.low == self.high:
            return f"{self.where}{self.side} == {number(self.low)}"
        low = f"{number(self.low)} <= " if self.low > -np.inf else ""
        high = f" <= {number(self.high)}" if self.high < np.inf else ""
        return f"{self.where}{low}{self.side}{high}"


@dataclass(frozen=True)
class Case:
    x: np.ndarray
    y: np.ndarray
    bands: list[Band]
    arguments: dict
    backend: str

    def solve(self, tol=TOL):
        knowledge = [kblp.rule(band.text, mesh=band.mesh, nu=band.nu) for band in self.bands]
        problem = kblp.Problem(self.x, self.y, knowledge=knowledge, **self.arguments)
        return problem.solve(self.backend, tol=tol)


def run(trial):
    case = draw(np.random.default_rng([trial.seed, 4]))
    trial.label = f"{case.arguments['loss']} {case.backend}"
    log.info("%s", case)
    model = trial.attempt(case.solve)
    if model is not None:
        trial.check_status(model)
    if not trial.findings:
        judge(case, [statement.shadow_price for statement in model.report.statements], trial)


def draw(rng):
    """Draw a curve that overshoots, under rules that the constant 0 meets.

    The anchor lies on the lower bound, so the rules overlap and their duals are not unique.
    """
    width, height = (1.0, 1.0) if rng.random() < 0.4 else decades(rng, 1e-3, 1e3, 2)
    u = np.append([0, 1], rng.random(rng.integers(5, 25)))
    y = 1.5 * np.tanh(3 * u) + rng.uniform(-0.4, 0.2) + 0.15 * rng.normal(size=len(u))
    mesh = width * np.linspace(0, 1, rng.integers(8, 40))[:, None]
    rising = Band("d(f, x1)", height / width, low=0.0)
    others = [
        choose(rng, [Band("f", height, 0.0, height), Band("f", height, low=0.0)]),
        Band("f", height, high=choose(rng, [1.0, 0.8]) * height),
        Band("d(f, x1)", height / width, high=2 * height / width),
    ]
    bands = [rising, *(band for band in others if rng.random() < 0.6)]
    C = decades(rng, 1, 100)
    if rng.random() < 0.7:
        bands = [replace(band, mesh=mesh) for band in bands]
        if rng.random() < 0.3:
            bands[-1] = replace(bands[-1], nu=C * decades(rng, 0.1, 10) * height / bands[-1].size)
    if rng.random() < 0.6:
        bands.append(Band("f", height, 0.0, 0.0, where="x1 == 0 => "))
    loss = pick(rng, {"absolute": 7, "squared": 3})
    arguments = {"kernel": kblp.Gaussian(decades(rng, 3, 20) / width**2), "loss": loss}
    arguments |= {"C": C if loss == "absolute" else C / height, "linear": rng.random() < 0.5}
    backend = pick(rng, BACKENDS if loss == "absolute" else {"interior": 3, "highs": 1})
    return Case(width * u, height * y, bands, arguments, backend)


def judge(case, prices, trial):
    objective = fine_objective(case)
    settled = []
    for k, (band, price) in enumerate(zip(case.bands, prices, strict=True)):
        steps = band.size * np.array(STEPS)
        long, short = (objective - np.array([loosened(case, k, by) for by in steps])) / steps
        log.info(
            "%s: the price is %.6g, and the rates %.6g and %.6g", band.text, price, long, short
        )
        noise = WRONG * FINE * objective / steps[-1]
        allowed = 2 * SETTLED * short + noise  # as much again may lie within the shorter step
        settled.append(abs(short - long) <= SETTLED * short + noise)
        # The objective is convex in the step. kblp may read its slope after a still shorter step,
        # and no rate further on can be above that.
        later = np.diff([long, short] * steps)[0] / np.diff(steps)[0]
        if price < later - allowed or (settled[-1] and price > short + allowed):
            trial.note("wrong answer", f"{band.text} has the price {price:.6g}, not {short:.6g}")
    trial.compared = all(settled) and not trial.findings


def loosened(case, k, by):
    bands = [band.loosened(by) if j == k else band for j, band in enumerate(case.bands)]
    return fine_objective(replace(case, bands=bands))


def fine_objective(case):
    """Return the objective to a tolerance far below the default, or NaN if that is out of reach."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", kblp.AccuracyWarning)
        try:
            model = replace(case, backend="auto").solve(FINE)
        except kblp.SolveError:
            return np.nan
    return model.objective if model.report.status == "optimal" else np.nan
