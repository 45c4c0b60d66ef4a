"""The work of `invert`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from kblp._cli.console import note, progress
from kblp._cli.files import read_table
from kblp._cli.names import find, fold
from kblp._cli.options import InvertOptions
from kblp._cli.prediction import print_beside
from kblp._cli.review import placed
from kblp._cli.table import Table, line_error
from kblp._cli.values import read_values
from kblp._data.features import Feature
from kblp._model.model import Model
from kblp._model.questions.inverse import feature_to_find, features_to_fix
from kblp._util.errors import InputError
from kblp._util.wording import counted


def invert(model: Model, data: Path | None, options: InvertOptions) -> None:
    """Print the responses, or the table that has them, and then the values that give them."""
    if bool(data) == bool(options.responses):
        raise InputError("give either a table after the model, or each response with --response")
    fit = model._fit
    fit.outputs.require_single("fit one quantile alone to read it backwards")
    asked = options.feature and find(options.feature, model.feature_names, "there is no feature")
    position = feature_to_find(fit, asked)
    feature = model.feature_names[position]
    at = dict(placed(entry, model) for entry in options.at or ())
    target = Feature(options.target or fit.target_name)
    others = [fit.features[j] for j in features_to_fix(fit, position)]
    others = [each for each in others if each.name not in at]
    table = read_table(data, options, [target]) if data else _typed(target, options)
    _require_each_once(table, [each.name for each in others], list(at))
    rows = read_values(table, [target, *others], optional=[target])

    def read_off(group: pd.DataFrame) -> pd.DataFrame:
        own = {each.name: group[each.name].iloc[0] for each in others}
        kind: Any = "mean" if options.exact else None
        try:
            responses = group[target.name]
            return model.invert(responses, feature, at=at | own, level=options.level, kind=kind)
        except InputError as error:
            if not own:
                raise
            raise line_error(table.path, group.index[0], str(error)) from None

    curves = rows.groupby([x.name for x in others], observed=True) if others else [(None, rows)]
    with progress("reading the curve"):
        found = pd.concat([read_off(group) for _, group in curves]).loc[rows.index]
    added = found.rename(columns={"value": "estimate"}).add_prefix(f"{options.column or feature}_")
    print_beside(replace(table, cells=table.cells.loc[rows.index]), added)
    _note_limits(model, feature, found[rows[target.name].notna()])


def _typed(target: Feature, options: InvertOptions) -> Table:
    """Return the responses of the options as a table."""
    cells = pd.DataFrame(list(map(repr, options.responses or ())), dtype=object)
    cells.index += 1
    return Table(Path("--response"), options, cells, [target.name], {target.name: 0}, ",", ".")


def _require_each_once(table: Table, unfixed: list[str], fixed: list[str]) -> None:
    """Refuse a feature that has no value, or one from the table and another from --at."""
    columns = set(map(fold, table.names))
    for name in unfixed:
        if fold(name) not in columns:
            raise InputError(f"the curve depends on {name!r} too; give it as --at {name}=VALUE")
    for name in fixed:
        if fold(name) in columns:
            raise InputError(f"{table.path} has a column {name!r}, so leave out --at for it")


def _note_limits(model: Model, feature: str, found: pd.DataFrame) -> None:
    described = model._fit.features[model.feature_names.index(feature)]
    span = f"{feature} = {':'.join(map(described.spell, model.domain[feature]))}"
    beyond = int(found["value"].isna().sum())
    if beyond:
        note(f"no value for {counted(beyond, 'response')} that the curve does not reach in {span}")
    edges = list(map(described.decode, model.domain[feature]))
    open_ended = int(found.drop(columns="value").isin(edges).any(axis=1).sum())
    if open_ended:
        note(f"{counted(open_ended, 'interval')} cut short at the edge of {span}")
