"""The array API, so that one copy of the maths serves NumPy, PyTorch and CuPy."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any


def namespace(array: Array) -> Any:
    """The functions that go with `array`. SciPy's sparse matrices go with NumPy."""
    if isinstance(array, np.ndarray | np.generic) or is_sparse(array):
        return np
    if hasattr(array, "traced_namespace"):  # the import below takes a tenth of a second
        return array.traced_namespace()
    from array_api_compat import array_namespace

    return array_namespace(array)


def is_sparse(array: Array) -> bool:
    """`scipy.sparse.issparse`, without the time that importing it takes."""
    return hasattr(array, "tocsr")


def like(values: Array, model: Array, dtype: Any = None) -> Array:
    """`values` on the device of `model`, with its dtype unless another is given."""
    dtype = model.dtype if dtype is None else dtype
    if isinstance(model, np.ndarray) or is_sparse(model):
        return np.asarray(values, dtype=dtype)
    return namespace(model).asarray(values, dtype=dtype, device=model.device)


def to_host(array: Array) -> np.ndarray:
    """`array` as NumPy's. For a device array this waits for the device."""
    if isinstance(array, np.ndarray | np.generic | float | int):
        return np.asarray(array)
    from array_api_compat import is_cupy_array, is_torch_array, to_device

    return np.from_dlpack(to_device(array, "cpu") if is_torch_array(array) or is_cupy_array(array) else array)


def plain_array(values: Any) -> Any:
    """The array inside an xarray, and JAX's as NumPy's: it lacks float64 and assignment."""
    library = type(values).__module__.partition(".")[0]
    if library == "xarray" and hasattr(values, "ndim"):
        return plain_array(values.data)
    if library in ("jax", "jaxlib"):
        return np.asarray(values, values.dtype if values.dtype.kind in "biufc" else np.float32)  # bfloat16
    return values


def is_tensor(X: object) -> bool:
    return hasattr(X, "requires_grad")


def on_host(values: Any) -> Any:
    """`to_host` for an array that has a device. Anything else, such as an Arrow array, is left alone."""
    values = values.detach() if is_tensor(values) else plain_array(values)
    return to_host(values) if hasattr(values, "__dlpack__") and hasattr(values, "device") else values


def at_least(values: Array, floor: float) -> Array:
    if isinstance(values, np.ndarray):
        return np.maximum(values, floor)  # several times faster than np.clip on small arrays
    return _clipped(values, floor, None)


def at_most(values: Array, ceiling: float) -> Array:
    if isinstance(values, np.ndarray):
        return np.minimum(values, ceiling)
    return _clipped(values, None, ceiling)


def soft_threshold(values: Any, amount: Any) -> Any:
    """Move every value towards 0 by `amount`, stopping there. Kernels compile this too."""
    return values - at_most(at_least(values, -amount), amount)


def _clipped(values: Array, floor: float | None, ceiling: float | None) -> Array:
    """By the array's own method where it has one: the portable function makes CuPy wait for the device."""
    clip = type(values).clip if hasattr(values, "clip") else namespace(values).clip
    return clip(values, floor, ceiling)


def row_sums(values: Array) -> Array:
    if isinstance(values, np.ndarray):
        return np.add.reduce(values, axis=1, keepdims=True)  # on a small array, np.sum's own time is the most
    return namespace(values).sum(values, axis=1, keepdims=True)


def row_maxima(values: Array) -> Array:
    return namespace(values).max(values, axis=1, keepdims=True)


def to_dense(X: Any) -> np.ndarray:
    """Of a NumPy or SciPy matrix."""
    return X if isinstance(X, np.ndarray) else X.toarray()
