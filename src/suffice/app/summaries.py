"""Findings as the facts and tables that people read."""

import pandas as pd

from suffice.app import wording
from suffice.app.findings import Findings, sorted_tests
from suffice.core.summary import Summary
from suffice.inference.overview import Assessment
from suffice.workflow.weights import largest

MOST_ROWS = 40
_MOST_WEIGHTS = 15
_NOT_SHOWN = ("Weights", "What was tried")


def summarise(findings: Findings) -> Summary:
    """The facts and tables that the command prints and the report shows."""
    own = findings.reduction.summary()
    Assessment(selection=findings.assessment.selection).add_to(own)
    facts = findings.account.facts()
    facts["Estimator"] = own.title
    renamed = {"Rows": "Rows fitted", "Predictors": "Columns fitted", "Response": "Response as"}
    for name, text in own.facts.items():
        # A bare count only repeats the account.
        count = text.removesuffix(" (0 outlying rows left out)").replace(",", "")
        if not (name in renamed and count.isdecimal()):
            facts[renamed.get(name, name)] = text
    tables: dict[str, pd.DataFrame] = {}
    terms: list[str] = []
    if findings.profile is not None and (findings.found_dependence or findings.predicts):
        tables[f"Held-out {findings.score_name} with the first components"] = (
            findings.profile.round(4)
        )
    for number in findings.leading:
        for table in findings.weights[number - 1 : number]:
            shown = largest(table, _MOST_WEIGHTS)
            tables[f"Weights in component {number}{_cut(table, len(shown))}"] = shown
            terms += list(shown.index)
    if references := wording.references(findings, terms):
        facts["Measured against"] = references
    if precision := wording.precision(findings):
        facts["Precision"] = precision
    if findings.assessment.tests is not None:
        tests = sorted_tests(findings.assessment.tests)
        tables[f"Does a variable add to the others?{_cut(tests, MOST_ROWS)}"] = tests[:MOST_ROWS]
    tables |= {name: table for name, table in own.tables.items() if name not in _NOT_SHOWN}
    notes = [*wording.cautions(findings), *wording.remarks(findings)]
    return Summary(wording.headline(findings), facts, tables, notes)


def _cut(table: pd.DataFrame, most: int) -> str:
    return f" (top {most} of {len(table):,})" if len(table) > most else ""
