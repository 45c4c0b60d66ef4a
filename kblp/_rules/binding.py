"""Bind the user's knowledge to a table: to its features, its domain and its rows."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from kblp._data.arrays import as_box
from kblp._data.mesh import mesh_box
from kblp._data.rows import Rows
from kblp._data.tables import coded_domain
from kblp._rules.callables import Knowledge
from kblp._rules.regions.contraction import hull
from kblp._rules.regions.region import statement_box
from kblp._rules.rule import Rule, rule
from kblp._rules.statement import Statement
from kblp._rules.text.edges import past_rows
from kblp._util.errors import InputError
from kblp._util.numerics import Array, Mask

KnowledgeList = Iterable[Knowledge | Rule | str] | Knowledge | Rule | str
Domain = Mapping[str, ArrayLike] | ArrayLike | None


def domain_of(rows: Rows, domain: Domain) -> tuple[Array, Mask]:
    """Return the box (d, 2), and which of its ranges the user gave rather than the data."""
    names = rows.names
    box = np.nan_to_num(rows.extent)
    given = np.zeros(len(names), dtype=bool)
    for k, feature in enumerate(rows.features):
        if feature.levels is not None:
            box[k] = 0, max(len(feature.levels) - 1, 0)
    domain = coded_domain(domain, rows.features)
    if isinstance(domain, Mapping):
        for name, pair in domain.items():
            if name not in names:
                raise InputError(f"domain names {name!r}, but the features are {names}")
            limits = as_box(pair, f"domain[{name!r}]")
            if len(limits) != 1:
                raise InputError(f"domain[{name!r}] must be one (low, high) pair")
            box[names.index(name)] = limits[0]
            given[names.index(name)] = True
    elif domain is not None:
        box = as_box(domain, "domain")
        given[:] = True
        if len(box) != len(names):
            raise InputError(f"domain has {len(box)} pairs, but X has {len(names)} features")
    return box, given


def items_of(knowledge: KnowledgeList | None) -> tuple[Knowledge | Rule, ...]:
    """Return the user's statements as objects. One statement need not be in a list."""
    if isinstance(knowledge, str) or not isinstance(knowledge, Iterable):
        knowledge = () if knowledge is None else (knowledge,)
    items = tuple(rule(item) if isinstance(item, str) else item for item in knowledge)
    for index, item in enumerate(items):
        if not isinstance(item, Knowledge | Rule):
            raise InputError(
                f"knowledge[{index}] must be a Knowledge, a rule or text, not {item!r}"
            )
    return items


def bind(
    rows: Rows, knowledge: KnowledgeList | None, domain: Domain
) -> tuple[list[Statement], Array]:
    """Return the user's knowledge as statements about a table, with their boxes; and the domain."""
    box, given = domain_of(rows, domain)
    statements = [
        past_rows(item._bind(rows.features, f"knowledge[{index}]"), rows.X)
        for index, item in enumerate(items_of(knowledge))
    ]
    return [replace(each, box=box_of(each, box, given)) for each in statements], box


def box_of(statement: Statement, domain: Array, given: Mask) -> Array:
    """Return the box in which a statement should hold; shape (d, 2).

    A mesh marks out a box of its own. A rule's condition, or the user's domain, can add to that.
    """
    whole = statement_box(statement, domain, given)
    if statement.mesh is None:
        return whole
    box = mesh_box(statement.mesh)
    wider = (given | (statement.where is not None)) & (statement.text is not None)
    return np.where(wider[:, None], hull(np.array([box, whole])), box)
