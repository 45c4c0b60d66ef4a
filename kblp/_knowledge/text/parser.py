"""From a rule's syntax tree to its condition and claims. Any node not named here is refused."""

import ast
import difflib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from typing import TypeAlias

from kblp._knowledge.statement import Claim, Sense, Term
from kblp._knowledge.text.condition import Comparison, Condition, Either
from kblp._knowledge.text.expression import FUNCTIONS, Expression, Source, Span, Step, build
from kblp._knowledge.text.syntax import MAX_DEPTH, TOO_DEEP, Tree, parse_sides
from kblp._util.errors import InputError

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_SENSES: dict[type, Sense] = {
    ast.Lt: "<=",
    ast.LtE: "<=",
    ast.Gt: ">=",
    ast.GtE: ">=",
    ast.Eq: "==",
}
_MIRRORED: dict[Sense, Sense] = {"<=": ">=", ">=": "<=", "==": "=="}
_SHAPES: dict[str, tuple[int, Sense]] = {
    "increasing": (1, ">="),
    "decreasing": (1, "<="),
    "convex": (2, ">="),
    "concave": (2, "<="),
}


@dataclass(frozen=True)
class _Reading:
    """f, differentiated along `axes`, at the point where some features are replaced."""

    axes: tuple[int, ...] = ()
    moved: frozenset[tuple[int, Expression]] = frozenset()


_Sum: TypeAlias = dict[_Reading | None, Expression]
"""The coefficient of each reading of f. Under None is the part without f."""


def parse(
    source: Source, sizes: tuple[float, ...] | float = 0.0
) -> tuple[Condition | None, tuple[Claim, ...]]:
    """Return a rule's condition and claims. If the features are unknown, any name passes for one.

    `sizes` is as in `Comparison`.
    """
    left, right = parse_sides(source)
    names = list(source.feature_names or ())
    where = None if left is None else _Parser(left, source, names).condition(left.root, sizes)
    return where, tuple(_Parser(right, source, names).claims(right.root))


