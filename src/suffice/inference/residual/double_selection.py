"""Whether y depends on a variable given the others, by double selection.

Controls are chosen to predict y and to predict the variable, and the test is that the two
residuals are uncorrelated (Belloni, Chernozhukov and Hansen 2014; Shah and Peters 2020). Its bias
is the product of the two regressions' errors, so it needs no dimension and no law of X.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from suffice.core.notes import Note
from suffice.core.typing import Array
from suffice.data.dependence import require_clusters
from suffice.data.problem import has_classes
from suffice.data.sampling import mid_ranks, normal_scores
from suffice.fitting.estimation import Estimation
from suffice.inference.residual.association import Association, association
from suffice.inference.residual.controls import (
    ROUNDING,
    Controls,
    dictionary,
    orthonormal,
    rank_polynomials,
)
from suffice.inference.residual.link import Link
from suffice.inference.residual.samples import Sample, affordable, design_matrix, samples
from suffice.inference.units import Units

Row = tuple[float, float, float, str]

# The share of the level that goes to the trend. It costs a linear effect 2 points of power.
_TREND = 0.9
# Limits on the work: variables tested, variables with curves and products, and scores.
_TESTED, _BENT, _SCORES = 300, 16, 4
# With fewer rows for each weight the scores echo the noise in y, and are not used.
_ROWS_PER_WEIGHT = 5
_ALONE = 0.99  # a leverage


def residual_tests(
    estimation: Estimation, variables: Sequence[list[int]]
) -> tuple[list[Row], list[Note]]:
    """The statistic, degrees of freedom, p-value and kind of test for each set of columns."""
    whole, fit = estimation.study, estimation.fit
    if whole.clusters is not None:
        require_clusters(whole.clusters)
    classes = whole.y.ndim == 1 and whole.event is None
    classes = classes and (fit.slices.kind == "classes" or has_classes(whole))
    study = affordable(whole, classes)
    X, places, factor = design_matrix(study)
    variables = [[at for column in own for at in places[column]] for own in variables]
    width = places[-1][-1] + 1
    weights = np.zeros((width, 0))
    if fit.projection.expansion is None and fit.components.shape[1] == width:
        weights = fit.components[: min(fit.dimension, _SCORES)].T
        weights = weights / np.where(factor > 0, factor, np.inf)[:width, None]
    if study.n < _ROWS_PER_WEIGHT * weights.size:
        weights = weights[:, :0]

    tests = [_Regression(sample, variables, weights) for sample in samples(study, X, classes)]
    rows: list[Row] = []
    for at, columns in enumerate(variables):
        own = [test for test in tests if at in test.promising]
        parts = [part for test in own for part in test.parts(columns)]
        if parts:
            rows.append((*_combined(parts, len(tests)), "residual"))
        else:
            rows.append((0.0, 0, 1.0, "redundant" if own else "screened"))
    notes = []
    if len(study.y) < len(whole.y):
        finding = f"The variable tests use a sample of {len(study.y):,} rows."
        notes.append(Note("sampled-tests", finding, "test='wald' uses them all."))
    return rows, notes


def _combined(parts: list[tuple[float, Association]], count: int) -> Association:
    """The strongest part, with Sidak's allowance for its share of the level."""
    with np.errstate(divide="ignore"):
        p_values = [-np.expm1(np.log1p(-part.p_value) * count / share) for share, part in parts]
    return parts[int(np.argmin(p_values))][1]._replace(p_value=float(min(p_values)))


