"""What `fit` and `export` are asked to fit: the columns, the rules and the domain."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from kblp._cli import values
from kblp._cli.files import read_table
from kblp._cli.names import find, fold, items
from kblp._cli.options import FitOptions
from kblp._cli.rules import read_rules
from kblp._cli.table import Table
from kblp._data.columns import sorted_levels
from kblp._data.features import Feature, plain_features
from kblp._data.spelling import read_date, read_number, spells_missing
from kblp._rules.rule import Rule
from kblp._util.errors import InputError
from kblp._util.wording import listed

_DATE_RANGE = re.compile(r":(?=\s*[0-9]{4}-)")  # a time of day has colons too


@dataclass(frozen=True, eq=False)
class Inputs:
    """The data and the knowledge, with every name spelt as the file spells it."""

    data: values.Data
    rules: list[Rule]
    domain: dict[str, list[float]]


def read_inputs(path: Path, options: FitOptions) -> Inputs:
    """Read the files, and match the names in the options with the columns."""
    if options.target is None:
        raise InputError("a fit needs --target. For a saved model, end -o in .c, .onnx or .csv")
    chosen = items(options.features)
    table = read_table(path, options, plain_features([options.target, *chosen]))
    target = table.column(options.target)
    weights = options.weights and table.column(options.weights)
    exposure = options.exposure and table.column(options.exposure)
    others = [name for name in table.names if name not in (target, weights, exposure)]
    wanted = list(map(table.column, chosen)) if options.features else others
    excluded = set(map(table.column, items(options.exclude)))
    names = [name for name in wanted if name not in excluded]
    if not names:
        raise InputError(f"there is no feature to fit {target!r} from; see --features")
    features = _features(table, names, options.category or ())
    outcome = _outcome(table, target, as_classes=options.positive is not None)
    gam = options.model == "gam"
    for column in (*features, outcome):
        if not gam and (column.levels or column.date):
            raise InputError(
                f"column {column.name!r} holds text or dates, which a kernel cannot take; leave it "
                "out with --exclude or --features, or use --model gam"
            )
    rules = read_rules(options.rules or (), options.rule_files or (), features, target)
    domain = _domain(options.domain or (), features)
    if not chosen and len(names) > 1:
        _refuse_row_counter(table, names, rules, options)
    data = values.read_data(table, features, outcome, weights, exposure, may_be_missing=gam)
    return Inputs(data, rules, domain)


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
                f"column {name!r} only counts the rows, so a fit would learn their order. Leave "
                "it out with --exclude, or list it with --features if you do mean it"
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


def _outcome(table: Table, name: str, as_classes: bool) -> Feature:
    target = values.spelt_feature(table, name)
    if as_classes and target.levels is None:
        numbers = table[name].apply(read_number, mark=table.mark).dropna().unique()
        target = Feature(name, sorted_levels(numbers), numbered=True)
    if target.levels and len(target.levels) > 2:  # among classes, NA is missing
        target = replace(target, levels=tuple(x for x in target.levels if not spells_missing(x)))
    if target.date or (target.levels is not None and len(target.levels) != 2):
        holds = "dates" if target.date else f"the levels {listed(target.levels or ())}"
        wanted = "two classes for --positive" if as_classes else "numbers, or two classes"
        raise InputError(f"the target {name!r} holds {holds}; it must hold {wanted}")
    return target


def _domain(entries: Sequence[str], features: list[Feature]) -> dict[str, list[float]]:
    dates = {feature.name: feature.date for feature in features}
    domain = {}
    for entry in entries:
        name, _, limits = entry.rpartition("=")
        name = find(name, dates, "--domain must be NAME=LOW:HIGH, and there is no feature")
        if dates[name]:
            ends = list(map(read_date, _DATE_RANGE.split(limits)))
        else:
            ends = list(map(read_number, limits.split(":")))
        if len(ends) != 2 or not ends[0] <= ends[1]:
            raise InputError(
                "--domain must be NAME=LOW:HIGH with LOW <= HIGH, as in age=0:100 or "
                f"day=2024-01-01:2024-12-31, not {entry!r}"
            )
        if name in domain:
            raise InputError(f"--domain gives {name!r} twice")
        domain[name] = ends
    return domain
