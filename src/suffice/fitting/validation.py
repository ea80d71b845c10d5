"""How well a reduction, refitted in each fold, predicts the distribution of y on held-out rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from suffice.core.errors import InputError
from suffice.core.parameters import check_number, generator
from suffice.core.resampling import Resampling
from suffice.core.typing import Array, Seed
from suffice.data.sampling import stratified_folds, subsample
from suffice.data.slicing import slice_response
from suffice.data.study import Study
from suffice.fitting.method import Method
from suffice.selection.cross_validation import (
    N_FOLDS,
    Split,
    compare_losses,
    held_out_rows,
    simplest_near_best,
)
from suffice.selection.dimension import DimensionSelection

_MAX_DIMENSION = 5
_MAX_NEIGHBOURS = 4000
_MAX_SCORED = 2000
_CLUSTERED_ROWS = 10_000
_WIDTHS = (0.35, 0.7, 1.4)


@dataclass(frozen=True)
class Folds:
    """A sample in folds, with the indicators of y that are to be predicted.

    ``prepared``, if given, keeps each fold's preparation, for one method at several dimensions.
    """

    study: Study
    targets: Array
    labels: Array
    prepared: dict[int, Any] | None = None

    @classmethod
    def of(cls, study: Study, method: Method, n_folds: int, random_state: Seed) -> "Folds":
        """Folds that each span the range of y, or hold their share of each class."""
        check_number("n_folds", n_folds, 2, len(study.y), integer=True)
        response = slice_response(study, method.slicing.response)
        slices = np.arange(response.n_slices)
        codes = response.codes[:, None]
        targets = codes == slices if response.cuts is None else codes <= slices[:-1]
        rng = generator(random_state)
        labels = stratified_folds(response.codes, n_folds, clusters=study.clusters, rng=rng)
        return cls(study, 1.0 * targets, labels)

    def split(self, fold: int) -> Split:
        """The rows that the smoother averages, and the held-out rows that it is scored on."""
        train, test = np.flatnonzero(self.labels != fold), np.flatnonzero(self.labels == fold)
        return train[subsample(len(train), _MAX_NEIGHBOURS)], test[
            subsample(len(test), _MAX_SCORED)
        ]

    @property
    def scored(self) -> tuple[Array | None, Array | None]:
        """The weights and clusters of the held-out rows, in the order of their losses."""
        rows = held_out_rows([self.split(fold) for fold in range(int(self.labels.max()) + 1)])
        weights, clusters = self.study.weights, self.study.clusters
        return (
            None if weights is None else weights[rows],
            None if clusters is None else clusters[rows],
        )

    def errors(self, job: tuple[Method, int]) -> Array | None:
        """Nadaraya-Watson errors, (bandwidths, rows), of a method on a fold; None past the cap."""
        method, fold = job
        dimension = method.dimension or 0
        train, test = self.split(fold)
        weights = np.ones(len(train)) if self.study.weights is None else self.study.weights[train]
        distances = np.zeros((len(test), len(train)))
        if dimension:
            prepared = {} if self.prepared is None else self.prepared
            try:
                if fold not in prepared:
                    prepared[fold] = method.prepare(self.study.subset(self.labels != fold))
                project = method.solve(prepared[fold], dimension).projection
            except InputError:
                if dimension == 1:
                    raise
                return None
            known, new = (project(self.study.rows.take(rows)) for rows in (train, test))
            scale = np.maximum(known.std(axis=0), 1e-300)
            distances = cdist(new / scale, known / scale, "sqeuclidean")
            distances -= distances.min(axis=1, keepdims=True)
        errors = []
        for width in np.multiply(_WIDTHS, len(train) ** (-1 / (dimension + 4))):
            kernel = weights * np.exp(distances / (-2 * width**2))
            predicted = kernel @ self.targets[train] / kernel.sum(axis=1, keepdims=True)
            errors.append(np.sum((predicted - self.targets[test]) ** 2, axis=1))
        return np.array(errors)

    def compare(self, settings: list[Method], resampling: Resampling) -> tuple[pd.DataFrame, int]:
        """Each method's error, with the standard error of its gap to the best, and the first
        method that is within one standard error of it.
        """
        return self.choose(self.losses(settings, resampling))

    def losses(self, settings: list[Method], resampling: Resampling) -> Array:
        """Each method's losses on the held-out rows, at its best bandwidth; NaN past its cap."""
        count = int(self.labels.max()) + 1
        jobs = [(setting, fold) for setting in settings for fold in range(count)]
        results = resampling.map(self.errors, jobs, "Cross-validating")
        weights, n = self.scored[0], sum(len(self.split(fold)[1]) for fold in range(count))
        losses = np.full((len(settings), n), np.nan)
        for at in range(len(settings)):
            folds = [each for each in results[at * count : (at + 1) * count] if each is not None]
            if len(folds) == count:
                errors = np.hstack(folds)
                losses[at] = errors[np.average(errors, axis=1, weights=weights).argmin()]
        return losses

    def choose(self, losses: Array) -> tuple[pd.DataFrame, int]:
        """What ``compare`` returns, from the losses."""
        scored = self.scored
        means, errors = compare_losses(losses, *scored)
        simplest = simplest_near_best(losses, 1.0, *scored)
        return pd.DataFrame({"error": means, "std_error": errors}), simplest


def cross_validate(
    study: Study, method: Method, max_dimension: int | None, n_folds: int, resampling: Resampling
) -> DimensionSelection:
    """The least dimension whose error is within one standard error of the best."""
    folds = Folds.of(study, method, n_folds, resampling.random_state)
    most = _MAX_DIMENSION if max_dimension is None else max_dimension
    methods = [method.at(dimension) for dimension in range(most + 1)]
    evidence, dimension = folds.compare(methods, resampling)
    rule = f"{n_folds}-fold cross-validation"
    return DimensionSelection(dimension, rule, evidence.dropna().rename_axis("dimension"))


def validate_on_clusters(study: Study, method: Method) -> DimensionSelection:
    """Add directions while they predict new clusters better, by over a standard error."""
    study = study.take(subsample(len(study.y), _CLUSTERED_ROWS, clusters=study.clusters))
    folds, serial = replace(Folds.of(study, method, N_FOLDS, 0), prepared={}), Resampling(2)
    losses = folds.losses([method.at(0), method.at(1)], serial)
    # A first direction may show nothing without a second, as in y = u v.
    while len(losses) <= _MAX_DIMENSION and max(folds.choose(losses)[1], 1) == len(losses) - 1:
        losses = np.vstack([losses, folds.losses([method.at(len(losses))], serial)])
    evidence, dimension = folds.choose(losses)
    rule = "cross-validation over clusters"
    return DimensionSelection(dimension, rule, evidence.dropna().rename_axis("dimension"))
