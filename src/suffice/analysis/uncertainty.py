"""Intervals and variable tests at a cost that suits a command."""

from typing import Any

from suffice.analysis.fitting import Fit
from suffice.inference.overview import Assessment, assess


def assess_modestly(fit: Fit, fitted_to: tuple[Any, ...], seed: int) -> Assessment:
    terms = {c.name: c.names for c in fit.encoder.columns if len(c.names) > 1 or c.levels}
    return assess(
        fit.reduction,
        *fitted_to,
        None if fit.encoder.keeps_categories else terms,
        random_state=seed,
    )
