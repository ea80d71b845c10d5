"""The examples in the manual run. Fragments, which need the reader's own files, import nothing."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [
        ROOT / "README.md",
        *sorted(ROOT.glob("docs/*.md")),
        *sorted(ROOT.glob("docs/guides/*.md")),
    ]
    if "import suffice" in page.read_text("utf-8")
]


def repeated_measures(reduction, tests, naive, **_):
    assert reduction.dimension_ == 1
    assert list(tests.index[tests["p_value"] < 0.05]) == ["dose"]
    assert list(naive.index[naive["p_value"] < 0.05]) == ["height", "weight", "dose"]


def survey(population, sample, **_):
    assert population.components_[0, 1] > 4 * population.components_[0, 0]
    assert sample.components_[0, 1] == pytest.approx(sample.components_[0, 0], rel=0.3)


def survival(analysis, predictions, **_):
    assert (analysis.reduction.components_[0, :2] < 0).all()
    assert analysis.variable_tests.loc["distance", "p_value"] > 0.05
    assert predictions["survival_5"][0] > predictions["survival_5"][1]


def simulator(emulator, profile, **_):
    weights = emulator.reduction_.components_[0] * emulator.reduction_.scale_
    assert profile["score"][1] > 0.95
    assert abs(weights).argmax() == 0
    assert weights[3] == pytest.approx(-weights[4], rel=0.3)


def spectra(reduction, nm, scores, **_):
    curve = reduction.coefficient_curves_[0]
    assert reduction.n_basis_ == 3
    assert nm[curve.argmax()] == pytest.approx(930, abs=10)
    assert curve[nm.searchsorted(980)] < 0
    assert scores["score"]["functional"] == pytest.approx(scores["score"]["PLS"], abs=0.01)


def genes(sparse, model, **_):
    assert sparse.selected_ == ["gene0", "gene1", "gene2"]
    assert 0.8 < model.held_out_score_ < 0.95  # the best possible is 0.90


# What each guide tells its reader to see.
READINGS = {
    "repeated-measures": repeated_measures,
    "survey": survey,
    "survival": survival,
    "simulator": simulator,
    "spectra": spectra,
    "genes": genes,
}


@pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_examples_run_and_show_something(page, tmp_path, monkeypatch, capsys):
    plt.switch_backend("agg")
    plt.close("all")
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in BLOCK.findall(page.read_text("utf-8")):
        exec(compile(block, page.name, "exec"), names)
    assert capsys.readouterr().out or plt.get_fignums()
    if page.parent.name == "guides":
        READINGS[page.stem](**names)
