"""The compiled loops over a CSR matrix's three arrays. They check no bounds."""

from typing import Any

import numpy as np

from hingeline.base.jit import bare_inline, bare_kernel
from hingeline.base.lanes import add_to, higher, load, store, total, zeros
from hingeline.base.shrinking import shrunk


@bare_inline
def value_at(data: Any, entry: Any) -> Any:
    return np.float32(1) if data is None else data[entry]


@bare_inline
def entries_of(indptr: Any, row: Any) -> Any:
    """Unsigned, so that indexing needs no test for a negative."""
    return range(np.uint64(indptr[row]), np.uint64(indptr[row + 1]))


@bare_kernel
def times_vector(data: Any, indices: Any, indptr: Any, w: Any, out: Any) -> None:
    for row in range(len(out)):
        score = w.dtype.type(0)
        for entry in entries_of(indptr, row):
            score += w.dtype.type(value_at(data, entry)) * w[indices[entry]]
        out[row] = score


@bare_kernel
def add_transposed_times_vector(data: Any, indices: Any, indptr: Any, g: Any, out: Any) -> None:
    for row in range(len(g)):
        factor = g[row]
        if factor != 0:  # it is 0 past a margin
            for entry in entries_of(indptr, row):
                out[indices[entry]] += out.dtype.type(value_at(data, entry)) * factor


@bare_kernel
def has_repeats(indices: Any, indptr: Any, seen: Any) -> bool:
    """Whether a row holds a column twice. `seen` has a clear bit for each column."""
    repeated, low_bits, shift = np.uint64(0), np.uint64(63), np.uint64(6)
    for row in range(len(indptr) - 1):
        for entry in entries_of(indptr, row):
            word, bit = indices[entry] >> shift, np.uint64(1) << (indices[entry] & low_bits)
            repeated |= seen[word] & bit
            seen[word] |= bit
        for entry in entries_of(indptr, row):
            seen[indices[entry] >> shift] = 0
    return repeated != 0


@bare_kernel
def copy_rows(matrix: Any, rows: Any, new_data: Any, new_indices: Any) -> None:
    data, indices, indptr = matrix
    count = np.uint64(0)
    for row in rows:
        for entry in entries_of(indptr, row):
            new_data[count], new_indices[count] = data[entry], indices[entry]
            count += np.uint64(1)


@bare_inline
def row_times(
    data: Any, indices: Any, start: int, stop: int, W: Any, column: int, width: Any, bend: Any
) -> tuple[Any, float]:
    """One row times a register's worth of W's columns, and its squared norm. A dense one has no `indices`.

    `bend` is a threshold by which each weight is moved towards 0, and then a scale for each feature, which
    counts once in the norm too. Either may be None.
    """
    even, odd = zeros(W, width), zeros(W, width)  # two sums, so that one need not wait for the other
    norm = 0.0
    # With one column, the compiler can fill registers along a dense row.
    if data is not None and indices is None and len(width) == 1:
        score, norm = _dense_row_times(data[start:stop], W.flat, *bend)
        return even + score, norm
    for entry in range(start, stop - 1, 2):
        first, square = _term(data, indices, start, entry, W, column, width, *bend)
        second, next_square = _term(data, indices, start, entry + 1, W, column, width, *bend)
        even, odd, norm = even + first, odd + second, norm + (square + next_square)
    if (stop - start) % 2:
        last, square = _term(data, indices, start, stop - 1, W, column, width, *bend)
        even, norm = even + last, norm + square
    return even + odd, norm


@bare_inline
def _dense_row_times(x: Any, w: Any, threshold: Any, scales: Any) -> Any:
    score = norm = 0.0
    for feature in range(len(x)):
        scaled = x[feature] if scales is None else x[feature] * scales[feature]
        score += scaled * (w[feature] if threshold is None else shrunk(w[feature], threshold))
        norm += scaled * x[feature]
    return score, norm


@bare_inline
def _term(
    data: Any,
    indices: Any,
    start: int,
    entry: int,
    W: Any,
    column: int,
    width: Any,
    threshold: Any,
    scales: Any,
) -> Any:
    at = np.uint64(entry)
    feature, value = np.uint64(entry - start) if indices is None else indices[at], value_at(data, at)
    weights, scaled = load(W, feature, column, width), value if scales is None else value * scales[feature]
    return scaled * (weights if threshold is None else shrunk(weights, threshold)), scaled * value


@bare_inline
def add_row(data: Any, indices: Any, start: int, stop: int, W: Any, column: int, factors: Any) -> None:
    """Add one row, times each of `factors`, to a register's worth of W's columns."""
    if data is not None and indices is None and W.shape[1] == 1:
        x, w, factor = data[start:stop], W.flat, total(factors)
        for place in range(len(x)):
            w[place] += factor * x[place]
        return
    for entry in range(start, stop):
        at = np.uint64(entry)
        feature = entry - start if indices is None else np.int64(indices[at])
        add_to(W, feature, column, value_at(data, at) * factors)


