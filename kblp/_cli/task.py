"""What `fit` and `export` are asked to fit: the columns, the rules and the domain."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from kblp._cli.console import note
from kblp._cli.names import find, fold
from kblp._cli.table import CsvFile, Table, read_table
from kblp._cli.values import read_values, without_total
from kblp._knowledge.rule import Rule, rule
from kblp._knowledge.text.expression import Source
from kblp._knowledge.text.syntax import tokenize
from kblp._util.errors import InputError
from kblp._util.features import Feature

_COMMENT = re.compile(r"(`[^`]*`)|#.*")  # a quoted name may hold a #


@dataclass(frozen=True, eq=False)
class Task:
    """The data and the knowledge, with every name spelt as the file spells it."""

    X: pd.DataFrame
    y: "pd.Series[float]"
    rules: list[Rule]
    domain: dict[str, tuple[float, float]]


def read_task(
    file: CsvFile,
    target: str,
    features: Sequence[str],
    rules: Sequence[str],
    rule_files: Sequence[Path],
    domains: Sequence[str],
) -> Task:
    """Read the files, and match the names in the options with the columns."""
    lists = csv.reader((" ".join(text.split()) for text in features), skipinitialspace=True)
    chosen = [name for names in lists for name in names if name]
    if features and not chosen:
        raise InputError("--features names no column; leave it out to use all but the target")
    table = read_table(file, [target, *chosen])
    target = table.column(target)
    names = _features(table, target, chosen)
    texts = [("--rule", text) for text in rules]
    texts += [entry for path in rule_files for entry in _rules_in(path)]
    knowledge = [_rule(place, text, names, target) for place, text in texts]
    domain = _domain(domains, names)
    frame = without_total(*read_values(table, [Feature(name) for name in [*names, target]]))
    return Task(frame[names], frame[target], knowledge, domain)


def _features(table: Table, target: str, chosen: list[str]) -> list[str]:
    if chosen:
        names = [table.column(name) for name in chosen]
        if target in names:
            raise InputError(f"{target!r} is the target, so it cannot be among --features")
        if len(set(names)) < len(names):
            raise InputError(f"--features names {max(names, key=names.count)!r} twice")
        return names
    for place in sorted(set(range(len(table.header))).difference(table.names.values())):
        if any(map(str.strip, table.cells[place])):
            note(f"column {place + 1} has no name, so it is not a feature")
    if not (names := [name for name in table.names if name != target]):
        raise InputError(f"{table.file.path} has no column but {target!r} to use as a feature")
    return names


def _rules_in(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the place and the text of each rule in a file."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save the rules as UTF-8") from None
    for number, line in enumerate(lines, 1):
        if text := _COMMENT.sub(r"\1", line).strip():
            yield f"{path}, line {number}", text


def _rule(place: str, text: str, features: list[str], target: str) -> Rule:
    """Return a rule that is called by the user's words, and check it while its place is known."""
    try:
        made = rule(_respelt(text, features, target), name=text or None)
        made._bind(tuple(features), text)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return made


def _respelt(text: str, features: list[str], target: str) -> str:
    source, spellings = Source(text), {fold(name): name for name in features}
    tokens, parts, end = tokenize(source), [], 0
    for token, after in zip(tokens, [*tokens[1:], *tokens[-1:]], strict=True):
        plain = token.kind == "name" and token.text not in ("f", "pi") and after.operator != "("
        if not (plain or token.kind == "quoted"):
            continue
        if fold(token.text) == fold(target):
            raise source.error(token.span, f"{target!r} is the target, which rules call f")
        if (name := spellings.get(fold(token.text), token.text)) != token.text:
            parts += [text[end : token.span[0]], f"`{name}`"]
            end = token.span[1]
    return "".join(parts) + text[end:]


def _domain(entries: Sequence[str], features: list[str]) -> dict[str, tuple[float, float]]:
    domain = {}
    for entry in entries:
        name, _, limits = entry.rpartition("=")
        try:
            low, high = map(float, limits.split(":"))
        except ValueError:
            low = high = math.nan
        if not name or not -math.inf < low <= high < math.inf:
            raise InputError(
                f"--domain must be NAME=LOW:HIGH with finite LOW <= HIGH, as in age=0:100, "
                f"not {entry!r}"
            )
        if (name := find(name, features, "--domain: there is no feature")) in domain:
            raise InputError(f"--domain gives {name!r} twice")
        domain[name] = low, high
    return domain
