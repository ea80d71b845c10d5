import base64
import html
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import suffice

pytestmark = pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")

MARKUP, FORMULA = "<img src=x onerror=document.title=1>", r"$\oops$ {{7*7}} &amp;"
PROBE = """<script>addEventListener("load", () => {
  document.documentElement.textContent = JSON.stringify({
    requests: performance.getEntriesByType("resource").map(entry => entry.name),
    drawn: [...document.images].map(image => image.naturalWidth > 0),
    overflows: document.documentElement.scrollWidth > innerWidth,
    text: document.body.innerText,
  })})</script>"""
FINDINGS = {
    "regression": r"One combination of the three predictors explains 9\d% of <b>y</b>\.",
    "classification": r"Two combinations of the three predictors classify <b>y</b> with 9\d% acc",
    "noise": r"No dependence of <b>y</b> on the three predictors was found\.",
}


@pytest.fixture(scope="module", params=list(FINDINGS))
def report(request, tmp_path_factory):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.standard_normal((200, 3)), columns=[MARKUP, FORMULA, "温度"])
    a, b, noise = table[MARKUP], table[FORMULA], rng.standard_normal(200)
    table["<b>y</b>"] = {
        "regression": a + b + 0.3 * noise,
        "classification": np.where(a > 0.4, "_$x$", np.where(b > 0, "</svg>", "None")),
        "noise": noise,
    }[request.param]
    path = tmp_path_factory.mktemp("report") / "page.html"
    suffice.analyze(table, "<b>y</b>", method="sir").report(path)
    return request.param, path


def test_the_page_opens_with_the_finding_and_refers_to_nothing_outside(report):
    kind, path = report
    page = path.read_text(encoding="utf-8")
    assert re.match(FINDINGS[kind], html.unescape(re.search("<h1>(.*)</h1>", page)[1]))
    assert all(to.startswith(("data:", "#")) for to in re.findall(r'(?:src|href)="([^"]*)', page))
    sections = re.findall("<h2.*>(.*)</h2>", page)
    assert (
        ("Component 1" in sections) == ("What each variable adds" in sections) == (kind != "noise")
    )
    assert ("DirectionalRegression" in page) == (kind == "noise")  # the warning's remedy


def test_names_stay_text_in_the_plots(report):
    kind, path = report
    pictures = re.findall(r'svg\+xml;base64,([^"]*)', path.read_text(encoding="utf-8"))
    texts = {
        text.strip()
        for picture in pictures
        for text in ElementTree.fromstring(base64.b64decode(picture)).itertext()
    }
    assert "<b>y</b>" in texts
    assert kind == "noise" or {MARKUP, FORMULA, "温度"} <= texts
    assert kind != "classification" or {"_$x$", "</svg>"} <= texts


def test_a_browser_draws_it_with_no_request(report, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        pytest.skip("Chromium is not installed")
    kind, path = report
    # Without the page's own policy, a request or a script that slipped in would show.
    page = re.sub("<meta http-equiv.*", "", path.read_text(encoding="utf-8"))
    (tmp_path / "probed.html").write_text(page + PROBE, encoding="utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--window-size=600,900", "--dump-dom"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    address = (tmp_path / "probed.html").as_uri()
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", address]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout
    seen = json.loads(html.unescape(re.search(r"\{.*\}", dom, re.DOTALL)[0]))
    assert seen["requests"] == []
    assert seen["drawn"] == [True] * page.count("<figure>")
    assert not seen["overflows"]
    assert re.search(FINDINGS[kind], seen["text"])
    assert all(text in seen["text"] for text in (MARKUP, FORMULA))


def test_a_total_and_its_parts_are_named_as_adding_nothing(tmp_path):
    a, b, c, noise = np.random.default_rng(0).standard_normal((4, 80))
    table = pd.DataFrame({"a": a, "b": b, "total": a + b, "c": c, "y": a + b + c + noise / 5})
    suffice.analyze(table, "y", method="sir", n_components=1).report(tmp_path / "page.html")
    assert "however much they matter: a, b, total." in (tmp_path / "page.html").read_text("utf-8")


def test_a_better_rival_is_named_above_the_finding(tmp_path):
    X = np.random.default_rng(0).standard_normal((500, 3))
    table = pd.DataFrame(X, columns=list("abc")).assign(y=X[:, 0] + 2 * np.abs(X[:, 1]))
    suffice.analyze(table, "y", method="sir", n_components=1).report(tmp_path / "page.html")
    header = (tmp_path / "page.html").read_text("utf-8").split('<ul class="finding">')[0]
    assert "Gradient boosting predicts clearly better" in header


def test_wavelengths_are_drawn_as_a_curve(tmp_path):
    X, y = suffice.datasets.make_model("I", 100, 21, random_state=0)
    table = pd.DataFrame(X, columns=range(900, 942, 2)).assign(y=y)
    suffice.analyze(table, "y", method="sir", n_components=1).report(tmp_path / "page.html")
    assert "taken for a curve" in (tmp_path / "page.html").read_text("utf-8")
