"""The examples of docs/deploying.md, run in order."""

import io
import json
import re
import shlex
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from serving_sample import customers, labelled

from hingeline.cli import main

PAGE = Path(__file__).parents[1] / "docs/deploying.md"


def posted(app, body):
    statuses, request = [], {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
    answer = b"".join(app(request, lambda status, _: statuses.append(status)))
    return statuses[0][:3], json.loads(answer)


def test_the_examples_agree_with_each_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = labelled(customers(), ["no", "yes"]).rename(columns={"label": "churned"})
    frame = frame[["age", "plan", "since", "churned"]].rename_axis("customer_id").reset_index()
    frame.to_csv("customers.csv", index=False)
    with closing(sqlite3.connect("shop.db")) as database:
        frame.to_sql("customers", database, index=False)
    names = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            assert main(shlex.split(code)[1:]) == 0

    status, chances = posted(names["app"], b'{"age": 41, "plan": "basic", "since": "2023-05-06"}')
    assert status == "200"
    np.testing.assert_allclose(names["probabilities"][0], [chances["no"], chances["yes"]], atol=1e-9)
    for body, cause in ((b'{"age": 41, "plna": "basic"}', "'plna' misspelt"), (b'"customers.csv"', "object")):
        status, answer = posted(names["app"], body)
        assert status == "400"
        assert cause in answer["error"]
    written = pd.read_csv("predictions.csv")[["customer_id", "prediction", "p(yes)"]]
    pd.testing.assert_frame_equal(pd.DataFrame(names["rows"], columns=written.columns), written, atol=1e-5)
    assert names["card"].predict({"age": 41, "has_contract": 0}).tolist() == ["leave"]
