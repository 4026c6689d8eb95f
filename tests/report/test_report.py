"""The report's content, and the page in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from models import identity_model

from hingeline.fitted import Progress, TuningCurve
from hingeline.recipes.base import Examples
from hingeline.recipes.matrix import MatrixRecipe
from hingeline.report import write_report
from hingeline.report.charts import gap_chart, tuning_chart
from hingeline.report.content import MOST_CLASSES

MARKUP = "<b>x</b>"
SCRIPT = '"></svg><script>document.title="ran"</script>'
CURVE = TuningCurve(np.array([0.1, 1, 10]), np.array([[0.5, 0.7], [0.8, 1], [0.7, np.nan]]), "accuracy")
HISTORY = [Progress(0, 0.0, 9, 1), Progress(1, 0.1, 3, 1e-4), Progress(2, 0.4, 2.5, 1e-8)]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


def report(folder, n_classes=3, on_training_data=False, **changes):
    """Every class has three rows. The first row looks like the second class, and all the others are right."""
    classes = [MARKUP, SCRIPT, *(f"class number {index}" for index in range(2, n_classes))]
    recipe = MatrixRecipe(n_classes, [f"<i>{index}</i>" for index in range(n_classes)])
    model = identity_model(classes, recipe, **{"curve": CURVE, "history": HISTORY, **changes})
    X = np.eye(n_classes).repeat(3, axis=0)
    X[0] = X[3]
    ids = [f"<u>{row}</u>" for row in range(len(X))]
    examples = Examples(X, np.repeat(classes, 3), echo={SCRIPT: ids}, notes=[MARKUP])
    write_report(folder / "report.html", model, examples, on_training_data=on_training_data)
    return (folder / "report.html").read_text(encoding="utf-8")


def section(page, name):
    markup = re.search(f'<section id="{name}">(.*?)</section>', page, re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


@pytest.mark.parametrize(
    ("n_classes", "accuracy", "baseline"), [(2, "83.3%", "50.0%"), (3, "88.9%", "33.3%")]
)
def test_the_page_gives_the_right_figures(n_classes, accuracy, baseline, tmp_path):
    page = report(tmp_path, n_classes)
    assert f"{accuracy} accuracy {accuracy} balanced accuracy {baseline} majority" in section(page, "scores")
    assert f"{MARKUP} → {SCRIPT}: 1 row, 33.3%" in section(page, "confusion")
    assert f"recall {MARKUP} 3 100.0% 66.7%" in section(page, "classes")
    assert re.search(
        f"value\\) 1 <u>0</u> {MARKUP} {re.escape(SCRIPT)} 1.\\d+ <i>1</i>", section(page, "costliest")
    )
    assert f"{MARKUP} <i>0</i> 1" in section(page, "features")


def test_weaker_evidence_is_called_so(tmp_path):
    assert "learnt from these rows" not in report(tmp_path)
    assert "90.0% held-out accuracy in tuning 88.9% training accuracy" in section(
        report(tmp_path, on_training_data=True), "scores"
    )
    page = report(tmp_path, on_training_data=True, gap=0.5, curve=None, history=[])
    assert "learnt from these rows" in page and "not certified" in page and "not tuned" in page


def test_data_of_unknown_classes_only(tmp_path):
    examples = Examples(np.eye(3), np.array(["new", "new", None], dtype=object))
    write_report(tmp_path / "report.html", identity_model(), examples, on_training_data=False)
    scores = section((tmp_path / "report.html").read_text(encoding="utf-8"), "scores")
    assert "0.0% accuracy" in scores and "new (2 rows)" in scores and "unlabelled: 1 row" in scores


def test_a_thousand_classes_make_a_small_page(tmp_path):
    page = report(tmp_path, 1000)
    assert f"The {MOST_CLASSES} classes with the most errors" in page
    assert len(page) < 400_000


def test_marks_lie_where_the_axes_say():
    fitted = identity_model(curve=CURVE, history=HISTORY).fitted
    tuning, gap = tuning_chart(fitted), gap_chart(fitted)
    assert tuning.points[1][:2] == (tuning.rule[0], {text: at for at, text in tuning.y.ticks}["0.9"])
    assert [(x, f"{C:g}") for (x, _, _), C in zip(tuning.points, CURVE.Cs, strict=True)] == tuning.x.ticks
    assert gap.points[1][:2] == ({text: at for at, text in gap.x.ticks}["0.1"], gap.rule[1])
    loaded = replace(fitted, history=[Progress(3, np.nan, 1, 0.0)])
    assert gap_chart(loaded).x.title == "iteration"
    assert np.isfinite(gap_chart(loaded).points[0][:2]).all()


# The report allows no script, so another page holds it in a frame and measures it.
PROBE = """<iframe src="report.html" width="%d" height="900"></iframe><script>
onload = () => {
  const page = document.querySelector("iframe").contentDocument, all = s => [...page.querySelectorAll(s)];
  const names = all(".matrix .name").filter((_, index) => index %% 2 == 0);
  const boxes = names.map(name => name.getBoundingClientRect());
  const matrix = page.querySelector(".matrix"), frame = matrix.getBoundingClientRect();
  document.body.textContent = JSON.stringify({
    title: page.title,
    injected: all("b, i, u, script").length,
    links: all("[src], [href]").length,
    names: names.map(name => name.textContent),
    fontPixels: matrix.getScreenCTM().a * matrix.getAttribute("font-size"),
    linePixels: boxes[1].top - boxes[0].top,
    cutOff: boxes.filter(box => box.left < frame.left).length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    curves: all(".curve").map(curve => curve.getTotalLength() > 100),
  });
};
</script>"""


@pytest.mark.skipif(CHROMIUM is None, reason="no Chromium on PATH")
@pytest.mark.parametrize(("n_classes", "width"), [(101, 1400), (3, 400)])
def test_in_a_browser(n_classes, width, tmp_path):
    report(tmp_path, n_classes)
    (tmp_path / "probe.html").write_text(PROBE % width)
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
        "--dump-dom",
    ]
    flags += [
        "--disable-background-networking",
        "--disable-component-update",
        "--allow-file-access-from-files",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = [
        CHROMIUM,
        *flags,
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "probe.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))
    assert (seen["title"], seen["injected"], seen["links"]) == ("Hingeline report", 0, 0)
    assert (seen["names"][0], len(seen["names"])) == (MARKUP, n_classes)
    assert 9 <= seen["fontPixels"] <= seen["linePixels"]
    assert (seen["cutOff"], seen["overflow"], seen["curves"]) == (0, 0, [True, True])
