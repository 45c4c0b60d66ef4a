"""A growth chart: the head circumference of Dutch boys (Fredriks, van Buuren and others, 2000)."""

from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

import kblp
from kblp._examples.figures import panels
from kblp._examples.reading import read_columns, train_and_test
from kblp._examples.report import Result, page, row, verdicts

LEVELS = (0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97)
_AGES = (0.5, 2, 10, 18)
_INFANCY = 2  # years


def run(path: Path) -> Result:
    """Fit seven quantiles to four fifths of the boys, and count the others below each."""
    table = read_columns(path, "head_circumference.csv", {"age": float, "head": float})
    train, test = train_and_test(table)
    gam = kblp.KnowledgeGAM("increasing(age)", quantile=LEVELS)
    model = gam.fit(train[["age"]], train["head"]).model_
    below = test[["head"]].to_numpy() <= model.predict(test)
    text = page(
        f"Head circumference in cm, fitted to {len(train):,} boys and tested on {len(test):,}.",
        verdicts(model),
        [
            row("quantile", LEVELS, "g"),
            row("share of test rows below", below.mean(axis=0), ".3f"),
            *(row(f"at age {age:g}", model.predict([age]), ".1f") for age in _AGES),
        ],
    )
    return Result(text, partial(_draw, model))


def _draw(model: kblp.Model) -> Figure:
    figure, (infancy, whole) = panels([f"the first {_INFANCY} years", "all ages"])
    for ax in (infancy, whole):
        model.plot(ax)
        ax.set(xlabel="age, in years", ylabel="head circumference, in cm")
    infancy.get_legend().remove()
    infancy.set(xlim=(0, _INFANCY), ylim=(30, 55))
    return figure
