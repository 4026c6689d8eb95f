"""What the intercept and the proof add to our own time, on the two-class races."""

import argparse
import time
from statistics import geometric_mean

from benchmarks.matrices import matrix
from benchmarks.race import ERROR
from benchmarks.suite import TWO_CLASSES, TWO_CLASSES_SET_ASIDE
from benchmarks.timing import best_time, print_table
from hingeline import LinearClassifier
from hingeline.fitting.fit import posed
from hingeline.settings import Settings
from hingeline.solvers.driver import solve


def ratios(task):
    """With an intercept over without; and to the certificate over to the first step within the error."""
    X, y = matrix(task.data)

    def fit(callback=None, **changes):
        return LinearClassifier(**task.options() | changes).fit(X, y, callback=callback)

    def best(**changes):
        fit(**changes)  # load the kernels
        return best_time(lambda: fit(**changes), budget=0.2)

    (bare, fitted), (with_intercept, _) = best(), best(fit_intercept=True)
    steps, objectives = range(1, fitted.n_iter_), []
    with posed(X, y, settings := Settings(**task.options())) as (
        problem,
        _,
    ):  # `max_iter` would change the solver
        solve(
            problem, settings, watch=lambda each: objectives.append(each.state().certificate(problem).primal)
        )
    first = next(n for n, value in enumerate(objectives) if value <= objectives[-1] * (1 + ERROR))
    times, began = [], time.perf_counter()
    fit(lambda _: times.append(time.perf_counter() - began))
    # The last step is reported with its certificate. If it is the first, go by the pace before it.
    reached = (
        times[first]
        if first < len(steps)
        else min(times[-1], 2 * times[first - 1] - times[max(0, first - 2)])
    )
    return with_intercept / bare, times[-1] / reached


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", help="only these matrices")
    names = parser.parse_args().data
    results = {
        task: ratios(task) for task in TWO_CLASSES + TWO_CLASSES_SET_ASIDE if task.data in names or not names
    }
    rows = [(task, *(f"{ratio:.2f}" for ratio in pair)) for task, pair in results.items()]
    rows.append(
        ("geometric mean", *(f"{geometric_mean(each):.2f}" for each in zip(*results.values(), strict=True)))
    )
    print_table(["problem", "with an intercept", "to the certificate"], rows)


if __name__ == "__main__":
    main()
