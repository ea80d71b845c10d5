import io
import json
import re
import subprocess
import sys
import zipfile
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import suffice
from suffice import InputError, load, save
from suffice.io.models import archive as models
from suffice.io.models.codec import decode, encode
from suffice.io.models.document import describe
from suffice.io.models.layout import PARTS, RESULTS
from suffice.numerics.families.custom import CUSTOM
from tests.io.kept_models import COMMANDS, FOLDER, KINDS, Geometric, fitted, outputs, rows_for

REOPEN = """
import json, sys, suffice
from tests.io.kept_models import outputs
models = {kind: suffice.load(f"{sys.argv[1]}/{kind}") for kind in sys.argv[2:]}
print(json.dumps({k: [outputs(m, k), repr(m.summary())] for k, m in models.items()}))
"""


def assert_same_outputs(found, expected, tolerance):
    assert expected
    for method, values in expected.items():
        if np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(found[method], values, tolerance, tolerance)
        else:
            assert found[method] == values


def test_every_estimator_gives_the_same_results_in_a_new_process(tmp_path):
    originals = {kind: fitted(kind) for kind in KINDS if kind not in COMMANDS and "-" not in kind}
    for kind, model in originals.items():
        save(model, tmp_path / kind)
    command = [sys.executable, "-c", REOPEN, str(tmp_path), *originals]
    reopened = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
    for kind, model in originals.items():
        assert_same_outputs(reopened[kind][0], outputs(model, kind), 1e-12)
        assert reopened[kind][1] == repr(model.summary())


@pytest.mark.parametrize("name", PARTS)
def test_the_format_names_every_field(name):
    # Only thin sums have marks, and a predictor's columns stand beside it as any estimator's do.
    # A loaded stream no longer counts runs, and warns of that when it is continued.
    unsaved = {"third-moments": {"marks"}, "sums": {"run"}, "predictor": {"schema"}}.get(
        name.removeprefix("survival-"), set()
    )
    declared = {field.name for field in fields(PARTS[name].load())}
    assert set(PARTS[name].fields.values()) == declared - unsaved


def test_the_format_is_the_documented_one():
    page = (Path(__file__).parents[2] / "docs/saving.md").read_text("utf-8")
    parts = page[page.index("### The model") :]
    documented = {
        name: set(re.findall("`(.+?)`", names))
        for types, names in re.findall(r"^\| (`.+?) \|(.*?)\|", parts, re.MULTILINE)
        for name in re.findall("`(.+?)`", types)
    }
    assert documented.pop("estimator") == set(describe(fitted("sir")).fields)
    assert documented.pop("custom") == set(describe(Geometric()).fields)
    assert documented == {name: set(layout.fields) for name, layout in PARTS.items()}
    results = parts.split("The names are:")[1].split("###")[0]
    assert set(re.findall("`(.+?)`", results)) == set(RESULTS)


def test_a_file_says_whether_it_holds_rows():
    assert suffice.data_held(fitted("save")) == []
    for kind in ("ksir", "classifier", "regressor-kernel"):
        assert "training rows" in " ".join(suffice.data_held(fitted(kind)))


def test_a_fitted_estimator_as_a_parameter_is_saved_without_its_fit(tmp_path):
    X, y = rows_for("sir")
    model = suffice.FunctionalReduction(suffice.SlicedInverseRegression(1).fit(X + 7, y), n_basis=2)
    save(model.fit(X, y), tmp_path / "model")
    inner = load(tmp_path / "model").estimator
    assert inner.n_components == 1
    assert not hasattr(inner, "mean_")


def test_batches_that_are_single_rows_are_not_saved(tmp_path):
    model = suffice.SlicedInverseRegression().partial_fit([[1.0, 2.0]], ["a"])
    with pytest.raises(InputError, match="cannot be saved yet"):
        save(model, tmp_path / "model")


def test_a_family_that_is_not_defined_is_named(monkeypatch):
    monkeypatch.delitem(CUSTOM, "kept-geometric")
    with pytest.raises(InputError, match=r"'kept-geometric'.*Import"):
        load(FOLDER / "version-1/expfam-own.suffice")


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.update(key="novel"),
        lambda model: model["parameters"]["named"].update(novel=1),
        lambda model: model["model"]["projection"].update(type="novel"),
        lambda model: model["model"]["projection"].update(novel=1),
        lambda model: model["model"].update(outliers={"novel": 1}),
    ],
    ids=["estimator", "parameter", "type", "field", "tag"],
)
def test_what_a_later_release_added_is_refused_by_name(saved, change, monkeypatch):
    monkeypatch.setattr(models, "_digest", lambda *_: "")
    rewrite(saved, lambda header, _: (change(header["model"]), header.update(sha256="")))
    with pytest.raises(InputError, match="'novel', which needs a newer release"):
        load(saved)


