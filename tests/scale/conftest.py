import tempfile

import pytest


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    """Stop at `tol`, in float32, as a large fit does."""
    monkeypatch.setattr("hingeline.problem._SMALL_PASS", 0)


@pytest.fixture
def no_memory(monkeypatch, tmp_path):
    """Nothing fits in memory, blocks are tiny, and scratch files go in the folder that this gives."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("HINGELINE_MEMORY_MB", "0")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr("hingeline.placement._BLOCK_VALUES", 300)
    monkeypatch.setattr("hingeline.data.shards.BATCH_VALUES", 400)
    return scratch
