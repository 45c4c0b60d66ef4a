"""From a rule's syntax tree to its condition and claims."""

import ast
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from kblp._data.features import UNSEEN
from kblp._rules.shapes import Curvature, Peak
from kblp._rules.statement import MIRRORED, Claim, Sense, Term, is_ordered
from kblp._rules.text.condition import Comparison, Condition, all_of, any_of
from kblp._rules.text.expression import Expression, Source, Span, build
from kblp._rules.text.formulas import SHAPES, FormulaReader, Reading, Sum
from kblp._rules.text.syntax import parse_sides

_SENSES: dict[type, Sense] = {
    ast.Lt: "<=",
    ast.LtE: "<=",
    ast.Gt: ">=",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "==",
}
_TESTS = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_MAX_JOINT = 20  # features of one convex shape; its rows have a term for each pair
_PLACE = "a condition"


def parse(
    source: Source, sizes: tuple[float, ...] | float = 0.0
) -> tuple[Condition | None, tuple[Claim, ...]]:
    """Return a rule's condition and claims. If the features are unknown, any name passes for one.

    `sizes` is as in `Comparison`.
    """
    left, right = parse_sides(source)
    names = list(source.feature_names or ())
    where = _ConditionReader(left, source, names, sizes).condition(left.root) if left else None
    return where, tuple(_ClaimReader(right, source, names).claims(right.root))


@dataclass(frozen=True)
class _ConditionReader(FormulaReader):
    sizes: tuple[float, ...] | float

    def condition(self, node: ast.expr, negated: bool = False, depth: int = 0) -> Condition:
        """Read a condition, pushing every `not` down to the comparisons."""
        self._check_depth(node, depth)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return self.condition(node.operand, not negated, depth + 1)
        if isinstance(node, ast.BoolOp):
            join = any_of if isinstance(node.op, ast.Or) != negated else all_of
            return join([self.condition(value, negated, depth + 1) for value in node.values])
        if not isinstance(node, ast.Compare):
            raise self._error(node, "a condition must be a comparison, such as 'x1 <= 1'")
        pairs = zip(pairwise([node.left, *node.comparators]), node.ops, strict=True)
        members = [self._comparison(node, sides, op, negated, depth) for sides, op in pairs]
        return any_of(members) if negated else all_of(members)

    def _comparison(
        self, node: ast.expr, sides: Sequence[ast.expr], op: ast.cmpop, negated: bool, depth: int
    ) -> Condition:
        axes = [self._bare_feature(side) for side in sides]
        for k, axis in enumerate(axes):
            if axis is not None and self._described(axis).levels is not None:
                level = self._level(self._described(axis), sides[1 - k])
                return self._levels(node, axis, level, op, negated, level_first=k == 1)
        left, right = (
            self._plain(side, depth, _PLACE)
            if other is None
            else self._value(other, side, depth, _PLACE)
            for side, other in zip(sides, axes[::-1], strict=True)
        )
        sense, span = _SENSES[type(op)], self.tree.span(node)
        if sense != "==":
            if (sense == ">=") != negated:
                left, right = right, left
            return self._at_most(
                left, right, span, strict=isinstance(op, ast.Lt | ast.Gt) != negated
            )
        if isinstance(op, ast.NotEq) == negated:
            return self._at_most(left, right, span, equal=True)
        below = self._at_most(left, right, span, strict=True)
        above = self._at_most(right, left, span, strict=True)
        return any_of([below, above])

    def _levels(
        self, node: ast.expr, axis: int, level: int, op: ast.cmpop, negated: bool, level_first: bool
    ) -> Condition:
        """Turn a comparison with a level into ranges of positions."""
        feature, span, test = self._described(axis), self.tree.span(node), _TESTS[type(op)]
        by_order = _SENSES[type(op)] != "=="
        if by_order and not is_ordered(feature):
            raise self._error(node, f"the levels of {feature.name!r} have no order; use == or !=")

        def chosen(k: float) -> bool:
            return bool(test(level, k) if level_first else test(k, level)) != negated

        x, options = self._leaf("feature", span, axis), []
        runs = groupby(range(len(feature.levels or ())), chosen)
        for run in (list(positions) for inside, positions in runs if inside):
            first, last = self._leaf("number", span, run[0]), self._leaf("number", span, run[-1])
            options.append(all_of([self._at_most(first, x, span), self._at_most(x, last, span)]))
        if not options:
            raise self._error(node, f"no level of {feature.name!r} meets this")
        if not by_order and chosen(UNSEEN):
            gap = build("-", span, x, self._leaf("number", span, UNSEEN))
            options.append(Condition((Comparison(gap, other_than=level),)))
        return any_of(options)

    def _at_most(
        self,
        left: Expression,
        right: Expression,
        span: Span,
        equal: bool = False,
        strict: bool = False,
    ) -> Condition:
        return Condition((Comparison(build("-", span, left, right), equal, self.sizes, strict),))

    def _bare_feature(self, node: ast.expr) -> int | None:
        token = self.tree.token(node)
        named = token.kind == "quoted" or (token.kind == "name" and token.text not in ("f", "pi"))
        bare = isinstance(node, ast.Name) and named and token.text in self.names
        return self.names.index(token.text) if bare else None


