"""Fit rival models side by side, and drop each as soon as it cannot win."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from suffice.core.threads import thread_map
from suffice.methods.forward.model.priors import is_subset, sparse_prior
from suffice.methods.forward.model.state import Model
from suffice.methods.forward.model.step import Round, place_knots
from suffice.methods.forward.model.subsets import Regression

_FIRST_ROUNDS, _MOST_ROUNDS = 2, 30
_MEMORY = 3
_FAINT_GAIN, _FAINT_PER_ROW = 0.4, 5e-4
# A start goes on while this many rounds at its present pace would bring it within the slack.
_PATIENCE = 3
_SLACK = 3.0
_THREADED_ROWS = 1000


class Runner:
    """A model being fitted. ``model`` is its best round's, and ``hope`` the next one's gain.

    Rounds do not climb the evidence exactly, so it may fall a little on the way.
    """

    def __init__(self, model: Model, reselect: bool) -> None:
        self.model = self.last = replace(model, evidence=-np.inf)
        # A step is taken only when its round comes, since most starts are soon dropped.
        self.next: Callable[[], Model] = lambda: model
        self.reselect = reselect and model.prior.name == "sparse"
        self.history: list[float] = []
        self.hope = self.promised = np.inf
        self.rate, self.previous = 1.0, np.zeros_like(model.basis)

    def advance(self) -> None:
        """One round. A model that fails numerically stops where it was."""
        try:
            self._advance()
        except np.linalg.LinAlgError:
            self.hope = self.promised = 0.0

    def _advance(self) -> None:
        model = self.next()
        # The inducing points and the variables are chosen ever more seldom, so the fit can settle.
        if len(self.history) in (0, 2, 5, 10):
            self.knots = place_knots(model)
        current = Round(model, self.knots)
        step, self.promised = current.step()
        gain, self.last = current.model.evidence - self.last.evidence, current.model
        self.model = max(self.model, self.last, key=lambda model: model.evidence)
        self.history.append(self.model.evidence)
        self.hope = max(gain, self.promised)
        if len(self.history) > _MEMORY:
            self.hope = min(self.hope, self.history[-1] - self.history[-1 - _MEMORY])
        if abs(gain) < _FAINT_GAIN + _FAINT_PER_ROW * self.last.weights.sum():
            self.hope = min(self.hope, self.promised * (self.promised > _negligible(self.last)))
        elif gain < 0 and len(self.history) <= _MEMORY:
            self.hope = max(self.hope, _FAINT_GAIN)
        if self.reselect and len(self.history) in (2, 4, 6, 9, 12) and self._reselected():
            return
        reverses = np.vdot(step, self.previous) < -0.5 * np.vdot(self.previous, self.previous)
        self.rate = max(0.6 * self.rate, 0.15) if reverses else min(1.25 * self.rate, 1.0)
        self.previous, self.next = step, partial(current.advanced, step, self.rate)

    def _reselected(self) -> bool:
        model, X = self.last, self.last.prior.X
        revised = Regression(model).revised(model.prior.variables)
        changes = len(np.setxor1d(model.prior.variables, revised))
        if not changes or not is_subset(X, revised):
            return False
        prior = sparse_prior(X, revised)
        if prior.rank < model.dimension:
            return False
        self.next = partial(model.moved, prior, basis := model.basis_in(prior))
        self.previous, self.hope = np.zeros_like(basis), max(self.hope, 0) + changes
        return True


def _negligible(model: Model) -> float:
    """A gain in log-likelihood that is small beside the sampling error of the directions."""
    return 0.005 * model.basis.size


def converge(model: Model) -> Model:
    """Fit one model, with its variables fixed, until its directions and its noise stop moving."""
    runner, creep = Runner(model, reselect=False), _FAINT_PER_ROW / 2 * model.weights.sum()
    for _ in range(_MOST_ROUNDS):
        before = runner.last.evidence
        runner.advance()
        if runner.promised <= _negligible(model) / 4 and not runner.last.evidence > before + creep:
            break
        # Where the directions only wander about the best round, that one stands.
        if runner.history[-1 - 2 * _MEMORY : -2 * _MEMORY] == [runner.model.evidence]:
            return replace(runner.model, converged=True)
    return replace(runner.last, converged=runner.promised < 20 * _negligible(model) + _FAINT_GAIN)


def race(
    starts: Iterable[Model],
    rivals: Sequence[Model] = (),
    bar: float = -np.inf,
    rounds: int = _MOST_ROUNDS,
) -> list[Model]:
    """Fit the starts, and return them with the fitted rivals, the best first.

    A start is dropped once it repeats a better one, or is too slow to reach the leader or ``bar``.
    """
    runners = running = [Runner(model, reselect=True) for model in starts]
    for done in range(1, rounds + 1):
        # On few rows the interpreter does most of the work, and threads would only queue for it.
        many = bool(running) and len(running[0].model.weights) >= _THREADED_ROWS
        list((thread_map if many else map)(Runner.advance, running))
        models = best_first([*rivals, *(runner.model for runner in runners)])
        running = [runner for runner in running if runner.hope > 0]
        if done >= _FIRST_ROUNDS and models:
            needed = max(models[0].evidence, bar) - _SLACK
            running = [
                runner
                for runner in running
                if runner.model.evidence + _PATIENCE * runner.hope > needed
                and not any(
                    repeats(runner.model, other)
                    for other in models
                    if other.evidence > runner.model.evidence
                )
            ]
        if not running:
            break
    return models


def best_first(models: Iterable[Model]) -> list[Model]:
    """By evidence, without those that never had any."""
    return sorted((each for each in models if each.evidence > -np.inf), key=lambda m: -m.evidence)


def repeats(model: Model, other: Model) -> bool:
    """Whether two models have the same form and, nearly, the same directions."""
    return bool(
        model.prior.name == other.prior.name
        and model.form == other.form
        and np.array_equal(model.prior.support, other.prior.support)
        and np.sum((model.basis.T @ other.basis) ** 2) > model.dimension - 0.05
    )


def distinct(models: Sequence[Model]) -> list[Model]:
    """Without the models that repeat an earlier one."""
    kept: list[Model] = []
    for model in models:
        if not any(repeats(model, other) for other in kept):
            kept.append(model)
    return kept
