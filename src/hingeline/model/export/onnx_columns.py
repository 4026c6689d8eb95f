"""The columns' parts of the scores, as ONNX nodes. Each part is shaped (rows, outputs)."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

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

Categories = Sequence[tuple[str, Lookup]]  # each with its texts, shaped (rows, 1)
Quantities = Sequence[tuple[str, Pieces]]  # each with its values, shaped (rows, 1)


def category_parts(graph: Graph, categories: Categories) -> list[str]:
    """Trimming costs more than all the rest, so only a column with a text that is not found gets it.

    One test of their sum comes first, as a single row pays for each operator.
    """
    if not categories:
        return []
    plain = [_looked_up(graph, *each, is_final=False) for each in categories]

    def mended(scores: str, again: Callable[[], str]) -> str:
        return graph.either(
            graph("IsNaN", graph("ReduceSum", scores)), again, lambda: graph("Identity", scores)
        )

    def trimmed(texts: str, lookup: Lookup) -> str:
        return _looked_up(graph, _trimmed(graph, texts), lookup, is_final=True)

    def by_column() -> str:
        pairs = zip(plain, categories, strict=True)
        return graph("Sum", *(mended(own, partial(trimmed, *each)) for own, each in pairs))

    return [mended(graph("Sum", *plain), by_column)]


def _looked_up(graph: Graph, texts: str, lookup: Lookup, is_final: bool) -> str:
    """A text that is not found scores as a new value if that `is_final`, and otherwise NaN."""
    places = spellings(lookup.encoder)
    scores = np.vstack([lookup.scores, lookup.scores[-1:] * (1 if is_final else np.nan)])
    is_direct = scores.shape[1] == 1
    values = scores[:, 0] if is_direct else np.arange(len(scores))
    found = graph(
        "LabelEncoder",
        texts,
        keys_strings=list(places),
        values_tensor=from_array(values[list(places.values())]),
        default_tensor=from_array(values[-1:]),
    )
    return found if is_direct else graph("GatherND", scores, found)


def _trimmed(graph: Graph, texts: str) -> str:
    """Without the spaces round them, or the tabs and line ends after them. ONNX can only split."""
    # One more text, so that there is a first piece even if all the others are blank.
    flat = graph("Concat", graph("Reshape", texts, np.array([-1])), np.array(["x"], object), axis=0)

    def first_piece(whole: str, **how: Any) -> str:
        return graph("Gather", graph("StringSplit", whole, n_outputs=2, **how), np.array(0), axis=1)

    cut = flat
    for mark in "\t\r\n":
        cut = first_piece(cut, delimiter=mark, maxsplit=1)
    is_tail = graph("RegexFullMatch", flat, pattern=r"[^\t\r\n]*[ \t\r\n]*")
    trimmed = first_piece(graph("Where", is_tail, cut, flat), maxsplit=0)
    return graph("Reshape", graph("Slice", trimmed, np.array([0]), np.array([-1])), graph("Shape", texts))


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
    # Gathering is paid by the piece, so heights and slopes come together, to be multiplied by 1 and by x.
    pieces, n_outputs = graph.intervals(values, edges, apart=True), heights[0].shape[1]
    lines = graph("Gather", np.hstack([np.vstack(heights), np.vstack(slopes)]), pieces)
    across = graph("Unsqueeze", values, _ACROSS)
    factors = graph("Pad", across, np.array([0, 1, 0, 0, 0, 0]), 1.0)
    sums = graph("Flatten", graph("MatMul", factors, lines))
    return [graph("MatMul", sums, np.kron([[1.0], [0], [0], [1]], np.eye(n_outputs)))]


def _terms(graph: Graph, values: str, pieces: Pieces) -> str:
    """A gap's height has its terms in it already."""
    parts = graph.joined([spelt_part(term, values, graph.spell) for term in pieces.terms])
    scores = graph("MatMul", parts, np.array([term.weights for term in pieces.terms]))
    return graph("Where", _is_value(graph, values), scores, 0.0)
