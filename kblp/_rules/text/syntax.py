"""From a rule's text to a syntax tree.

Python's parser sees only operators and placeholders, never the user's names or numbers. So a name
may be a keyword or hold any letters, and every node leads back to its place in the text.
"""

import ast
import re
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

from kblp._rules.text.expression import RuleText, Span
from kblp._util.errors import InputError

MAX_LENGTH = 10_000
MAX_DEPTH = 100
TOO_DEEP = f"the rule is nested more than {MAX_DEPTH} levels deep; write it more simply"

QUOTE_DATES = 'so write a date in quotes, as in "2024-01-31"; without them it is arithmetic'
_BARE_DATE = re.compile(r"\d{4}([-/])\d\d?\1\d\d?(?![\d.])|\d\d?([-/])\d\d?\2\d{4}(?![\d.])")
_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | `(?P<quoted>[^`]+)`
      | (?P<text>"(?:[^"]|"")*+"|'(?:[^']|'')*+')
      | (?P<operator>=>|<=|>=|==|!=|\*\*|[-+*/^(),<>=≤≥≠⇒−]|(?:and|or|not)\b)
      | (?P<name>(?:\w|[^\x00-\x7f\s≤≥≠⇒−])+)
      | (?P<other>\S)""",
    re.VERBOSE,
)
_SPELLINGS = {"^": "**", "≤": "<=", "≥": ">=", "≠": "!=", "⇒": "=>", "−": "-"}
_HINTS = {
    "&": "write 'and'",
    "|": "write 'or'",
    "~": "write 'not'",
    "!": "write 'not' or '!='",
    '"': "put a level between two quotes",
    "'": "put a level between two quotes",
    "`": "put a name between two backticks",
}
_ARITHMETIC = ("+", "-", "*", "/", "**")


@dataclass(frozen=True)
class Token:
    """A "number", "name", "quoted" name, "text" in quotes or "operator", and its place."""

    kind: str
    text: str
    span: Span

    @property
    def operator(self) -> str:
        """The operator as Python spells it, or nothing."""
        return _SPELLINGS.get(self.text, self.text) if self.kind == "operator" else ""


class Tree:
    """One side of a rule, parsed. Every number and name is an `ast.Name`; see `token`."""

    def __init__(self, tokens: list[Token], source: RuleText) -> None:
        self._tokens = _group_long_sums(tokens)
        words = [token.operator or "_" for token in self._tokens]
        self._columns = list(accumulate((len(word) + 1 for word in words[:-1]), initial=0))
        try:
            self.root = ast.parse(" ".join(words), mode="eval").body
        except SyntaxError as error:
            token = self._token_at(error.offset - 1) if error.offset else tokens[-1]
            raise source.error(token.span, f"cannot read the rule at {token.text!r}") from None
        except (RecursionError, MemoryError):  # how Python's parser reports its own depth limits
            raise source.error((tokens[0].span[0], tokens[-1].span[1]), TOO_DEEP) from None

    def token(self, node: ast.expr | ast.keyword) -> Token:
        """Return a node's first token."""
        return self._token_at(node.col_offset)

    def span(self, node: ast.expr | ast.keyword) -> Span:
        """Return a node's place in the text."""
        return self.token(node).span[0], self._token_at((node.end_col_offset or 1) - 1).span[1]

    def _token_at(self, column: int) -> Token:
        return self._tokens[bisect_right(self._columns, column) - 1]


def parse_sides(source: RuleText) -> tuple[Tree | None, Tree]:
    """Return the condition, if there is one, and the claims."""
    tokens = _checked_tokens(source)
    arrows = [k for k, token in enumerate(tokens) if token.operator == "=>"]
    if not arrows:
        return None, Tree(tokens, source)
    if len(arrows) > 1:
        raise source.error(tokens[arrows[1]].span, "a rule has one '=>'; join conditions by 'and'")
    return Tree(tokens[: arrows[0]], source), Tree(tokens[arrows[0] + 1 :], source)


def parse_alone(source: RuleText) -> Tree:
    """Return a condition that stands by itself."""
    tokens = _checked_tokens(source)
    for arrow in (token for token in tokens if token.operator == "=>"):
        raise source.error(arrow.span, "only a condition is needed here, with no '=>' and no claim")
    return Tree(tokens, source)


