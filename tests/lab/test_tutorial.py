"""The tutorial's code runs, and prints what the page says. To redraw its pictures, run this file."""

import contextlib
import doctest
import io
import re
import warnings
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parents[2] / "docs"
BLOCK = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.S)
ABOUT, POINTS = re.compile(r"about (\d+)%"), 6


def run_page(name):
    """Each block's code, what the page says it prints, and what it printed."""
    matplotlib.use("agg")
    variables = {}
    for code, shown in BLOCK.findall((DOCS / name).read_text(encoding="utf-8")):
        with contextlib.redirect_stdout(io.StringIO()) as out, warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            exec(code, variables)
        yield code, shown, out.getvalue() + "".join(f"{w.category.__name__}: {w.message}\n" for w in caught)
    plt.close("all")


def matches(shown, printed):
    """A figure after "about" comes from k-means or a network, whose rounding differs between machines."""
    rough = zip(ABOUT.findall(shown), ABOUT.findall(printed), strict=False)
    close = all(abs(int(ours) - int(theirs)) <= POINTS for ours, theirs in rough)
    shown, printed = ABOUT.sub("about", shown), ABOUT.sub("about", printed)
    return close and doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)


def test_the_tutorial_prints_and_draws_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for code, shown, printed in run_page("tutorial.md"):
        assert matches(shown, printed), f"{code}\nprinted\n{printed}"
    linked = set(re.findall(r"\(images/(.*?)\)", (DOCS / "tutorial.md").read_text(encoding="utf-8")))
    assert linked - {"playground.png"} == {path.name for path in tmp_path.iterdir()}
    assert linked and all((DOCS / "images" / name).exists() for name in linked)


if __name__ == "__main__":
    from PIL import Image

    from hingeline import lab

    matplotlib.rcParams["savefig.dpi"] = 90
    with contextlib.chdir(DOCS / "images"):
        for code, shown, printed in run_page("tutorial.md"):
            if not matches(shown, printed):
                print(f"{code}\nnow prints\n{printed}")
        playground = lab.Playground()
        playground.controls["points"].set_active(1)
        for _ in range(4):
            playground.board.take_step()
        playground.figure.savefig("playground.png")
        for path in [*Path().glob("lab-*.png"), "playground.png"]:
            Image.open(path).convert("RGB").quantize(255, Image.Quantize.FASTOCTREE).save(path, optimize=True)
