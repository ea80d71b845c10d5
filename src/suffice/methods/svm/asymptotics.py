"""The large-sample law of the principal SVM, after Theorems 2 and 3 of Artemiou and Dong (2016).

The paper treats the covariance of X and the cuts as known. Here both are estimated, as they are
in the fit. The estimated mean moves only the offsets.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from suffice.core.subspace import leading_eigen
from suffice.core.typing import Array
from suffice.data.problem import Pilot
from suffice.fitting.influence import Linearised, eigenvector_influence, linearise, stretch
from suffice.methods.svm.blocks import Block, Columns
from suffice.methods.svm.machines import Machines
from suffice.numerics.losses import Loss, PowerHinge


def has_hessian(loss: Loss) -> bool:
    """Whether the loss is smooth enough, and of a form, that the theory here covers."""
    return not loss.regresses and (isinstance(loss, PowerHinge) or loss.smooth_relative() is loss)


def row_scores(machines: Machines, normals: Array, offsets: Array, rows: Pilot) -> Array:
    """Scores g, (rows, machines): along a direction u that y ignores, u'w is the mean of (u'z) g.

    Along such directions a machine's Hessian is taken to be a multiple of the identity.
    """
    problem, block = machines.problem, machines.block(rows)
    points = np.column_stack([normals, offsets])
    weights = 1.0 if rows.weights is None else rows.weights
    curvatures = block.curvatures(points) / problem.n

    # With heavy tails the rows near a margin are shorter or longer than the rest.
    lengths = np.vecdot(rows.Z, rows.Z)
    units = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-300)
    across = (lengths - (units @ rows.Z.T) ** 2) / max(problem.rank - 1, 1)
    stiffness = (2 / machines.cost + np.vecdot(curvatures, across))[:, None]

    # A machine that rests on few rows fits them too well, and its Hessian is uneven.
    leverage = np.minimum(curvatures / weights * (lengths + 1) / stiffness, 0.5)
    uneven = np.vecdot(curvatures * across / stiffness, leverage)[:, None]
    shrinkage = np.sqrt((1 - leverage) * (1 - uneven / 2))
    return (block.pulls(points)[1] / weights / stiffness / shrinkage).T


class SolvedMachines:
    """Machines at their solution, with Hessians estimated on some rows.

    ``normals`` and ``offsets`` are as fitted. Results are in whitened coordinates unless stated.
    """

    def __init__(self, machines: Machines, normals: Array, offsets: Array, rows: Pilot) -> None:
        problem = machines.problem
        self.machines = machines
        self.to_raw = problem.whitening.matrix
        self.from_raw = self.to_raw.T @ problem.moments.covariance
        self.normals = normals @ self.from_raw.T
        self.points = np.column_stack([self.normals, offsets])

        # Below q = 2 the curvature is unbounded at the margin, so it is averaged over a band.
        block = machines.block(rows, width=2 * len(rows.Z) ** (-1 / 3))
        hessians = block.gram(block.curvatures(self.points)) * (machines.cost / problem.n)
        diagonal = np.einsum("mjj->mj", hessians)
        diagonal[:, :-1] += 2
        diagonal[:, -1] += 1e-12
        self._inverses = np.linalg.inv(hessians)[:, :, :-1]
        self._settings = replace(block.settings, widths=np.full(len(offsets), 1e-12))

    def normal_influences(self, Z: Array, codes: Array) -> Iterator[Array]:
        """The influence on each machine's normal, (rows, rank), one machine at a time."""
        block = Block(self._settings, Z, Columns(codes, None, None))
        pulls = self.machines.cost * block.pulls(self.points)[1]
        # The penalty w'Sw uses the sample covariance, so each row has a share in it too.
        penalties = 2 * self.normals @ Z.T
        for pull, penalty, inverse in zip(pulls, penalties, self._inverses, strict=True):
            score = block.design() * (pull - penalty)[:, None]
            score[:, -1] = -pull
            yield score @ inverse

    def matrix_influence(self, Z: Array, codes: Array, vectors: Array, raw: bool = False) -> Array:
        """The influence on the candidate matrix, times the vectors. ``raw`` is the paper's form."""
        normals = self.normals @ self.to_raw.T if raw else self.normals
        duals = self.to_raw.T @ vectors if raw else vectors
        moved = np.zeros((vectors.shape[1], len(Z), Z.shape[1]))
        along = np.empty((vectors.shape[1], len(Z), len(normals)))
        for machine, change in enumerate(self.normal_influences(Z, codes)):
            along[:, :, machine] = (change @ duals).T
            moved += (normals[machine] @ vectors)[:, None, None] * change
        moved += along @ self.normals
        if raw:
            return moved @ self.to_raw.T
        matrix = normals.T @ normals
        return moved + (stretch(Z, matrix @ vectors) + stretch(Z, vectors) @ matrix) / 2

    def directions(self, dimension: int, raw: bool) -> Linearised:
        """The leading directions and their influence function."""
        normals = self.normals @ self.to_raw.T if raw else self.normals
        values, vectors = leading_eigen(normals.T @ normals)
        if not raw:
            return linearise((values, vectors), dimension, self.matrix_influence)

        def influence(Z: Array, codes: Array) -> Array:
            moved = self.matrix_influence(Z, codes, vectors[:, :dimension], raw=True)
            return eigenvector_influence(values, vectors, moved) @ self.from_raw.T

        return Linearised(self.from_raw @ vectors[:, :dimension], influence)
