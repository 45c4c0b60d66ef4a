"""The examples that ``kblp demo`` runs. Each module is imported only when its example runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

from kblp._examples.result import Result
from kblp._util.errors import InputError

__all__ = ["EXAMPLES", "Example", "Result"]

_PYGAM = "The data are in the folder pygam/datasets of pyGAM's source."


@dataclass(frozen=True)
class Example:
    """A runnable example. `data` says which public file it needs, and is None if it needs none."""

    summary: str
    data: str | None
    run: Callable[[Path | None], Result]


def _run(name: str, data: str | None, path: Path | None) -> Result:
    if data is None and path is not None:
        raise InputError(f"the example {name} makes its own data; leave out the path")
    if data is not None and path is None:
        raise InputError(f"the example {name} needs the path of its data. {data}")
    module = import_module(f"{__name__}.{name.replace('-', '_')}")
    result: Result = module.run() if path is None else module.run(path)
    return result


EXAMPLES = {
    name: Example(summary, data, partial(_run, name, data))
    for name, summary, data in [
        ("tower", "The paper's tower, from data that cuts off its top.", None),
        ("hyperboloid", "The paper's saddle x1·x2, from eleven points on a line.", None),
        (
            "lymph-nodes",
            "The paper's prediction of metastasised lymph nodes from tumour size.",
            "It reads wpbc.data, the Wisconsin Prognostic Breast Cancer data of the UCI Machine "
            "Learning Repository (https://doi.org/10.24432/C5GK50).",
        ),
        (
            "engel",
            "Food spending that is increasing, concave and below income.",
            "It reads engel.csv, with the columns income and foodexp, which is in the folder "
            "datasets/engel of the statsmodels package.",
        ),
        (
            "hepatitis",
            "A prevalence that rises with age, with its band and its slope.",
            "It reads hepatitis_A_bulgaria.csv, or any file with the columns age, positive and "
            "total. " + _PYGAM,
        ),
        (
            "growth",
            "A growth chart of seven quantiles that never cross.",
            "It reads head_circumference.csv, with the columns age and head. " + _PYGAM,
        ),
        (
            "credit",
            "The chance of default, and a rule that the data contradict.",
            "It reads default.csv, with the columns default, student, balance and income. "
            + _PYGAM,
        ),
        ("laplace", "A function from its boundary values and Laplace's equation.", None),
        ("checkerboard", "A checkerboard from 16 points, and rules on how it repeats.", None),
        ("spirals", "Two spirals, classified through a polar feature map.", None),
    ]
}
