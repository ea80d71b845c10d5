"""The principal Lq support vector machine."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from suffice.core.declaration import estimator
from suffice.core.errors import InputError
from suffice.core.notes import Note, unconverged
from suffice.core.parameters import check_choice, check_number, is_auto
from suffice.core.typing import Array
from suffice.data.problem import Pilot, Problem
from suffice.fitting.influence import Linearised
from suffice.fitting.method import Method, Traits
from suffice.fitting.result import Fit
from suffice.fitting.spectral import Candidate, DimensionTest, Spectral, first_order
from suffice.methods.batches import Batched
from suffice.methods.estimator import Result
from suffice.methods.linear import Sliced, SpectralReduction
from suffice.methods.svm.asymptotics import SolvedMachines, has_hessian, row_scores
from suffice.methods.svm.machines import Machines
from suffice.methods.svm.splits import make_splits
from suffice.numerics.losses import Loss, get_loss


@estimator
class PrincipalSVM(Batched, Sliced, SpectralReduction):
    """The principal Lq support vector machine (Artemiou and Dong 2016).

    Each cut of the response labels the rows t = +1 above it and -1 otherwise. With z the
    whitened predictors, one machine for each cut minimises, over the normal w and offset b::

        w'w + cost / (q n) * sum(max(0, 1 - t (w'z - b)) ** q)

    The directions are the leading eigenvectors of the sum of w w'. Classes, and the cells of a
    response with several columns, get one machine for each pair. A machine for censored times
    leaves out the slices that were censored before its cut. There are usually 20 slices.

    Parameters
    ----------
    {shared}
    q : float, at least 1
        The power of the hinge loss.
    cost : float
        The weight of the loss against the penalty; lambda in the paper.
    loss : {"hinge", "least_squares", "logistic", "quantile", "expectile"} or callable
        A callable is a convex function of an array of margins t u. The quantile and expectile
        losses regress standardised y at levels r / n_slices. Least squares has ``partial_fit``.
    weighting : {"equal", "balanced", "classes"}
        "balanced" gives the two sides of each cut the same total weight. "classes" weights two
        classes by r / n_slices and 1 - r / n_slices, which can find several directions.
    scale : {"whitened", "raw"}
        Where the eigenvectors are taken. "raw" is the paper's form, and depends on the units.
    tol : float
        The relative error allowed in a normal. Piecewise linear losses are solved exactly.
    max_iter : int

    Attributes
    ----------
    normals_ : ndarray of shape (machines, p)
        In the units of X: a machine's decision is ``(X - mean_) @ normal - offset``. Pairs of
        classes come in the order (0, 1), (0, 2), ..., with the later class positive.
    offsets_ : ndarray of shape (machines,)
    n_iter_ : int
    """

    traits = Traits(needs=("linearity",), several_responses=True, censoring=True, out_of_core=True)
    default_slices = 20

    q: float = 2
    cost: float = 10
    loss: str | Callable[[Array], Array] = "hinge"
    weighting: str = "equal"
    scale: str = "whitened"
    tol: float = 1e-7
    max_iter: int = 200

    normals_ = Result[Array]()
    offsets_ = Result[Array]()
    n_iter_ = Result[int]()
    converged_ = Result[bool]()

    @property
    def streams(self) -> bool:
        """Whether the parameters allow batches: only least squares needs no more than sums."""
        return super().streams and self.loss == "least_squares"

    def as_machines(self) -> "PrincipalMachines":
        """The machines with this estimator's settings. It refuses bad parameters."""
        check_number("q", self.q, 1)
        check_number("cost", self.cost, 0, strict=True)
        check_number("tol", self.tol, 0, strict=True)
        check_number("max_iter", self.max_iter, 1, integer=True)
        check_choice("weighting", self.weighting, ("equal", "balanced", "classes"))
        check_choice("scale", self.scale, ("whitened", "raw"))
        loss = get_loss(self.loss, self.q)
        if loss.regresses and self.weighting != "equal":
            raise InputError(f"loss={self.loss!r} has no cuts to weight; use weighting='equal'.")
        n_levels = self.default_slices if is_auto(self.n_slices) else self.n_slices
        raw = self.scale == "raw"
        return PrincipalMachines(
            loss, self.cost, self.weighting, n_levels, raw, self.tol, self.max_iter
        )

    def as_method(self) -> Method:
        machines, closed_form = self.as_machines(), self.loss == "least_squares"
        spectral = Spectral(
            machines.candidate,
            machines.cap,
            machines.large_sample_test,
            spectrum=machines.spectrum,
            bic_penalty=machines.bic_penalty,
        )
        return self._spectral(
            spectral,
            by_slice=closed_form,
            streaming=self._slice_sums(by_slice=True) if closed_form else None,
            influence=machines.linearise if machines.has_influence else None,
            slices_suffice=not machines.loss.regresses,
            iterative=not closed_form,
        )


