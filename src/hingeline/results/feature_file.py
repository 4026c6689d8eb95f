"""Features as an .npz file that `numpy.load` and `hingeline train` both read, with no pickle."""

from typing import Any, BinaryIO

import numpy as np

from hingeline.data.labels import class_indices, joined_labels
from hingeline.data.shards import Shards
from hingeline.data.tags import Tags
from hingeline.errors import InputError
from hingeline.recipes.base import Examples
from hingeline.results.scored import scored_rows, tags_of

_MOST_TAG_CELLS = 1 << 30  # a byte each, as `y` is a plain array


def write_features(file: BinaryIO, examples: Examples, known: np.ndarray | None = None) -> int:
    """Write the readable rows' `X`, `y` and echoed IDs or file names, and return how many there are.

    The `known` tags keep their columns of `y`, whichever of them these rows have.
    """
    rows = scored_rows(examples)
    X = examples.X.settled() if isinstance(examples.X, Shards) else examples.X
    if isinstance(X, Shards):
        raise InputError(
            "the features are too large for one file; `hingeline train` streams them as they are"
        )
    X = X if len(rows) == X.shape[0] else X[rows]
    arrays: dict[str, Any] = {"X": X}
    if not isinstance(X, np.ndarray):  # the layout of scipy.sparse.save_npz
        arrays = {
            "format": b"csr",
            "shape": X.shape,
            "data": X.data,
            "indices": X.indices,
            "indptr": X.indptr,
        }
    if isinstance(examples.y, Tags) or (known is not None and examples.y is not None):
        tags = tags_of(examples, rows)
        if known is not None:
            new = tags.classes[class_indices(known, tags.classes) < 0]
            tags = tags.among(joined_labels([known, new]))
        if len(tags) * len(tags.classes) > _MOST_TAG_CELLS:
            raise InputError(
                f"{len(tags):,} rows by {len(tags.classes):,} labels are too many for a file of features; "
                "`hingeline train` reads the data as it is"
            )
        arrays |= {"y": tags.to_dense(np.int8), "classes": np.array(tags.classes.tolist())}
    elif examples.y is not None:
        y = np.asarray(examples.y)[rows]
        arrays["y"] = np.array(y.tolist()) if y.dtype == object else y
    if examples.echo:
        arrays["ids"] = np.array(list(next(iter(examples.echo.values()))), dtype=str)[rows]
    np.savez(file, **arrays)
    return len(rows)
