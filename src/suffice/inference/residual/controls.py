"""Least squares on controls that forward selection takes from a dictionary of functions of X."""

from collections.abc import Sequence
from copy import copy
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.linalg import qr, solve_triangular
from scipy.special import chdtri, stdtrit

from suffice.core.typing import Array
from suffice.data.sampling import mid_ranks
from suffice.inference.units import Units

# Below this share of its sum of squares, what is left of a column is rounding error.
ROUNDING = 1e-10
_KNOTS = np.arange(1, 16) / 16 + 1e-9 * np.arange(-7, 8)
_DEGREE = 4
_REFUSALS = 3
_BLOCK = 64  # columns whitened at a time
# The share of the units that useless controls may use up, and their greatest number.
_SPARED, _MOST_USELESS = 0.005, 6


class Dictionary(NamedTuple):
    """Functions of X, (n, m), and the one or two columns of X that each involves, (m, 2)."""

    values: Array
    owners: Array


def rank_polynomials(column: Array, weights: Array) -> Array:
    """Legendre's polynomials in the rank of a column, from degree 1, as far as its values allow."""
    degree = min(_DEGREE, len(np.unique(column)) - 1)
    return legvander(2 * mid_ranks(column, weights) - 1, degree)[:, 1:]


def dictionary(X: Array, linear: Array, bent: Array, owners: Array, weights: Array) -> Dictionary:
    """A constant, the ``linear`` columns of X, and curves, steps and products of those in ``bent``.

    ``owners`` holds a column of X for each column of ``bent``.
    """
    blocks = [np.ones((len(X), 1)), X[:, linear]]
    pairs = [(-1, -1), *((at, at) for at in linear)]
    for column, owner in zip(bent.T, owners, strict=True):
        smooth = rank_polynomials(column, weights)
        if smooth.shape[1] > 1:
            above = np.unique((smooth[:, :1] > 2 * _KNOTS - 1).sum(axis=0))
            ascending = np.sort(column)
            above = above[(above > 0) & (above < len(X))]
            gaps = column[:, None] - (ascending[-above] + ascending[-above - 1]) / 2
            blocks.append(np.column_stack([smooth, column**2, np.abs(gaps), gaps > 0]))
            pairs += [(owner, owner)] * blocks[-1].shape[1]
    first, second = np.triu_indices(len(owners), 1)
    blocks.append(bent[:, first] * bent[:, second])
    return Dictionary(np.hstack(blocks), np.array([*pairs, *combinations(owners, 2)]))


def orthonormal(columns: Array, original: Array | None = None) -> Array:
    """A basis of the columns, less what is rounding error in the ``original`` ones."""
    lengths = np.linalg.norm(columns if original is None else original, axis=0)
    columns = columns / np.where(lengths > 0, lengths, np.inf)
    values, vectors = np.linalg.eigh(columns.T @ columns)
    real = values > ROUNDING
    return columns @ (vectors[:, real] / np.sqrt(values[real]))