@dataclass(frozen=True)
class _Parser:
    tree: Tree
    source: Source
    names: list[str]

    def condition(
        self,
        node: ast.expr,
        sizes: tuple[float, ...] | float,
        negated: bool = False,
        depth: int = 0,
    ) -> Condition:
        """Read a condition, pushing every `not` down to the comparisons."""
        self._check_depth(node, depth)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return self.condition(node.operand, sizes, not negated, depth + 1)
        if isinstance(node, ast.BoolOp):
            members = [self.condition(value, sizes, negated, depth + 1) for value in node.values]
            either = isinstance(node.op, ast.Or) != negated
        elif isinstance(node, ast.Compare):
            members, either = [], negated
            sides = [self._plain(s, depth, "a condition") for s in (node.left, *node.comparators)]
            for (left, right), op in zip(pairwise(sides), node.ops, strict=True):
                sense = _SENSES[type(op)]
                if negated and sense == "==":
                    raise self._error(
                        node, "regions include their edges, so 'not' cannot undo '=='"
                    )
                if (sense == ">=") != negated:
                    left, right = right, left
                gap = build("-", self.tree.span(node), left, right)
                members.append(Condition((Comparison(gap, sense == "==", sizes),)))
        else:
            raise self._error(node, "a condition must be a comparison, such as 'x1 <= 1'")
        if either and len(members) > 1:
            return Condition((Either(tuple(members)),))
        return Condition(tuple(part for member in members for part in member.parts))

    def claims(self, node: ast.expr, depth: int = 0) -> Iterator[Claim]:
        """Read claims joined by `and`."""
        self._check_depth(node, depth)
        if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
            for value in node.values:
                yield from self.claims(value, depth + 1)
        elif isinstance(node, ast.Compare):
            sides = [(side, self._sum(side, depth)) for side in (node.left, *node.comparators)]
            for ((first, left), (last, right)), op in zip(pairwise(sides), node.ops, strict=True):
                span = self.tree.span(first)[0], self.tree.span(last)[1]
                yield self._claim(left, _SENSES[type(op)], right, span)
        elif isinstance(node, ast.Call) and (shape := self._callee(node)) in _SHAPES:
            if len(node.args) != 1 or node.keywords:
                raise self._error(node, f"{shape} takes one feature; join shapes by 'and'")
            order, sense = _SHAPES[shape]
            yield Claim((Term(axes=(self._feature(node.args[0]),) * order),), sense, 0.0)
        elif isinstance(node, ast.BoolOp) or isinstance(getattr(node, "op", None), ast.Not):
            raise self._error(node, "'or' and 'not' belong in the condition, before '=>'")
        elif isinstance(node, ast.Tuple):
            raise self._error(node, "join claims by 'and', not by commas")
        else:
            self._sum(node, depth)  # a misspelt shape gets the more useful error
            raise self._error(node, "a claim must be a comparison, such as 'f >= 0', or a shape")

    def _claim(self, left: _Sum, sense: Sense, right: _Sum, span: Span) -> Claim:
        """Move f to the left and the rest to the right."""
        if not any(left):
            left, sense, right = right, _MIRRORED[sense], left
        moved = self._add(left, "-", right, span)
        terms = tuple(
            Term(_field(coefficient), reading.axes, self._location(reading, span))
            for reading, coefficient in moved.items()
            if reading and coefficient.constant != 0
        )
        if not terms:
            raise self.source.error(span, "this says nothing about f; a condition goes before '=>'")
        target = self._add(right, "-", left, span).get(None)
        return Claim(terms, sense, 0.0 if target is None else _field(target))

    def _location(self, reading: _Reading, span: Span) -> tuple[Expression | float, ...] | None:
        if not reading.moved:
            return None
        own = {k: self._leaf("feature", span, k) for k in range(len(self.names))}
        return tuple(map(_field, (own | dict(reading.moved)).values()))

    def _sum(self, node: ast.expr, depth: int) -> _Sum:
        """Read arithmetic that is linear in f."""
        self._check_depth(node, depth)
        if isinstance(node, ast.Name):
            return self._word(node)
        if isinstance(node, ast.Call):
            return self._call(node, depth + 1)
        if isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.Not):
            operator = "-" if isinstance(node.op, ast.USub) else "+"
            return self._add({}, operator, self._sum(node.operand, depth + 1), self.tree.span(node))
        chain = []  # a + b + c leans left in the tree, but is one level to its reader
        while isinstance(node, ast.BinOp):
            chain.append(node)
            node = node.left
        if not chain:
            raise self._error(node, "a number or a formula is needed here")
        total = self._sum(node, depth + 1)
        for link in reversed(chain):
            total = self._binary(total, link, self._sum(link.right, depth + 1))
        return total

    def _binary(self, left: _Sum, node: ast.BinOp, right: _Sum) -> _Sum:
        operator, span = _OPERATORS[type(node.op)], self.tree.span(node)
        if operator in "+-":
            return self._add(left, operator, right, span)
        if operator == "*" and not any(left):
            return {key: build("*", span, left[None], value) for key, value in right.items()}
        if any(right) or (operator == "^" and any(left)):
            raise self._not_linear(node)
        return {key: build(operator, span, value, right[None]) for key, value in left.items()}

    def _add(self, left: _Sum, operator: str, right: _Sum, span: Span) -> _Sum:
        total = dict(left)
        for key, value in right.items():
            if key in left:
                total[key] = build(operator, span, left[key], value)
            else:
                total[key] = build("negate", span, value) if operator == "-" else value
        return total

    def _word(self, node: ast.Name) -> _Sum:
        token = self.tree.token(node)
        if token.kind == "number":
            if math.isinf(value := float(token.text)):
                raise self._error(node, "this number is too large")
            return {None: self._leaf("number", token.span, value)}
        if (token.kind, token.text) == ("name", "f"):
            return {_Reading(): self._leaf("number", token.span, 1.0)}
        if (token.kind, token.text) == ("name", "pi"):
            return {None: self._leaf("number", token.span, math.pi)}
        return {None: self._leaf("feature", token.span, self._feature(node))}

    def _call(self, node: ast.Call, depth: int) -> _Sum:
        name, span = self._callee(node), self.tree.span(node)
        if name == "f":
            return {self._relation(node, depth): self._leaf("number", span, 1.0)}
        if name in _SHAPES:
            raise self._error(node, f"{name}(…) is a whole claim; for a slope, write d(f, x1)")
        if name != "d" and name not in FUNCTIONS:
            known = [*FUNCTIONS, *_SHAPES, "d", "f"]
            raise self._error(node.func, _unknown("function", name, known))
        if node.keywords:
            raise self._error(node.keywords[0], "only f takes named arguments")
        if name == "d":
            return {self._derivative(node, depth): self._leaf("number", span, 1.0)}
        single = FUNCTIONS[name].arity == 1
        if single != (len(node.args) == 1):
            raise self._error(
                node, f"{name} takes {'one value' if single else 'two or more values'}"
            )
        arguments = [self._sum(argument, depth) for argument in node.args]
        if any(map(any, arguments)):
            raise self._not_linear(node)
        apply, values = partial(build, name, span), [argument[None] for argument in arguments]
        return {None: apply(*values) if single else reduce(apply, values)}

    def _relation(self, node: ast.Call, depth: int) -> _Reading:
        if node.args:
            raise self._error(node, "name the features that change, as in f(x1=0), or write just f")
        moved: dict[int, Expression] = {}
        for keyword in node.keywords:
            if (axis := self._feature(keyword)) in moved:
                raise self._error(keyword, "this feature is given twice")
            moved[axis] = self._plain(keyword.value, depth, "an argument of f")
        return _Reading(
            moved=frozenset(pair for pair in moved.items() if pair[1].feature != pair[0])
        )

    def _derivative(self, node: ast.Call, depth: int) -> _Reading:
        (reading, coefficient), *others = self._sum(node.args[0], depth).items()
        if reading is None or coefficient.constant != 1 or others or len(node.args) < 2:
            raise self._error(node, "d takes f and one or two features, as in d(f, x1)")
        axes = sorted([*reading.axes, *map(self._feature, node.args[1:])])
        if len(axes) > 2:
            raise self._error(node, f"this derivative has order {len(axes)}; the highest is 2")
        return _Reading(tuple(axes), reading.moved)

    def _plain(self, node: ast.expr, depth: int, place: str) -> Expression:
        total = self._sum(node, depth)
        if any(total):
            raise self._error(node, f"f cannot appear in {place}, which may use only the features")
        return total[None]

    def _feature(self, node: ast.expr | ast.keyword) -> int:
        token = self.tree.token(node)
        if not isinstance(node, ast.Name | ast.keyword) or token.kind == "number":
            raise self._error(node, "a feature's name is needed here")
        if token.kind == "name" and token.text in ("f", "pi"):
            raise self._error(
                node, f"{token.text} is reserved; put a feature so named in backticks"
            )
        if token.text not in self.names:
            if self.source.feature_names is not None:
                raise self.source.error(token.span, _unknown("name", token.text, self.names))
            self.names.append(token.text)
        return self.names.index(token.text)

    def _callee(self, node: ast.Call) -> str:
        return self.tree.token(node.func).text

    def _leaf(self, kind: str, span: Span, value: float) -> Expression:
        return Expression((Step(kind, span, value),), self.source)

    def _check_depth(self, node: ast.expr, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._error(node, TOO_DEEP)

    def _not_linear(self, node: ast.expr) -> InputError:
        return self._error(node, "this is not linear in f, as a linear program needs it to be")

    def _error(self, node: ast.expr | ast.keyword, problem: str) -> InputError:
        return self.source.error(self.tree.span(node), problem)


def _field(expression: Expression) -> Expression | float:
    return expression if expression.constant is None else expression.constant + 0.0  # never -0.0


def _unknown(what: str, word: str, known: list[str]) -> str:
    by_lower_case = {name.lower(): name for name in known}
    nearest = by_lower_case[difflib.get_close_matches(word.lower(), by_lower_case, 1, 0.0)[0]]
    listed = ", ".join(known[:15]) + ", …" * (len(known) > 15)
    return f"unknown {what} {word!r}; the nearest is {nearest!r} (of {listed})"
