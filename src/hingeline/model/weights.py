"""`coef` as the arrays of a model file: whole, or without its zeros where that is smaller."""

from typing import Any

import numpy as np

from hingeline.base.arrays import is_sparse
from hingeline.data.checks import MAX_WEIGHTS
from hingeline.data.tags import MAX_TAG_FEATURES

Arrays = dict[str, np.ndarray]

_PARTS = ("features", "lengths", "outputs", "values")
_SMALL_BYTES = 1 << 14  # so little is not worth saving, and other tools read `coef` most easily
_SPARSE_BYTES = 16  # at most, for a weight that has a feature to itself


def weights_state(coef: Any) -> Arrays:
    """Feature by feature: those in use, how many outputs use each, and those outputs with their weights."""
    if is_sparse(coef):
        coef = coef.tocsc()
        lengths, outputs, values = np.diff(coef.indptr), coef.indices, coef.data
    else:
        coef = np.asarray(coef, np.float64)
        used = coef.T != 0
        if max(_SMALL_BYTES, _SPARSE_BYTES * int(np.count_nonzero(used))) >= coef.nbytes:
            return {"coef": coef}
        lengths, outputs, values = used.sum(axis=1), np.flatnonzero(used) % len(coef), coef.T[used]
    features, narrow = np.flatnonzero(lengths), np.min_scalar_type(coef.shape[0])
    return {
        "coef.shape": np.array(coef.shape, np.int64),
        "coef.features": features.astype(np.uint32),
        "coef.lengths": lengths[features].astype(narrow),
        "coef.outputs": outputs.astype(narrow),
        "coef.values": values if values.dtype == np.float32 else np.asarray(values, np.float64),
    }


def restore_weights(arrays: Arrays, n_outputs: int, may_be_sparse: bool) -> Any:
    """Each feature's weights lie together, as prediction reads them. Compiled code trusts the indices."""
    if "coef" in arrays:
        coef = arrays["coef"]
        _check(coef.shape, coef, n_outputs)
        return np.asfortranarray(coef, np.float64)
    shape = tuple(map(int, arrays["coef.shape"]))
    features, lengths, outputs, values = (arrays[f"coef.{name}"] for name in _PARTS)
    _check(shape, values, n_outputs)
    if not (
        all(each.dtype.kind == "u" and each.ndim == 1 for each in (features, lengths, outputs))
        and values.dtype in (np.float32, np.float64)
        and features.shape == lengths.shape
        and values.shape == outputs.shape == (lengths.sum(),)
        and max(lengths.max(initial=0), int(outputs.max(initial=0)) + 1) <= n_outputs
        and (features[1:] > features[:-1]).all()
        and features.max(initial=0)
        < shape[1]
        <= (MAX_TAG_FEATURES if may_be_sparse else MAX_WEIGHTS // n_outputs)
    ):
        raise ValueError("its sparse weights are out of range")
    if not may_be_sparse:
        coef = np.zeros(shape, order="F")
        coef[outputs, np.repeat(features, lengths)] = values
        return coef
    from scipy.sparse import csc_array

    indptr = np.zeros(shape[1] + 1, np.int32 if len(values) < 2**31 else np.int64)
    indptr[1:][features] = lengths
    return csc_array((values, outputs.astype(indptr.dtype), np.cumsum(indptr, out=indptr)), shape)


def _check(shape: tuple[int, ...], values: np.ndarray, n_outputs: int) -> None:
    if len(shape) != 2 or shape[0] != n_outputs or shape[1] < 1:
        raise ValueError("its weights do not match its classes")
    if not np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
        raise ValueError("its weights are not finite")
