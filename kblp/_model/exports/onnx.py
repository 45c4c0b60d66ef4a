"""Write a formula as an ONNX graph of standard operators, all in float64.

The graph has no MatMul. ONNX Runtime folds a constant factor into one as a float32.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kblp._model.continuation import Continuation
from kblp._model.exports.formula import Formula, KernelFormula, Pieces, SplineFormula, input_kind
from kblp._util.errors import KblpError
from kblp._util.numerics import Array
from kblp.kernels import Gaussian, Laplacian

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError as error:
    raise KblpError('to_onnx needs the onnx package: pip install "kblp[onnx]"') from error

_OPSET, _IR_VERSION = 17, 8  # of 2022, so that older runtimes can read the file


class _Graph:
    """Collects nodes. An input is the name of an earlier result, or a constant."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __call__(self, operator: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        result = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, value: ArrayLike) -> str:
        array, name = np.asarray(value), f"c{len(self.constants)}"
        array = array.astype(np.float64 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def column(self, table: str, j: int) -> str:
        """Pick a column; shape (m, 1)."""
        return self("Gather", table, [j], axis=1)

    def row_sums(self, table: str) -> str:
        """Sum each row; shape (m, 1)."""
        return self("ReduceSum", table, [1])

    def total(self, terms: list[str]) -> str:
        """Add results of one shape."""
        return reduce(lambda a, b: self("Add", a, b), terms)


@dataclass(frozen=True)
class _Place:
    """Each row's three slots in a table, and their weights; both of shape (m, 3)."""

    slots: str
    weights: str


def onnx_bytes(formula: Formula) -> bytes:
    """Return the file. Users' text appears only in its metadata, as JSON."""
    op, body, outputs = _Graph(), formula.body, len(formula.quantiles)

    def sums(X: str) -> str:
        return _splines(op, body, X) if isinstance(body, SplineFormula) else _kernels(op, body, X)

    f = sums("X") if formula.continuation is None else _continued(op, formula.continuation, sums)
    for operator, limit in zip(("Max", "Min"), formula.limits, strict=True):
        f = op(operator, f, float(limit)) if np.isfinite(limit) else f
    if formula.link == "log":
        f = op("Exp", f)
    elif formula.link == "logit":
        f = op("Div", 1.0, op("Add", 1.0, op("Exp", op("Neg", f))))
    f = f if outputs else op("Squeeze", f, [1])
    op.nodes.append(helper.make_node("Identity", [f], ["prediction"]))

    def port(name: str, *columns: int) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", *columns])

    result = port("prediction", outputs) if outputs else port("prediction")
    graph = helper.make_graph(
        op.nodes, "kblp", [port("X", len(formula.features))], [result], op.constants
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    model = helper.make_model(
        graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="kblp"
    )
    features = [
        {"name": f.name, "input": input_kind(f), "levels": f.levels} for f in formula.features
    ]
    notes = {"target": formula.target, "features": features, "quantiles": list(formula.quantiles)}
    if formula.meaning:
        notes["output"], notes["class"] = formula.meaning
    if formula.untested:
        notes["untested_rules"] = list(formula.untested)
    helper.set_model_props(model, {key: json.dumps(value) for key, value in notes.items()})
    return bytes(model.SerializeToString())


def _continued(op: _Graph, continuation: Continuation, sums: Callable[[str], str]) -> str:
    """Return the sums as they are continued beyond their box; shape (m, outputs)."""
    low, high = continuation.box.T

    def beyond(X: str) -> str:
        return op("Or", op("Less", X, low), op("Greater", X, high))

    X, rise = "X", None
    for k, start, period in continuation.cycles:
        turns = op("Floor", op("Div", op("Sub", "X", start), period))
        along = op("Equal", np.arange(len(low)), k)
        wrapped = op("Sub", "X", op("Mul", turns, period))
        X = op("Where", op("And", beyond("X"), along), wrapped, X)
    if continuation.slopes is not None:
        below = op("Less", X, low)
        edge = op("Where", beyond(X), op("Where", below, low, high), X)
        rises = op("Mul", op("Where", below, *continuation.slopes.T), op("Sub", X, edge))
        rise = op.row_sums(op("Where", beyond(X), rises, 0.0))
        X = edge
    f = sums(X) if rise is None else op("Add", sums(X), rise)
    outside = op("Greater", op.row_sums(op("Cast", beyond("X"), to=TensorProto.DOUBLE)), 0.0)
    floor, ceiling = map(float, continuation.cut)
    return op("Where", outside, op("Min", op("Max", f, floor), ceiling), f)


def _splines(op: _Graph, body: SplineFormula, X: str) -> str:
    """Return the sums; shape (m, outputs)."""
    places, sums = [_locate(op, pieces, X) for pieces in body.pieces], list[str]()
    shape = op("Shape", op.column("X", 0))
    for intercept, terms in zip(body.intercepts, body.sums, strict=True):
        values = [_term(op, [places[k] for k in axes], table) for axes, table in terms]
        f = op.total([op("Expand", [intercept], shape), *values])
        sums.append(op("Max", f, sums[-1]) if sums else f)
    return op("Concat", *sums, axis=1)


def _locate(op: _Graph, pieces: Pieces, X: str) -> _Place:
    x, knots = op.column(X, pieces.feature), pieces.knots
    known = op("Equal", x, x)
    x = op("Where", known, x, 0.0)
    s: str | float = 0.0
    if knots is None:
        piece = op("Cast", op("Min", op("Max", x, 0.0), pieces.missing - 1.0), to=TensorProto.INT64)
        listed = op("Equal", op("Cast", piece, to=TensorProto.DOUBLE), x)
        piece = op("Where", listed, piece, pieces.missing + 1)
    else:
        x = op("Min", op("Max", x, knots[0]), knots[-1])
        passed = op("Cast", op("GreaterOrEqual", x, knots[:-1]), to=TensorProto.INT64)
        piece = op("Sub", op.row_sums(passed), 1)
        s = op("Div", op("Sub", x, op("Gather", knots, piece)), op("Gather", np.diff(knots), piece))
    piece = op("Where", known, piece, pieces.missing)
    rest = op("Sub", 1.0, s)
    left = op("Mul", op("Gather", pieces.left, piece), op("Mul", rest, rest))
    right = op("Mul", op("Gather", pieces.right, piece), op("Mul", s, s))
    middle = op("Sub", op("Sub", 1.0, left), right)
    return _Place(op("Add", piece, [0, 1, 2]), op("Concat", left, middle, right, axis=1))


def _term(op: _Graph, places: list[_Place], table: Array) -> str:
    """Sum a table over each row's 3, 9 or 27 slots; shape (m, 1)."""

    def outer(operator: str, a: str, b: str) -> str:
        return op("Flatten", op(operator, op("Unsqueeze", a, [2]), op("Unsqueeze", b, [1])), axis=1)

    slots, weights = places[0].slots, places[0].weights
    for place, size in zip(places[1:], table.shape[1:], strict=True):
        slots = outer("Add", op("Mul", slots, size), place.slots)
        weights = outer("Mul", weights, place.weights)
    return op.row_sums(op("Mul", weights, op("Gather", table.ravel(), slots)))


def _kernels(op: _Graph, body: KernelFormula, X: str) -> str:
    """Return the sum; shape (m, 1). One feature at a time keeps the memory to (m, n)."""
    z, kernel = op("Div", op("Sub", X, body.shift), body.scale), body.kernel
    pairs = [(op.column(z, j), column) for j, column in enumerate(body.centers.T)]
    if isinstance(kernel, Gaussian | Laplacian):
        gaps = [op("Sub", *pair) for pair in pairs]
        t = op.total([op("Mul", op("Mul", g, g), mu) for g, mu in zip(gaps, body.mu, strict=True)])
        t = t if isinstance(kernel, Gaussian) else op("Mul", op("Sqrt", t), kernel.mu)
        values = op("Exp", op("Neg", t))
    else:
        t = op.total([op("Mul", *pair) for pair in pairs])
        values = op("Pow", op("Add", t, kernel.coef0), float(kernel.degree))
    sums = [op.row_sums(op("Mul", values, body.alpha)), op.row_sums(op("Mul", z, body.w))]
    return op("Add", op.total(sums), body.b)