class _Regression:
    """What the tests of all variables share, for one response. ``weights`` give the scores."""

    def __init__(self, sample: Sample, variables: Sequence[list[int]], weights: Array) -> None:
        X, width = sample.X, len(weights)
        strength = _strength(sample, sample.targets)
        order = np.argsort([-strength[own].max() for own in variables], kind="stable")
        given = np.arange(width, X.shape[1])
        kept = np.unique(np.concatenate([given, *(variables[at] for at in order[:_TESTED])]))
        # Every column is a control while that leaves a third of the rows and the clusters spare.
        narrow = 3 * X.shape[1] <= 2 * len(X) and _spares_clusters(X, sample.units)
        linear = np.concatenate([given, np.arange(width) if narrow else kept[kept < width]])
        forced = np.arange(1 + (len(linear) if narrow else len(given)))
        leading = [[at] for at in given[::-1][: _BENT // 2]]
        leading += [variables[at] for at in order[:_BENT]]
        self._owners = np.array([own[0] for own in leading])
        bent = np.column_stack([_summary(sample, own) for own in leading])
        self._partners = 2 * mid_ranks(bent, sample.units.weights) - 1
        candidates = dictionary(X, linear, bent, self._owners, sample.units.weights)

        start = Controls(candidates, forced, sample.units, X.shape[1] - len(linear))
        sample = min(sample.choices(), key=lambda own: _unexplained(start, own))
        units, controls = sample.units, start.without([])
        # Who is still at risk depends on the cluster's past, which an intercept would bring in.
        if sample.kind != "hazard" and units.varies_within(sample.targets):
            controls.select(units.whiten(sample.targets))
            units = units.fitted_to(_left(controls, sample.targets))
            start = Controls(candidates, forced, units, X.shape[1] - len(linear))
        self._sample, self._controls = replace(sample, units=units), start
        self._targets = units.whiten(sample.targets)
        start.select(self._targets)
        strength = np.maximum(strength, _strength(sample, _left(start, sample.targets)))
        order = np.argsort([-strength[own].max() for own in variables], kind="stable")
        self.promising = set(order[:_TESTED].tolist())
        start.settle()

        self._weights = np.pad(weights, [(0, len(given)), (0, 0)])
        if sample.kind == "hazard" and weights.size:
            self._weights = np.column_stack([self._weights, np.arange(X.shape[1]) == given[-1]])
        self._scores = X @ self._weights
        self._link = Link(self._scores, sample.targets, units, width) if weights.any() else None

    def parts(self, columns: list[int]) -> list[tuple[float, Association]]:
        """Tests of a trend, a curve, interactions and the spread, with shares of the level."""
        sample, controls = self._sample, self._controls.without(columns)
        units, X = sample.units, sample.X[:, columns]
        own, curves, ranked, alike = units.whiten(X), X[:, :0], X[:, :0], 1.0
        if len(columns) == 1 and len(np.unique(X)) > 2:
            curves = units.whiten(rank_polynomials(X[:, 0], units.weights)[:, 1:])
            ranked = normal_scores(X, units.weights)
            alike = np.corrcoef(X[:, 0], ranked[:, 0])[0, 1] ** 2
            ranked = units.whiten(ranked)
        slopes = X[:, :0]
        if self._link is not None:
            scores = self._scores - _left(controls, X) @ self._weights[columns]
            fitted, gradient = self._link(scores)
            controls.add(units.whiten(fitted), self._targets)
            slopes = gradient @ self._link.firm if sample.kind == "number" else slopes
        controls.select(self._targets, own, np.hstack([ranked, curves]), generous=True)
        rest = units.colour(orthonormal(controls.residual(own), own))
        if not rest.size:
            return []
        errors = orthonormal(controls.residual(self._targets), self._targets)
        if not errors.size:
            return [(1.0, Association(0.0, rest.shape[1], 1.0))]

        partners = self._partners[:, ~np.isin(self._owners, columns)]
        features = [own, curves]
        if slopes.size:
            features.insert(0, units.whiten(_products(rest, slopes)))
        if rest.shape[1] * errors.shape[1] <= _BENT:
            features.append(units.whiten(_products(rest, partners)))
        found = [association(controls, block, errors) for block in features]
        monotone = association(controls, ranked, errors)
        if sample.kind == "number":
            spread = units.whiten(mid_ranks(np.abs(units.colour(errors)).round(12), units.weights))
            controls.select(spread)
            errors = orthonormal(controls.residual(spread), spread)
            found.append(association(controls, np.hstack([own, curves[:, :1]]), errors))
        tests = [test for test in found if test is not None]
        shares = [_TREND, *[(1 - _TREND) / max(len(tests) - 1, 1)] * (len(tests) - 1)]
        if monotone is not None:
            # A skewed variable often acts through its logarithm, or the like.
            tests.append(monotone)
            shares = [_TREND * alike, *shares[1:], _TREND * (1 - alike) + ROUNDING]
        return [(share / sum(shares), test) for share, test in zip(shares, tests, strict=False)]


def _spares_clusters(X: Array, units: Units) -> bool:
    """Whether a regression on X leaves a third of what differs between the clusters."""
    if units.clusters is None or 3 * X.shape[1] <= 2 * units.count:
        return True
    return bool(3 * units.between(orthonormal(units.whiten(X))) <= 2 * units.count)


def _left(controls: Controls, columns: Array) -> Array:
    """The residuals of columns that are not whitened."""
    return controls.units.colour(controls.residual(controls.units.whiten(columns)))


def _unexplained(controls: Controls, sample: Sample) -> float:
    """The share of the targets' variance that is left, raised as far as they are from normal.

    A row that the controls fit by itself, as in a category of one, has not been explained.
    """
    weights = sample.units.weights
    centred = sample.targets - weights @ sample.targets / weights.sum()
    errors = np.where(controls.leverage[:, None] > _ALONE, centred, _left(controls, centred))
    scores = normal_scores(centred, weights)
    left, whole, normal = (np.sum(weights @ part**2) for part in (errors, centred, scores))
    shared = np.sum(weights @ (centred * scores)) ** 2 / max(whole * normal, 1e-300)
    return float(np.round(left / max(whole * shared, 1e-300), 9))


def _strength(sample: Sample, targets: Array) -> Array:
    """How far each column or its size is correlated with the targets or their sizes."""
    weights = sample.units.weights / sample.units.weights.sum()

    def standard(columns: Array) -> Array:
        centred = columns - weights @ columns
        return centred / np.sqrt(np.maximum(weights @ centred**2, ROUNDING))

    if sample.kind == "number":
        ranks = mid_ranks(targets, weights)
        targets = np.column_stack([ranks, np.abs(ranks - 0.5)])
    weighted = weights[:, None] * standard(targets)
    both = (np.sum((weighted.T @ standard(X)) ** 2, axis=0) for X in (sample.X, np.abs(sample.X)))
    return np.round(np.maximum(*both), 9)


def _summary(sample: Sample, columns: list[int]) -> Array:
    """A variable as one column: itself, or for a category its effect on the first target."""
    if len(columns) == 1:
        return sample.X[:, columns[0]]
    X, roots = sample.X[:, columns], np.sqrt(sample.units.weights)
    effect = X @ np.linalg.lstsq(roots[:, None] * X, roots * sample.targets[:, 0], 1e-8)[0]
    return np.round(effect / (np.abs(effect).max() or 1), 9)


def _products(left: Array, right: Array) -> Array:
    return (left[:, :, None] * right[:, None]).reshape(len(left), -1)