@bare_kernel
def times(data: Any, indices: Any, indptr: Any, W: Any, out: Any, width: Any) -> None:
    for row in range(len(out)):
        for column in range(0, W.shape[1], len(width)):
            scores, _ = row_times(data, indices, indptr[row], indptr[row + 1], W, column, width, (None, None))
            store(out, row, column, scores)


@bare_kernel
def add_transposed_times(data: Any, indices: Any, indptr: Any, G: Any, out: Any, width: Any) -> None:
    for row in range(len(G)):
        for column in range(0, G.shape[1], len(width)):
            factors = load(G, row, column, width)
            if total(higher(factors, 0 - factors)) != 0:  # they are 0 past a margin
                add_row(data, indices, indptr[row], indptr[row + 1], out, column, factors)


@bare_kernel
def scatter(data: Any, indices: Any, indptr: Any, rows: Any, places: Any, out: Any) -> None:
    for turn in range(len(rows)):
        for entry in range(indptr[rows[turn]], indptr[rows[turn] + 1]):
            place = places[indices[np.uint64(entry)]]
            if place >= 0:
                out[turn, np.uint64(place)] += data[np.uint64(entry)]


@bare_kernel
def keep_columns(
    data: Any, indices: Any, indptr: Any, places: Any, new_data: Any, new_indices: Any, lengths: Any
) -> Any:
    """Copy the entries whose column has a place (not −1), renumbered, and count them. It needs a spare."""
    count = np.uint64(0)
    for row in range(len(lengths)):
        first = count
        for entry in entries_of(indptr, row):
            place = places[indices[entry]]
            new_indices[count] = place  # whether it is kept or not, so there is no branch to mispredict
            if new_data is not None:
                new_data[count] = data[entry]
            count += np.uint64(place >= 0)
        lengths[row] = count - first
    return count


@bare_kernel
def count_columns(indices: Any, counts: Any) -> None:
    for column in indices:
        counts[column] += 1


@bare_kernel
def file_by_column(
    data: Any, indices: Any, indptr: Any, first_row: int, cursors: Any, new_data: Any, rows: Any
) -> None:
    """Write each entry where its column's cursor stands."""
    for row in range(len(indptr) - 1):
        for entry in entries_of(indptr, row):
            place = cursors[indices[entry]]
            cursors[indices[entry]], rows[place] = place + np.uint64(1), first_row + row
            if new_data is not None:
                new_data[place] = data[entry]


@bare_kernel
def add_half_gram(
    data: Any, indices: Any, indptr: Any, rows: Any, weights: Any, places: Any, kept: Any, out: Any
) -> None:
    """Add a matrix which, with its transpose, makes the Gram matrix, but for a diagonal twice too large.

    If only the columns with `places` count, `kept` is room for a row's values and columns, and a spare.
    """
    for turn in range(len(rows)):
        entries = entries_of(indptr, rows[turn])
        if places is None:
            _add_triangle(data, indices, entries.start, entries.stop, weights[turn], out)
        else:
            count = np.uint64(0)
            for entry in entries:
                place = kept[1][count] = places[indices[entry]]
                if data is not None:
                    kept[0][count] = data[entry]
                count += np.uint64(place >= 0)
            _add_triangle(kept[0], kept[1], np.uint64(0), count, weights[turn], out)


@bare_inline
def _add_triangle(data: Any, columns: Any, start: Any, stop: Any, weight: float, out: Any) -> None:
    """Two lines at a time, which halves the loops' own cost. The last line is that of the appended 1."""
    one, ones = np.uint64(1), out[-1]
    for first in range(start, stop, np.uint64(2)):
        line, factor = out[columns[first]], weight * value_at(data, first)
        ones[columns[first]] += factor
        if first + one == stop:
            for entry in range(start, stop):
                line[columns[entry]] += factor * value_at(data, entry)
        else:
            column, value = columns[first + one], value_at(data, first + one)
            next_line, next_factor = out[column], weight * value
            for entry in range(start, first + one):
                other, size = columns[entry], value_at(data, entry)
                line[other] += factor * size
                next_line[other] += next_factor * size
            next_line[column] += next_factor * value
            ones[column] += next_factor


@bare_kernel
def add_moments(data: Any, indices: Any, indptr: Any, weights: Any, sums: Any) -> float:
    total_weight = 0.0
    for row in range(len(weights)):
        weight = weights[row]
        total_weight += weight
        for entry in range(indptr[row], indptr[row + 1]):
            column = indices[np.uint64(entry)]
            offset = data[np.uint64(entry)] - sums[column, 3]
            sums[column, 0] += weight * offset
            sums[column, 1] += weight * offset * offset
            sums[column, 2] += weight
    return total_weight