def _checked_tokens(source: RuleText) -> list[Token]:
    if len(source.text) > MAX_LENGTH:
        raise InputError(
            f"the rule has {len(source.text):,} characters; the limit is {MAX_LENGTH:,}"
        )
    tokens = tokenize(source)
    if not tokens:
        raise InputError("the rule is empty; write a claim such as 'f >= 0'")
    _check_dates(tokens, source)
    _check_brackets(tokens, source)
    _check_neighbours(tokens, source)
    return tokens


def tokenize(source: RuleText) -> list[Token]:
    """Split a rule into its names, numbers and operators."""
    tokens = []
    for match in _TOKEN.finditer(source.text):
        kind = str(match.lastgroup)
        word = match[kind]
        if kind == "text":  # inside it, its own quote is doubled
            word = word[1:-1].replace(2 * word[0], word[0])
        token = Token(kind, word, match.span())
        if kind == "other" or (kind == "name" and not token.text.isidentifier()):
            hint = _HINTS.get(token.text, "if it belongs to a name, put the name in backticks")
            raise source.error(token.span, f"{token.text!r} is not allowed in a rule; {hint}")
        tokens.append(token)
    return tokens


def _check_dates(tokens: list[Token], source: RuleText) -> None:
    """Refuse arithmetic that is spelt like a date, in a rule that names a feature of dates."""
    dates = {feature.name for feature in source.features or () if feature.date}
    if source.saved or not any(token.text in dates for token in tokens):
        return
    for token in tokens:
        found = _BARE_DATE.match(source.text, token.span[0])
        if token.kind == "number" and found:
            raise source.error(found.span(), f"this rule is about dates, {QUOTE_DATES}")


def _check_brackets(tokens: list[Token], source: RuleText) -> None:
    """Check that brackets match, and that '=' and '=>' stand at the right depth."""
    opened: list[int] = []
    for k, token in enumerate(tokens):
        if token.operator == "(":
            opened.append(k)
            if len(opened) > MAX_DEPTH:
                raise source.error(token.span, TOO_DEEP)
        elif token.operator == ")":
            if not opened:
                raise source.error(token.span, "this bracket was never opened")
            opened.pop()
        elif token.operator == "=>" and opened:
            raise source.error(tokens[opened[-1]].span, "close this bracket before '=>'")
        elif token.operator == "=" and not (opened and tokens[opened[-1] - 1].text == "f"):
            raise source.error(token.span, "'=' does not compare; write '==', '<=' or '>='")
    if opened:
        raise source.error(tokens[opened[-1]].span, "this bracket is never closed")


def _check_neighbours(tokens: list[Token], source: RuleText) -> None:
    """Check that values and operators alternate, which Python would report less precisely."""
    after_value = False
    for before, token in zip([tokens[0], *tokens], tokens, strict=False):
        call = token.operator == "(" and before.kind == "name"
        if after_value and token.operator in ("", "(", "not") and not call:
            raise source.error(
                token.span,
                f"an operator is missing before {token.text!r}; write * for a product, "
                "and backticks round a name with spaces",
            )
        if not after_value and token.operator not in ("", "(", "not", "+", "-"):
            raise source.error(token.span, f"a value is missing before {token.text!r}")
        after_value = token.operator in ("", ")")
    if not after_value:
        raise source.error(tokens[-1].span, f"a value is missing after {tokens[-1].text!r}")


def _group_long_sums(tokens: list[Token]) -> list[Token]:
    """Bracket the terms of a long sum in groups: Python nests a sum as deep as it is long."""
    grouped: list[Token] = []
    sums = [(0, 0)]  # per open bracket: where the current group starts, and its number of terms
    for token in tokens:
        start, terms = sums[-1]
        if token.operator == "(":
            sums.append((len(grouped) + 1, 0))
        elif token.operator == ")":
            sums.pop()
        elif token.operator in ("+", "-") and grouped and grouped[-1].operator in ("", ")"):
            sums[-1] = start, terms + 1
            if terms == MAX_DEPTH:
                grouped.insert(start, Token("operator", "(", grouped[start].span))
                grouped += [Token("operator", text, grouped[-1].span) for text in ")+"]
                sums[-1] = len(grouped), 0
        elif token.operator and token.operator not in _ARITHMETIC:
            sums[-1] = len(grouped) + 1, 0
        grouped.append(token)
    return grouped
