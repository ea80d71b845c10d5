import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import suffice
from suffice.app import wording

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.standard_normal((400, 8)), columns=list("abcdefgh"))
NOISE = RNG.standard_normal(400)


def analysed(y, method="sir", **options):
    return suffice.analyze(X.assign(y=y), "y", method=method, **options)


@pytest.fixture(scope="module")
def findings():
    """Of a fit with five components, which is then taken to have chosen them."""
    table = X.assign(y=X["a"] + NOISE)[:60]
    found = suffice.analyze(table, "y", method="sir", n_components=5).findings
    found.reduction.set_params(n_components="auto")
    return found


def with_profile(findings, scores, roles=("mean",) * 5):
    table = {"score": [0, *scores], "std_error": 0.01, "role": ["", *roles]}
    return replace(findings, profile=pd.DataFrame(table))


@pytest.mark.parametrize(
    ("scores", "roles", "expected"),
    [
        (
            [0.9991, 0.9992, 0.9993, 0.9994, 0.9995],
            ["both"] * 5,
            "One combination of the eight predictors explains 99.9% of y; four more add a little.",
        ),
        (
            [0.5, 0.8, 0.8, 0.8, 0.8],
            ["mean", "mean", "none", "spread", "none"],
            "Two combinations of the eight predictors explain 80% of y; "
            "one more moves its spread; two more add next to nothing.",
        ),
        (
            [0.1, 0.3, 0.5, 0.7, 0.9],
            ["mean"] * 5,
            "No small reduction was found: "
            "it takes five combinations of the eight predictors to explain 90% of y.",
        ),
        (
            [0.01] * 5,
            ["none"] * 5,
            "y depends on five combinations of the eight predictors, but too weakly to predict it.",
        ),
    ],
)
def test_the_headline_follows_the_profile(findings, scores, roles, expected):
    assert wording.headline(with_profile(findings, scores, roles)) == expected


def test_components_that_only_the_predictor_adds_are_called_so():
    first = analysed(X["a"] + NOISE, n_components=1).findings
    for scores, added in (([0.5] * 5, False), ([0.3, 0.5, 0.5, 0.5, 0.5], True)):
        said = " ".join(wording.details(with_profile(first, scores)))
        assert ("The evidence supports one component" in said) == added


def test_no_dependence_is_doubted_where_held_out_rows_are_predicted(findings):
    for score, doubted in ((0.01, False), (0.5, True)):
        nothing = replace(with_profile(findings, [score] * 5), found_dependence=False)
        assert ("probably missed" in " ".join(wording.cautions(nothing))) == doubted


def test_a_rough_score_is_given_as_a_range(findings):
    precise = with_profile(findings, [0.6] * 5)
    rough = replace(precise, profile=precise.profile.assign(std_error=0.1))
    assert "anywhere from 40% to 80%" in wording.cautions(rough)[-1]
    assert "anywhere" not in " ".join(wording.cautions(precise))


def test_an_effect_is_told_in_the_units_of_y():
    sentence = analysed(5000 + 1000 * X["a"] + 50 * NOISE).details()[0]
    ends = re.search(r"mean y rises from ([\d,]+) to ([\d,]+)\.", sentence).groups()
    expected = 5000 + 1000 * X["a"].quantile([0.01, 0.99])
    np.testing.assert_allclose([float(end.replace(",", "")) for end in ends], expected, atol=100)


def test_a_u_shape_is_told_as_one():
    assert re.search("falls from .*, then rises", analysed(X["a"] ** 2, "dr").details()[0])


def test_a_component_of_the_spread_alone_is_called_so(tmp_path):
    analysis = analysed(np.exp(0.7 * X["a"]) * NOISE, "dr")
    assert analysis.summary().title.startswith("The spread of y depends on one combination")
    assert "standard deviation of y" in analysis.details()[0]
    analysis.report(tmp_path / "page.html")
    assert "How far y typically falls from its mean" in (tmp_path / "page.html").read_text("utf-8")


def test_a_spread_that_hardly_moves_is_given_no_figures(findings, monkeypatch):
    of_spread = with_profile(findings, [0.5] * 5, ["spread"] * 5)
    for end, words in ((1.01, "but hardly with the others fixed."), (2, "from 1.0 to 2.0.")):
        effect = SimpleNamespace(spread=np.linspace(1, end, 9))
        monkeypatch.setattr(wording.components, "partial_effect", lambda *_, e=effect: (None, e))
        assert wording.component(of_spread, 2).endswith(words)


def test_a_rare_class_is_named_at_its_end_of_the_score():
    analysis = analysed(np.where(X["a"] + NOISE / 3 > 1.7, "ill", "well"))
    high, low = ("ill", "well") if analysis.reduction.components_[0, 0] > 0 else ("well", "ill")
    assert f"A high score points to y={high}, and a low one to y={low}." in analysis.details()[0]


def test_a_caution_is_printed_under_the_finding():
    table = X.assign(y=X["a"] + NOISE, b=X["b"].mask(X.index == 7, 1000))
    with pytest.warns(suffice.SufficeWarning, match="outlier"):
        analysis = suffice.analyze(table, "y", method="sir")
    assert repr(analysis).splitlines()[2].startswith("Caution: X has an outlier")
