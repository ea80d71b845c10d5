"""The finding, and the sentences that explain it."""

import numpy as np
import pandas as pd

from suffice.app.findings import Findings, significant, sorted_tests
from suffice.app.wording.components import component
from suffice.app.wording.phrases import achieves, counted, in_words, joined, percent
from suffice.workflow.compare_baselines import LINEAR


def headline(findings: Findings) -> str:
    """The finding in one sentence."""
    found, adjust = _finding(findings), list(findings.account.adjust)
    return f"Given {joined(adjust)}: {found}" if adjust else found


def _finding(findings: Findings) -> str:
    response, dimension = findings.account.response, findings.reduction.dimension_
    predictors = f"the {counted(len(findings.account.predictors), 'predictor')}"
    noun = "combination" if findings.weights else "nonlinear function"
    leading = findings.n_leading or 0
    if not findings.found_dependence:
        return f"No dependence of {response} on {predictors} was found."
    if findings.reduction.as_method().dimension is not None:
        asked = f"{predictors.capitalize()} were reduced to {counted(dimension, noun)}, as asked"
        if findings.profile is None or not findings.predicts:
            return f"{asked}."
        return f"{asked}, which {achieves(findings, len(findings.profile) - 1)}."
    if not findings.predicts:
        if not dimension:
            return f"No combination of {predictors} was found to matter for {response}."
        found = f"{counted(dimension, noun)} of {predictors}"
        depends = "depend" if findings.fit.has_several else "depends"
        if findings.of_spread and not findings.fit.is_censored:
            return f"The spread of {response} depends on {found}; its mean hardly does."
        if findings.profile is None:
            return f"{response} {depends} on {found}."
        if findings.fit.has_classes:
            return f"{response} depends on {found}, but guessing is about as accurate."
        return f"{response} {depends} on {found}, but too weakly to predict it."
    found = f"{counted(leading, noun)} of {predictors}"
    if leading > max(len(findings.fit.encoder.names) / 2, 2):
        return (
            f"No small reduction was found: it takes {found} to {achieves(findings, leading, 0)}."
        )
    spreads = [k for k in findings.of_spread if k > leading]
    assert findings.profile is not None
    gain = findings.profile["score"].idxmax() not in (leading, *spreads)
    # A direction that the predictor added is worth a mention only if something is gained.
    minor = max([dimension, *(k for k, role in findings.roles.items() if gain and role != "none")])
    parts = [
        f"{found.capitalize()} {achieves(findings, leading)}",
        *_more(len(spreads), "move", "its spread"),
        *_more(minor - leading - len(spreads), "add", "a little" if gain else "next to nothing"),
    ]
    return f"{'; '.join(parts)}."


def _more(count: int, verb: str, rest: str) -> list[str]:
    return [f"{in_words(count)} more {verb}{'s' * (count == 1)} {rest}"] if count > 0 else []


def details(findings: Findings) -> list[str]:
    """What the leading components are, how sure that is, and which variables count."""
    if not findings.found_dependence:
        crowded = findings.account.n_rows < 3 * len(findings.fit.encoder.names)
        return [
            f"In these {findings.account.n_rows:,} rows, no direction stands out from what chance "
            "would give.",
            "With so few rows for each column, even a strong effect can be missed. "
            "Choose fewer predictors, or try a sparse method."
            if crowded
            else "A weak effect may need more rows to show, or other predictors.",
        ]
    sentences = [component(findings, number) for number in findings.leading]
    if (own := findings.reduction.n_components_) < (findings.n_leading or 0) and findings.predicts:
        sentences.append(
            f"The evidence supports {counted(own, 'component')}. The rest are kept because they "
            "help to predict, and have no intervals."
        )
    if (tests := findings.assessment.tests) is not None:
        sentences.append(_variables(tests))
    elif selected := findings.reduction.result_.results.get("selected"):
        sentences.append(
            f"{counted(len(selected), 'variable').capitalize()} selected: {joined(selected)}."
        )
    sentences.append(_scores(findings))
    traits = findings.reduction.as_method().traits
    if not traits.sees_symmetry:
        sentences.append("This method cannot see a symmetric effect, such as a U shape.")
    elif not traits.sees_trend:
        sentences.append("This method cannot see a linear trend.")
    return list(filter(None, sentences))


def _scores(findings: Findings) -> str:
    """What the headline's figure is."""
    if findings.profile is None or not findings.predicts:
        return ""
    scores, leading = findings.profile["score"], findings.n_leading or 0
    size = findings.profile["std_error"].iloc[leading]
    error = f"with a standard error of {size:.1%}"
    if size < 0.0005:
        error = "with a standard error under 0.1%"
    if findings.fit.has_classes and scores[leading] == 1:
        error = "and no mistake was made there, though new rows may bring some"
    if findings.fit.has_classes:
        what = f"Accuracy is measured on rows that were not fitted, {error}."
        if not findings.account.adjust:
            what += f" Guessing the commonest class gets {percent(scores[0])}."
    elif findings.fit.is_censored:
        what = (
            "Concordance is the share of pairs of rows whose events are put in the right order; "
            f"guessing gets 50%. It is measured on rows that were not fitted, {error}."
        )
    else:
        what = f"The share explained is of the variance on rows that were not fitted, {error}."
    if adjust := list(findings.account.adjust):
        what += f" It includes the {percent(scores[0])} from {joined(adjust)} alone."
    return what + f" The first component alone gets {percent(scores[1])}." * (leading > 1)


def _variables(tests: pd.DataFrame) -> str:
    tests = sorted_tests(tests)
    count = significant(tests)
    if count.all():
        return "Every variable adds something that the others do not."
    if not count.any():
        return "No one variable is clearly needed once the others are known."
    verb = "adds" if count.sum() == 1 else "add"
    return (
        f"{counted(int(count.sum()), 'variable').capitalize()} clearly {verb} something that the "
        f"others do not: {joined(list(tests.index[count]))}."
    )


def precision(findings: Findings) -> str:
    """How well the reduction's directions are known, if that was measured."""
    if findings.assessment.intervals is None:
        return ""
    angle = max(int(np.ceil(findings.assessment.intervals.attrs["subspace_angle"])), 1)
    if angle >= 60:
        return "At least one direction is poorly determined, so read the weights with caution."
    return (
        f"With 95% confidence, the directions are within {counted(angle, 'degree')} "
        "of those that unlimited data would give."
    )


def beside_baselines(findings: Findings, baselines: pd.DataFrame) -> str:
    """The whole predictor's held-out score, beside those of boosting and the best linear model."""
    ours, scores = findings.whole_score, baselines["score"]
    rivals = {
        "gradient boosting": scores.get("boosting", np.nan),
        "the best linear model": scores.filter(LINEAR).max(),
    }
    against = [f"{percent(score)} for {name}" for name, score in rivals.items() if pd.notna(score)]
    if ours is None or not against:
        return ""
    if max(ours, scores.max()) < scores["constant"] + 0.01:
        return "Neither this model nor the usual alternatives predict better than guessing."
    what = "explains" if findings.score_name == "R^2" else f"has {findings.score_name}"
    rows = baselines.attrs["rows"]
    fewer = f", which had only {rows:,} of the rows" * (rows < findings.account.n_rows)
    return f"The whole model {what} {percent(ours)}, against {' and '.join(against)}{fewer}."
