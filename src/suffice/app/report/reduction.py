"""The report of a reduction."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from suffice import plot
from suffice.app import wording
from suffice.app.findings import MOST_DESCRIBED, Findings, significant, sorted_tests
from suffice.app.report.page import render
from suffice.app.report.pictures import Picture, draw
from suffice.app.summaries import summarise
from suffice.core.errors import InputError, Unsuited, listing
from suffice.plot.curves import named_axis
from suffice.plot.effects import MOST_BANDS, ranking
from suffice.plot.variables import MOST_ROWS
from suffice.workflow.effects import variable_importance
from suffice.workflow.weights import largest

_OURS = "this model"
_SCORES = {"R^2": "Variance explained", "accuracy": "Accuracy", "concordance": "Concordance"}


@dataclass(frozen=True)
class _Component:
    number: int
    sentence: str
    pictures: list[Picture]
    weights: pd.DataFrame | None
    weights_plot: Picture | None


def reduction_page(findings: Findings, baselines: pd.DataFrame) -> str:
    """The page. ``baselines`` is the table of `compare` for no method."""
    variables, scores = _variables(findings), _scores(findings, baselines)
    scores_plot = partial(plot.comparison, scores.drop("constant"))
    return render(
        "reduction.html",
        findings.account,
        summarise(findings),
        findings.reduction,
        findings.seed,
        findings=findings,
        score_name=_SCORES.get(findings.score_name),
        cautions=[*wording.cautions(findings), *wording.shortfall(findings, baselines)],
        details=[*wording.details(findings), wording.beside_baselines(findings, baselines)],
        remarks=wording.remarks(findings),
        profile_plot=_profile(findings),
        components=[_component(findings, number) for number in findings.leading],
        views=_views(findings) + _structure(findings),
        variables=variables,
        variables_plot=_ranking(variables),
        most_rows=MOST_ROWS,
        scores=scores,
        ours=_OURS,
        scores_plot=draw(scores_plot, "Bars reach one standard error either side.", 2),
        evidence=_evidence(findings),
    )


def _profile(findings: Findings) -> Picture | None:
    if findings.profile is None or len(findings.roles) < 2 or not findings.found_dependence:
        return None
    what = _SCORES[findings.score_name]
    caption = f"{what}, on rows that were not fitted. Bars reach one standard error either side."
    return draw(partial(plot.profile, findings.profile), caption, 3.2)


def _component(findings: Findings, number: int) -> _Component:
    pictures, weights, weights_plot = _effects(findings, number), None, None
    if number <= len(findings.weights) and not _takes_curves(findings):
        weights = largest(findings.weights[number - 1], MOST_ROWS)
        bars = " Bars are 95% intervals; grey ones include 0." * ("lower" in weights)
        caption = f"The change in the component for one standard deviation of each variable.{bars}"
        if against := wording.references(findings, weights.index):
            caption += f" Categories are measured against {against}."
        figure = partial(plot.weights, findings.predictor, findings.assessment.intervals, number)
        weights_plot = draw(figure, caption, _height(weights))
    return _Component(number, wording.component(findings, number), pictures, weights, weights_plot)


def _effects(findings: Findings, number: int) -> list[Picture]:
    """What the response does along one component."""
    fit, response, role = findings.fit, findings.account.response, findings.roles.get(number)
    if fit.has_several or fit.is_censored:
        return _responses(findings, number)
    rows = (findings.predictor, fit.sample.X, fit.y, number)
    others = findings.reduced.shape[1] > 1 or fit.adjust is not None
    fixed = ", with all else at its middle value" * others
    pictures = _responses(findings, number) if fit.has_classes else []
    # Many classes leave the middle of the other components empty, and their bands overlap.
    if role != "spread" and not (fit.has_classes and fit.y.nunique() > MOST_BANDS):
        what = "The probability of each class" if fit.has_classes else f"Mean {response}"
        given = next((other for other in findings.leading if other != number), None)
        caption = f"{what}{fixed}. The band is a 95% interval, and ticks mark rows."
        if given and not fit.has_classes:
            caption += f" Thin lines show its shape where component {given} is high or low."
        pictures.append(
            draw(partial(plot.effect, *rows, given=given, adjust=fit.adjust), caption, 3.2)
        )
    for name in _categorical(fit.adjust)[:MOST_DESCRIBED]:
        caption = f"The same for each {name}. Where the curves part, {name} makes a difference."
        pictures.append(draw(partial(plot.effect, *rows, adjust=fit.adjust, by=name), caption, 3.2))
    if role in ("spread", "both") and findings.predictor.result_.errors is not None:
        caption = f"How far {response} typically falls from its mean{fixed}."
        pictures.append(draw(partial(plot.spread, *rows, adjust=fit.adjust), caption, 2.6))
    return pictures


def _categorical(adjust: pd.DataFrame | None) -> list[str]:
    """The adjusting variables that are labels, or have two values as a treatment does."""
    columns = () if adjust is None else adjust.items()
    return [str(name) for name, x in columns if x.dtype == "category" or x.nunique() == 2]


def _responses(findings: Findings, number: int, more: str = "") -> list[Picture]:
    """The rows' own responses against one component."""
    fit, X = findings.fit, findings.fit.sample.X
    figure = partial(plot.response, findings.predictor, component=number)
    if fit.is_censored:
        caption = f"Kaplan-Meier curves for each third of the rows, by their score.{more}"
        return [draw(partial(figure, X, fit.y), caption, 3.2)]
    if fit.has_classes:
        caption = f"The scores of each class. The bar spans its middle half.{more}"
        return [draw(partial(figure, X, fit.y), caption, min(1.6 + fit.y.nunique() / 4, 5))]
    return [
        draw(
            partial(figure, X[y.notna()], y.dropna()),
            f"{name} against component {number}. The line is a smooth fit.{more}",
            3.4,
        )
        for name, y in fit.sample.outcome.responses.iloc[:, :MOST_DESCRIBED].items()
    ]


