"""What `fit` and `export` are asked to fit: the columns, the rules and the domain."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from kblp._cli import values
from kblp._cli.console import note
from kblp._cli.names import find, items
from kblp._cli.request import Request
from kblp._cli.rules import read_rules
from kblp._cli.table import CsvFile, Table, read_table
from kblp._data.features import Feature
from kblp._data.spelling import MISSING, read_date
from kblp._rules.rule import Rule
from kblp._util.errors import InputError
from kblp._util.numerics import Array
from kblp._util.wording import listed

_DATE_RANGE = re.compile(r":(?=\s*[0-9]{4}-)")  # a time of day has colons too


@dataclass(frozen=True, eq=False)
class Task:
    """The data and the knowledge, with every name spelt as the file spells it.

    If the target has two `classes`, y is 1 for the second and 0 for the first.
    """

    X: pd.DataFrame
    y: "pd.Series[float]"
    classes: tuple[str, ...]
    weights: Array | None
    rules: list[Rule]
    domain: dict[str, tuple[float, float]]


def read_task(request: Request) -> Task:
    """Read the files, and match the names in the options with the columns."""
    chosen, weights = items(request.features), [request.weights] if request.weights else []
    if request.features and not chosen:
        raise InputError("--features names no column; leave it out to use all but the target")
    file = CsvFile(request.data, request.decimal, request.encoding, request.drop_missing)
    table = read_table(file, [str(request.target), *chosen, *weights])
    target, weights = table.column(str(request.target)), list(map(table.column, weights))
    names = _features(table, target, weights, chosen)
    *features, outcome = _columns(table, [*names, target], request)
    rules = read_rules(request.rules or (), request.rule_files or (), features, target)
    domain = _domain(request.domains or (), features)
    columns = [*features, outcome, *map(Feature, weights)]
    table, frame = values.read_values(table, columns, features if request.model == "gam" else ())
    frame = values.without_total(table, frame)
    y = frame[target].cat.codes.astype(float).rename(target) if outcome.levels else frame[target]
    row_weights = values.weights_in(table, frame, weights[0]) if weights else None
    return Task(frame[names], y, outcome.levels or (), row_weights, rules, domain)


def _features(table: Table, target: str, weights: list[str], chosen: list[str]) -> list[str]:
    if target in weights:
        raise InputError(f"{target!r} is the target, so it cannot be the --weights")
    if chosen:
        names = [table.column(name) for name in chosen]
        if target in names:
            raise InputError(f"{target!r} is the target, so it cannot be among --features")
        if set(weights) & set(names):
            raise InputError(f"{weights[0]!r} is the --weights, so it cannot be among --features")
        if len(set(names)) < len(names):
            raise InputError(f"--features names {max(names, key=names.count)!r} twice")
        return names
    for place in sorted(set(range(len(table.header))).difference(table.names.values())):
        if any(map(str.strip, table.cells[place])):
            note(f"column {place + 1} has no name, so it is not a feature")
    if not (names := [name for name in table.names if name not in (target, *weights)]):
        raise InputError(f"{table.file.path} has no column but {target!r} to use as a feature")
    return names


def _columns(table: Table, names: list[str], request: Request) -> list[Feature]:
    """Tell the kind of each feature, and last of the target."""
    if request.model != "gam":
        return list(map(Feature, names))
    given = {}
    for entry in request.category or ():
        name, ordered, levels = entry.partition("=")
        name, order = find(name, names, "--category: there is no feature"), items([levels])
        if ordered and not 0 < len(order) == len(set(order)):
            raise InputError(f"--category {name} must list each level once, as in low,mid,high")
        given[name] = Feature(name, tuple(order), True) if ordered else values.category(table, name)
    *features, target = (given.get(name) or values.guess(table, name) for name in names)
    if target.levels and len(target.levels) > 2:  # among classes, NA is a gap
        classes = tuple(level for level in target.levels if level.lower() not in MISSING)
        target = replace(target, levels=classes)
    if target.date or (target.levels is not None and len(target.levels) != 2):
        holds = "dates" if target.date else f"the levels {listed(target.levels or ())}"
        raise InputError(
            f"the target {target.name!r} holds {holds}; it must hold numbers, or two classes"
        )
    return [*features, target]


def _domain(entries: Sequence[str], features: list[Feature]) -> dict[str, tuple[float, float]]:
    domain, by_name = {}, {feature.name: feature for feature in features}
    for entry in entries:
        name, _, limits = entry.rpartition("=")
        feature = (
            by_name[find(name, list(by_name), "--domain: there is no feature")] if name else None
        )
        dates = feature is not None and feature.date
        try:
            low, high = (
                map(read_date, _DATE_RANGE.split(limits))
                if dates
                else map(float, limits.split(":"))
            )
        except ValueError:
            low = high = math.nan
        if feature is None or not -math.inf < low <= high < math.inf:
            example = "day=2024-01-01:2024-12-31" if dates else "age=0:100"
            raise InputError(
                f"--domain must be NAME=LOW:HIGH with finite LOW <= HIGH, as in {example}, "
                f"not {entry!r}"
            )
        if feature.name in domain:
            raise InputError(f"--domain gives {feature.name!r} twice")
        domain[feature.name] = low, high
    return domain
