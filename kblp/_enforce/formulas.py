"""Taylor models of a rule's formulas."""

from collections.abc import Sequence

from kblp._rules.text.expression import Expression, Formula, Instruction
from kblp._util.intervals import EVERYTHING
from kblp._util.taylor import Taylor, choose, compose, larger, smaller


def expand(field: Formula, features: Sequence[Taylor]) -> Taylor:
    """Return the model of an expression, given those of the features."""
    if not isinstance(field, Expression):
        return features[0].enclosing(field)

    def apply(instruction: Instruction, operands: list[Taylor]) -> Taylor:
        if instruction.kind == "number":
            return features[0].enclosing(instruction.value)
        if instruction.kind == "feature":
            return features[int(instruction.value)]
        return _operate(instruction, operands).tightened()

    return field.fold(apply)


def _operate(instruction: Instruction, operands: list[Taylor]) -> Taylor:
    a = operands[0]
    b = operands[-1]
    match instruction.kind:
        case "+":
            return a + b
        case "-":
            return a - b
        case "*":
            return a * b
        case "/":
            return a * compose("power", b, -1.0)
        case "negate":
            return -a
        case "max":
            return larger(a, b)
        case "min":
            return smaller(a, b)
        case "abs":
            return larger(a, -a).tightened(abs(a.span))
        case "^":
            smooth = compose("exp", (b * compose("log", a)).tightened())
            return choose(a.span.low >= 0, smooth, a.enclosing(EVERYTHING, a.variation))
        case "sqrt":
            return compose("power", a, 0.5)
    return compose(instruction.kind, a, instruction.value)
