"""A model as ONNX: preprocessing, scores, calibration and threshold, in standard operators."""

import json
from typing import Any

import numpy as np
import onnx
import onnxruntime

from hingeline.base.wording import quoted
from hingeline.data.labels import label_names
from hingeline.errors import InputError
from hingeline.fitted import Fitted
from hingeline.model.export.inputs import number_meaning, written_name
from hingeline.model.export.onnx_columns import category_parts, quantity_parts
from hingeline.model.export.onnx_graph import Graph
from hingeline.model.folded.functions import Lookup
from hingeline.model.folded.pieces import Columns, Pieces
from hingeline.readers.tables.table import SECONDS_A_DAY

_OUTPUTS = ("prediction", "probabilities", "scores")
_MOST_BYTES = 2_000_000_000  # of weights; a Protocol Buffer holds 2 GiB
_TYPES = {"O": "string", "b": "bool"}


class OnnxModel:
    def __init__(self, fitted: Fitted, recipe: Any, columns: Columns | None, float32: bool) -> None:
        self._fitted, self._dtype = fitted, np.dtype(np.float32 if float32 else np.float64)
        if (size := fitted.coef.shape[0] * fitted.coef.shape[1] * self._dtype.itemsize) > _MOST_BYTES:
            advice = "" if float32 else "; float32 halves that"
            raise InputError(f"the weights take {size / 1e9:.1f} GB, and an ONNX file holds 2 GB{advice}")
        self._widths = {} if columns else getattr(recipe, "widths", {"X": recipe.n_features})
        self._names = _input_names(list(columns.functions if columns else self._widths), recipe)
        self._graph = Graph({*self._names.values(), *_OUTPUTS})
        self._labels = _labels(fitted.classes)
        self.inputs: list[tuple[str, str]] = []
        self.outputs: list[tuple[str, str]] = []
        self._decide(self._table_scores(columns) if columns else self._matrix_scores())
        properties = {"classes": json.dumps(self._labels.tolist())}
        if names := getattr(recipe, "names", None):
            properties["features"] = json.dumps(names)
        self.content = self._graph.model(properties).SerializeToString()

    def _input(self, column: str, dtype: Any, width: int, meaning: str) -> str:
        self.inputs.append((self._names[column], f"{_type_name(dtype)} [rows, {width}], {meaning}"))
        return self._graph.input(self._names[column], dtype, width, meaning)

    def _output(self, name: str, value: str, dtype: Any, shape: list[int], meaning: str) -> None:
        self.outputs.append(
            (name, f"{_type_name(dtype)} [{', '.join(map(str, ['rows', *shape]))}], {meaning}")
        )
        self._graph.output(name, value, dtype, shape, meaning)

    def _constant(self, value: Any) -> np.ndarray:
        return np.asarray(value, self._dtype)

    def _matrix_scores(self) -> str:
        parts = [
            self._input(name, self._dtype, width, "the features") for name, width in self._widths.items()
        ]
        weights = self._fitted.weights_of(range(len(self._fitted.intercept)))
        operands = map(self._constant, (weights, self._fitted.intercept))
        return self._graph("Gemm", self._graph.joined(parts), *operands, transB=1)

    def _table_scores(self, columns: Columns) -> str:
        graph, categories, quantities = self._graph, list[tuple[str, Lookup]](), list[tuple[str, Pieces]]()
        for name, function in columns.functions.items():
            if isinstance(function, Lookup):
                categories.append((self._input(name, object, 1, "a category; '' is a gap"), function))
            elif isinstance(function, Pieces):
                quantities.append((self._quantity(name, function), function))
        parts = category_parts(graph, categories) + quantity_parts(graph, quantities)
        return graph("Sum", *parts, columns.intercept[None])

    def _quantity(self, name: str, pieces: Pieces) -> str:
        meaning = "a date in seconds since 1970 UTC" if pieces.is_date else number_meaning(pieces)
        value = self._input(name, np.float64, 1, f"{meaning}; NaN is a gap")
        return self._graph("Div", value, float(SECONDS_A_DAY)) if pieces.is_date else value

    def _decide(self, scores: str) -> None:
        graph, fitted, n_classes = self._graph, self._fitted, len(self._labels)
        n_scores = len(fitted.intercept)
        thresholds = self._constant(np.zeros(n_scores) if fitted.thresholds is None else fitted.thresholds)
        if fitted.is_multilabel:
            passes = graph("Greater", scores, thresholds)
            self._output("prediction", passes, bool, [n_classes], "whether the row has each tag")
        else:
            if n_scores == 1:
                passes = graph("Reshape", graph("Greater", scores, thresholds), np.array([-1]))
                places = graph("Cast", passes, to=onnx.TensorProto.INT64)
            else:
                places = graph("ArgMax", scores, axis=1, keepdims=0)
            self._output(
                "prediction", graph("Gather", self._labels, places), self._labels.dtype, [], "the label"
            )
        if fitted.sharpness is None:
            meaning = "in the order of the classes" if n_scores == n_classes else "of the second class"
            self._output("scores", scores, self._dtype, [n_scores], meaning)
        else:
            chances = self._probabilities(scores, fitted.sharpness)
            self._output("probabilities", chances, self._dtype, [n_classes], "in the order of the classes")

    def _probabilities(self, scores: str, sharpness: float) -> str:
        graph, fitted = self._graph, self._fitted
        if fitted.is_multilabel:
            return graph("Sigmoid", scores if fitted.calibration is None else self._calibrated(scores))
        if len(fitted.intercept) == 1:
            return graph("Sigmoid", graph("MatMul", scores, self._constant([[-sharpness, sharpness]])))
        return graph("Softmax", graph("Mul", scores, self._constant(sharpness)), axis=1)

    def _calibrated(self, scores: str) -> str:
        graph, calibration = self._graph, self._fitted.calibration
        assert calibration is not None
        curve = Pieces.through(calibration[0], calibration[1][:, None])
        flat = graph("Cast", graph("Reshape", scores, np.array([-1, 1])), to=onnx.TensorProto.DOUBLE)
        pieces = graph.intervals(flat, [curve.edges])
        pieces = graph("Reshape", pieces, graph("Shape", scores))
        heights, slopes = (
            graph("Gather", self._constant(each[:, 0]), pieces) for each in (curve.at_zero, curve.slopes)
        )
        return graph("Add", heights, graph("Mul", slopes, scores))

    def run(self, cells: Any) -> tuple[np.ndarray, np.ndarray]:
        """The file's answers in ONNX Runtime, with positions for labels."""
        onnx.checker.check_model(self.content, full_check=True)
        if self._widths:
            parts = np.split(cells, np.cumsum(list(self._widths.values()))[:-1], axis=1)
            cells = dict(zip(self._widths, parts, strict=True))
        feed = {self._names[name]: own.reshape(len(own), -1) for name, own in cells.items()}
        session = onnxruntime.InferenceSession(self.content, providers=["CPUExecutionProvider"])
        predicted, numbers = session.run(None, feed)
        if self._fitted.is_multilabel:
            return predicted, numbers
        places = {label: place for place, label in enumerate(self._labels.tolist())}
        return np.array([places.get(label, -1) for label in predicted.tolist()]), numbers


def _input_names(columns: list[str], recipe: Any) -> dict[str, str]:
    """Inputs and outputs share one set of names."""
    names = {name: f"input {name}" if name in _OUTPUTS else written_name(recipe, name) for name in columns}
    for name in (name for name in columns if names[name] != name and names[name] in names):
        raise InputError(
            f"{quoted(name)} is the name of an output in ONNX; rename the column and train again"
        )
    return names


def _labels(classes: np.ndarray) -> np.ndarray:
    kind = classes.dtype.kind
    if kind in "bif" or (kind == "u" and classes.max() < 2**63):
        return classes.astype({"b": bool, "f": np.float64}.get(kind, np.int64))
    return np.array(label_names(classes), object)


def _type_name(dtype: Any) -> str:
    return _TYPES.get(np.dtype(dtype).kind, np.dtype(dtype).name)
