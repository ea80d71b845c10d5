"""What each component is made of, and what it does."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from suffice.app.findings import MOST_DESCRIBED, Findings, significant
from suffice.app.wording.phrases import joined
from suffice.core.typing import Array
from suffice.methods.likelihood.elliptical import EllipticalReduction
from suffice.prediction.base import Predictor
from suffice.prediction.predictors import SufficientRegressor
from suffice.prediction.survival.predictor import SufficientSurvival
from suffice.workflow.effects import partial_effect
from suffice.workflow.weights import largest


def component(findings: Findings, number: int) -> str:
    """What one component is made of, and what it does."""
    if number <= len(findings.weights):
        tests = findings.assessment.tests
        needed = [] if tests is None else list(tests.index[significant(tests)])
        made_of = _made_of(number, findings.weights[number - 1], needed)
    elif isinstance(findings.reduction, EllipticalReduction):
        made_of = f"Component {number} is a row's distance from the centre."
    else:
        made_of = f"Component {number} is a nonlinear function of the predictors."
    if findings.fit.has_classes:
        return f"{made_of} {_points_to(findings, number)}"
    predictor = findings.predictor
    if not (isinstance(predictor, SufficientRegressor) and findings.fit.has_several):
        own = (predictor, findings.account.response, findings.roles.get(number))
        return f"{made_of} {_moves(findings, number, *own)}"
    sentences = [made_of]
    for at, name in enumerate(findings.fit.sample.outcome.responses.columns):
        role = None if findings.profile is None else findings.profile[f"role: {name}"].get(number)
        if role != "none":
            sentences.append(_moves(findings, number, predictor.for_response(at), name, role))
    return " ".join(sentences[: 1 + MOST_DESCRIBED])


def references(findings: Findings, terms: Iterable[str]) -> str:
    """The categories that those among these encoded columns are measured against."""
    encoder, shown = findings.fit.encoder, set(terms)
    return ", ".join(
        f"{column.name}={column.levels[0]}"
        for column in (() if encoder.keeps_categories else encoder.columns)
        if column.levels and len(column.levels) > 1 and shown.intersection(column.names)
    )


def _made_of(number: int, table: pd.DataFrame, needed: list[str]) -> str:
    top = largest(table, 4)
    size = top["standardised"].abs()
    clear = size >= 0.3 * size.iloc[0]
    signed = clear
    if "lower" in top:
        signed = clear & (top["lower"] * top["upper"] > 0)
        # Components of like strength can mix, which widens the interval of a variable that counts.
        clear = signed if signed.any() else clear & top.index.isin(needed)
    if not clear.any():
        return f"No single variable clearly stands out in component {number}."
    parts = [
        f"{verb} with {joined(list(top.index[clear & (sign * top['standardised'] > 0)]))}"
        for verb, sign in (("rises", 1), ("falls", -1))
        if (clear & (sign * top["standardised"] > 0)).any()
    ]
    which = "its interval" if clear.sum() == 1 else "each of those intervals"
    doubt = "" if signed.any() else f", though {which} includes 0"
    return f"Component {number} mainly {', and '.join(parts)}{doubt}".removesuffix(".") + "."


def _moves(
    findings: Findings, number: int, predictor: Predictor, response: str, role: str | None
) -> str:
    """What a response does along a component, in its own units."""
    effect = partial_effect(predictor, findings.reduced, number - 1, findings.fit.adjust)[1]
    minor = number > (findings.n_leading or 0)
    if (role == "spread" or (role == "both" and minor)) and effect.spread is not None:
        if np.ptp(effect.spread) < 0.05 * effect.spread.mean():
            return f"It bears on the spread of {response}, but hardly with the others fixed."
        return f"Along it, the standard deviation of {response} {_course(effect.spread)}."
    if role == "none":
        return "On its own it does nothing that held-out rows confirm."
    fixed = ", with the others fixed" * (findings.reduced.shape[1] > 1)
    if isinstance(predictor, SufficientSurvival):
        time = float(f"{predictor.middle_time_:.3g}")
        chance = f"the percentage with no event by {response} = {time:,g}"
        also = " It moves early and late risk in opposite ways." * (role == "spread")
        return f"From low to high scores{fixed}, {chance} {_course(100 * effect.estimate)}.{also}"
    also = " Its spread changes too." * (role == "both")
    return f"From low to high scores{fixed}, mean {response} {_course(effect.estimate)}.{also}"


def _course(curve: Array) -> str:
    """The ends of a curve, and its turning point if that is much of its range."""
    start, end, span = curve[0], curve[-1], np.ptp(curve)
    places = 1 - int(np.floor(np.log10(span or 1)))
    low, high = min(start, end) - curve.min(), curve.max() - max(start, end)
    turn = curve.min() if low > high else curve.max()
    first, middle, last = (f"{round(x, places):z,.{max(places, 0)}f}" for x in (start, turn, end))
    if max(low, high) > span / 4:
        out, back = ("falls", "rises") if low > high else ("rises", "falls")
        return f"{out} from {first} to {middle}, then {back} to {last}"
    return f"{'rises' if end > start else 'falls'} from {first} to {last}"


def _points_to(findings: Findings, number: int) -> str:
    """The classes that are most over-represented in the tenth of the rows at each end."""
    scores, sample = findings.reduced[:, number - 1], findings.fit.sample
    members = pd.get_dummies(findings.fit.y)
    members = members.loc[:, members.any()]
    weights = np.ones(len(scores)) if sample.weights is None else sample.weights
    usual = np.average(members, axis=0, weights=weights)
    ends = []
    for tail in (scores >= np.quantile(scores, 0.9), scores <= np.quantile(scores, 0.1)):
        excess = np.average(members[tail], axis=0, weights=weights[tail]) - usual
        label = members.columns[int(np.argmax(excess / usual**0.5))]
        ends.append(f"{findings.account.response}={label}")
    if ends[0] == ends[1]:
        return f"A score far from 0, either way, points to {ends[0]}."
    return f"A high score points to {ends[0]}, and a low one to {ends[1]}."
