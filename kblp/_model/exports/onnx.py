"""Write a model as an ONNX graph of standard operators, all in float64."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kblp._model.exports.notes import input_kind
from kblp._model.fit import Fit
from kblp._util.errors import KblpError
from kblp._util.formula import Value, Writer

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError as error:
    raise KblpError('to_onnx needs the onnx package: pip install "kblp[onnx]"') from error

# Both are of 2022, so that older runtimes can read the file.
_OPSET = 17
_IR_VERSION = 8
_OPERATORS = {
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "negative": "Neg",
    "positive": "Identity",
    "power": "Pow",
    "greater_equal": "GreaterOrEqual",
    "bitwise_or": "Or",
    "choose": "Where",
}
"""Any other operation has NumPy's name, with a capital."""


class _Graph(Writer):
    """A number is a tensor of shape (rows, 1), and a vector one of shape (rows, length)."""

    def __init__(self) -> None:
        super().__init__()
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, numbers: NDArray[Any]) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(numbers, name))
        return name

    def positions(self, *numbers: int) -> str:
        """Write whole numbers, such as an operator's axes."""
        return self.constant(np.array(numbers, dtype=np.int64))

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Write one operator."""
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def step(self, operation: str, operands: Sequence[Value], length: int) -> str:
        first = operands[0]
        if operation == "total":
            return self.node("ReduceSum", first.name, self.positions(1))
        if operation == "lookup":
            index = self.node("Cast", operands[1].name, to=TensorProto.INT64)
            return self.node("Gather", first.name, index)
        operator = _OPERATORS.get(operation, operation.capitalize())
        return self.node(operator, *(operand.name for operand in operands))


def onnx_bytes(fit: Fit) -> bytes:
    """Return the file. Users' text appears only in its metadata, as JSON."""

    def port(name: str, *columns: int) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", *columns])

    graph = _Graph()
    width = len(fit.features)
    x = [Value(graph, graph.node("Gather", "X", graph.positions(j), axis=1)) for j in range(width)]
    result = graph.node("Concat", *(output.name for output in fit.formulas(x)), axis=1)
    shape = fit.outputs.predictions(np.zeros((0, len(fit.outputs)))).shape[1:]
    result = graph.node("Reshape", result, graph.positions(-1, *shape))
    nodes = [*graph.nodes, helper.make_node("Identity", [result], ["prediction"])]
    model = helper.make_model(
        helper.make_graph(
            nodes, "kblp", [port("X", width)], [port("prediction", *shape)], graph.constants
        ),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="kblp",
    )
    notes: dict[str, Any] = {
        "target": fit.target_name,
        "features": [
            {"name": f.name, "input": input_kind(f), "levels": f.levels} for f in fit.features
        ],
        "quantiles": fit.family.quantiles if shape else [],
    }
    if fit.classes:
        notes |= {"output": fit.family.meaning, "class": fit.classes[1]}
    if fit.exposure_name:
        notes |= {"output": "rate", "exposure": fit.exposure_name}
    if fit.tested_rules:
        notes["untested_rules"] = fit.tested_rules
    helper.set_model_props(model, {key: json.dumps(value) for key, value in notes.items()})
    return bytes(model.SerializeToString())
