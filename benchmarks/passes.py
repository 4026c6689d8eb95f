"""The headline fits as multiples of one pass over the data:  python -m benchmarks.passes

A pass is X·W and Xᵀ·G in float32 on every core, with the loss between them: one value and gradient.
"""

from benchmarks.duel import shown
from benchmarks.tasks import GROUPS, data_for
from benchmarks.timing import best_time, print_table
from hingeline.fit import fit, posed
from hingeline.settings import Settings
from hingeline.solvers.iterate import Goal
from hingeline.solvers.smoothed import Smoothed


def row(task):
    (X, y), settings = data_for(task.data), Settings(**task.options())
    seconds, fitted = best_time(lambda: fit(X, y, settings), budget=6, most=10)
    with posed(X, y, settings) as (problem, _):
        smooth = Smoothed(problem, None, Goal(settings.tol), bits=32)
        probe = smooth.probe(smooth.theta_of(None) + 1e-3)
        one_pass, _ = best_time(lambda: smooth.rows.sum(probe.sums), budget=0.5)
    return task, shown(seconds), fitted.n_iter, shown(one_pass), f"{seconds / one_pass:.0f}"


if __name__ == "__main__":
    tasks = [task for group in ("fashion", "embeddings", "text") for task in GROUPS[group]]
    print_table(("task", "fit", "iterations", "one pass", "passes"), map(row, tasks))
