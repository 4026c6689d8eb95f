"""The objective in float64, sharing no code with the library. Every racer's answer is scored by this."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp


@dataclass(frozen=True)
class Task:
    data: str
    loss: str = "softmax"
    C: float = 1.0
    multiclass: str = "joint"
    fit_intercept: bool = True
    l1_ratio: float = 0.0

    def options(self):
        return {name: value for name, value in vars(self).items() if name != "data"}

    def __str__(self):
        parts = [self.data, self.loss, f"C = {self.C:g}"]
        parts += ["ovr"] * (self.multiclass == "ovr") + ["no intercept"] * (not self.fit_intercept)
        return ", ".join(parts + [f"l1_ratio = {self.l1_ratio:g}"] * bool(self.l1_ratio))


def objective(task, X, y, coef, intercept):
    """`y` holds class indices, and `coef` is shaped like scikit-learn's."""
    W = np.asarray(coef, np.float64)
    penalty = (1 - task.l1_ratio) / 2 * (W**2).sum() + task.l1_ratio * np.abs(W).sum()
    batches = (slice(start, start + 5000) for start in range(0, len(y), 5000))
    return penalty + task.C * sum(
        _cost(task, X[rows].astype(np.float64) @ W.T + intercept, y[rows]) for rows in batches
    )


def _cost(task, scores, y):
    n_outputs = scores.shape[1]
    own = y[:, None] == (np.arange(n_outputs) if n_outputs > 1 else 1)
    if n_outputs == 1 or task.multiclass == "ovr":
        margins = np.where(own, scores, -scores)
        costs = np.logaddexp(0, -margins) if task.loss == "softmax" else np.maximum(0, 1 - margins)
    else:
        ahead = scores - scores[own][:, None]
        costs = logsumexp(ahead, axis=1) if task.loss == "softmax" else np.maximum(0, 1 + ahead) * ~own
        costs = costs.max(axis=1) if task.loss == "crammer_singer" else costs
    return (costs**2 if task.loss == "squared_hinge" else costs).sum()
