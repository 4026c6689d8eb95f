"""A record's scores as a weighted sum of a few rows of one table, with no frame and no matrix."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

import numpy as np

from hingeline.features.tables.quantities import PARTS
from hingeline.features.tables.values import LARGEST
from hingeline.model.folded.functions import Lookup, Words
from hingeline.model.folded.pieces import Columns, Pieces
from hingeline.model.records.cells import NotPlain, OddCells, QuantityCells, spellings_of
from hingeline.readers.tables.table import SPACES


class RecordScorer:
    """Nothing here changes once it is made, but for caches that lock themselves, so threads may share it."""

    def __init__(self, columns: Columns) -> None:
        self._parts, self._size = [columns.intercept[None]], 1
        self._categories: list[Any] = []
        self._quantities: list[Any] = []
        self._texts: list[tuple[str, Words]] = []
        shown: dict[bool, set[str]] = {False: set(), True: set()}  # by numbers, and by dates
        for function in columns.functions.values():
            if isinstance(function, Pieces):
                shown[function.is_date] |= spellings_of(function.encoder)
        for name, function in columns.functions.items():
            if isinstance(function, Lookup):
                self._add_category(name, function)
            elif isinstance(function, Pieces):
                self._add_quantity(
                    name, function, QuantityCells(name, function.encoder, len(shown[function.is_date]) == 1)
                )
            else:
                self._texts.append((name, function))
        self._table = np.concatenate(self._parts)

    def _stacked(self, scores: np.ndarray) -> range:
        """Their rows in the table."""
        self._parts.append(scores)
        self._size += len(scores)
        return range(self._size - len(scores), self._size)

    def _add_category(self, name: str, function: Lookup) -> None:
        encoder, rows = function.encoder, self._stacked(function.scores)
        known = dict(zip(encoder.levels, rows, strict=False))  # saves a call for the usual cell
        self._categories.append((name, known, encoder.place, rows, OddCells(name, encoder)))

    def _add_quantity(self, name: str, pieces: Pieces, cells: QuantityCells) -> None:
        rows = zip(self._stacked(pieces.heights), self._stacked(pieces.slopes), strict=True)
        each_piece = list(zip(rows, pieces.anchors.tolist(), strict=True))
        terms = [(PARTS[term.part], term.size, self._stacked(term.weights[None])[0]) for term in pieces.terms]
        gap = None if pieces.missing is None else self._stacked(pieces.missing[None])[0]
        as_given = (float, int) if cells.takes_numbers else ()
        self._quantities.append((name, as_given, cells, pieces.edges.tolist(), each_piece, terms, gap))

    def __call__(self, record: Mapping[str, Any], notes: list[str]) -> np.ndarray:
        """Raises KeyError for an absent field, and NotPlain."""
        rows = [0]
        for name, known, place, own_rows, odd in self._categories:
            cell = record[name]
            if type(cell) is not str:
                rows.append(own_rows[odd(cell, notes)])
            elif row := known.get(cell):
                rows.append(row)
            else:
                at = place(cell.strip(SPACES))
                rows.append(own_rows[at if at >= 0 else odd(cell, notes)])
        factors = [1.0] * len(rows)
        for name, as_given, cells, edges, each_piece, terms, gap in self._quantities:
            x = record[name]
            if not (type(x) in as_given and abs(x) <= LARGEST) and (x := cells(x, notes)) is None:
                rows.append(gap)
                factors.append(1.0)
                continue
            pair, anchor = each_piece[bisect_left(edges, x)]
            rows += pair
            factors += (1.0, x - anchor)
            for part, size, row in terms:
                rows.append(row)
                factors.append(part(np.float64(x), size))
        scores = np.dot(factors, self._table.take(rows, axis=0))
        for name, words in self._texts:
            scores += _text_scores(record[name], words)
        return scores


def _text_scores(cell: Any, words: Words) -> np.ndarray:
    text = "" if cell is None else cell
    if type(text) is not str or (row := words.encoder.features.one_row(text.strip(SPACES))) is None:
        raise NotPlain
    values, columns = row
    return values @ words.weights[columns]
