"""Rules as they are typed in options and in files, with their comments and prices."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from kblp._cli.names import fold
from kblp._data.features import Feature
from kblp._rules.rule import Rule, rule
from kblp._rules.text.expression import RuleText
from kblp._rules.text.parser import parse_condition
from kblp._rules.text.syntax import tokenize
from kblp._util.errors import InputError

# Each takes the text before the first mark that is in no quoted name or level.
_BEFORE_COMMENT = re.compile(r"""(?:`[^`]*`|"[^"]*"|'[^']*'|[^#])*""")
_BEFORE_PRICE = re.compile(r"""(?:`[^`]*`|"[^"]*"|'[^']*'|[^;])*""")
_PRICE = re.compile(r";\s*(weight|nu)\s*=\s*([0-9]*\.?[0-9]+\.?(?:[eE][-+]?[0-9]+)?)\s*")


def read_rules(
    texts: Sequence[str], files: Sequence[Path], features: Sequence[Feature], target: str
) -> list[Rule]:
    """Return the rules of the options, and then those of the files."""
    placed = [("--rule", text) for text in texts]
    placed += [entry for path in files for entry in _rules_in(path)]
    return [_rule(place, text, features, target) for place, text in placed]


def read_conditions(texts: Sequence[str], features: Sequence[Feature], target: str) -> list[str]:
    """Return the conditions of some options, with each name as its column spells it."""
    try:
        parts = [_respelt(text, features, target) for text in texts]
        for part in parts:
            parse_condition(RuleText(part, tuple(features)))
    except InputError as error:
        raise InputError(f"--where: {error}") from None
    return parts


def _rules_in(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the place and the text of each rule in a file."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save the rules as UTF-8") from None
    for number, line in enumerate(lines, 1):
        text = _BEFORE_COMMENT.findall(line)[0].strip()
        if text:
            yield f"{path}, line {number}", text


def _rule(place: str, text: str, features: Sequence[Feature], target: str) -> Rule:
    """Return a rule that is called by the user's words, and check it while its place is known."""
    try:
        claim = _BEFORE_PRICE.findall(text)[0]
        price = _price(text.removeprefix(claim))
        made = rule(_respelt(claim, features, target), name=text or None, **price)
        made._bind(tuple(features))
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return made


def _price(suffix: str) -> dict[str, Any]:
    if not suffix:
        return {}
    found = _PRICE.fullmatch(suffix)
    if not found:
        raise InputError(
            f"';' starts the price of a soft rule, as in '; weight=10' or '; nu=0.5', not "
            f"{suffix!r}. Join claims by 'and', or give each rule its own line or --rule"
        )
    return {found[1]: float(found[2])}


def _respelt(text: str, features: Sequence[Feature], target: str) -> str:
    """Write each feature's name as its column does."""
    source = RuleText(text)
    spellings = {fold(feature.name): feature.name for feature in features}
    for token in reversed(tokenize(source)):  # so that a change moves no earlier token
        start, end = token.span
        call = text[end:].lstrip().startswith("(")
        plain = token.kind == "name" and token.text not in ("f", "pi") and not call
        if plain or token.kind == "quoted":
            if fold(token.text) == fold(target):
                raise source.error(token.span, f"{target!r} is the target, which rules call f")
            name = spellings.get(fold(token.text), token.text)
            if name != token.text:
                text = f"{text[:start]}`{name}`{text[end:]}"
    return text
