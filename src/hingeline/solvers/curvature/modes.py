"""The mixtures of classes along which a joint loss is far flatter than their own blocks of the Hessian say.

Kinds of shoe are confused with each other and never with shirts. Each one's weights are held firmly by its
neighbours, yet all can move together almost freely. A block for each such *mode* is the coarse level of an
additive two-level preconditioner (Nicolaides 1987).
"""

import numpy as np

from hingeline.solvers.curvature.factors import reciprocal

_SLOW = 0.7  # of the curvature that the blocks expect; they serve a stiffer mode nearly as well as its own
_CLASSES_A_MODE = 3  # at least, as each mode costs as much as a class


def slow_modes(links: np.ndarray) -> np.ndarray:
    """(classes, modes), from the rows' summed links between each pair of classes."""
    roots = reciprocal(np.sqrt(degrees := links.sum(axis=1)))
    laplacian = np.eye(len(links)) - roots[:, None] * links * roots
    shift = np.sqrt(degrees / (degrees.sum() or 1))
    laplacian += np.outer(shift, shift)  # no step moves all the classes alike
    values, vectors = np.linalg.eigh(laplacian)
    count = min(int(np.count_nonzero(values < _SLOW)), len(links) // _CLASSES_A_MODE)
    modes = roots[:, None] * vectors[:, :count]
    modes -= modes.mean(axis=0)
    return modes * reciprocal(np.linalg.norm(modes, axis=0))
