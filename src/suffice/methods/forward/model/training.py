"""The rows of a study that are held in memory: sampled, put in a fixed order and standardised."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from suffice.core.errors import InputError
from suffice.core.typing import Array
from suffice.data.problem import MAX_COLUMNS, precision_of
from suffice.data.rows import ArrayRows, mask_of
from suffice.data.sampling import canonical_order, subsample
from suffice.data.study import Study
from suffice.methods.forward.model.clusters import Clusters
from suffice.methods.forward.model.columns import Columns
from suffice.methods.forward.model.far_rows import Fence
from suffice.methods.forward.model.outcome import Outcome
from suffice.methods.forward.model.priors import DirectionPrior, dense_prior
from suffice.methods.forward.model.sample import Sample

_MOST_CELLS = 5_000_000
_FEWEST_CLUSTERS = 30
_WILD = 4.0  # times as far as the fence, or about 30 standard deviations
_SPARSE_COLUMNS, _SPARSE_SHARE = 200, 0.1


@dataclass(frozen=True)
class Held:
    """Rows in an order that depends neither on the input's order nor on its units.

    ``positions`` are their numbers in the study. ``far`` and ``alone`` are as `Fence` gives them.
    ``outcome`` and ``adjust``, the standardised adjusting variables, cover every row of the study.
    """

    study: Study
    outcome: Outcome
    adjust: Array
    positions: Array
    X: Array
    weights: Array
    fence: Fence
    far: Array
    alone: Array

    @classmethod
    def of(cls, study: Study, outcome: Outcome, most: int, rng: np.random.Generator) -> "Held":
        """At most about this many rows, with no class left thin."""
        (n, p), response = study.rows.shape, outcome.response
        size = min(most, max(_MOST_CELLS // p, 10 * p) if p <= MAX_COLUMNS else MAX_COLUMNS)
        # Clusters are held whole, unless too few of them would fit.
        whole = study.clusters
        if whole is not None and len(np.unique(whole)) * size < _FEWEST_CLUSTERS * n:
            whole = None
        positions = subsample(
            n, size, strata=response.codes, sizes=response.sizes, clusters=whole, rng=rng
        )
        X = _matrix(study, positions)
        weights = np.ones(n) if study.weights is None else study.weights
        order = _canonical_order(X, response.values[positions], precision_of(study.rows.dtype))
        X, positions = X[order], positions[order]
        fence = Fence.around(X)
        far, alone = fence.split(X)
        # A class that lies far from the rest is the signal, not a mistake.
        codes = response.codes[positions]
        near = (2 * np.bincount(codes, far) <= np.bincount(codes))[codes]
        adjust = np.empty((n, 0))
        if study.adjust is not None:
            mean, scale = moments(study.adjust, weights, precision_of(study.adjust.dtype))
            adjust = (study.adjust - mean)[:, scale > 0] / scale[scale > 0]
        held = positions, X, weights[positions], fence, far & near, alone & near
        return cls(study, outcome, adjust, *held)


@dataclass(frozen=True)
class Training:
    """The held rows at ``used``, as the sample ``(X[:, columns] - mean) / scale``."""

    held: Held
    used: Array
    columns: Array
    mean: Array
    scale: Array
    sample: Sample

    @classmethod
    def of(cls, held: Held, mask: Array) -> "Training":
        """Standardised on these rows. Constant and redundant columns are left out."""
        used, study = np.flatnonzero(mask), held.study
        precision = precision_of(study.rows.dtype)
        mean, scale = moments(held.X[used], held.weights[used], precision)
        columns = np.flatnonzero(scale)
        if not len(columns):
            raise InputError("Every column of X is constant.")
        X = _standardised(held, used, columns, mean[columns], scale[columns])
        if len(columns) <= len(used):
            X = X.with_correlations()
        prior = dense_prior(X)
        if prior.rank < len(columns) and 2 * prior.rank < len(used) and X.correlations is not None:
            kept = _independent(X.correlations, prior.rank)
            columns, correlations = columns[kept], X.correlations[np.ix_(kept, kept)]
            X = _standardised(held, used, columns, mean[columns], scale[columns])
            prior = dense_prior(replace(X, correlations=correlations))
        sample = _sample(held, used, prior)
        if study.clusters is not None and study.design_effect is not None:
            # Long runs of a sorted file differ in X, so their held-out errors would overstate it.
            sample = sample.discounted(study.design_effect)
        elif study.clusters is not None:
            sample = Clusters(study.clusters[held.positions[used]]).counted(sample)
        return cls(held, used, columns, mean[columns], scale[columns], sample)

    def on(self, used: Array) -> "Training":
        """Other held rows, in the same coordinates."""
        X = _standardised(self.held, used, self.columns, self.mean, self.scale)
        prior = self.sample.dense.on(replace(X, correlations=self.sample.X.correlations))
        sample = _sample(self.held, used, prior).discounted(self.sample.design_effect)
        return replace(self, used=used, sample=sample)

    def dominant_rows(self) -> Array:
        """The study's numbers of the lone far rows that were kept, yet dwarf a column's others."""
        kept = self.used[self.held.alone[self.used]]
        wild = self.held.fence.beyond(self.held.X[kept], _WILD).any(axis=1)
        return np.sort(self.held.positions[kept[wild]])

    def in_units(self, directions: Array) -> Array:
        """Weights on the standardised columns, as weights on all the columns of X."""
        weights = np.zeros((self.held.X.shape[1], *directions.shape[1:]))
        weights[self.columns] = (directions.T / self.scale).T
        return weights

    def standardised(self, weights: Array) -> Array:
        """The reverse of `in_units`."""
        return weights[self.columns] * self.scale[:, None]


def moments(X: Array, weights: Array, precision: float) -> tuple[Array, Array]:
    """Each column's mean and standard deviation, which is 0 if only its last bits move."""
    shares = weights / weights.sum()
    with np.errstate(over="ignore", invalid="ignore"):
        if sparse.issparse(X):
            mean = shares @ X
            variance = shares @ (X * X) - mean**2
            variance[variance < 1e-12 * mean**2] = 0
        else:
            mean = X[0] + shares @ (X - X[0])
            variance = shares @ (X - mean) ** 2
    if not np.isfinite(variance).all():
        raise InputError("X has values too large to square. Rescale them.")
    scale = np.sqrt(variance)
    return mean, np.where(scale > precision * np.abs(mean), scale, 0.0)


