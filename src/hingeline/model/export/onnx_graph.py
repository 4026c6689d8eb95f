"""An ONNX graph, a node at a time."""

from collections.abc import Callable, Collection
from itertools import count
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from hingeline import __version__

_OPSETS = {"": 20, "ai.onnx.ml": 4}  # ONNX 1.15, the first to split texts and to look up doubles
_IR_VERSION = 9
_ML_OPERATORS = ("LabelEncoder", "TreeEnsembleRegressor")
_OPERATORS = {
    "add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "floor": "Floor",
    "equal": "Equal", "greater_equal": "GreaterOrEqual", "sin": "Sin",
}  # fmt: skip


class Graph:
    """A value is its name. Any other operand becomes a constant."""

    def __init__(self, reserved: Collection[str]) -> None:
        self._names = (name for number in count() if (name := f"v{number}") not in reserved)
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def input(self, name: str, dtype: Any, width: int, meaning: str) -> str:
        self._inputs.append(_described(name, dtype, ["rows", width], meaning))
        return name

    def output(self, name: str, value: str, dtype: Any, shape: list[int], meaning: str) -> None:
        for node in self._nodes:
            for names in (node.input, node.output):
                names[:] = [name if each == value else each for each in names]
        self._outputs.append(_described(name, dtype, ["rows", *shape], meaning))

    def __call__(self, operator: str, *operands: Any, n_outputs: int = 1, **attributes: Any) -> str:
        """The first of its outputs."""
        inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
        outputs = [next(self._names) for _ in range(n_outputs)]
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else None
        self._nodes.append(helper.make_node(operator, inputs, outputs, domain=domain, **attributes))
        return outputs[0]

    def either(self, condition: str, then: Callable[[], str], otherwise: Callable[[], str]) -> str:
        """A matrix of doubles. Only the nodes that one of the two functions adds are run."""

        def branch(build: Callable[[], str]) -> Any:
            outer, self._nodes = self._nodes, []
            result = _described(build(), np.float64, [None, None], "")
            inner, self._nodes = self._nodes, outer
            return helper.make_graph(inner, result.name, [], [result])

        return self("If", condition, then_branch=branch(then), else_branch=branch(otherwise))

    def _constant(self, value: Any) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value), next(self._names)))
        return self._constants[-1].name

    def joined(self, values: list[str]) -> str:
        return self("Concat", *values, axis=1) if values[1:] else values[0]

    def spell(self, function: str, *operands: Any) -> str:
        """A NumPy function on doubles. ONNX Runtime has a cosine and an asinh for float32 alone."""
        if function == "float":
            return self("Cast", *operands, to=TensorProto.DOUBLE)
        if function == "cos":
            return self("Sin", self("Add", *operands, np.pi / 2))
        if function == "arcsinh":
            size = self("Min", self("Abs", *operands), 1e150)
            root = self("Sqrt", self("Add", self("Mul", size, size), 1.0))
            return self("Mul", self("Sign", *operands), self("Log", self("Add", size, root)))
        return self(_OPERATORS[function], *operands)

    def intervals(self, values: str, edges: list[np.ndarray], apart: bool = False) -> str:
        """Each value's interval among its column's `edges`. If `apart`, no two columns share a number.

        ONNX has no search, but it has decision trees.
        """
        firsts = np.cumsum([0, *(len(own) + 1 for own in edges)]) * apart
        nodes: list[tuple[Any, ...]] = []
        leaves: list[tuple[int, int, float]] = []

        def grow(column: int, node: int, low: int, high: int) -> None:
            """The intervals from `low` to `high` take the next `2·(high − low) + 1` nodes."""
            if low == high:
                nodes.append((column, node, "LEAF", 0.0, 0, 0))
                leaves.append((column, node, float(firsts[column] + low)))
                return
            middle = (low + high) // 2
            right = node + 2 * (middle - low + 1)
            nodes.append((column, node, "BRANCH_LEQ", edges[column][middle], node + 1, right))
            grow(column, node + 1, low, middle)
            grow(column, right, middle + 1, high)

        for column, own in enumerate(edges):
            grow(column, 0, 0, len(own))
        columns, ids, modes, limits, lefts, rights = zip(*nodes, strict=True)
        leaf_columns, leaf_ids, numbers = zip(*leaves, strict=True)
        found = self(
            "TreeEnsembleRegressor",
            values,
            n_targets=len(edges),
            nodes_treeids=columns,
            nodes_featureids=columns,
            nodes_nodeids=ids,
            nodes_modes=modes,
            nodes_values_as_tensor=numpy_helper.from_array(np.array(limits, float)),
            nodes_truenodeids=lefts,
            nodes_falsenodeids=rights,
            target_treeids=leaf_columns,
            target_ids=leaf_columns,
            target_nodeids=leaf_ids,
            target_weights=numbers,
        )
        return self("Cast", found, to=TensorProto.INT64)

    def model(self, properties: dict[str, str]) -> ModelProto:
        graph = helper.make_graph(self._nodes, "hingeline", self._inputs, self._outputs, self._constants)
        domains = {"", *(node.domain for node in self._nodes)}
        model = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid(domain, _OPSETS[domain]) for domain in sorted(domains)],
            ir_version=_IR_VERSION,
            producer_name="hingeline",
            producer_version=__version__,
        )
        helper.set_model_props(model, properties)
        return model


def _described(name: str, dtype: Any, shape: list[Any], meaning: str) -> Any:
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape, meaning
    )
