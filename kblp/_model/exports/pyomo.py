"""Write a model as a Pyomo expression, in which a choice is an ``Expr_if``."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyomo.environ as pyo
from numpy.typing import NDArray
from pyomo.core.expr.numvalue import as_numeric

from kblp._data.features import Feature
from kblp._data.tables import seen_code
from kblp._model.fit import Fit
from kblp._rules.clipping import NO_LIMITS
from kblp._util.errors import InputError
from kblp._util.formula import Value, Writer
from kblp._util.numerics import Array


def _is_number(operand: Any) -> bool:
    return isinstance(operand, int | float | np.number | np.bool_)


def _choose(test: Any, yes: Any, no: Any) -> Any:
    if _is_number(test):
        return yes if test else no
    same = _is_number(yes) and _is_number(no) and yes == no
    return yes if same else pyo.Expr_if(IF=test, THEN=yes, ELSE=no)


def _joined(decisive: bool, a: Any, b: Any) -> Any:
    """Return `a or b` if True is decisive, and else `a and b`. An NL file has no such operators."""
    for one, other in (a, b), (b, a):
        if _is_number(one):
            return decisive if bool(one) == decisive else other
    return _choose(a, 1, 0) + _choose(b, 1, 0) >= (0.5 if decisive else 1.5)


def _compared(test: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """Compare two things. A variable is a finite number, whatever its value."""
    if a is b:
        return test(0.0, 0.0)
    if any(_is_number(each) and not math.isfinite(each) for each in (a, b)):
        return test(*(each if _is_number(each) else 0.0 for each in (a, b)))
    return test(a, b)


def _positive(a: Any, otherwise: float) -> Any:
    """Keep an argument in its function's range: Pyomo evaluates a branch that is not taken too."""
    return _choose(a > 0, a, otherwise)


def _power(a: Any, b: Any) -> Any:
    if _is_number(b) and b == int(b):
        return a ** int(b) if b >= 0 else _divide(1.0, a ** -int(b))
    return _choose(a > 0, _positive(a, 1.0) ** b, 0.0)


def _divide(a: Any, b: Any) -> Any:
    return a / (b or math.nan) if _is_number(b) else a / _choose(b == 0, 1.0, b)


_COMPARISONS = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
}
_LOGIC: dict[str, Callable[..., Any]] = {
    **{name: partial(_compared, test) for name, test in _COMPARISONS.items()},
    "choose": _choose,
    "bitwise_or": partial(_joined, True),
    "bitwise_and": partial(_joined, False),
    "invert": lambda a: _choose(a, 1, 0) <= 0.5,
}
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": lambda a, b: a**2 if a is b else 0.0 if _is_zero(a) or _is_zero(b) else a * b,
    "divide": _divide,
    "negative": operator.neg,
    "positive": operator.pos,
    "absolute": abs,
    "power": _power,
    "minimum": lambda a, b: _choose(a < b, a, b),
    "maximum": lambda a, b: _choose(a > b, a, b),
    "log": lambda a: pyo.log(_positive(a, 1.0)),
    "sqrt": lambda a: _choose(a > 0, pyo.sqrt(_positive(a, 1.0)), 0.0),
    **{name: getattr(pyo, name) for name in ("exp", "sin", "cos", "tanh", "floor")},
}
_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    "choose": np.where,
    "total": np.sum,
    "lookup": lambda table, position: table[position.astype(np.intp)],
}
"""Any other operation is NumPy's function of that name."""


def _is_zero(operand: Any) -> bool:
    return _is_number(operand) and operand == 0


def _on_entries(operation: str, *entries: Any) -> Any:
    """Apply an operation to single numbers or expressions. Arithmetic with NaN gives NaN."""
    if all(map(_is_number, entries)):
        return _on_numbers(operation, *entries).item()
    if operation in _LOGIC:
        return _LOGIC[operation](*entries)
    missing = any(_is_number(each) and math.isnan(each) for each in entries)
    return math.nan if missing else _ARITHMETIC[operation](*entries)


def _on_numbers(operation: str, *operands: Any) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        return np.asarray((_ON_NUMBERS.get(operation) or getattr(np, operation))(*operands))