def _matrix(study: Study, positions: Array) -> Array:
    """These rows, as a sparse matrix if there are many columns that are mostly 0."""
    rows = study.rows
    if isinstance(rows, ArrayRows) and sparse.issparse(rows.X):
        X = sparse.csr_array(rows.X[positions], dtype=float)
        return X if X.shape[1] > _SPARSE_COLUMNS else X.toarray()
    X = rows.take(positions)
    thin = X.shape[1] > _SPARSE_COLUMNS and np.count_nonzero(X) < _SPARSE_SHARE * X.size
    return sparse.csr_array(X) if thin else X


def _canonical_order(X: Array, y: Array, precision: float) -> Array:
    keys = np.atleast_2d(y.T)
    if len(np.unique(keys[0])) == len(y):
        return np.argsort(keys[0])
    mean, scale = moments(X, np.ones(len(y)), precision)
    factor = np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)
    if not sparse.issparse(X):
        return canonical_order(X, y, mean, factor)
    lengths = (X * X) @ factor**2 - 2 * (X @ (mean * factor**2))
    return np.lexsort(
        (X @ (factor * np.sqrt(np.arange(1, len(factor) + 1))), lengths.round(7), *keys[::-1])
    )


def _standardised(held: Held, used: Array, columns: Array, mean: Array, scale: Array) -> Columns:
    variables = np.empty(held.X.shape[1], dtype=int)
    for number, own in enumerate(held.study.terms.values()):
        variables[own] = number
    variables = np.unique(variables[columns], return_inverse=True)[1]
    X, rest = held.X[used], (held.weights[used], variables, held.adjust[held.positions[used]].T)
    X = X if len(columns) == X.shape[1] else X[:, columns]
    if sparse.issparse(X):
        return Columns(X @ sparse.diags_array(1 / scale), mean / scale, *rest)
    return Columns((X - mean) / scale, np.zeros(len(columns)), *rest)


def _sample(held: Held, used: Array, prior: DirectionPrior) -> Sample:
    outcome, positions = held.outcome, held.positions[used]
    likelihoods = [each.on(each.data[positions]) for each in outcome.likelihoods]
    scores = None if outcome.ranks is None else ndtri(outcome.ranks[:, positions])
    return Sample(prior, likelihoods, outcome.response.codes[positions], scores)


def _independent(correlations: Array, rank: int) -> Array:
    """A mask of the columns that earlier ones do not span, so that redundancy changes no prior."""
    values, vectors = np.linalg.eigh(correlations)
    null, dropped = vectors[:, :-rank], []
    # Smooth curves lose rank by degrees, and no few of their columns can stand for the rest.
    while null.shape[1] and values[-rank] > 1e-7 * values[-1]:
        sizes = np.abs(null).max(axis=1)
        dropped.append(last := np.flatnonzero(sizes > 1e-4 * sizes.max())[-1])
        pivot = np.abs(null[last]).argmax()
        null = np.delete(null - np.outer(null[:, pivot], null[last] / null[last, pivot]), pivot, 1)
    return ~mask_of(np.array(dropped, dtype=int), len(correlations))