class Controls:
    """A regression that grows. It takes and gives columns that the units have whitened.

    The projection on the controls is ``basis @ basis.T - dropped @ dropped.T + added @ added.T``,
    so one factorisation serves for every variable that is left out.

    Parameters
    ----------
    candidates : Dictionary
    forced : ndarray of int
        The candidates to start from.
    units : Units
    unseen : int
        How many more candidates were screened out, which raises the bar for the rest.
    """

    def __init__(self, candidates: Dictionary, forced: Array, units: Units, unseen: int) -> None:
        self._values = np.empty(candidates.values.shape[::-1])
        for start in range(0, len(self._values), _BLOCK):
            block = units.whiten(candidates.values[:, start : start + _BLOCK])
            lengths = np.linalg.norm(block, axis=0)
            self._values[start : start + _BLOCK] = (
                block / np.where(lengths > 0, lengths, np.inf)
            ).T
        self._owners, self.units = candidates.owners, units
        self._chance = 1 / (len(self._values) - len(forced) + unseen + 2)
        self._chosen = list(forced)
        self.settle()
        self._most = len(self._chosen) + (len(self._basis) - len(self._chosen)) // 3

    @property
    def size(self) -> int:
        """The number of controls."""
        return self._basis.shape[1] - self._dropped.shape[1] + self._added.shape[1]

    @property
    def leverage(self) -> Array:
        """The diagonal of the projection."""
        own = np.vecdot(self._added, self._added) - np.vecdot(self._dropped, self._dropped)
        return self._leverage + own

    def settle(self) -> None:
        """Factorise the candidates chosen so far, as the start for ``without``."""
        basis, triangle, order = qr(self._values[self._chosen].T, mode="economic", pivoting=True)
        rank = np.count_nonzero(triangle.diagonal() ** 2 > ROUNDING)
        self._chosen = [self._chosen[at] for at in order[:rank]]
        self._basis = np.asfortranarray(basis[:, :rank])
        self._duals = solve_triangular(triangle[:rank, :rank], np.eye(len(self._chosen))).T
        self._dropped = self._added = basis[:, :0]
        self._leverage = np.vecdot(self._basis, self._basis)
        self._loadings = self._values @ self._basis
        self._left = np.vecdot(self._values, self._values) - np.sum(self._loadings**2, axis=1)

    def without(self, columns: Sequence[int]) -> "Controls":
        """The settled regression, rid of every function of these columns of X."""
        other, involved = copy(self), np.isin(self._owners, columns).sum(axis=1) > 0
        turn = np.linalg.qr(self._duals[:, involved[self._chosen]])[0]
        other._dropped, other._chosen = self._basis @ turn, []
        other._left = np.where(involved, 0, self._left + np.sum((self._loadings @ turn) ** 2, 1))
        return other

    def residual(self, columns: Array) -> Array:
        """What the controls leave of these columns."""
        left = columns - self._basis @ (self._basis.T @ columns)
        left += self._dropped @ (self._dropped.T @ columns)
        return left - self._added @ (self._added.T @ columns)

    def cluster_leverage(self, column: Array) -> Array:
        """For each cluster, the squared length of the projection of its part of a column."""
        parts = (self._basis, self._dropped, self._added)
        whole, less, more = (np.sum(self.units.sums(p * column[:, None]) ** 2, 1) for p in parts)
        return whole - less + more

    def add(self, fitted: Array, targets: Array) -> None:
        """Control for a fit to these targets too, unless it is only their rounding error."""
        self._join(orthonormal(self.residual(self.residual(fitted)), targets))

    def select(self, *groups: Array, generous: bool = False) -> None:
        """Add candidates for as long as one explains more of some group of targets than chance.

        The bar is what the best of as many useless candidates would reach (Foster and George 1994).
        A ``generous`` one admits a few more, which costs little where there are units to spare.
        """
        bases = [orthonormal(self.residual(group), group) for group in groups]
        widths = np.array([basis.shape[1] for basis in bases if basis.size])
        if not len(widths):
            return
        rows = self.units.repeats.sum()
        useless = np.clip(_SPARED * len(self.units.sizes), 1, _MOST_USELESS) if generous else 1
        members = np.repeat(np.eye(len(widths)), widths, axis=0)
        targets, bars = np.hstack(bases), chdtri(widths, min(useless * self._chance, 0.05))
        products = self._values @ targets
        refused = np.zeros((len(products), len(widths)), dtype=bool)
        while self.size < self._most:
            rates = (rows - self.size) / np.maximum(np.vecdot(targets.T, targets.T), ROUNDING)
            gains = products**2 @ (members * rates[:, None] / bars)
            gains /= np.where(self._left > ROUNDING / 100, self._left, np.inf)[:, None]
            gains[refused | (refused.sum(axis=0) >= _REFUSALS)] = 0
            best, group = divmod(int(gains.argmax()), len(widths))
            if gains[best, group] < 1:
                return
            # One projection leaves a near-copy of the controls short of orthogonal to them, and
            # the error grows with each such control until leverages pass 1.
            new = self.residual(self.residual(self._values[best][:, None]))
            new /= np.linalg.norm(new)
            slopes = new.T @ targets
            after = targets - new @ slopes
            if gains[best, group] < self._design_effect(new, after[:, members[:, group] > 0]):
                refused[best, group] = True
                continue
            targets = after
            products -= self._join(new) @ slopes
            self._chosen.append(best)

    def _join(self, new: Array) -> Array:
        loadings = self._values @ new
        self._added = np.hstack([self._added, new])
        self._left = self._left - np.sum(loadings**2, axis=1)
        return loadings

    def _design_effect(self, column: Array, errors: Array) -> float:
        """How far clusters and sampling weights could inflate the gain from a useless column."""
        units = self.units
        if units.clusters is None and np.ptp(units.scales) == 0:
            return 1.0
        robust = np.sum(1 / units.sizes @ units.sums(column * errors) ** 2)
        # The robust variance is itself uncertain, which raises the bar from normal to Student's.
        freedom = units.freedom(units.scales * column[:, 0] ** 2)
        if units.clusters is not None:
            # The controls use up clusters sooner than rows, and hide that share of the errors.
            seen = max(1 - self.cluster_leverage(column[:, 0]).sum() - 1 / units.count, 1e-3)
            robust *= max((1 - self.size / units.repeats.sum()) / seen, 1)
            freedom = np.clip(seen * units.count, 1, freedom)
        rise = stdtrit(freedom, self._chance / 2) ** 2 / chdtri(1, self._chance)
        return float(rise * robust * units.repeats.sum() / max(np.sum(errors**2), 1e-300))
