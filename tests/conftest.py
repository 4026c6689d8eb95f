import os

import pytest

from hingeline.objective import problem

os.environ["HINGELINE_CACHE_MB"] = "0"  # no test reads or writes the user's feature cache


@pytest.fixture
def as_if_large(monkeypatch):
    """Sends a problem that the oracle can solve down the paths of a large one: float32, sparse, threads."""
    monkeypatch.setattr(problem, "_SMALL_PASS", 0)
    monkeypatch.setattr("hingeline.data.rows._WORK_FOR_A_THREAD", 1)
