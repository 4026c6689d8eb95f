"""Learning visual words: whiten local descriptors, then cluster them with k-means."""

import numpy as np

from hingeline.base.threads import Team
from hingeline.features.images.coding import Codebook, sum_by_slot
from hingeline.features.images.descriptors import unit_rows
from hingeline.features.job import Job

_ROUNDS = 12
_TINY = 1e-12
_BLOCK = 2048


def whitening(descriptors: np.ndarray, dimensions: int, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and a projection on the leading principal axes that evens out their variances.

    `floor`, a fraction of the mean variance, keeps the faintest axes from being blown up to noise.
    """
    mean = descriptors.mean(axis=0, dtype=np.float64).astype(np.float32)
    centred = descriptors - mean
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(centred))
    spread = np.sqrt(variances.clip(min=0) + floor * variances.mean() + 1e-8)
    return mean, np.ascontiguousarray((axes / spread)[:, ::-1][:, :dimensions], np.float32)


def k_means(
    points: np.ndarray,
    count: int,
    rng: np.random.Generator,
    threads: Team,
    job: Job,
    *,
    as_axes: bool = False,
) -> np.ndarray:
    """Lloyd's algorithm from random points. A centre that loses all its points moves to a random one.

    `as_axes`, each centre has length 1 and stands for its opposite too (Coates and Ng 2012).
    """
    centres = points[rng.choice(len(points), count, replace=len(points) < count)]
    blocks = [points[start : start + _BLOCK] for start in range(0, len(points), _BLOCK)]
    for done in range(_ROUNDS):
        if as_axes:
            unit_rows(centres, _TINY)
            centres = np.concatenate([centres, -centres])
        nearest = np.concatenate(threads.map(Codebook(centres).nearest, blocks))
        sums, sizes = sum_by_slot(points, nearest, len(centres))
        if as_axes:
            sums, sizes = sums[:count] - sums[count:], sizes[:count] + sizes[count:]
        centres = sums / np.maximum(sizes, 1)[:, None]
        centres[sizes == 0] = points[rng.integers(len(points), size=int((sizes == 0).sum()))]
        job.report("learning visual words", done + 1, _ROUNDS)
    if as_axes:
        unit_rows(centres, _TINY)
    return centres
