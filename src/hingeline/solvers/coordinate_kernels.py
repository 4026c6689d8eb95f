"""Compiled loops for the L1 solver: cutting out columns, and coordinate descent on a quadratic model."""

from typing import Any

import numpy as np

from hingeline.jit import bare_kernel


@bare_kernel
def keep_columns(matrix: Any, places: Any, out: Any) -> None:
    """Copy to `out` the entries whose column has a place (not −1), renumbered. It needs a spare entry."""
    data, indices, indptr = matrix
    new_data, new_indices, new_indptr = out
    count = np.uint64(0)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            place = places[indices[np.uint64(entry)]]
            new_data[count], new_indices[count] = data[np.uint64(entry)], place  # no branch to mispredict
            count += np.uint64(place >= 0)
        new_indptr[row + 1] = count


@bare_kernel
def descend(
    columns: Any, pairs: Any, curvature: Any, model: Any, work: Any, l1: float, relaxation: float, fresh: bool
) -> float:
    """One sweep over `pairs` of (feature, output). Gives the sum of the violations of optimality that it met.

    The last feature is the intercept, which has no L1 term. `curvature` is h, m and c, each (outputs, rows);
    m and c are empty for one-vs-rest. `work` holds h·Δz, c·Δz, m·Δz and, set when `fresh`, the diagonal.
    """
    data, rows, starts = columns
    h, m, c = curvature
    gradient, extra, origin, theta = model
    bent, along_c, along_m, diagonal = work
    joint, violations = len(m) > 0, 0.0
    for pair in range(len(pairs)):
        feature, output = pairs[pair, 0], pairs[pair, 1]
        entries = range(np.uint64(starts[feature]), np.uint64(starts[feature + 1]))
        if fresh:
            second = 0.0
            for entry in entries:
                row = rows[entry]
                second += data[entry] ** 2 * (
                    h[output, row] - (2 * m[output, row] * c[output, row] if joint else 0)
                )
            diagonal[feature, output] = max(second, 0.0) + extra[feature, output] + 1e-300
        weight = theta[feature, output]
        slope = gradient[feature, output] + extra[feature, output] * (weight - origin[feature, output])
        for entry in entries:
            slope += data[entry] * bent[output, rows[entry]]
        if joint:
            for entry in entries:
                row = rows[entry]
                slope -= data[entry] * (m[output, row] * along_c[row] + c[output, row] * along_m[row])
        second = diagonal[feature, output] / relaxation
        reach = (l1 if feature < len(starts) - 2 else 0.0) / second
        target = weight - slope / second
        theta[feature, output] = target - min(max(target, -reach), reach)
        change = theta[feature, output] - weight
        if change == 0:
            continue
        violations += abs(change) * second
        for entry in entries:
            bent[output, rows[entry]] += change * data[entry] * h[output, rows[entry]]
        if joint:
            for entry in entries:
                row = rows[entry]
                along_c[row] += change * data[entry] * c[output, row]
                along_m[row] += change * data[entry] * m[output, row]
    return violations
