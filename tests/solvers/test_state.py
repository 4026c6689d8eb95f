import numpy as np
import pytest
from oracle import blobs

from hingeline.fitting.fit import posed
from hingeline.objective.certificate import Point
from hingeline.settings import Settings
from hingeline.solvers.state import Path, State, mean_state


def problem_at(C, l1_ratio=0.0):
    with posed(*blobs(10, 3, 2), Settings(C=C, l1_ratio=l1_ratio)) as (problem, _):
        return problem


def state(C, weights, multipliers=None, **memory):
    point = Point(np.array(weights, float)[:, None], np.zeros(1))
    return State(C, point, None, multipliers and np.array(multipliers)[:, None], **memory)


@pytest.mark.parametrize(("l1_ratio", "expected"), [(0, [2.5, -1, -0.5]), (1, [2.5, 0, 0])])
def test_weights_are_extrapolated_in_log_C_but_not_past_a_kink(l1_ratio, expected):
    moved = state(100, [2, 1, 0]).moved(problem_at(1000, l1_ratio), earlier=state(1, [1, 5, 1]))
    assert moved.C == 1000
    np.testing.assert_allclose(moved.point.W[:, 0], expected)


def test_multipliers_keep_the_weights_that_they_stand_for_and_stay_feasible():
    last = state(2, [1], [0.8, 0.1, 1.0])
    np.testing.assert_allclose(last.moved(problem_at(4)).multipliers[:, 0], [0.4, 0.05, 0.5])
    np.testing.assert_allclose(last.moved(problem_at(1)).multipliers, last.multipliers)
    extrapolated = last.moved(problem_at(4), earlier=state(1, [1], [1.0, 1.0, 0.0]))
    np.testing.assert_allclose(extrapolated.multipliers[:, 0], [0.55, 0, 1])


def test_a_preconditioner_is_dropped_over_a_long_move():
    last = state(1, [1], preconditioner="kept")
    assert [last.moved(problem_at(C)).preconditioner for C in (3, 100)] == ["kept", None]


def test_a_path_that_turns_back_starts_from_its_lowest_fit():
    path = Path()
    assert path.start_for(problem_at(1)) is None
    for C, weight in [(1, 1), (10, 2), (100, 3)]:
        path.add(state(C, [weight]))
    assert [path.start_for(problem_at(C)).point.W.item() for C in (1000, 0.1)] == pytest.approx([4, 1])


def test_the_mean_of_folds_ignores_the_multipliers_of_held_out_rows():
    folds = [state(1, [1], [0.2, 0.9]), state(1, [3], [0.9, 0.4])]
    mean = mean_state(folds, [np.array([1, 0]), np.array([0, 1])])
    assert mean.point.W.item() == 2
    np.testing.assert_allclose(mean.multipliers[:, 0], [0.1, 0.2])
