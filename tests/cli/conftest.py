import csv
import io
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from hingeline.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture
def cli(capsys):
    def run(line, *more):
        try:
            status = main([*line.split(), *more])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(autouse=True)
def blobs(tmp_path, monkeypatch):
    """Works in an empty folder with data.svm: three well separated classes, labelled -1, 0 and 1."""
    monkeypatch.chdir(tmp_path)
    y = np.arange(60) % 3 - 1
    X = 4 * np.eye(3)[y + 1] + np.random.default_rng(0).uniform(size=(60, 3))
    lines = [f"{label} 1:{a} 2:{b} 3:{c}\n" for label, (a, b, c) in zip(y, X, strict=True)]
    Path("data.svm").write_text("".join(lines))
    return X, y
