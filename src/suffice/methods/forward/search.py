"""Search over starts, likelihoods and dimensions for the index model with the most evidence."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from suffice.core.typing import Array
from suffice.data.pilot import pilot_indices
from suffice.methods.forward.fitting import Round, null_evidence, refine
from suffice.methods.forward.index_model import Form, IndexModel
from suffice.methods.forward.likelihoods import Student
from suffice.methods.forward.starts import Starts, leading, residual_directions, strongest_wave
from suffice.methods.forward.training import Training

# The evidence that a further direction must add. Searching many starts finds some in noise.
MARGIN = 4.0
# With many rows, a link that is slightly better approximated also adds some.
_MARGIN_PER_ROW = 0.0015
_DECISIVE = 40.0
_SEARCH_ROWS = 1000
_GROWING_ROWS = 4000
_SCREENING_STEPS = 5
_WIDENING_STEPS = 4
_FINALISTS = 3
_READMISSIONS = 4
_STEPS = 30
_MANY_DIRECTIONS = 4
# Laplace's evidence is rough, so rivals are averaged at a raised temperature.
_TEMPERATURE = 3.0


class Search:
    """Grow the model a direction at a time.

    Starts and likelihoods compete on a pilot sample. Only the winner is fitted to ``rows``. Of
    very many rows those are at first a larger sample, until it shows no further direction.

    Attributes
    ----------
    best : list of IndexModel
        The winner at each dimension, from 1.
    evidence : list of float
        The winners' log Bayes factors against independence, from dimension 0.
    tried : list of IndexModel
        Every model fitted, on the pilot.
    """

    def __init__(self, training: Training) -> None:
        self.training = training
        self.ordinary, p = np.flatnonzero(training.ordinary), training.Z.shape[1]
        codes = training.codes[self.ordinary]
        self._use(self.ordinary[_sample(codes, max(_GROWING_ROWS, 100 * p))])
        self.pilot = _sample(training.codes[self.rows], max(_SEARCH_ROWS, 10 * p))
        self.pilot_Z = self.Z[self.pilot]
        self.laws = [law.take(self.rows[self.pilot]) for law in training.laws]
        scores = None if training.scores is None else training.scores[self.ordinary]
        self.starts = Starts(training.Z[self.ordinary], codes, scores)
        self.pilot_null = max(map(null_evidence, self.laws)) if self.sampled else self.null
        self.best: list[IndexModel] = []
        self.tried: list[IndexModel] = []
        self.evidence = [0.0]

    @property
    def sampled(self) -> bool:
        """Whether the pilot is less than all the rows."""
        return len(self.pilot) < len(self.rows)

    def select(self, cap: int) -> int:
        """Add directions while they add evidence, and return the dimension."""
        dimension = self._climb(cap)
        if len(self.rows) < len(self.ordinary):
            self._widen(dimension)
            dimension = self._climb(cap)
        return dimension

    def _use(self, rows: Array) -> None:
        self.rows, self.Z = rows, self.training.Z[rows]
        self.null = max(null_evidence(law.take(rows)) for law in self.training.laws)

    def _widen(self, dimension: int) -> None:
        """Refit the winners up to this dimension to every ordinary row, and forget the others."""
        fits = [Round(self.Z, model) for model in self.best[:dimension]]
        self.pilot = np.searchsorted(self.ordinary, self.rows[self.pilot])
        self._use(self.ordinary)
        self.best = [self._extended(fit, _WIDENING_STEPS) for fit in fits]
        self.evidence = [0.0, *(model.evidence - self.null for model in self.best)]

    def _extended(self, fit: Round, steps: int) -> IndexModel:
        law = self.training.law(fit.model.law.key).take(self.rows)
        return refine(self.Z, fit.extended(self.Z, law), steps, 0.3)

    def _climb(self, cap: int) -> int:
        for d in range(len(self.best) + 1, cap + 1):
            self.grow()
            gain = self.evidence[d] - self.evidence[d - 1]
            if d > 1 and self._margin(d) < gain < _DECISIVE + 0.1 * self.evidence[d]:
                self._revisit(d - 1)
            # A first direction that is not yet convincing may need a second to show.
            if self.evidence[d] < self.evidence[d - 1] + self._margin(d) * (d > 1):
                break
        margins = np.cumsum([0, *map(self._margin, range(1, len(self.evidence)))])
        return int(np.argmax(self.evidence - margins))

    def _margin(self, dimension: int) -> float:
        return MARGIN + _MARGIN_PER_ROW * len(self.rows) * (dimension > 1)

    def _revisit(self, dimension: int) -> None:
        """Drop the next model's weakest direction, in case it merely found a better optimum."""
        above = self.best[dimension]
        gradients = [s.gradients() * s.roots[:, :, None] for s in Round(self.Z, above).surfaces]
        strength = sum(np.tensordot(each, each, axes=([0, 1], [0, 1])) for each in gradients)
        basis = above.basis @ leading(np.asarray(strength))[:, :dimension]
        pruned = list(_survivors(self.Z, [above.moved(basis, "pruning")], _STEPS))
        if not self.sampled:
            self.tried += pruned
        model = _best_first([self.best[dimension - 1], *pruned])[0]
        self.best[dimension - 1], self.evidence[dimension] = model, model.evidence - self.null

    def grow(self) -> None:
        """Find the best model with one more direction."""
        d, shrinkages = len(self.best) + 1, self.training.shrinkages
        below = self.best[-1] if self.best else None
        grown = [] if below is None else self._grown(below)
        laws = self.laws[:2]
        if below is not None and d >= _MANY_DIRECTIONS:
            laws = [law for law in self.laws if law.key == below.law.key]
        fresh = [
            IndexModel.flat(law, shrinkages[0], basis, name)
            for name, basis in self.starts.at(d).items()
            for law in laws
        ]
        fresh += self._waves(below)
        screened = self._race(fresh + [model.take(self.pilot) for model in grown], _SCREENING_STEPS)
        finalists = self._race(_distinct(screened)[:_FINALISTS], _STEPS)
        if not finalists:
            raise np.linalg.LinAlgError(f"Every start with {d} direction(s) failed numerically.")
        winner = self._best_variant(finalists)
        if self.sampled:
            winner = self._on_all_rows(winner, grown)
        self.best.append(winner)
        self.evidence.append(winner.evidence - self.null)

    def _grown(self, below: IndexModel) -> list[IndexModel]:
        flexible = below.with_varying_scale()
        return [
            flexible.moved(np.hstack([below.basis, direction]), "residuals")
            for direction in residual_directions(self.Z, below)
        ]

    def _waves(self, below: IndexModel | None) -> list[IndexModel]:
        """A start with a short length scale, if what is left to explain oscillates."""
        shrinkage, p = self.training.shrinkages[0], self.Z.shape[1]
        if below is None:
            model = IndexModel.flat(self.laws[0], shrinkage, np.empty((p, 0)), "")
        else:
            model = below.take(self.pilot)
        wave = strongest_wave(
            self.pilot_Z, model.law.terms(model.location, model.log_scale).score[0]
        )
        if wave is None:
            return []
        basis = np.linalg.qr(np.column_stack([model.basis, wave]))[0]
        start = IndexModel.flat(model.law, shrinkage, basis, "periodogram")
        along = basis.T @ wave
        metric = np.linalg.cholesky(0.4 * np.eye(len(along)) + 0.25 * np.outer(along, along))
        return [replace(start, prior=replace(start.prior, metric=metric))]

    def _race(self, models: Iterable[IndexModel], steps: int) -> list[IndexModel]:
        fitted = _best_first(_survivors(self.pilot_Z, models, steps))
        self.tried += fitted
        return fitted

    def _best_variant(self, finalists: list[IndexModel]) -> IndexModel:
        """Try the other likelihoods, a constant scale, a skew and the other priors."""
        leader = finalists[0]
        others = self._race(
            (
                IndexModel.flat(law, leader.shrinkage, leader.basis, leader.start)
                for law in self.laws
                if law.key != leader.law.key
            ),
            _SCREENING_STEPS + 1,
        )
        close = [model for model in others if model.evidence > leader.evidence - 25]
        models = _best_first(finalists + self._race(close, _STEPS))
        constant = [
            model.with_constant_scale()
            for model in _distinct(models)[:_FINALISTS]
            if model.scale_prior is not None and model.evidence > models[0].evidence - 8
        ]
        models = _best_first(models + self._race(constant, _STEPS))
        leader = _best_first([models[0], *self._race(_skewed(models), _STEPS)])[0]
        reshrunk = [
            replace(leader, shrinkage=shrinkage)
            for shrinkage in self.training.shrinkages
            if shrinkage is not leader.shrinkage
        ]
        return _best_first([leader, *self._race(reshrunk, _STEPS)])[0]

    def _on_all_rows(self, winner: IndexModel, grown: list[IndexModel]) -> IndexModel:
        models = [self._extended(Round(self.pilot_Z, winner), 8)]
        if models[0].evidence - self.null < self.evidence[-1] + MARGIN:
            # A direction too faint for the pilot may still show in the moments of all the rows.
            law = self.training.law(winner.law.key).take(self.rows)
            faint = grown or [
                IndexModel.flat(law, winner.shrinkage, basis, name)
                for name, basis in self.starts.at(1).items()
            ]
            leader = _best_first(refine(self.Z, model, 2) for model in faint)[0]
            models.append(refine(self.Z, leader, 6, 0.3))
        return _best_first(models)[0]

    def table(self) -> pd.DataFrame:
        """The best start for each dimension and likelihood, by its evidence on the pilot."""
        best: dict[tuple[int, Form], IndexModel] = {}
        for model in sorted(_best_first(self.tried), key=lambda model: not model.converged):
            best.setdefault((model.dimension, replace(model.form, shrinkage=0)), model)
        rows = [
            (model.dimension, model.name, model.start, model.evidence - self.pilot_null)
            for model in sorted(_best_first(best.values()), key=lambda model: model.dimension)
        ]
        return pd.DataFrame(rows, columns=["dimension", "model", "start", "log_evidence"])

    def finish(self, dimension: int) -> tuple[Round, Array]:
        """The converged fit of a dimension, and the rows of the training set that it uses."""
        while len(self.best) < dimension:
            self.grow()
        if len(self.rows) < len(self.ordinary):
            self._widen(dimension)
        return settle(self.training, self.best[dimension - 1])

    def averaged(self, winner: IndexModel) -> Array:
        """The basis nearest to the mean projection of the winner and its close rivals.

        With few rows, several optima and likelihoods fit about equally well.
        """
        if self.sampled:
            return winner.basis
        d = winner.dimension
        models = _distinct(_best_first(model for model in self.tried if model.dimension == d))
        projection = winner.basis @ winner.basis.T
        for rival in models[1:]:
            deficit = (models[0].evidence - rival.evidence) / _TEMPERATURE
            projection += max(np.exp(-deficit) - 0.02, 0) * rival.basis @ rival.basis.T
        return leading(projection)[:, :d]


