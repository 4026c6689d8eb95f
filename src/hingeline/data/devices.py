"""Arrays on a GPU, through PyTorch or CuPy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from hingeline.base.arrays import Array, is_sparse, is_tensor
from hingeline.data.shards import Shards, batches
from hingeline.errors import InputError, import_extra


def torch_device(name: Any, dtype: str = "float64") -> Any:
    """The PyTorch device of that name, after checking that it exists. A certificate needs float64."""
    torch = import_extra("torch", "torch")
    try:
        torch.zeros(1, dtype=getattr(torch, dtype), device=name).sum().item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:  # each build fails in its own way
        cause = str(error).partition("\n")[0]
        raise InputError(f"device {name!r} cannot be used: {cause:.160}") from error
    return torch.device(name)


def to_device(X: Any, name: str) -> Array:
    """X as a tensor, sent in batches so that it never has to be in this computer's memory."""
    device, torch = torch_device(name), import_extra("torch", "torch")
    result, start = None, 0
    for matrix in X.read() if isinstance(X, Shards) else [X]:
        if is_sparse(matrix):
            raise InputError(
                "sparse data is fitted on the processor, by a solver made for it: leave out device"
            )
        for rows in batches(matrix):
            batch = torch.from_numpy(np.array(rows, _device_type(rows.dtype)))
            try:
                if result is None:
                    result = torch.empty(X.shape, dtype=batch.dtype, device=device)
                result = result.to(torch.promote_types(result.dtype, batch.dtype))  # shards may differ
            except torch.OutOfMemoryError as error:
                raise InputError(f"X does not fit on {name!r}: leave out device to stream it") from error
            result[start : start + len(batch)] = batch
            start += len(batch)
    return result


def _device_type(dtype: np.dtype) -> np.dtype:
    """PyTorch does little with unsigned types above 8 bits."""
    return (
        np.promote_types(dtype, np.float32)
        if dtype.kind == "u" and dtype.itemsize > 1
        else dtype.newbyteorder("=")
    )


def plain_tensor(X: Array) -> Array:
    """X without its place in a gradient's graph, which every product would otherwise extend."""
    if not str(X.layout).endswith("strided"):
        raise InputError("X is a sparse tensor: pass a SciPy sparse matrix, or a dense tensor")
    torch_device(str(X.device))
    return X.detach()


@contextmanager
def full_precision(X: Array) -> Iterator[None]:
    """Undoes a caller's `autocast`, under which float32 products would run in half precision.

    TF32 is left as the caller set it. It cannot touch the certificate, which is all float64.
    """
    if not is_tensor(X):
        yield
        return
    with import_extra("torch", "torch").autocast(X.device.type, enabled=False):
        yield
