"""Influence functions: how far one more row moves an estimate, times n.

Rows are whitened by the sample's own mean and covariance, and the influence of estimating
those is included. An influence on d vectors has shape (d, rows, rank).
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from suffice.core.typing import Array
from suffice.data.problem import Pilot, Problem
from suffice.data.sampling import poisson_sample, subsample

# Maps whitened rows and their slices to an influence, with the rows on its second axis.
Influence = Callable[[Array, Array], Array]
# Maps a problem, whitened rows, their slices and vectors V to the influence on M, times V.
MatrixInfluence = Callable[[Problem, Array, Array, Array], Array]

_FEW_ROWS = 16_000
_ENOUGH_ROWS = 2000
_ROWS_PER_COLUMN = 40
_ROWS_PER_SLICE = 100
_ROWS_AT_CUTS = 240
_ENOUGH_CLUSTERS, _MOST_CLUSTERED_ROWS = 1000, 100_000


class Linearised(NamedTuple):
    """A basis, (rank, d), and the influence of a row on it when the cuts are fixed.

    ``gaps`` is that on the logarithm of the gap between each two eigenvalues, (d, rows, d).
    """

    basis: Array
    influence: Influence
    gaps: Influence | None = None


def eigenvector_influence(values: Array, vectors: Array, moved: Array) -> Array:
    """The influence on the leading eigenvectors, from that on the matrix times each of them."""
    return moved @ (vectors / _gaps(values)[: len(moved), None, :] @ vectors.T)


def _gaps(values: Array) -> Array:
    gaps = values[:, None] - values
    # A tie leaves a direction undetermined, which shows as a huge variance.
    gaps[np.abs(gaps) < 1e-12 * abs(values[0])] = 1e-12 * abs(values[0])
    np.fill_diagonal(gaps, np.inf)
    return gaps


def stretch(Z: Array, vectors: Array) -> Array:
    """The influence on the covariance, times the vectors: (z z' - I) v."""
    return (vectors.T @ Z.T)[:, :, None] * Z - vectors.T[:, None, :]


def linearise(
    spectrum: tuple[Array, Array], dimension: int, moved: Callable[[Array, Array, Array], Array]
) -> Linearised:
    """The directions of a candidate matrix, with ``moved(Z, codes, V)`` its influence times V."""
    basis = spectrum[1][:, :dimension]

    def influence(Z: Array, codes: Array) -> Array:
        turned = eigenvector_influence(*spectrum, moved(Z, codes, basis))
        turned -= stretch(Z, basis / 2)
        return turned

    def gaps(Z: Array, codes: Array) -> Array:
        own = np.vecdot(moved(Z, codes, basis), basis.T[:, None])
        return (own[:, :, None] - own.T) / _gaps(spectrum[0][:dimension])[:, None]

    return Linearised(basis, influence, gaps if dimension > 1 else None)


def slice_means(problem: Problem, Z: Array, codes: Array, vectors: Array) -> Array:
    """For the covariance of the slice means, which is the matrix of sliced inverse regression."""
    means = problem.slice_means
    matrix = (means.T * problem.shares) @ means
    along, fitted = vectors.T @ Z.T, (means @ vectors).T[:, codes]
    moved = (fitted - vectors.T @ matrix @ Z.T / 2)[:, :, None] * Z
    moved += (along - fitted)[:, :, None] * means[codes]
    moved -= along[:, :, None] * (Z @ (matrix / 2))
    return moved


def slice_covariances(problem: Problem, Z: Array, codes: Array, vectors: Array) -> Array:
    """For the mean of (V - I)^2 over the slices' covariances V, which is SAVE's matrix."""
    centred = Z - problem.slice_means[codes]
    return _squared_gaps(problem, problem.slice_covariances, Z, centred, codes, vectors)


def covariance_spread(problem: Problem, Z: Array, codes: Array, vectors: Array) -> Array:
    """For the mean of (V - mean V)^2, which is the matrix of SIR-II."""
    arguments = problem, Z, codes, vectors
    return slice_covariances(*arguments) - squared_slice_means(*arguments)


def squared_slice_means(
    problem: Problem, Z: Array, codes: Array, vectors: Array, plus: float = 0.0
) -> Array:
    """For M^2 + ``plus`` M, with M the matrix of sliced inverse regression."""
    matrix = (problem.slice_means.T * problem.shares) @ problem.slice_means
    move = partial(slice_means, problem, Z, codes)
    return move(matrix @ vectors + plus * vectors) + move(vectors) @ matrix


def directional(problem: Problem, Z: Array, codes: Array, vectors: Array) -> Array:
    """For the matrix of directional regression."""
    means, shares = problem.slice_means, problem.shares
    first = (means.T * shares) @ means
    second = problem.slice_covariances + means[:, :, None] * means[:, None, :]
    moved = _squared_gaps(problem, second, Z, Z, codes, vectors)

    # Second moments are taken about the overall mean, which moves too.
    weighted = (second - np.eye(problem.rank)) * shares[:, None, None]
    drift = np.einsum("hjk,hk->j", weighted, means)
    for vector, out in zip(vectors.T, moved, strict=True):
        cross = means.T @ (weighted @ vector)
        shift = cross.T + np.outer(vector, drift) + np.tensordot(means @ vector, weighted, 1)
        out -= Z @ shift + np.trace(cross) * Z

    trace = np.vecdot(2 * Z - means[codes], means[codes]) - np.vecdot(Z @ first, Z)
    moved += trace[:, None] * (vectors.T @ first)[:, None, :]
    moved += squared_slice_means(problem, Z, codes, vectors, np.trace(first))
    moved *= 2
    return moved


def _squared_gaps(
    problem: Problem, squares: Array, Z: Array, centred: Array, codes: Array, vectors: Array
) -> Array:
    """For the mean of (C - I)^2, where each slice's C is its mean of ``centred`` squared."""
    shares = problem.shares
    gaps = squares - np.eye(problem.rank)
    own = np.empty_like(Z)
    for code, gap in enumerate(gaps):
        own[codes == code] = centred[codes == code] @ gap
    turned = (Z @ np.hstack(list(gaps))).reshape(len(Z), len(gaps), -1)
    product = np.tensordot(shares, gaps @ squares, 1)
    plain = np.tensordot(shares, gaps, 1)

    # The row joins its slice: that changes the slice's share and its C.
    moved = (own @ vectors).T[:, :, None] * centred + (centred @ vectors).T[:, :, None] * own
    moved -= ((gaps + 2 * np.eye(problem.rank)) @ gaps @ vectors).transpose(2, 0, 1)[:, codes]
    moved += (vectors.T @ (product + plain))[:, None, :]

    # Whitening again turns every C into C - (E C + C E) / 2, with E = z z' - I.
    pulled = Z @ product
    moved -= (Z @ ((product + plain) @ vectors / 2)).T[:, :, None] * Z
    moved -= (Z @ vectors).T[:, :, None] * (pulled / 2)
    factors = (np.tensordot(turned, vectors, 1) + (Z @ vectors / 2)[:, None, :]) * shares[:, None]
    moved -= (factors.mT @ turned).transpose(1, 0, 2)
    return moved


def with_estimated_cuts(influence: Influence, problem: Problem, rows: Pilot, fixed: bool) -> Array:
    """The influence of these rows, adding their pull on the cuts unless those are ``fixed``.

    A row below a cut lowers it, which hands rows at the cut to the slice above.
    """
    response, Z = rows.response, rows.Z
    result = influence(Z, response.codes)
    if fixed or response.cuts is None or response.labels is not None:
        return result
    below = np.cumsum(problem.shares)[:-1]
    mass = np.ones(len(Z)) if rows.weights is None else rows.weights
    order = np.argsort(response.values, kind="stable")
    edges = np.cumsum(response.sizes)[:-1]
    reach = np.minimum(response.sizes[1:], response.sizes[:-1]) + 1
    reach = np.minimum(reach // 2, max(_ROWS_AT_CUTS // len(below), 1))
    cuts = np.repeat(np.arange(len(below)), 2 * reach)
    near = np.concatenate([order[at - k : at + k] for at, k in zip(edges, reach, strict=True)])

    averages = (cuts == np.arange(len(below))[:, None]) * mass[near]
    averages /= averages.sum(axis=1, keepdims=True)
    handed = averages @ (influence(Z[near], cuts + 1) - influence(Z[near], cuts))
    # A cut stays where it is if many rows are tied there.
    tied = mass @ (response.values[:, None] == response.cuts) / problem.n
    free = tied <= np.sqrt(below * (1 - below) / problem.n)
    pulls = (np.tri(len(below), len(below) + 1).T - below) * free
    result += (pulls @ handed)[:, response.codes]
    return result


def importance_sample(problem: Problem) -> tuple[Pilot, Array, Array | None]:
    """All rows, or enough to estimate a variance; each one's chance of being taken; its cluster.

    Rows far from the mean and rows of small slices are favoured: heavy tails and rare categories
    decide a variance, and an even sample would miss them. The weights undo the favour. Clusters are
    taken whole unless they are huge. Thinning those can only overstate the variance.
    """
    size = max(_ENOUGH_ROWS, _ROWS_PER_COLUMN * problem.rank)
    n, response = len(problem.rows), problem.response
    if n <= max(_FEW_ROWS, 2 * size):
        return Pilot(problem.Z, response, problem.weights), np.ones(n), problem.clusters
    variances = np.diag(problem.moments.covariance)
    precisions = 1 / np.where(variances > 0, variances, np.inf)
    favour = problem.rows.map(partial(_lengths, problem.whitening.mean, precisions)) ** 2
    if problem.weights is not None:
        favour *= problem.weights
    chances = size / 2 * (favour / favour.sum() + 1 / n)
    chances = np.clip(chances, (_ROWS_PER_SLICE / response.sizes)[response.codes], None).clip(max=1)
    clusters = problem.clusters
    if clusters is None:
        taken, chances = poisson_sample(chances)
    else:
        codes, sizes = np.unique(clusters, return_inverse=True, return_counts=True)[1:]
        chances = np.clip(np.bincount(codes, chances) / sizes, _ENOUGH_CLUSTERS / len(sizes), 1)
        taken, chances = poisson_sample(chances[codes], clusters)
        thinned = subsample(len(taken), _MOST_CLUSTERED_ROWS)
        taken, chances = taken[thinned], chances[thinned]
        clusters = clusters[taken]
    weights = (1.0 if problem.weights is None else problem.weights[taken]) / chances
    Z = problem.whitening(problem.rows.take(taken))
    return Pilot(Z, response.take(taken), weights * (problem.n / weights.sum())), chances, clusters


def _lengths(mean: Array, precisions: Array, block: Array) -> Array:
    centred = block - mean
    centred *= centred
    return centred @ precisions
