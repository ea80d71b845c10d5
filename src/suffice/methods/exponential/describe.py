"""A fitted exponential-family reduction as tables and formulas."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from suffice.core.errors import listing
from suffice.core.typing import Array
from suffice.methods.exponential.parts import Part
from suffice.numerics.families import Ising

_FORMULA_TERMS = 12
_LISTED = 8


def formula(weights: Array, deviations: Array, terms: Sequence[str]) -> str:
    """A score as a sum of terms, the most important first."""
    order = np.argsort(-np.abs(weights * deviations), kind="stable")
    order = order[weights[order] != 0]
    shown = order[:_FORMULA_TERMS]
    text = " ".join(
        f"{'-' if weights[k] < 0 else '+'} {abs(weights[k]):.3g} {terms[k]}" for k in shown
    )
    if len(order) > len(shown):
        text += f" + {len(order) - len(shown):,} smaller terms"
    return text.removeprefix("+ ") or "0"


def describe_families(families: pd.Series) -> str:
    """Each family with its columns."""
    return "; ".join(
        f"{name} ({listing(families.index[families == name], _LISTED)})"
        for name in families.unique()
    )


def edge_table(
    parts: Sequence[Part], coefficients: Array, variables: Sequence[str]
) -> pd.DataFrame | None:
    """The Ising graph: each edge's log odds ratio at the mean of f, and its deviation over y."""
    for part in parts:
        if isinstance(part.family, Ising):
            ends = np.array(variables)[part.columns[0][part.family.edges]]
            own = coefficients[part.terms[0, part.columns.size :]]
            variation = np.linalg.norm(own[:, 1:], axis=1)
            return pd.DataFrame(
                {
                    "first": ends[:, 0],
                    "second": ends[:, 1],
                    "interaction": own[:, 0],
                    "variation": variation,
                }
            )
    return None
