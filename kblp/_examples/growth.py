"""A growth chart: the head circumference of Dutch boys (Fredriks, van Buuren and others, 2000)."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import kblp
from kblp._examples.figures import panels
from kblp._examples.reading import read_columns
from kblp._examples.result import Result
from kblp._examples.text import page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEVELS = (0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97)
_AGES = (0.5, 2, 10, 18)
_INFANCY = 2  # years


def run(path: Path) -> Result:
    """Fit seven quantiles to four fifths of the boys, and count the others below each."""
    table = read_columns(path, "head_circumference.csv", {"age": float, "head": float})
    test = table.sample(frac=0.2, random_state=0)
    train = table.drop(test.index)
    gam = kblp.KnowledgeGAM("increasing(age)", quantile=list(LEVELS))
    model = gam.fit(train[["age"]], train["head"]).model_
    below = (test[["head"]].to_numpy() <= model.predict(test[["age"]])).mean(axis=0)
    chart = model.predict(np.array(_AGES))
    text = page(
        f"Head circumference in cm, fitted to {len(train):,} boys and tested on {len(test):,}.",
        [(verdict.name, verdict.status) for verdict in model.verify()],
        [
            ("quantile", *(f"{level:g}" for level in LEVELS)),
            ("share of test rows below", *(f"{share:.3f}" for share in below)),
            *(
                (f"at age {age:g}", *(f"{cm:.1f}" for cm in row))
                for age, row in zip(_AGES, chart, strict=True)
            ),
        ],
    )
    return Result(text, partial(_draw, model))


def _draw(model: kblp.Model) -> "Figure":
    figure, (infancy, whole) = panels([f"the first {_INFANCY} years", "all ages"])
    for ax in (infancy, whole):
        model.plot(ax)
        ax.set(xlabel="age, in years", ylabel="head circumference, in cm")
    infancy.get_legend().remove()
    infancy.set(xlim=(0, _INFANCY), ylim=(30, 55))
    return figure
