"""The search over dimensions, starts, likelihoods and priors for the most evidence."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from suffice.core.progress import track
from suffice.core.typing import Array
from suffice.methods.forward.model import starts
from suffice.methods.forward.model.likelihoods.student import Student
from suffice.methods.forward.model.priors import DirectionPrior
from suffice.methods.forward.model.race import best_first, distinct, race
from suffice.methods.forward.model.sample import Sample
from suffice.methods.forward.model.state import Model, orthonormal
from suffice.methods.forward.model.subsets import Regression, screened

# The log prior odds against each further direction. Searching many starts finds some in noise.
LOG_ODDS_PER_DIRECTION = 4.0
TREND_LEVEL = 0.01
# Where the indices' posterior variance is less than this, other starts find the same optimum.
_SHARP = 0.01
_DECISIVE = 5 * LOG_ODDS_PER_DIRECTION
_GAIN_PER_WEIGHT = 3.0
_SETTLED = 10 * _DECISIVE  # past this evidence, new starts keep to the likelihood that gave it
_FRESH_DIMENSIONS = 3
_FRESH_LIKELIHOODS = 2
_QUICK_STARTS = 2
_LEAST_STRENGTH = 1.1
# Laplace's evidence is rough, so rivals are averaged at a raised temperature.
_TEMPERATURE = 6.0


class Search:
    """Grow the model a direction at a time, and look harder only where growth stalls.

    ``models[d]`` holds every model fitted with d directions, the best first.
    """

    def __init__(self, sample: Sample, nulls: list[Model] | None = None) -> None:
        self.sample = sample
        self.nulls = nulls or [null for each in sample.likelihoods for null in sample.null(each)]
        self.models: dict[int, list[Model]] = defaultdict(list, {0: best_first(self.nulls)})
        self._explored: set[int] = set()
        self._last_pruned: Model | None = None
        self._screens: dict[Model, DirectionPrior] = {}

    def evidence(self, model: Model) -> float:
        """The log Bayes factor against independence."""
        return model.evidence - self.models[0][0].evidence

    @property
    def leaders(self) -> list[Model]:
        """The best model of each dimension, from 0."""
        return [self.models[d][0] for d in sorted(self.models) if self.models[d]]

    @property
    def dimension(self) -> int:
        """The most probable so far, but not 0 where a plain linear trend is significant."""
        best = max(self.leaders, key=_posterior).dimension
        return best or int(bool(self.models[1]) and self._has_trend)

    @cached_property
    def _has_trend(self) -> bool:
        # The evidence pays for a link and a search that a straight line does not need.
        return starts.trend_p_value(self.nulls[0]) < TREND_LEVEL

    def select(self, cap: int) -> None:
        """Add directions while they add evidence."""
        for d in track(range(1, cap + 1), "Adding directions"):
            self._grow(d, self._bar(d))
            if self.dimension < d:
                self._explore(d, self._bar(d))
            # A first direction that is not yet convincing may need a second to show.
            if self.dimension < d and d > 1:
                self._prune(d)
                break
        polished: set[int] = set()
        while (d := self._pruned()) not in polished and self.models[d]:
            polished.add(d)
            before = self.models[d][0].evidence
            self._polish(d)
            # A much better model leaves other residuals, in which a further direction may show.
            if d < cap and self.models[d][0].evidence > before + _DECISIVE:
                self._grow(d + 1, self._bar(d + 1))

    def _bar(self, dimension: int) -> float:
        """The evidence with which a model of this dimension would win."""
        best = max(map(_posterior, self.leaders))
        return best + LOG_ODDS_PER_DIRECTION * dimension if dimension > 1 else -np.inf

    def _pruned(self) -> int:
        """The dimension, or 1 if it is 0, once dropping a direction no longer pays."""
        while (d := self.dimension) > 1 and self.models[d][0] is not self._last_pruned:
            self._last_pruned = self.models[d][0]
            self._prune(d, self._bar(d - 1) if d > 2 else _posterior(self._last_pruned))
        return max(d, 1)

    def fit(self, dimension: int) -> None:
        """Find the best model of a given dimension."""
        for d in track(range(1, dimension + 1), "Adding directions"):
            self._grow(d)
            if not self.models[d]:
                self._explore(d)
        self._polish(dimension)
        if self._is_uncertain(dimension):
            self._grow(dimension + 1, self.models[dimension][0].evidence)
            self._prune(dimension + 1)

    def widened(self, sample: Sample, dimension: int, cap: int | None) -> "Search":
        """The search on more rows, from the leaders here. ``cap`` lets it add directions."""
        if dimension:
            nulls = race([sample.adopt(self.models[0][0])])
        else:
            # A faint first direction shows best under the plain likelihood that fits y best.
            kind = type(sample.likelihoods[0])
            nulls = best_first(null for each in sample.likelihoods for null in sample.null(each))
            nulls.sort(key=lambda null: not isinstance(null.likelihood, kind))
        wider = Search(sample, nulls)
        for leader in self.leaders[1 : dimension + 1]:
            d = leader.dimension
            if d == dimension:
                wider.models[d] = race([sample.adopt(leader)], rounds=8)
                wider._race(d, wider._other_priors(d))
            elif cap is not None:
                wider.models[d] = race([sample.adopt(leader)], rounds=1)
        d = dimension
        if cap is None and d and wider._is_uncertain(d):
            wider._race(d, wider._regrown(d))
        while cap is not None and d < cap and wider.dimension >= d:
            d += 1
            wider._grow(d, wider._bar(d), _LEAST_STRENGTH)
            wider._race(d, wider._constant_scales(d), wider._bar(d))
        wider._flatten(wider.dimension)
        return wider

    def _regrown(self, dimension: int) -> list[Model]:
        """The leader, with its weakest direction replaced by the strongest that it misses."""
        leader = self.models[dimension][0]
        kept = leader.basis @ starts.leading(leader.information)[:, :-1]
        found = starts.residual_directions(leader, leader.prior, kept)[0]
        return [leader.moved(leader.prior, np.hstack([kept, found.vector]), found.name).varying()]

    def _is_uncertain(self, dimension: int) -> bool:
        """Whether the leader's last direction adds little, for the weights that it leaves loose."""
        if not self.models[dimension]:
            return False
        leader, below = self.models[dimension][0], self.models[dimension - 1] or self.models[0]
        loose = _GAIN_PER_WEIGHT * leader.prior.rank * (leader.blur > _SHARP)
        return leader.evidence < below[0].evidence + _DECISIVE + loose

    def _race(self, dimension: int, models: Iterable[Model], bar: float = -np.inf) -> None:
        self.models[dimension] = race(models, self.models[dimension], bar)

    def _challenge(self, dimension: int, models: Iterable[Model], bar: float = -np.inf) -> None:
        """Race, and give a new leader's optimum to the other priors, which may suit it better."""
        before = self.models[dimension][:1]
        self._race(dimension, models, bar)
        if self.models[dimension][:1] != before:
            self._race(dimension, self._other_priors(dimension), bar)

    def _parent(self, dimension: int) -> Model:
        return self.models[dimension - 1][0] if dimension > 1 else self.nulls[0]

    def _grow(self, dimension: int, bar: float = -np.inf, least_strength: float = 0.0) -> None:
        """Add to the best smaller model the directions in which its residuals show most."""
        parent = self._parent(dimension)
        priors = [] if parent.prior.name == "sparse" else [parent.prior]
        if not priors or dimension == 1:
            priors.append(self._screened(parent))
        grown = [
            model
            for prior in dict.fromkeys(priors)
            for model in self._grown(parent, prior, least_strength)[:_QUICK_STARTS]
        ]
        if grown:
            self._race(dimension, grown, bar)
            if dimension == 2 and self.dimension == 2:
                # Further directions would make up for a wrong scale of y.
                self._race(2, self._other_likelihoods(2, _FRESH_LIKELIHOODS))
            self._race(dimension, self._other_priors(dimension), bar)

    def _screened(self, parent: Model) -> DirectionPrior:
        """A sparse prior on the variables that a model leans on, and those that it may lack."""
        if parent not in self._screens:
            variables = screened(self.sample.X, np.vstack(list(starts.residuals(parent).values())))
            if parent.prior.name == "sparse":
                variables = np.union1d(variables, parent.prior.variables)
            elif parent.dimension:
                variables = np.union1d(variables, Regression(parent).chosen())
            self._screens[parent] = self.sample.subset(variables)
        return self._screens[parent]

    def _grown(self, parent: Model, prior: DirectionPrior, least: float = 0.0) -> list[Model]:
        if prior.rank <= parent.dimension:
            return []
        basis = parent.basis_in(prior)
        return [
            parent.moved(prior, np.linalg.qr(np.hstack([basis, vector]))[0], name).varying()
            for name, vector, strength in starts.residual_directions(parent, prior, basis)
            if strength >= least
        ]

    def _explore(self, dimension: int, bar: float = -np.inf) -> None:
        """Try the weaker patterns in the residuals, and starts that owe nothing to them."""
        if dimension in self._explored:
            return
        self._explored.add(dimension)
        sample, parent = self.sample, self._parent(dimension)
        priors = [sample.dense]
        if (subset := self._screened(parent)).rank < sample.dense.rank / 2:
            priors.append(subset)
        models, likelihoods = self._wave(parent), sample.likelihoods[:_FRESH_LIKELIHOODS]
        if self.evidence(parent) > _SETTLED:
            likelihoods = [parent.likelihood]
        # A third direction that could clear the bar would show in the residuals.
        fresh = dimension <= _FRESH_DIMENSIONS - (bar > -np.inf)
        for prior in priors:
            tried = dimension == 1 or prior.name == parent.prior.name
            models += self._grown(parent, prior)[_QUICK_STARTS * tried :]
            few = prior is sample.dense or prior.rank <= starts.LOCAL_COORDINATES
            if fresh and few and dimension <= prior.rank:
                models += [
                    Model.flat(likelihood, prior, orthonormal(basis), name)
                    for name, basis in starts.fresh_bases(sample, prior, dimension).items()
                    for likelihood in likelihoods
                ]
        self._challenge(dimension, models, bar)

    def _wave(self, parent: Model) -> list[Model]:
        """A start with a short length scale, if what is left to explain oscillates."""
        prior = self.sample.dense
        wave = starts.strongest_wave(prior, starts.residuals(parent)["mean"][0])
        if wave is None or prior.rank <= parent.dimension:
            return []
        basis = np.linalg.qr(np.column_stack([parent.basis_in(prior), wave]))[0]
        start = Model.flat(parent.likelihood, prior, basis, "periodogram")
        along = basis.T @ wave
        along = np.pad(along, (0, len(prior.X.adjust)))
        metric = np.linalg.cholesky(0.4 * np.eye(len(along)) + 0.25 * np.outer(along, along))
        first, *rest = start.link_priors
        return [replace(start, link_priors=(first and replace(first, metric=metric), *rest))]

    def _other_priors(self, dimension: int, *more: DirectionPrior) -> Iterator[Model]:
        for leader in self.models[dimension][:1]:
            priors = [self.sample.dense, *more]
            if leader.prior.name != "sparse":
                priors.append(self.sample.subset(Regression(leader).chosen()))
            for prior in dict.fromkeys(priors):
                if prior.name != leader.prior.name and prior.rank >= dimension:
                    yield leader.moved(prior, leader.basis_in(prior))

    def _other_likelihoods(self, dimension: int, count: int | None = None) -> list[Model]:
        leader, likelihoods = self.models[dimension][0], self.sample.likelihoods[:count]
        return [leader.with_likelihood(each) for each in likelihoods if each.key != leader.form.law]

    def _constant_scales(self, dimension: int) -> list[Model]:
        models = distinct(self.models[dimension])[:3]
        close = (each for each in models if each.evidence > models[0].evidence - _DECISIVE / 2)
        return [each.with_constant_scale() for each in close if each.scale_varies]

    def _polish(self, dimension: int) -> None:
        """Try the other likelihoods, a constant scale, a skew and the other priors."""
        if self._is_uncertain(dimension):
            self._explore(dimension)
        if not self.models[dimension]:
            return
        self._race(dimension, self._other_likelihoods(dimension))
        self._race(dimension, self._constant_scales(dimension))
        skewed = [
            replace(each, likelihood=replace(each.likelihood, skew=0.0))
            for each in self.models[dimension]
            if isinstance(each.likelihood, Student)
        ]
        rivals = [*skewed[:1], *self._other_priors(dimension, self.sample.smooth)]
        self._challenge(dimension, rivals)
        self._flatten(dimension)

    def _flatten(self, dimension: int) -> None:
        """Give independence the leader's noise, in case that merely fits the law of y better."""
        if dimension and self.models[dimension]:
            null = self.models[dimension][0].flattened(self.sample.dense)
            self._race(0, null.with_either_scale())

    def _prune(self, dimension: int, bar: float = -np.inf) -> None:
        """Drop the weakest direction, in case the larger model merely found a better optimum."""
        if dimension > 1 and self.models[dimension]:
            above = self.models[dimension][0]
            basis = above.basis @ starts.leading(above.information)[:, :-1]
            self._race(dimension - 1, [above.moved(above.prior, basis, "pruning")], bar)

    def averaged(self, winner: Model) -> Array:
        """The basis nearest to the mean projection of the winner and its close rivals.

        With few rows, several optima and likelihoods fit about equally well.
        """
        leader, *rivals = distinct(self.models[winner.dimension])
        # The winner may have taken back far rows, on which the coordinates are not white.
        bases, shares = [winner.basis], leader.weights / leader.weights.sum()
        for rival in rivals:
            weight = np.exp((rival.evidence - leader.evidence) / _TEMPERATURE) - 0.02
            if weight > 0:
                bases.append(np.sqrt(weight) * leader.prior.gather(rival.indices() * shares))
        return np.linalg.svd(np.hstack(bases), full_matrices=False)[0][:, : winner.dimension]


def _posterior(model: Model) -> float:
    return model.evidence - LOG_ODDS_PER_DIRECTION * model.dimension
