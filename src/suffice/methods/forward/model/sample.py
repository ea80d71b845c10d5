"""The rows that a search works on, with the likelihoods and priors that it may try."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from suffice.core.typing import Array
from suffice.methods.forward.model.columns import Columns
from suffice.methods.forward.model.likelihoods.base import Likelihood
from suffice.methods.forward.model.likelihoods.student import Student
from suffice.methods.forward.model.priors import (
    DirectionPrior,
    is_subset,
    smooth_prior,
    sparse_prior,
)
from suffice.methods.forward.model.race import converge, race
from suffice.methods.forward.model.state import Form, Model, orthonormal


@dataclass(frozen=True)
class Sample:
    """``codes`` are the slices or classes of y, and ``scores`` its (k, n) normal scores, if any.

    The rows' weights have been divided by ``design_effect``, so that the evidence counts clusters.
    """

    dense: DirectionPrior
    likelihoods: list[Likelihood]
    codes: Array
    scores: Array | None
    design_effect: float = 1.0

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def X(self) -> Columns:
        """The standardised columns."""
        return self.dense.X

    @cached_property
    def smooth(self) -> DirectionPrior:
        """The prior for curves."""
        return smooth_prior(self.X)

    @cached_property
    def slices(self) -> Array:
        """An indicator of each slice, (slices, n)."""
        return 1.0 * (np.unique(self.codes)[:, None] == self.codes)

    def discounted(self, design_effect: float) -> "Sample":
        """The same rows, under another design effect."""
        X = replace(self.X, weights=self.X.weights * (self.design_effect / design_effect))
        return replace(self, dense=replace(self.dense, X=X), design_effect=design_effect)

    def take(self, rows: Array) -> "Sample":
        """Some of the rows, in the coordinates of all."""
        taken = Sample(
            self.dense.on(self.X.take(rows)),
            [each.on(each.data[rows]) for each in self.likelihoods],
            self.codes[rows],
            None if self.scores is None else self.scores[:, rows],
            self.design_effect,
        )
        # Fewer rows of each cluster repeat one another less.
        return taken.discounted(1 + (self.design_effect - 1) * len(rows) / len(self))

    def subset(self, variables: Array) -> DirectionPrior:
        """The sparse prior on these variables, unless they are none or nearly all."""
        return sparse_prior(self.X, variables) if is_subset(self.X, variables) else self.dense

    def likelihood(self, key: str) -> Likelihood:
        """The likelihood with this key, or else the safest."""
        return next((each for each in self.likelihoods if each.key == key), self.likelihoods[0])

    def null(self, likelihood: Likelihood) -> list[Model]:
        """The fit with no directions, unless it fails."""
        start = Model.flat(likelihood, self.dense, np.empty((self.dense.rank, 0)), "")
        return race(start.with_either_scale())[:1]

    def refit(self, form: Form, directions: Array, prior: DirectionPrior | None = None) -> Model:
        """The model of this form, dense by default, from (p, d) weights on the columns."""
        likelihood, prior = self.likelihood(form.law), prior or self.dense
        if form.skewed and isinstance(likelihood, Student):
            likelihood = replace(likelihood, skew=0.0)
        indices = self.X.times(directions).T * self.X.weights
        start = Model.flat(likelihood, prior, orthonormal(prior.gather(indices)), "")
        return converge(start if form.varying_scale else start.with_constant_scale())

    def adopt(self, model: Model) -> Model:
        """A fitted model of other rows with the same columns, ready to be refitted to these."""
        prior = self.dense if model.prior.name == "dense" else model.prior.on(self.X)
        return model.extended(prior, self.likelihood(model.likelihood.key).data)
