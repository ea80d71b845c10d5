"""An analysis as one HTML page that needs no other file and no network."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from suffice import __version__, plot
from suffice.analysis import findings
from suffice.analysis.display import MOST_ROWS, sorted_tests, summarise
from suffice.core.errors import InputError, SufficeWarning
from suffice.io.output import printable
from suffice.plot import variables

if TYPE_CHECKING:
    from suffice.analysis.study import Analysis

_MOST_PLOTTED = 4
# Text stays text, so that the browser finds a font for any script.
_STYLE: dict[Any, Any] = {"svg.fonttype": "none", "svg.hashsalt": "suffice", "font.size": 10}


@dataclass(frozen=True)
class _Picture:
    address: str
    caption: str


def render(analysis: "Analysis") -> str:
    """The page. Every name and label in it is escaped."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", SufficeWarning)
        comparison = analysis.comparison
    summary, tests = summarise(analysis), analysis.variable_tests
    shown = analysis.weights if analysis.found_dependence else []
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"number": _number, "p_value": _p_value}
    template = files("suffice.analysis").joinpath("report.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        analysis=analysis,
        headline=summary.title,
        details=[*findings.details(analysis), findings.accuracy(comparison, analysis.fit.method)],
        views=_views(analysis),
        evidence=_evidence(analysis),
        weights=[variables.largest(table, MOST_ROWS) for table in shown],
        weight_plots=_weight_plots(analysis, len(shown)),
        tests=None
        if tests is None
        else sorted_tests(tests).assign(clear=findings.significant(tests)),
        extra_plots=_structure_plots(analysis),
        comparison=comparison,
        comparison_plot=_draw(
            partial(plot.comparison, comparison),
            "The mean over the folds, with one standard error either side.",
            1.1 + 0.3 * len(comparison),
        ),
        notes=[*analysis.notes, *dict.fromkeys(str(each.message) for each in caught)],
        facts=summary.facts,
        settings=_settings(analysis),
        most_rows=MOST_ROWS,
        version=__version__,
    )
    return printable(page)


def _views(analysis: "Analysis") -> list[_Picture]:
    fit, reduction = analysis.fit, analysis.reduction
    y = fit.sample.y
    if fit.has_classes and y.dtype == float:
        y = y.astype(int).astype("category")
    rows = (reduction, fit.encoder.transform(fit.sample.X), y)
    what = (
        "The bar spans the middle half of each class."
        if fit.has_classes
        else "The line is a smooth fit."
    )
    if not analysis.found_dependence:
        caption = "The best direction that the search could find. Any pattern in it is chance."
        return [_draw(partial(plot.response, *rows), caption)]
    views = [
        _draw(partial(plot.response, *rows, k), f"{y.name} against component {k}. {what}")
        for k in range(1, min(reduction.n_components_, _MOST_PLOTTED) + 1)
    ]
    if reduction.n_components_ > 1:
        caption = f"The first two components, coloured by {y.name}."
        views.insert(0, _draw(partial(plot.projection, *rows), caption))
    return views


def _evidence(analysis: "Analysis") -> _Picture | None:
    try:
        return _draw(
            partial(plot.dimension, analysis.reduction, analysis.assessment.selection),
            "The dimension kept is in blue.",
            3.2,
        )
    except InputError:  # a given dimension, and no eigenvalues
        return None


def _weight_plots(analysis: "Analysis", count: int) -> list[_Picture]:
    reduction, pictures = analysis.reduction, []
    for k, table in enumerate(analysis.weights[: min(count, _MOST_PLOTTED)], start=1):
        height = 1.1 + 0.24 * len(variables.largest(table, variables.MOST_ROWS))
        bars = " Bars are 95% intervals; grey ones include 0." * ("lower" in table)
        draw = partial(plot.weights, reduction, analysis.intervals, k)
        pictures.append(_draw(draw, f"Weights in component {k}.{bars}", height))
    return pictures


def _structure_plots(analysis: "Analysis") -> list[_Picture]:
    reduction, pictures = analysis.reduction, []
    if getattr(reduction, "graph_", None) is not None:
        caption = "Dependent pairs. A wider line changes more with the response."
        pictures.append(_draw(partial(plot.ising_graph, reduction), caption))
    return pictures


def _draw(draw: Callable[..., Any], caption: str, height: float = 3.9) -> _Picture:
    image = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((5.4, height), layout="constrained")
        draw(ax=figure.add_subplot())
        figure.savefig(image, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    encoded = base64.b64encode(image.getvalue()).decode()
    return _Picture(f"data:image/svg+xml;base64,{encoded}", caption)


def _settings(analysis: "Analysis") -> str:
    settings = analysis.fit.template.get_params(deep=False)
    return ", ".join(f"{name}={value!r}" for name, value in settings.items())


def _number(value: float, form: str = ".3g") -> str:
    return "" if pd.isna(value) else format(value, form).replace("-", "\u2212")


def _p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else _number(value, ".3f")
