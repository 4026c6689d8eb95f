"""The benchmarks reach into the solvers by name, so a renaming must not leave them behind."""

from importlib import import_module
from pathlib import Path

import pytest
from oracle import blobs

from hingeline import LinearClassifier


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return lambda name: import_module(f"benchmarks.{name}")


def test_every_mechanism_can_be_watched_and_switched_off(benchmarks):
    mechanisms, (X, y) = benchmarks("mechanisms"), blobs(20, 90, 2)
    for name in mechanisms.MECHANISMS:
        with mechanisms.switched_off(name), mechanisms.watched(mechanisms.MECHANISMS) as used:
            assert LinearClassifier().fit(X, y).gap_ < 1e-9
        assert ("span" in used) == (name != "span")


def test_a_third_of_the_suite_is_set_aside_on_other_data(benchmarks):
    suite = benchmarks("suite")
    assert 2 * len(suite.SET_ASIDE) >= len(suite.TUNING)
    assert not {task.data for task in suite.TUNING} & {task.data for task in suite.SET_ASIDE}
