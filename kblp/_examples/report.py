"""What an example hands back, and the parts that its text is made of."""

import shutil
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kblp._model.model import Model
from kblp._util.numerics import Array, Mask
from kblp._util.wording import aligned


class Result(NamedTuple):
    """The text to print, and a function that returns a matplotlib figure without using pyplot."""

    text: str
    draw: Callable[[], Any]


def page(*parts: str | Sequence[Sequence[str]]) -> str:
    """Join paragraphs, which are wrapped, and tables, which are aligned and indented."""
    return "\n\n".join(
        textwrap.fill(part, shutil.get_terminal_size().columns)
        if isinstance(part, str)
        else textwrap.indent("\n".join(aligned(part)), "  ")
        for part in parts
    )


def row(label: str, values: Any, spec: str) -> list[str]:
    """Return a table's row of one number or several, all in one format."""
    return [label, *(format(value, spec) for value in np.ravel(values))]


def verdicts(model: Model, tol: float | None = None) -> list[tuple[str, str]]:
    """Return a table that says of each rule whether it is proved."""
    return [(verdict.name, verdict.status) for verdict in model.verify(tol)]


def accuracies(
    classifiers: Mapping[str, Any], X: Array, y: Mask
) -> tuple[list[list[str]], dict[str, Any]]:
    """Score some classifiers. Return a table, and each one's `predict` under a panel's title."""
    rows = [["", "accuracy"]]
    titled = {}
    for name, classifier in classifiers.items():
        score = classifier.score(X, y)
        rows.append(row(name, score, ".1%"))
        titled[f"{name}: {score:.0%} right"] = classifier.predict
    return rows, titled


def rmse(errors: Array) -> float:
    """Return the root of the mean squared error."""
    return float(np.sqrt(np.mean(errors**2)))
