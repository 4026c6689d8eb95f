"""Whether photos should be averaged with their mirror images.

A linear score of the averaged features is the average of the two scores. Training on the average therefore
does the work of training on both pictures, with half the rows, and a photo cannot be parted from its mirror.
"""

from typing import Any

import numpy as np

from hingeline.data.tags import Tags

_TRIAL_ROWS = 1000
_FEWEST_A_CLASS = 10  # if it has so many
_MOST_CLASSES = 200  # more could not each be judged
_RIDGE = 0.1  # of a row's mean squared length; the comparison hardly depends on it
_SURE_GAIN = 2.0  # standard errors
_SURE_HARM = 3.5  # the same, higher as every class gets a chance


def trial_rows(labels: Any, usable: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Some of the `usable` rows from every class, and their labels as a 0/1 matrix. Perhaps none."""
    order = np.random.default_rng(seed).permutation(usable)
    tags = (
        labels[order] if isinstance(labels, Tags) else Tags.of_labels(labels[order], np.ones(len(order), int))
    )
    if not 0 < len(tags.classes) <= _MOST_CLASSES:
        return usable[:0], np.zeros((0, 0))
    share, owners = max(_FEWEST_A_CLASS, _TRIAL_ROWS // max(2, len(tags.classes))), tags.rows
    chosen = [owners[tags.indices == place][:share] for place in range(len(tags.classes))]
    places = np.unique(np.concatenate([*chosen, np.flatnonzero(tags.lengths == 0)[:share]]))
    return order[places], tags[places].to_dense(np.float64)


def mirrors_help(plain: np.ndarray, mirrored: np.ndarray, Y: np.ndarray) -> bool:
    """By ridge regression on these rows, with each left out in turn.

    Averaging must lower the error. That alone would not carry over from a sample to all the rows, and would
    hide harm to one class: arrows, letters, shoes that all face left. So no class may be harder to recognise
    in a mirror, either.
    """
    centre = plain.mean(axis=0)
    plain, mirrored = plain - centre, mirrored - centre
    own, across = (plain @ plain.T).astype(float), (mirrored @ plain.T).astype(float)
    if not own.any():
        return False
    averaged = (own + across + across.T + mirrored @ mirrored.T) / 4
    errors = _left_out_errors(own, own, Y)
    harms = _left_out_errors(own, across, Y) - errors
    is_handed = any(_is_surely_positive(harms[members], _SURE_HARM) for members in Y.T > 0)
    return not is_handed and _is_surely_positive(errors - _left_out_errors(averaged, averaged, Y), _SURE_GAIN)


def _left_out_errors(gram: np.ndarray, queries: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """The squared error at query i of the fit without row i. `queries` holds their products with the rows."""
    scale = np.trace(gram) / len(gram)  # adding it to every product stands for an intercept
    inverse = np.linalg.inv(gram + scale * (1 + _RIDGE * np.eye(len(gram))))
    multipliers, queries = inverse @ Y, queries + scale
    leverages = np.einsum("ij,ij->i", queries, inverse) / np.diag(inverse)
    return ((queries @ multipliers - leverages[:, None] * multipliers - Y) ** 2).sum(axis=1)


def _is_surely_positive(differences: np.ndarray, standard_errors: float) -> bool:
    """Rounding alone, as with symmetric pictures, decides nothing."""
    if len(differences) < 3:
        return False
    noise = differences.std(ddof=1) / np.sqrt(len(differences))
    return bool(differences.mean() > standard_errors * noise + 1e-4)
