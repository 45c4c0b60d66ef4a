"""What `fit` and `export` are asked to fit: the columns, the rules and the domain."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import pandas as pd

from kblp._cli import values
from kblp._cli.console import note
from kblp._cli.files import read_table
from kblp._cli.names import find, fold, items
from kblp._cli.options import FitOptions
from kblp._cli.rules import read_rules
from kblp._cli.table import Table
from kblp._data.features import Feature
from kblp._data.spelling import read_date, read_number, spells_missing
from kblp._rules.rule import Rule
from kblp._util.errors import InputError
from kblp._util.wording import listed

_DATE_RANGE = re.compile(r":(?=\s*[0-9]{4}-)")  # a time of day has colons too


@dataclass(frozen=True, eq=False)
class Inputs:
    """The data and the knowledge, with every name spelt as the file spells it.

    If the target has two `classes`, y is 1 for the second and 0 for the first.
    """

    X: pd.DataFrame
    y: "pd.Series[float]"
    classes: tuple[str, ...]
    weights: "pd.Series[float] | None"
    rules: list[Rule]
    domain: dict[str, tuple[float, float]]


def read_inputs(path: Path, options: FitOptions) -> Inputs:
    """Read the files, and match the names in the options with the columns."""
    if options.target is None:
        raise InputError("a fit needs --target. To export a saved model, end -o in .c or .onnx")
    chosen = items(options.features)
    if options.features and not chosen:
        raise InputError("--features names no column; leave it out to use all but the target")
    table = read_table(path, options, [options.target, *chosen])
    target = table.column(options.target)
    weights = table.column(options.weights) if options.weights else None
    names = list(map(table.column, chosen)) or _other_columns(table, target, weights)
    if weights == target or target in names:
        raise InputError(f"{target!r} is the target, so it cannot be a feature or the weights")
    if weights in names:
        raise InputError(f"{weights!r} is the --weights, so it cannot be among --features")
    if len(set(names)) < len(names):
        raise InputError(f"--features names {max(names, key=names.count)!r} twice")

    features = list(map(Feature, names))
    outcome = Feature(target)
    optional = []
    if options.model == "gam":  # which takes categories, dates and gaps
        features = optional = _features(table, names, options.category or ())
        outcome = _outcome(table, target)
    rules = read_rules(options.rules or (), options.rule_files or (), features, target)
    domain = _domain(options.domain or (), features)
    if not chosen and len(names) > 1:
        _refuse_row_counter(table, names, rules, options)
    columns = [*features, outcome, Feature(weights)] if weights else [*features, outcome]
    frame = values.read_values(table, columns, optional)
    y = frame[target].cat.codes.rename(target) if outcome.levels else frame[target]
    row_weights = values.weights_in(table, frame, weights)
    return Inputs(frame[names], y, outcome.levels or (), row_weights, rules, domain)


def _other_columns(table: Table, target: str, weights: str | None) -> list[str]:
    for number, cells in table.cells.drop(columns=table.names.values()).items():
        if any(map(str.strip, cells)):
            note(f"column {number + 1} has no name, so it is not a feature")
    names = [name for name in table.names if name not in (target, weights)]
    if not names:
        raise InputError(f"{table.path} has no column but {target!r} to use as a feature")
    return names


def _refuse_row_counter(
    table: Table, names: list[str], rules: list[Rule], options: FitOptions
) -> None:
    """Refuse a feature that numbers the rows: in a file that is sorted by y, it gives y away."""
    entries = options.domain, options.category, options.interactions, map(str, rules)
    typed = fold(" ".join(chain(*filter(None, entries))))
    for name in names:
        first = read_number(table[name].iloc[0])
        counts = all(read_number(cell) == first + k for k, cell in enumerate(table[name]))
        named = re.search(rf"(?<!\w){re.escape(fold(name))}(?!\w)", typed)
        if counts and first in (0, 1) and not named:
            raise InputError(
                f"column {name!r} only counts the rows, so a fit would learn their order. List the "
                "features with --features, and put it among them if you do mean it"
            )


def _features(table: Table, names: list[str], categories: Sequence[str]) -> list[Feature]:
    given = {}
    for entry in categories:
        name, ordered, levels = entry.partition("=")
        name = find(name, names, "--category: there is no feature")
        order = tuple(items([levels]))
        if ordered and not 0 < len(order) == len(set(order)):
            raise InputError(f"--category {name} must list each level once, as in low,mid,high")
        given[name] = Feature(name, order, True) if ordered else values.category(table, name)
    return [given.get(name) or values.spelt_feature(table, name) for name in names]


def _outcome(table: Table, name: str) -> Feature:
    target = values.spelt_feature(table, name)
    if target.levels and len(target.levels) > 2:  # among classes, NA is a gap
        target = replace(target, levels=tuple(x for x in target.levels if not spells_missing(x)))
    if target.date or (target.levels is not None and len(target.levels) != 2):
        holds = "dates" if target.date else f"the levels {listed(target.levels or ())}"
        raise InputError(f"the target {name!r} holds {holds}; it must hold numbers, or two classes")
    return target


def _domain(entries: Sequence[str], features: list[Feature]) -> dict[str, tuple[float, float]]:
    dates = {feature.name: feature.date for feature in features}
    domain = {}
    for entry in entries:
        name, _, limits = entry.rpartition("=")
        name = find(name, dates, "--domain must be NAME=LOW:HIGH, and there is no feature")
        if dates[name]:
            ends = list(map(read_date, _DATE_RANGE.split(limits)))
        else:
            ends = list(map(read_number, limits.split(":")))
        if len(ends) != 2 or not -math.inf < ends[0] <= ends[1] < math.inf:
            raise InputError(
                "--domain must be NAME=LOW:HIGH with finite LOW <= HIGH, as in age=0:100 or "
                f"day=2024-01-01:2024-12-31, not {entry!r}"
            )
        if name in domain:
            raise InputError(f"--domain gives {name!r} twice")
        domain[name] = ends[0], ends[1]
    return domain
