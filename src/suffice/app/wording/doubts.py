"""What undermines a finding, and what only says why something is not shown."""

import numpy as np
import pandas as pd

from suffice.app.findings import Findings
from suffice.app.wording.phrases import achieves, percent
from suffice.fitting.conditions import describe_conditions

# Notes of these kinds say why something is not shown. All others bear on the finding.
_REMARKS = (
    "no-inference",
    "no-intervals",
    "no-tests",
    "sampled-tests",
    "needs-refits",
    "mixed-components",
    "noisy-component",
)


def cautions(findings: Findings) -> list[str]:
    """Whatever undermines the finding."""
    found = [note.text() for note in findings.notes if note.kind not in _REMARKS]
    if findings.found_dependence:
        found += describe_conditions(findings.reduction.result_.results.get("conditions", {}))
        found += _roughness(findings)
    elif findings.predicts:
        achieved = achieves(findings, findings.n_leading or 0, 0)
        found.append(
            f"Yet on rows that were not fitted, the predictors {achieved}, so the method has "
            "probably missed a real dependence."
        )
    return found


def remarks(findings: Findings) -> list[str]:
    """The notes that leave the finding as it is."""
    return [note.text() for note in findings.notes if note.kind in _REMARKS]


def shortfall(findings: Findings, baselines: pd.DataFrame) -> list[str]:
    """A caution if a baseline predicts better than the components, by three standard errors."""
    if findings.profile is None or (ours := findings.whole_score) is None:
        return []
    name = str(baselines["score"].idxmax())
    best, error = baselines["score"][name], baselines["std_error"][name]
    # A gap of under 5% of what there is to gain would not change the finding.
    least = 0.05 * (best - baselines["score"]["constant"])
    if not best - ours > max(3 * np.hypot(findings.profile["std_error"].iloc[-1], error), least):
        return []
    rival = "Gradient boosting" if name == "boosting" else "A linear model"
    return [
        f"{rival} predicts clearly better ({percent(best)} against {percent(ours)}), so these "
        f"components miss part of what the predictors say about {findings.account.response}."
    ]


def _roughness(findings: Findings) -> list[str]:
    """A caution if the headline's figure is not known to its first digit."""
    if findings.profile is None or not findings.predicts:
        return []
    score, error = findings.profile.iloc[findings.n_leading or 0][["score", "std_error"]]
    if error <= 0.05:
        return []
    return [
        "The held-out score is rough, as few rows decide it: it could be anywhere from "
        f"{percent(score - 2 * error)} to {percent(min(score + 2 * error, 1))}."
    ]