@dataclass(frozen=True)
class PrincipalMachines:
    """The principal SVM as functions of a problem. ``raw`` is the paper's form of the matrix."""

    loss: Loss
    cost: float
    weighting: str
    n_levels: int
    raw: bool
    tol: float
    max_iter: int

    def on(self, problem: Problem) -> Machines:
        """One machine for each split of this problem's response."""
        response, regresses = problem.response, self.loss.regresses
        if regresses and response.events is not None:
            raise InputError("Quantile and expectile losses do not take censored times.")
        if regresses and response.cuts is None and response.n_slices > 2:
            raise InputError(
                "Quantile and expectile losses need one ordered response, not classes."
            )
        splits = make_splits(response, problem.shares, self.weighting, self.n_levels, regresses)
        return Machines(problem, splits, self.loss, self.cost)

    def cap(self, problem: Problem) -> int:
        """One less than the number of slices, or of levels."""
        by_level = self.weighting == "classes" or self.loss.regresses
        if problem.response.events is not None and not by_level:
            return len(self.on(problem).splits)
        return (self.n_levels if by_level else problem.response.n_slices) - 1

    def candidate(self, problem: Problem) -> Candidate:
        """The sum of w w' over the machines."""
        result = self.on(problem).solve(self.tol, self.max_iter)
        normals, converged, notes = result.points[:, :-1], bool(result.converged.all()), []
        if not converged:
            notes.append(unconverged("PrincipalSVM", "Raise max_iter, or lower cost."))
        if not normals.any():
            finding = "Every normal is 0, so the directions are arbitrary."
            notes.append(Note("zero-normals", finding, "Use q=2."))
        return Candidate.from_factor(
            normals.T,
            notes,
            normals=normals @ problem.whitening.matrix.T,
            offsets=result.points[:, -1],
            n_iter=result.n_iter,
            converged=converged,
        )

    def spectrum(self, problem: Problem, candidate: Candidate) -> tuple[Array, Array]:
        """The eigenvalues on the scale asked for, and the directions in whitened coordinates."""
        if not self.raw:
            return candidate.spectrum
        whitening = problem.whitening
        _, values, vectors = np.linalg.svd(candidate.results["normals"], full_matrices=False)
        rank = min(len(values), problem.rank)
        covariances = whitening.matrix.T @ problem.moments.covariance @ vectors[:rank].T
        eigenvalues = np.append(values[:rank] ** 2, np.zeros(problem.rank - rank))
        return eigenvalues, np.linalg.solve(whitening.covariance, covariances)

    def large_sample_test(self, problem: Problem, candidate: Candidate) -> DimensionTest:
        """The first-order test."""
        smooth = replace(self, loss=self.loss.smooth_relative())
        if smooth.loss is not self.loss:
            # A corner leaves no Hessian to build a test on; the same splits with it rounded do.
            candidate = smooth.candidate(problem)
        normals, offsets = np.asarray(candidate.factor).T, candidate.results["offsets"]
        scores = row_scores(smooth.on(problem), normals, offsets, problem.pilot)
        return first_order(problem, candidate, scores)

    def bic_penalty(self, problem: Problem) -> float:
        """The paper's price of a direction."""
        ratio = problem.rank / problem.response.n_slices
        return float(problem.n ** (-3 / 8) * np.log(self.cost + 2) * ratio**0.25)

    @property
    def has_influence(self) -> bool:
        """Whether the theory applies. It leaves out the estimation of balancing weights."""
        return self.weighting != "balanced" and has_hessian(self.loss)

    def at_solution(self, problem: Problem, fit: Fit, rows: Pilot) -> SolvedMachines:
        """The fitted machines, with Hessians estimated on these rows."""
        normals, offsets = fit.results["normals"], fit.results["offsets"]
        return SolvedMachines(self.on(problem), normals, offsets, rows)

    def linearise(self, problem: Problem, fit: Fit, rows: Pilot) -> Linearised:
        """The fitted directions with their influence function."""
        return self.at_solution(problem, fit, rows).directions(len(fit.components), self.raw)
