"""Write a GAM's look-up tables one below the other, as a CSV file for a spreadsheet."""

import os
from collections.abc import Mapping

import pandas as pd

from kblp._data.spelling import as_cell
from kblp._families.links import IDENTITY
from kblp._model.fit import Fit
from kblp._model.terms.effects import apart
from kblp._model.terms.tables import FIGURES, tables
from kblp_backends import write_whole

_FIRST = ("term", "quantile")
_LAST = "note"


def write_tables(fit: Fit, path: str | os.PathLike[str]) -> None:
    """Write a row for each entry. A feature's column is empty in the terms that lack it."""
    levels = fit.family.quantiles if fit.outputs.several else (None,)
    whole = pd.concat([_stacked(fit, tables(fit, level), level) for level in levels])
    first = [name for name in _FIRST if name in whole]
    last = [*FIGURES, _LAST]
    whole = whole[[*first, *whole.columns.drop([*first, *last]), *last]]
    with write_whole(path) as file:  # without the encoding's mark, Excel misreads UTF-8
        whole.rename(columns=as_cell).to_csv(
            file, index=False, encoding="utf-8-sig", lineterminator="\n"
        )


def _stacked(fit: Fit, own: Mapping[str, pd.DataFrame], quantile: float | None) -> pd.DataFrame:
    parts = []
    notes = _notes(fit)
    for name, table in own.items():
        part = table.map(lambda cell: as_cell(str(cell))).where(table.notna())
        part = part.rename(columns=lambda column: apart(column, (*_FIRST, _LAST)))
        part = part.assign(term=as_cell(name), note=notes.get(name))
        parts.append(part if quantile is None else part.assign(quantile=quantile))
    return pd.concat(parts)


def _notes(fit: Fit) -> dict[str, str]:
    """Say what the figures mean, beside the terms that need it."""
    link = fit.family.link
    total = fit.quantity if link == IDENTITY else f"the {link.name} of {fit.quantity}"
    if fit.family.quantiles:
        total = f"the {'quantile' if fit.outputs.several else fit.outputs.names[0]} of {total}"
    return {
        "intercept": f"one effect from each term adds up to {total}",
        "bounds": "the sum of the effects is cut off here",
    }
