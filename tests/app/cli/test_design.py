"""The columns that describe a study, from a file to the fit."""

import json

import numpy as np
import pandas as pd
import pytest

import suffice
from suffice.workflow.data import open_data

FIT = "fit data.csv --response y --method sir --json"


@pytest.fixture
def visits():
    """Noise with subject effects, shuffled so that only the labels show them."""
    rng = np.random.default_rng(0)
    subject = rng.permutation(600) // 15
    cells = rng.standard_normal((40, 7))[subject] + 0.2 * rng.standard_normal((600, 7))
    return pd.DataFrame(cells, columns=[*"abcdef", "y"]).assign(unit=subject)


@pytest.mark.parametrize(
    ("name", "prefix"),
    [("id", ""), ("Patient ID", "P"), ("school", "S"), ("customer_id", "")],
)
def test_a_column_of_subjects_becomes_the_cluster(run, visits, name, prefix):
    visits[name] = prefix + visits.pop("unit").astype(str)
    visits.to_csv("data.csv", index=False)
    with pytest.warns(suffice.SufficeWarning, match="No dependence"):
        analysis = suffice.analyze("data.csv", "y", method="sir")
    account = analysis.account
    assert (account.cluster, account.n_clusters, analysis.reduction.dimension_) == (name, 40, 0)
    assert account.predictors == list("abcdef")


def test_the_command_names_a_cluster_or_rules_one_out(run, visits):
    visits.to_csv("data.csv", index=False)
    result = json.loads(run(f"{FIT} --cluster unit").out)
    assert (result["cluster"], result["n_clusters"], result["dimension"]) == ("unit", 40, 0)
    assert result["predictors"] == list("abcdef")
    visits.rename(columns={"unit": "id"}).to_csv("data.csv", index=False)
    options = {"method": "sir", "cluster": "none", "predictors": list("abcdef")}
    assert suffice.analyze("data.csv", "y", **options).reduction.dimension_ > 0


def test_years_of_school_are_a_predictor(visits):
    account = opened(visits.assign(school=visits.pop("unit") % 20), "y").account
    assert (account.cluster, account.predictors[-1]) == (None, "school")


def test_compare_holds_out_whole_clusters(visits):
    X, y = visits[list("abcdef")], visits["y"]
    assert suffice.compare(X, y, [], clusters=visits["unit"])["score"].max() < 0.02
    assert suffice.compare(X, y, [], clusters=False)["score"].max() > 0.2


def test_counts_are_evidence_and_weights_are_not(run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((200, 4)), columns=[*"abc", "y"])
    table.assign(w=rng.integers(50, 100, 200)).to_csv("data.csv", index=False)
    assert json.loads(run(f"{FIT} --weights w").out)["dimension"] == 0
    assert json.loads(run(f"{FIT} --counts w").out)["dimension"] > 0


def opened(table, response, **options):
    with open_data(table, response, False, None, options) as data:
        return data


def test_a_few_numbered_subjects_are_not_a_measurement(visits):
    account = opened(visits.assign(Subject=300 + visits.pop("unit") % 18), "y").account
    assert (account.cluster, account.n_clusters) == ("Subject", 18)


def test_gaps_in_a_cluster_that_was_not_asked_for_lose_no_rows(visits):
    visits["specimen"] = visits.pop("unit").mask(visits.index < 100)
    account = opened(visits, "y").account
    assert (account.n_rows, account.n_clusters) == (600, 40 + 100)
    assert opened(visits, "y", cluster="specimen").account.n_rows == 500


@pytest.mark.filterwarnings("ignore::suffice.SufficeWarning")
def test_fractions_and_several_responses_may_be_declared_classes(visits):
    table = visits[list("abc")].assign(y=0.25 + 0.5 * (visits["d"] > 0), z=1 * (visits["e"] > 0))
    table = table[:60]
    options = {"method": "sir", "parameters": {"response": "classes"}, "cluster": "none"}
    assert list(suffice.analyze(table, "y", **options).model.classes_) == ["0.25", "0.75"]
    model = suffice.analyze(table, "y,z", **options).model
    assert model.predict(table[list("abc")]).shape == (60, 2)


@pytest.fixture
def trial():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": rng.normal(size=60), "arm": ["a", "b"] * 30})
    return table.assign(status=np.arange(60) % 3, time=rng.exponential(size=60))


def test_a_follow_up_time_beside_its_flag_stops_until_the_event_is_named(trial):
    with pytest.raises(ValueError, match="--event status=VALUE"):
        opened(trial, "time")
    with pytest.raises(ValueError, match="Say which"):
        opened(trial, "time", event="status")
    with pytest.raises(ValueError, match="no value '3'"):
        opened(trial, "time", event="status=3")
    data = opened(trial, "time", event="status=1,2")
    assert (data.outcome.target["event"] == (trial["status"] > 0)).all()
    assert data.account.predictors == ["dose", "arm"]
    assert opened(trial, "time", event="none").outcome.event is None
    worded = trial.assign(status=np.where(trial["status"] == 2, "Dead", "Alive"))
    assert (opened(worded, "time", event="status").outcome.event == (trial["status"] == 2)).all()


def test_adjusting_variables_and_further_responses_are_not_predictors(trial, tmp_path):
    trial.to_csv(tmp_path / "trial.csv", index=False)
    data = opened(tmp_path / "trial.csv", "time,status", adjust="arm")
    assert data.account.predictors == ["dose"]
    assert list(data.outcome.target) == ["time", "status"]
    assert list(data.outcome.design["adjust"]["arm"]) == list(trial["arm"])


def test_units_numbered_afresh_in_each_stratum_are_told_apart(visits):
    unit = visits.pop("unit")
    table = visits.assign(stratum="S" + (unit // 2).astype(str), psu=unit % 2)
    data = opened(table, "y", cluster="stratum,psu")
    assert (data.account.n_clusters, data.account.predictors) == (40, list("abcdef"))
    assert (unit.groupby(data.outcome.design["clusters"]).nunique() == 1).all()


def test_pupils_within_schools_are_no_predictor(visits):
    unit = visits.pop("unit")
    table = visits.assign(schoolid=unit, childid=pd.Categorical(3 * unit + visits.index % 3))
    account = opened(table, "y").account
    assert (account.cluster, account.left_out) == ("schoolid", {"childid": "identifier"})


def test_a_column_of_occasional_comments_costs_no_rows(visits):
    comments = pd.Series(["hungry", "ill"] * 300)
    account = opened(visits.assign(Comments=comments[:100], note=comments), "y").account
    assert (account.n_rows, account.left_out) == (600, {"Comments": "comments"})