def _views(findings: Findings) -> list[Picture]:
    fit = findings.fit
    if not findings.found_dependence:
        return _responses(findings, 1, " Chance alone can give such a pattern.")
    if fit.has_several or fit.is_censored:
        return []
    views = [] if fit.has_classes else _responses(findings, 1)
    if len(findings.leading) > 1:
        first, second = findings.leading[:2]
        caption = f"Components {first} and {second}, coloured by {findings.account.response}."
        figure = partial(plot.projection, findings.predictor, fit.sample.X, fit.y, (first, second))
        views.append(draw(figure, caption, 3.4))
    return views


def _takes_curves(findings: Findings) -> bool:
    if findings.reduction.result_.results.get("grid") is not None:
        return True
    axis = named_axis(findings.reduction) if findings.weights else None
    # Columns that are merely numbered 1, 2, 3 need not be a curve.
    return axis is not None and len(axis) > MOST_ROWS and axis[0] not in (0, 1)


def _structure(findings: Findings) -> list[Picture]:
    if _takes_curves(findings):
        caption = "The predictors were taken for a curve. These are the weights along it."
        return [draw(partial(plot.coefficient_curves, findings.reduction), caption)]
    if findings.reduction.result_.results.get("graph") is not None:
        caption = "Dependent pairs. A wider line changes more with the response."
        return [draw(partial(plot.ising_graph, findings.reduction), caption)]
    return []


def _variables(findings: Findings) -> pd.DataFrame:
    """What each variable adds, and its test, as far as they are known. The first adds most."""
    table, sample, tests = pd.DataFrame(), findings.fit.sample, findings.assessment.tests
    if tests is not None:
        table = sorted_tests(tests).assign(clear=significant(tests))
    if not findings.found_dependence or findings.fit.has_several or findings.fit.is_censored:
        return table
    try:
        shares = variable_importance(
            findings.predictor, sample.X, sample.y, sample.weights, findings.fit.adjust
        )
    except Unsuited:
        return table
    table = shares.to_frame().join(table)
    table.attrs = shares.attrs
    return table


def _ranking(variables: pd.DataFrame) -> Picture | None:
    if "adds" not in variables:
        return None
    caption = "What the model would lose without each variable, if it kept all the others."
    if determined := variables.attrs["determined"]:
        caption += " These follow from the others, and so add nothing however much they matter: "
        caption += f"{listing(determined)}."
    return draw(partial(ranking, variables["adds"]), caption, _height(variables[:MOST_ROWS]))


def _scores(findings: Findings, baselines: pd.DataFrame) -> pd.DataFrame:
    """The baselines, with the held-out score that the findings already have."""
    scores = baselines[["score", "std_error"]].copy()
    if findings.whole_score is not None and findings.profile is not None:
        last = findings.profile.iloc[-1]
        error = last["std_error"] if last["score"] == findings.whole_score else np.nan
        scores.loc[_OURS] = [findings.whole_score, error]
    return scores.sort_values("score", ascending=False, kind="stable")


def _evidence(findings: Findings) -> Picture | None:
    figure = partial(plot.dimension, findings.reduction, findings.assessment.selection)
    try:
        return draw(figure, "The dimension kept is in blue.", 3.2)
    except InputError:  # a given dimension, and no eigenvalues
        return None


def _height(table: pd.DataFrame) -> float:
    return max(1.1 + 0.22 * len(table), 2.2)
