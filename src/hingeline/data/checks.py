"""From a user's X, y and weights to checked arrays, or an error that says where the fault is."""

from typing import Any

import numpy as np

from hingeline.base.arrays import Array, is_sparse, namespace, on_host, to_host
from hingeline.errors import InputError

MAX_CLASSES = 20_000
MAX_WEIGHTS = 1 << 30  # features × classes: 8 GiB in float64


class OneClassError(InputError):
    """Of the `classes` in y, only the one at `place` has any weight."""

    classes: np.ndarray
    place: int


def check_matrix(X: Any) -> Array:
    """X as a numeric array or a sound CSR matrix. Floats and integers are not copied."""
    if is_sparse(X):
        X = _checked_csr(X)
    elif isinstance(X, np.ndarray) or not hasattr(X, "__dlpack__"):
        X = np.asarray(X)
        if X.dtype.kind in "OUS" or not X.dtype.isnative:
            X = _as_floats(X, "X")
    if len(X.shape) != 2 or 0 in X.shape:
        raise InputError(f"X must have at least one row and one column, but its shape is {tuple(X.shape)}")
    if not namespace(X).isdtype(X.dtype, ("bool", "integral", "real floating")):
        raise InputError(f"X must hold real numbers, not {X.dtype}")
    return X


def _checked_csr(X: Any) -> Any:
    """Compiled kernels trust the indices, so they are checked here. A row's may be unsorted or repeated."""
    X = X.tocsr()
    indptr, indices = X.indptr, X.indices[: X.indptr[-1]]
    ordered = len(indptr) == X.shape[0] + 1 and indptr[0] == 0 and (indptr[1:] >= indptr[:-1]).all()
    if not (ordered and indptr[-1] <= min(len(X.indices), len(X.data))):
        raise InputError("X is a damaged sparse matrix: its row pointers do not match its values")
    if len(indices) and indices.view(f"u{indices.itemsize}").max() >= X.shape[-1]:
        raise InputError("X is a damaged sparse matrix: a column index is outside its shape")
    return X


def non_finite_error(X: Array, first_row: int = 0) -> InputError | None:
    """The error that names the first NaN or infinity in X, if there is one."""
    if is_sparse(X):
        entries = X.tocsr().tocoo()
        bad = ~np.isfinite(entries.data)
        places, values = np.c_[entries.row[bad], entries.col[bad]], entries.data[bad]
    else:
        X = to_host(X)
        bad = ~np.isfinite(X)
        places, values = np.argwhere(bad), X[bad]
    if not len(places):
        return None
    value = "NaN" if np.isnan(values[0]) else "infinity"
    return InputError(
        f"X has {value} in row {first_row + places[0][0]}, column {places[0][1]} (counting from 0)"
    )


def encode_labels(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's index among them."""
    y = np.asarray(on_host(y))
    if y.shape != (n_rows,):
        raise InputError(f"X has {n_rows} rows, so y must have shape ({n_rows},), not {y.shape}")
    if y.dtype.kind in "fO" and (missing := (y != y) | (y == None)).any():  # noqa: E711
        raise InputError(f"y has no label (NaN or None) in row {np.argmax(missing)} (counting from 0)")
    if y.dtype.kind in "iu" and int(y.max()) - int(low := y.min()) < MAX_CLASSES:  # counting beats sorting
        offsets = y.astype(np.intp) - low.astype(np.intp)
        present = np.bincount(offsets) > 0
        return np.flatnonzero(present).astype(y.dtype) + low, _renumbered(offsets, present)
    try:
        classes = np.unique(y)
    except TypeError as error:
        raise InputError("y mixes labels of different types, such as text and numbers") from error
    if len(classes) > MAX_CLASSES:
        raise InputError(f"y has {len(classes):,} classes and the limit is {MAX_CLASSES:,}: is it a label?")
    return classes, np.searchsorted(classes, y)


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = _as_floats(on_host(sample_weight), "sample_weight")
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(
            f"X has {n_rows} rows, so sample_weight must have shape ({n_rows},), not {weights.shape}"
        )
    if (bad := ~((weights >= 0) & (weights < np.inf))).any():
        row = np.argmax(bad)
        raise InputError(f"sample_weight must be finite and not negative, but is {weights[row]} in row {row}")
    return weights


def class_factors(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Each class's weight. `totals` are the classes' summed sample weights, so weights act as repeats."""
    if class_weight is None:
        return np.ones(len(classes))
    if class_weight == "balanced":
        present = totals > 0
        return present * totals.sum() / max(1, present.sum()) / np.where(present, totals, 1)
    names = classes.tolist()
    unknown = [name for name in class_weight if name not in names]
    if unknown and any(name not in class_weight for name in names):  # else a fold merely lacks a class
        raise InputError(f"class_weight names {unknown[0]!r}, which is not a class in y")
    factors = _as_floats([class_weight.get(name, 1.0) for name in names], "class_weight")
    if (bad := ~((factors >= 0) & (factors < np.inf))).any():
        place = np.argmax(bad)
        raise InputError(
            f"class_weight must be finite and not negative, but is {factors[place]} for {names[place]!r}"
        )
    return factors


def weighted_labels(y: Any, n_rows: int, sample_weight: Any, class_weight: Any) -> tuple[np.ndarray, ...]:
    """Classes, labels and each row's full weight. A class with no weight is left out, as if absent."""
    classes, labels = encode_labels(y, n_rows)
    weights = check_weights(sample_weight, n_rows)
    if sample_weight is None and class_weight is None and len(classes) > 1:
        return classes, labels, weights
    totals = np.bincount(labels, weights, len(classes))
    factors = class_factors(class_weight, classes, totals)
    kept = totals * factors > 0
    if not kept.any():
        raise InputError("every weight is zero, so there is nothing to learn from")
    if kept.sum() == 1:
        error = OneClassError(
            f"a classifier needs two classes, but the data has one class: {classes[kept].tolist()[0]!r}"
        )
        error.classes, error.place = classes, int(kept.argmax())
        raise error
    weights = weights * factors[labels]
    return classes[kept], _renumbered(labels, kept), weights


def _renumbered(labels: np.ndarray, kept: np.ndarray) -> np.ndarray:
    return labels if kept.all() else np.maximum(np.cumsum(kept) - 1, 0)[labels]


def _as_floats(values: Any, name: str) -> np.ndarray:
    try:
        return np.asarray(values, dtype=np.float64)
    except ValueError as error:
        raise InputError(f"{name} must hold numbers: {error}") from error
