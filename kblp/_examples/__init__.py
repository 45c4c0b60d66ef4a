"""The examples that ``kblp demo`` runs. Each module is imported only when its example runs."""

from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from kblp._util.errors import InputError

_PYGAM = "The data are in the folder pygam/datasets of pyGAM's source."


class Example(NamedTuple):
    """What an example shows. `data` says which public file it needs, if it needs one."""

    summary: str
    data: str | None = None


EXAMPLES = {
    "tower": Example("The paper's tower, from data that cuts off its top."),
    "hyperboloid": Example("The paper's saddle x1·x2, from eleven points on a line."),
    "lymph-nodes": Example(
        "The paper's prediction of metastasised lymph nodes from tumour size.",
        "It reads wpbc.data, the Wisconsin Prognostic Breast Cancer data of the UCI Machine "
        "Learning Repository (https://doi.org/10.24432/C5GK50).",
    ),
    "engel": Example(
        "Food spending that is increasing, concave and below income.",
        "It reads engel.csv, with the columns income and foodexp, which is in the folder "
        "datasets/engel of the statsmodels package.",
    ),
    "hepatitis": Example(
        "A prevalence that rises with age, with its band and its slope.",
        "It reads hepatitis_A_bulgaria.csv, or any file with the columns age, positive and "
        "total. " + _PYGAM,
    ),
    "growth": Example(
        "A growth chart of seven quantiles that never cross.",
        "It reads head_circumference.csv, with the columns age and head. " + _PYGAM,
    ),
    "credit": Example(
        "The chance of default, and a rule that the data contradict.",
        "It reads default.csv, with the columns default, student, balance and income. " + _PYGAM,
    ),
    "reactor": Example("A reactor's yield: a proved safety limit, and the best setting."),
    "laplace": Example("A function from its boundary values and Laplace's equation."),
    "checkerboard": Example("A checkerboard from 16 points, and rules on how it repeats."),
    "spirals": Example("Two spirals, classified through a polar feature map."),
}


def run_example(name: str, path: Path | None = None) -> Any:
    """Run an example, and return its `Result`."""
    data = EXAMPLES[name].data
    if path and not data:
        raise InputError(f"the example {name} makes its own data; leave out the path")
    if data and not path:
        raise InputError(f"the example {name} needs the path of its data. {data}")
    run = import_module(f"{__name__}.{name.replace('-', '_')}").run
    return run(path) if path else run()
