"""From a rule's syntax tree to its condition and claims."""

import ast
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, groupby, pairwise

from kblp._data.features import UNSEEN
from kblp._rules.shapes import Curvature, Peak
from kblp._rules.statement import MIRRORED, Claim, Sense, Term, is_ordered
from kblp._rules.text.condition import Comparison, Condition, all_of, any_of
from kblp._rules.text.expression import RuleText, Span, build
from kblp._rules.text.formulas import SHAPES, FormulaReader, Sum, folded
from kblp._rules.text.syntax import parse_alone, parse_sides

_COMPARISONS: dict[type, tuple[Sense, Callable[[float, float], bool]]] = {
    ast.Lt: ("<=", operator.lt),
    ast.LtE: ("<=", operator.le),
    ast.Gt: (">=", operator.gt),
    ast.GtE: (">=", operator.ge),
    ast.Eq: ("==", operator.eq),
    ast.NotEq: ("==", operator.ne),
}
_MAX_JOINT = 20  # features of one convex shape; its rows have a term for each pair
_PLACE = "a condition"


def parse(
    source: RuleText, sizes: tuple[float, ...] | float = 0.0
) -> tuple[Condition | None, tuple[Claim, ...]]:
    """Return a rule's condition and claims. If the features are unknown, any name passes for one.

    `sizes` is as in `Comparison`.
    """
    left, right = parse_sides(source)
    names = list(source.feature_names or ())
    where = _ConditionReader(left, source, names, sizes).condition(left.root) if left else None
    return where, tuple(_ClaimReader(right, source, names).claims(right.root))


def parse_condition(source: RuleText) -> Condition:
    """Return a condition that has no claim after it."""
    tree = parse_alone(source)
    return _ConditionReader(tree, source, source.feature_names or [], 0.0).condition(tree.root)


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
            if axis is not None and self._is_category(axis):
                level = self._level(self._described(axis), sides[1 - k])
                return self._levels(node, axis, level, op, negated, level_first=k == 1)
        left, right = (
            self._plain(side, depth, _PLACE)
            if other is None
            else self._value(other, side, depth, _PLACE)
            for side, other in zip(sides, axes[::-1], strict=True)
        )
        sense, test = _COMPARISONS[type(op)]
        span = self.tree.span(node)
        strict = test(0, 0) == negated
        below = Condition((Comparison(build("-", span, left, right), False, self.sizes, strict),))
        above = Condition((Comparison(build("-", span, right, left), False, self.sizes, strict),))
        if sense != "==":
            return above if (sense == ">=") != negated else below
        if strict:
            return any_of([below, above])
        return below.mapped(lambda comparison: replace(comparison, equal=True))

    def _levels(
        self, node: ast.expr, axis: int, level: int, op: ast.cmpop, negated: bool, level_first: bool
    ) -> Condition:
        """Turn a comparison with a level into ranges of positions."""
        feature = self._described(axis)
        sense, test = _COMPARISONS[type(op)]
        by_order = sense != "=="
        if by_order and not is_ordered(feature):
            raise self._error(node, f"the levels of {feature.name!r} have no order; use == or !=")

        def chosen(k: float) -> bool:
            return (test(level, k) if level_first else test(k, level)) != negated

        span = self.tree.span(node)
        x = self._leaf("feature", span, axis)
        options = []
        runs = groupby(range(len(feature.levels or ())), chosen)
        for run in (list(positions) for inside, positions in runs if inside):
            ends = self._leaf("number", span, run[0]).then("-", x), x.then("-", run[-1])
            options.append(Condition(tuple(map(Comparison, ends))))
        if not options:
            raise self._error(node, f"no level of {feature.name!r} meets this")
        if not by_order and chosen(UNSEEN):
            options.append(Condition((Comparison(x.then("-", UNSEEN), other_than=level),)))
        return any_of(options)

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
                yield self._claim(left, _COMPARISONS[type(op)][0], right, span)
        elif isinstance(node, ast.Call) and self._callee(node) in SHAPES:
            yield from self._shape(node, depth)
        elif isinstance(node, ast.BoolOp) or isinstance(getattr(node, "op", None), ast.Not):
            raise self._error(node, "'or' and 'not' belong in the condition, before '=>'")
        elif isinstance(node, ast.Tuple):
            raise self._error(node, "join claims by 'and', not by commas")
        else:
            self._sum(node, depth)  # a misspelt shape gets the more useful error
            raise self._error(node, "a claim must be a comparison, such as 'f >= 0', or a shape")

    def _shape(self, node: ast.Call, depth: int) -> Iterator[Claim]:
        """Read a shape of f, or of link(f) if that is the first argument."""
        shape = self._callee(node)
        order, sense = SHAPES[shape]
        usage = "a shape takes features, after link(f) if need be"
        linked = bool(node.args) and isinstance(node.args[0], ast.Call)
        names = node.args[1:] if linked else node.args
        if node.keywords or not names:
            raise self._error(node, usage)
        if linked and self._operand(node, depth, usage) != Term(linked=True):
            raise self._error(node, usage)
        features = sorted(set(map(self._feature, names)))
        if order == 1 and len(names) > 1:
            raise self._error(node, f"{shape} takes one feature; join shapes by 'and'")
        if len(features) > _MAX_JOINT:
            raise self._error(node, f"{shape} takes at most {_MAX_JOINT} features")
        for axis in features:
            terms = (Term(axes=self._axes(node, *[axis] * order), linked=linked),)
            if shape != "unimodal":
                yield Claim(terms, sense, 0.0)
            elif self._is_category(axis):
                raise self._error(node, "unimodal needs numbers; order the levels one by one")
            else:
                yield Peak(terms, sense, 0.0, self._leaf("feature", self.tree.span(node), axis))
        if len(features) > 1:
            pairs = combinations_with_replacement(features, 2)
            hessian = tuple(Term(axes=pair, linked=linked) for pair in pairs)
            yield Curvature(hessian, sense, 0.0, tuple(features))

    def _claim(self, left: Sum, sense: Sense, right: Sum, span: Span) -> Claim:
        """Move f to the left and the rest to the right."""
        if any(right) and not any(left):
            return self._claim(right, MIRRORED[sense], left, span)
        moved = self._add(left, "-", right, span)
        terms = tuple(
            replace(term, coefficient=folded(coefficient))
            for term, coefficient in moved.items()
            if term and coefficient.constant != 0
        )
        if not terms:
            raise self.source.error(span, "this says nothing about f; a condition goes before '=>'")
        target = self._add(right, "-", left, span).get(None)
        return Claim(terms, sense, 0.0 if target is None else folded(target))
