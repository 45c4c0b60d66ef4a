"""Read arithmetic that is linear in f. Any node not named here is refused."""

import ast
import math
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TypeAlias

from kblp._data.features import Feature
from kblp._rules.statement import Sense, Term, derivative_fault
from kblp._rules.text.expression import FUNCTIONS, Expression, Formula, RuleText, Span, build, leaf
from kblp._rules.text.syntax import MAX_DEPTH, MAX_LENGTH, QUOTE_DATES, TOO_DEEP, Tree, tokenize
from kblp._rules.text.words import as_days, level_position, unknown
from kblp._util.errors import InputError

SHAPES: dict[str, tuple[int, Sense]] = {
    "increasing": (1, ">="),
    "decreasing": (1, "<="),
    "convex": (2, ">="),
    "concave": (2, "<="),
    "unimodal": (1, ">="),
}
"""The order of each shape's derivative, and how that compares with zero."""
# More than any text has, unless a long factor multiplies a long sum.
_MAX_INSTRUCTIONS = 2 * MAX_LENGTH
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}


Sum: TypeAlias = dict[Term | None, Expression]
"""The coefficient of each term, which itself has 1. Under None is the part without f."""


@dataclass(frozen=True)
class FormulaReader:
    """Reads the formulas on one side of a rule. `names` grows while the features are unknown."""

    tree: Tree
    source: RuleText
    names: list[str]

    def _sum(self, node: ast.expr, depth: int) -> Sum:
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
            if sum(len(value.postfix) for value in total.values()) > _MAX_INSTRUCTIONS:
                raise self._error(
                    link, "this is too long once multiplied out; write it more simply"
                )
        return total

    def _binary(self, left: Sum, node: ast.BinOp, right: Sum) -> Sum:
        operator = _OPERATORS[type(node.op)]
        span = self.tree.span(node)
        if operator in "+-":
            return self._add(left, operator, right, span)
        if operator == "*" and not any(left):
            return {key: build("*", span, left[None], value) for key, value in right.items()}
        if any(right) or (operator == "^" and any(left)):
            raise self._not_linear(node)
        return {key: build(operator, span, value, right[None]) for key, value in left.items()}

    def _add(self, left: Sum, operator: str, right: Sum, span: Span) -> Sum:
        total = dict(left)
        for key, value in right.items():
            if key in left:
                total[key] = build(operator, span, left[key], value)
            else:
                total[key] = build("negate", span, value) if operator == "-" else value
        return total

    def _word(self, node: ast.Name) -> Sum:
        token = self.tree.token(node)
        if token.kind == "number":
            value = float(token.text)
            if math.isinf(value):
                raise self._error(node, "this number is too large")
            return {None: self._leaf("number", token.span, value)}
        if token.kind == "text":
            return {None: self._leaf("number", token.span, self._date(node))}
        if (token.kind, token.text) == ("name", "f"):
            return {Term(): self._leaf("number", token.span, 1.0)}
        if (token.kind, token.text) == ("name", "pi"):
            if "pi" in self.names and self._fresh:
                raise self._error(
                    node,
                    "pi is a constant, and a feature too; write `pi` in backticks for the feature, "
                    f"or {math.pi} for the constant",
                )
            return {None: self._leaf("number", token.span, math.pi)}
        axis = self._feature(node)
        if self._is_category(axis):
            raise self._error(
                node,
                f"{token.text!r} is a category, which has no arithmetic; compare it with a "
                'level, as in name == "level"',
            )
        return {None: self._leaf("feature", token.span, axis)}

    @property
    def _fresh(self) -> bool:
        """Whether the text meets its features for the first time, so that slips are refused."""
        return self.source.features is not None and not self.source.saved

    def _date(self, node: ast.expr) -> float:
        """Read a date within a formula, in the time zone of the dates that the rule names."""
        text = self.tree.token(node).text
        features = self.source.features
        words = {token.text for token in tokenize(self.source)}
        candidates = {as_days(text, f.zone) for f in features or () if f.date and f.name in words}
        if len(candidates) > 1:
            raise self._error(
                node,
                "this rule names dates in several time zones; give this one its offset, as in "
                "'2024-01-31 00:00+09:00'",
            )
        days = candidates.pop() if candidates else as_days(text)
        if features is None:
            # Until the features are known any number will do, but two levels must not cancel.
            return days or 1.0 + self.tree.span(node)[0]
        if days is None or not any(feature.date for feature in features):
            raise self._error(
                node,
                "quoted text must be a category's level, or a date such as '2024-01-31' for a "
                "feature that holds dates; a feature's name goes in backticks",
            )
        return days

    def _value(self, axis: int, node: ast.expr, depth: int, place: str) -> Expression:
        """Read what a feature is set to or compared with: a level, a date or a formula."""
        feature = self._described(axis)
        token = self.tree.token(node)
        if feature.levels is not None:
            return self._leaf("number", token.span, self._level(feature, node))
        is_text = isinstance(node, ast.Name) and token.kind == "text"
        if is_text and self.source.features and not feature.date:
            raise self._error(node, f"{feature.name!r} holds numbers, so this must be a number")
        days = as_days(token.text, feature.zone)
        if is_text and days is not None:
            return self._leaf("number", token.span, days)
        value = self._plain(node, depth, place)
        quoted = (self.tree.token(n).kind == "text" for n in ast.walk(node) if type(n) is ast.Name)
        if feature.date and self._fresh and value.constant is not None and not any(quoted):
            raise self._error(node, f"{feature.name!r} holds dates, {QUOTE_DATES}")
        return value

    def _level(self, feature: Feature, node: ast.expr) -> int:
        token = self.tree.token(node)
        quoted = isinstance(node, ast.Name) and token.kind == "text"
        written = token.text if quoted else self.source.text[slice(*self.tree.span(node))]
        try:
            return level_position(feature, written, quoted, exactly=quoted and self._fresh)
        except InputError as error:
            raise self._error(node, str(error)) from None

    def _call(self, node: ast.Call, depth: int) -> Sum:
        name = self._callee(node)
        span = self.tree.span(node)
        if name == "f":
            return {self._relation(node, depth): self._leaf("number", span, 1.0)}
        if name in SHAPES:
            raise self._error(node, f"{name}(…) is a whole claim; for a slope, write d(f, x1)")
        operators = {"d": self._derivative, "link": self._link, "integral": self._integral}
        known = [*FUNCTIONS, *SHAPES, *operators, "f"]
        if name not in known:
            raise self._error(node.func, unknown("function", name, known))
        if node.keywords:
            raise self._error(node.keywords[0], "only f takes named arguments")
        if name in operators:
            return {operators[name](node, depth): self._leaf("number", span, 1.0)}
        single = FUNCTIONS[name].arity == 1
        if single != (len(node.args) == 1):
            raise self._error(
                node, f"{name} takes {'one value' if single else 'two or more values'}"
            )
        arguments = [self._sum(argument, depth) for argument in node.args]
        if any(map(any, arguments)):
            raise self._not_linear(node)
        apply = partial(build, name, span)
        values = [argument[None] for argument in arguments]
        return {None: apply(*values) if single else reduce(apply, values)}

    def _relation(self, node: ast.Call, depth: int) -> Term:
        if node.args:
            raise self._error(node, "name the features that change, as in f(x1=0), or write just f")
        moved: dict[int, Expression] = {}
        for keyword in node.keywords:
            axis = self._feature(keyword)
            if axis in moved:
                raise self._error(keyword, "this feature is given twice")
            moved[axis] = self._value(axis, keyword.value, depth, "an argument of f")
        return Term(at=tuple((k, folded(x)) for k, x in sorted(moved.items()) if x.feature != k))

    def _derivative(self, node: ast.Call, depth: int) -> Term:
        usage = "d takes f and one or two features, as in d(f, x1)"
        term = self._operand(node, depth, usage)
        if len(node.args) < 2:
            raise self._error(node, usage)
        axes = self._axes(node, *term.axes, *map(self._feature, node.args[1:]))
        if any(k in axes for k, _, _ in term.over):
            raise self._error(node, "an integral has no slope along its own feature")
        return replace(term, axes=axes)

    def _integral(self, node: ast.Call, depth: int) -> Term:
        usage = "write integral(f, x1) over the domain of x1, or integral(f, x1, low, high)"
        term = self._operand(node, depth, usage)
        if len(node.args) not in (2, 4):
            raise self._error(node, usage)
        axis = self._feature(node.args[1])
        if self._is_category(axis):
            raise self._error(node, "a category cannot be integrated; add up f at its levels")
        if axis in term.axes:
            raise self._error(node, "write the integral of a slope as f(x1=high) - f(x1=low)")
        if any(axis == k or (callable(x) and axis in x.features) for k, x in term.at):
            raise self._error(node, "the feature of an integral cannot appear in f's arguments")
        if axis in term.overridden:
            raise self._error(node, "this feature is integrated twice")
        limits = [self._value(axis, end, depth, "a limit").constant for end in node.args[2:]]
        low, high = limits or (-math.inf, math.inf)
        if low is None or high is None:
            raise self._error(node, "the limits of an integral must be numbers")
        if low >= high:
            raise self._error(node, "the lower limit of an integral must be below the upper")
        return replace(term, over=tuple(sorted([*term.over, (axis, low, high)])))

    def _link(self, node: ast.Call, depth: int) -> Term:
        usage = "link takes f alone, as in link(f), link(f(x1=0)) or d(link(f), x1)"
        term = self._operand(node, depth, usage)
        if len(node.args) > 1 or term != Term(at=term.at):
            raise self._error(node, usage)
        return replace(term, linked=True)

    def _operand(self, node: ast.Call, depth: int, usage: str) -> Term:
        """Read a call's first argument, which must be a single term in f."""
        (term, coefficient), *others = self._sum(node.args[0], depth).items()
        if term is None or coefficient.constant != 1 or others:
            raise self._error(node, usage)
        return term

    def _axes(self, node: ast.expr, *axes: int) -> tuple[int, ...]:
        """Check the features of a derivative, and put them in order."""
        fault = derivative_fault([self._described(axis) for axis in axes])
        if fault:
            raise self._error(node, fault)
        return tuple(sorted(axes))

    def _plain(self, node: ast.expr, depth: int, place: str) -> Expression:
        total = self._sum(node, depth)
        if any(total):
            raise self._error(node, f"f cannot appear in {place}, which may use only the features")
        return total[None]

    def _feature(self, node: ast.expr | ast.keyword) -> int:
        token = self.tree.token(node)
        if not isinstance(node, ast.Name | ast.keyword) or token.kind in ("number", "text"):
            raise self._error(node, "a feature's name is needed here")
        if token.kind == "name" and token.text in ("f", "pi"):
            raise self._error(
                node, f"{token.text} is reserved; put a feature so named in backticks"
            )
        if token.text not in self.names:
            if self.source.features is not None:
                raise self.source.error(token.span, unknown("name", token.text, self.names))
            self.names.append(token.text)
        return self.names.index(token.text)

    def _described(self, axis: int) -> Feature:
        return self.source.features[axis] if self.source.features else Feature(self.names[axis])

    def _is_category(self, axis: int) -> bool:
        return self._described(axis).levels is not None

    def _callee(self, node: ast.Call) -> str:
        return self.tree.token(node.func).text

    def _leaf(self, kind: str, span: Span, value: float) -> Expression:
        return leaf(kind, span, value, self.source)

    def _check_depth(self, node: ast.expr, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._error(node, TOO_DEEP)

    def _not_linear(self, node: ast.expr) -> InputError:
        return self._error(node, "this is not linear in f, as a linear program needs it to be")

    def _error(self, node: ast.expr | ast.keyword, problem: str) -> InputError:
        return self.source.error(self.tree.span(node), problem)


def folded(expression: Expression) -> Formula:
    """Return an expression as a number, if it is one."""
    return expression if expression.constant is None else expression.constant + 0.0  # never -0.0