class _ClaimReader(FormulaReader):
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
                if isinstance(op, ast.NotEq):
                    raise self.source.error(span, "a claim cannot use '!='; write <=, >= or ==")
                yield self._claim(left, _SENSES[type(op)], right, span)
        elif isinstance(node, ast.Call) and (shape := self._callee(node)) in SHAPES:
            yield from self._shape(node, shape, depth)
        elif isinstance(node, ast.BoolOp) or isinstance(getattr(node, "op", None), ast.Not):
            raise self._error(node, "'or' and 'not' belong in the condition, before '=>'")
        elif isinstance(node, ast.Tuple):
            raise self._error(node, "join claims by 'and', not by commas")
        else:
            self._sum(node, depth)  # a misspelt shape gets the more useful error
            raise self._error(node, "a claim must be a comparison, such as 'f >= 0', or a shape")

    def _shape(self, node: ast.Call, shape: str, depth: int) -> Iterator[Claim]:
        """Read a shape of f, or of link(f) if that is the first argument."""
        (order, sense), usage = SHAPES[shape], "a shape takes features, after link(f) if need be"
        linked = isinstance(node.args[0], ast.Call) if node.args else False
        if (
            node.keywords
            or len(node.args) == linked
            or (linked and self._operand(node, depth, usage) != Reading(linked=True))
        ):
            raise self._error(node, usage)
        features = sorted({self._feature(argument) for argument in node.args[linked:]})
        if order == 1 and len(node.args[linked:]) > 1:
            raise self._error(node, f"{shape} takes one feature; join shapes by 'and'")
        if len(features) > _MAX_JOINT:
            raise self._error(node, f"{shape} takes at most {_MAX_JOINT} features")
        for axis in features:
            terms = (Term(axes=self._axes(node, *[axis] * order), linked=linked),)
            if shape == "unimodal" and self._described(axis).levels is not None:
                raise self._error(node, "unimodal needs numbers; order the levels one by one")
            if shape == "unimodal":
                yield Peak(terms, sense, 0.0, self._leaf("feature", self.tree.span(node), axis))
            else:
                yield Claim(terms, sense, 0.0)
        if len(features) > 1:
            yield Curvature.of(tuple(features), sense, linked)

    def _claim(self, left: Sum, sense: Sense, right: Sum, span: Span) -> Claim:
        """Move f to the left and the rest to the right."""
        if not any(left):
            left, sense, right = right, MIRRORED[sense], left
        moved = self._add(left, "-", right, span)
        terms = tuple(
            Term(
                _field(coefficient),
                reading.axes,
                self._location(reading, span),
                reading.linked,
                reading.over,
            )
            for reading, coefficient in moved.items()
            if reading and coefficient.constant != 0
        )
        if not terms:
            raise self.source.error(span, "this says nothing about f; a condition goes before '=>'")
        target = self._add(right, "-", left, span).get(None)
        return Claim(terms, sense, 0.0 if target is None else _field(target))

    def _location(self, reading: Reading, span: Span) -> tuple[Expression | float, ...] | None:
        if not reading.moved:
            return None
        own = {k: self._leaf("feature", span, k) for k in range(len(self.names))}
        return tuple(map(_field, (own | dict(reading.moved)).values()))


def _field(expression: Expression) -> Expression | float:
    return expression if expression.constant is None else expression.constant + 0.0  # never -0.0