def settle(training: Training, model: IndexModel) -> tuple[Round, Array]:
    """Converge a model of the ordinary rows, taking back the far rows that it explains."""
    used, law = training.ordinary.copy(), training.law(model.law.key)
    # Each row taken back extends the range over which the next ones can be predicted.
    for _ in range(0 if used.all() else _READMISSIONS):
        extended = Round(training.Z[used], model).extended(training.Z, law)
        fits = extended.law.terms(extended.location, extended.log_scale).log_likelihood
        indices = np.abs(training.Z @ model.basis).max(axis=1)
        explained = (fits > np.quantile(fits[used], 0.01)) & (indices < 2 * indices[used].max())
        if not (explained & ~used).any():
            break
        used |= explained
        model = refine(training.Z[used], extended.take(used), 3)
    Z = training.Z[used]
    # On very many rows the last steps hardly turn the directions, and each costs the most.
    excess = max(len(Z) / (1.5 * _GROWING_ROWS), 1.0)
    steps, tol = max(int(2 * _STEPS / excess), 10), min(0.02 * excess**2, 1.0)
    return Round(Z, refine(Z, model, steps, tol)), np.flatnonzero(used)


def _sample(codes: Array, size: int) -> Array:
    """About ``size`` positions, or all of them if that is not many more."""
    return pilot_indices(codes, np.bincount(codes), size if len(codes) > 1.5 * size else len(codes))


def _survivors(Z: Array, models: Iterable[IndexModel], steps: int) -> Iterator[IndexModel]:
    """Refine each model. One that fails numerically drops out."""
    for model in models:
        with suppress(np.linalg.LinAlgError):
            yield refine(Z, model, steps)


def _skewed(models: list[IndexModel]) -> list[IndexModel]:
    """The best model with Student's noise, given a skew if its residuals call for one."""
    for model in models:
        if isinstance(model.law, Student):
            lopsided = model.law.is_lopsided(model.location, model.log_scale)
            return [replace(model, law=replace(model.law, skew=0.0))] if lopsided else []
    return []


def _best_first(models: Iterable[IndexModel]) -> list[IndexModel]:
    return sorted(models, key=lambda model: -model.evidence)


def _distinct(models: list[IndexModel]) -> list[IndexModel]:
    """Drop the models that repeat an earlier one's likelihood and, nearly, its directions."""
    kept: list[IndexModel] = []
    for model in models:
        overlaps = (
            np.sum((model.basis.T @ other.basis) ** 2)
            for other in kept
            if other.law.key == model.law.key
        )
        if all(overlap < model.dimension - 0.05 for overlap in overlaps):
            kept.append(model)
    return kept
