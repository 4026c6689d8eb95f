"""The page in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from pages import MARKUP, one_mistake, page_of

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")

# The report allows no script, so another page holds it in frames and measures it.
PROBE = """<iframe src="report.html" width="1200" height="800"></iframe>
<iframe src="report.html" width="360" height="800"></iframe><script>
const framed = [...document.querySelectorAll("iframe")];
onload = () => document.body.textContent = JSON.stringify(framed.map(frame => {
  const page = frame.contentDocument, all = s => [...page.querySelectorAll(s)];
  all("details").forEach(each => each.open = true);
  const outside = (part, whole) => part.left < whole.left - 1 || part.right > whole.right + 1;
  const names = all("svg.matrix text[text-anchor=end]"), top = name => name.getBoundingClientRect().top;
  const fontSize = parseFloat(frame.contentWindow.getComputedStyle(names[0]).fontSize);
  return {
    names: names.length,
    fontPixels: names[0].closest("svg").getScreenCTM().a * fontSize,
    linePixels: top(names[1]) - top(names[0]),
    title: page.title,
    injected: all("b, i, u, script").length,
    links: all("[src], [href]").length,
    weakest: page.querySelector("#classes td").textContent,
    tilesInView: page.querySelector(".tiles").getBoundingClientRect().bottom < 800,
    cutOff: all("svg text").filter(each =>
      outside(each.getBoundingClientRect(), each.closest("svg").getBoundingClientRect())).length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    curves: all("#making .curve").map(curve => curve.getTotalLength() > 100),
  };
}));
</script>"""


@pytest.mark.skipif(CHROMIUM is None, reason="no Chromium on PATH")
def test_on_a_laptop_and_a_phone(tmp_path):
    page_of(tmp_path, *one_mistake(77))
    (tmp_path / "probe.html").write_text(PROBE)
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
    for screen in seen:
        assert screen.pop("names") == 77
        assert 9 <= screen.pop("fontPixels") <= screen.pop("linePixels")
    wanted = {"title": "Classifying rows", "injected": 0, "links": 0, "weakest": MARKUP, "tilesInView": True}
    assert seen == [wanted | {"cutOff": 0, "overflow": 0, "curves": [True, True]}] * 2