@pytest.fixture
def saved(tmp_path):
    save(fitted("sir"), tmp_path / "model.suffice")
    return tmp_path / "model.suffice"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members["header.json"])
    change(header, members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (members | {"header.json": json.dumps(header)}).items():
            archive.writestr(name, content)


def test_the_file_is_a_plain_npz_and_repeats_exactly(saved, tmp_path):
    with np.load(saved, allow_pickle=False) as archive:
        assert json.loads(archive["header.json"])["model"]["key"] == "sir"
        assert any(np.array_equal(archive[name], load(saved).components_) for name in archive)
    save(fitted("sir"), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == saved.read_bytes()


def test_damage_is_refused_or_harmless(saved):
    whole, expected = saved.read_bytes(), outputs(load(saved), "sir")
    refused = 0
    for at in np.random.default_rng(0).integers(len(whole), size=40):
        saved.write_bytes(whole[:at])
        with pytest.raises(InputError, match="damaged"):
            load(saved)
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :])
        try:
            assert outputs(load(saved), "sir") == expected
        except InputError:
            refused += 1
    assert refused > 20


def test_an_edited_header_is_refused(saved):
    rewrite(saved, lambda header, _: header["model"]["model"].pop("dimension"))
    with pytest.raises(InputError, match="checksum"):
        load(saved)


def test_a_newer_file_is_refused(saved):
    rewrite(saved, lambda header, _: header.update(version=models.VERSION + 1))
    with pytest.raises(InputError, match=r"newer.*Upgrade"):
        load(saved)


def test_an_oversized_file_is_refused_before_it_is_unpacked(saved, monkeypatch):
    rewrite(saved, lambda _, members: members.update({"big.npy": bytes(3 << 20)}))
    monkeypatch.setattr(models, "MAX_BYTES", 2 << 20)
    assert saved.stat().st_size < 100_000
    with pytest.raises(InputError, match="too large"):
        load(saved)


def test_pickled_arrays_are_not_unpickled(saved, tmp_path):
    class Marker:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    pickled = io.BytesIO()
    np.save(pickled, np.array([Marker()]))
    rewrite(saved, lambda _, members: members.update({"0.npy": pickled.getvalue()}))
    with pytest.raises(InputError, match="damaged"):
        load(saved)
    assert not (tmp_path / "ran").exists()


def test_what_cannot_be_saved_leaves_the_old_file(saved):
    before = saved.read_bytes()
    with pytest.raises(NotFittedError):
        save(suffice.SlicedInverseRegression(), saved)
    with pytest.raises(InputError, match=r"SlicedInverseRegression.*cuts.*function"):
        save(fitted("sir").set_params(cuts=lambda: 0), saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_output_settings_and_generators_survive(tmp_path):
    X, y = rows_for("sir")
    model = suffice.SlicedInverseRegression(1, random_state=np.random.default_rng(3))
    save(model.set_output(transform="pandas").fit(X, y), tmp_path / "model")
    again = load(tmp_path / "model")
    pd.testing.assert_frame_equal(again.transform(X), model.transform(X))
    assert again.random_state.random() == model.random_state.random()


def test_values_come_back_as_they_were():
    index = pd.MultiIndex.from_tuples([(1, "a"), (2, "b")], names=["k", None])
    frame = pd.DataFrame({"x": [0.5, np.nan], "t": ["=", "é"], "c": pd.Categorical([3, 1])}, index)
    plain = {(1, "a"): [None, True, -np.inf, "nan"], 2: ({3}, range(4), slice(1, None))}
    view = np.arange(12.0).reshape(3, 4).T[::-1]
    arrays = {}
    node = json.loads(json.dumps(encode([frame, plain, view], arrays, ""), allow_nan=False))
    decoded = decode(node, arrays)
    pd.testing.assert_frame_equal(decoded[0], frame)
    assert decoded[1] == plain
    np.testing.assert_array_equal(decoded[2], view)
