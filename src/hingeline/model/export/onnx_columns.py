"""The columns' parts of the scores, as ONNX nodes. Each part is shaped (rows, outputs)."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto
from onnx.numpy_helper import from_array

from hingeline.features.tables.values import LARGEST
from hingeline.model.export.formulas import spelt_part
from hingeline.model.export.inputs import spellings
from hingeline.model.export.onnx_graph import Graph
from hingeline.model.folded.functions import Lookup
from hingeline.model.folded.pieces import Pieces

_GAP = -10 * LARGEST  # stands for NaN, below every value, in an interval of its own
_ACROSS = np.array([1])

Quantities = Sequence[tuple[str, Pieces]]  # each with its values, shaped (rows, 1)


def category(graph: Graph, texts: str, lookup: Lookup) -> str:
    places = spellings(lookup.encoder)
    places = {f" {text}": place for text, place in places.items()} | places  # as after ", " in a CSV
    is_direct = lookup.scores.shape[1] == 1
    values = lookup.scores[:, 0] if is_direct else np.arange(len(lookup.scores))
    found = graph(
        "LabelEncoder",
        texts,
        keys_strings=list(places),
        values_tensor=from_array(values[list(places.values())]),
        default_tensor=from_array(values[-1:]),
    )
    return found if is_direct else graph("GatherND", lookup.scores, found)


def quantity_parts(graph: Graph, quantities: Quantities) -> list[str]:
    parts = [_terms(graph, values, each) for values, each in quantities if each.terms]
    if not quantities:
        return parts
    values, columns = graph.joined([values for values, _ in quantities]), [each for _, each in quantities]
    are_lines = all(len(each.edges) == 2 for each in columns)
    return parts + (_lines if are_lines else _curves)(graph, values, columns)


def _is_value(graph: Graph, values: str) -> str:
    return graph("LessOrEqual", graph("Abs", values), LARGEST)


def _lines(graph: Graph, values: str, columns: Sequence[Pieces]) -> list[str]:
    """Each is straight between two ends, so no search is needed."""
    lows, highs = np.array([each.edges for each in columns]).T
    anchors, is_value = np.array([each.anchors[1] for each in columns]), _is_value(graph, values)
    within = graph("Min", graph("Max", graph("Where", is_value, values, anchors), lows), highs)
    gaps, heights = (
        np.array([each.missing for each in columns]),
        np.array([each.heights[1] for each in columns]),
    )
    return [
        graph("MatMul", graph("Sub", within, anchors), np.array([each.slopes[1] for each in columns])),
        graph("Gemm", graph("Cast", is_value, to=TensorProto.DOUBLE), heights - gaps, gaps.sum(axis=0)),
    ]


def _curves(graph: Graph, values: str, columns: Sequence[Pieces]) -> list[str]:
    values = graph("Where", _is_value(graph, values), values, _GAP)
    edges = [np.r_[_GAP, each.edges] for each in columns]
    heights = [np.r_[[each.missing], each.at_zero] for each in columns]
    slopes = [np.pad(each.slopes, ((1, 0), (0, 0))) for each in columns]
    if heights[0].shape[1] == 1:  # GatherElements is several times quicker than Gather on single numbers
        pieces, most = graph.intervals(values, edges, apart=False), max(map(len, heights))
        height, slope = (
            graph("GatherElements", np.hstack([np.resize(own, (most, 1)) for own in table]), pieces)
            for table in (heights, slopes)
        )
        return [graph("ReduceSum", graph("Add", height, graph("Mul", slope, values)), _ACROSS)]
    pieces = graph.intervals(values, edges, apart=True)
    height, slope = (graph("Gather", np.vstack(table), pieces) for table in (heights, slopes))
    rises = graph("Squeeze", graph("MatMul", graph("Unsqueeze", values, _ACROSS), slope), _ACROSS)
    return [rises, graph("ReduceSum", height, _ACROSS, keepdims=0)]


def _terms(graph: Graph, values: str, pieces: Pieces) -> str:
    """A gap's height has its terms in it already."""
    parts = graph.joined([spelt_part(term, values, graph.spell) for term in pieces.terms])
    scores = graph("MatMul", parts, np.array([term.weights for term in pieces.terms]))
    return graph("Where", _is_value(graph, values), scores, 0.0)