class _Expressions(Writer):
    """A value is an array: of numbers where they are known, and else of Pyomo's expressions."""

    has_tables = False

    def __init__(self) -> None:
        super().__init__()
        self._arrays: dict[str, NDArray[Any]] = {}
        self._used: set[str] = set()

    def constant(self, numbers: Array) -> str:
        return self._kept(numbers)

    def variable(self, expression: Any) -> Value:
        """Return the value that stands for a Pyomo object."""
        return Value(self, self._kept(_boxed(expression)))

    def result(self, value: Value) -> Any:
        """Return a single number or expression."""
        return self._arrays[value.name].item()

    def known(self, value: Value) -> float | None:
        return float(self.result(value)) if _is_number(self.result(value)) else None

    def step(self, operation: str, operands: Sequence[Value], length: int) -> str:
        arrays = [self._shared(each, length) for each in operands]
        if all(each.dtype != object for each in arrays):
            return self._kept(_on_numbers(operation, *arrays))
        if operation == "total":
            return self._kept(_boxed(pyo.quicksum(arrays[0].tolist())))
        rows = np.broadcast_arrays(*(each.astype(object) for each in arrays))
        results = np.empty(rows[0].shape, dtype=object)
        for k in np.ndindex(results.shape):
            results[k] = _on_entries(operation, *(row[k] for row in rows))
        return self._kept(results)

    def _kept(self, array: NDArray[Any]) -> str:
        name = f"v{len(self._arrays)}"
        known = array.dtype == object and all(map(_is_number, array.flat))
        self._arrays[name] = np.array(array.tolist()) if known else array
        return name

    def _shared(self, value: Value, length: int) -> NDArray[Any]:
        """Return an operand. A long one that is used again is named, so that it is written once."""
        array = self._arrays[value.name]
        if not value.length and (length or value.name in self._used) and _is_long(array.item()):
            named = pyo.Expression(expr=array.item())
            named.construct()
            array = self._arrays[value.name] = _boxed(named)
        self._used.add(value.name)
        return array


def _is_long(entry: Any) -> bool:
    """Tell whether something is arithmetic with no name, on more than variables and numbers."""
    if _is_number(entry) or not entry.is_numeric_type() or not entry.is_expression_type():
        return False
    nested = (not _is_number(each) and each.is_expression_type() for each in entry.args)
    return not entry.is_named_expression_type() and any(nested)


def _boxed(entry: Any) -> NDArray[Any]:
    array = np.empty((), dtype=object)
    array[()] = entry
    return array


def expression(fit: Fit, inputs: Mapping[str, Any]) -> Any:
    """Return what `Model.to_pyomo` describes."""
    fit.outputs.require_single("fit one quantile alone to write it as an expression")
    if not hasattr(inputs, "items"):  # as an indexed variable has too
        raise InputError(f"inputs must be a dict from each of {fit.feature_names} to its value")
    writer = _Expressions()
    given = fit.in_order(inputs, "inputs")
    x = [_input(writer, *pair) for pair in zip(given, fit.features, strict=True)]
    if not fit.function.takes_missing and any(math.isnan(writer.known(each) or 0) for each in x):
        raise InputError("inputs holds a missing value, which this model cannot take")
    prediction = fit.main_prediction.within(np.tile(NO_LIMITS, (len(x), 1)))
    value = prediction.formula(x)
    if prediction.guard:
        value = prediction.guard.formula(value, x)
    return as_numeric(writer.result(writer.value(prediction.link.inverse(value))))


def _input(writer: _Expressions, given: Any, feature: Feature) -> Value:
    if not hasattr(given, "is_expression_type"):
        return writer.value(seen_code(given, feature))
    if feature.levels is not None:
        raise InputError(
            f"{feature.name!r} is a category, so it needs one of its labels and not a variable; "
            "write one expression for each level"
        )
    if not given.is_numeric_type():
        raise InputError(f"inputs must give {feature.name!r} one variable or number, not {given}")
    return writer.value(0.0) if feature.identifier else writer.variable(given)
