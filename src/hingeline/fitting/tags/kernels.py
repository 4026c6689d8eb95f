"""Compiled loops over one block's weights, (features, labels), of which most are 0."""

from typing import Any

import numpy as np

from hingeline.base.jit import bare_kernel


@bare_kernel
def write_pruned(weights: Any, least: float, out: Any) -> None:
    """Rounded to float32, and 0 if smaller than `least`."""
    for place in range(len(weights)):
        out[place] = np.float32(weights[place]) if abs(weights[place]) >= least else 0


@bare_kernel
def write_nonzeros(W: Any, lengths: Any, lanes: Any, values: Any) -> Any:
    """Count them, for each feature and in all. `lanes` and `values` need a spare."""
    count = np.uint64(0)
    for feature in range(len(W)):
        first = count
        for lane in range(W.shape[1]):
            lanes[count], values[count] = lane, W[feature, lane]  # kept or not, so no branch is mispredicted
            count += np.uint64(W[feature, lane] != 0)
        lengths[feature] = count - first
    return count


@bare_kernel
def file_by_feature(block: Any, labels: Any, cursors: Any, indices: Any, data: Any) -> None:
    """Write each weight where its feature's cursor stands."""
    lengths, lanes, values = block
    entry = np.uint64(0)
    for feature in range(len(lengths)):
        if lengths[feature]:
            for place in range(np.uint64(cursors[feature]), np.uint64(cursors[feature] + lengths[feature])):
                indices[place], data[place] = labels[lanes[entry]], values[entry]
                entry += np.uint64(1)
            cursors[feature] += lengths[feature]
