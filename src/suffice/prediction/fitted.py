"""What a predictor offers once it has a model, whether fitted or loaded."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from suffice.core.parameters import check_number
from suffice.core.summary import Summary
from suffice.core.threads import using_threads
from suffice.core.typing import Array
from suffice.data.design import require_aligned
from suffice.data.encoding import Encoder, as_frame
from suffice.data.schema import Schema
from suffice.methods.estimator import Reduction
from suffice.methods.fitted import Fitted
from suffice.prediction.link import Link
from suffice.prediction.model import Effect, Model


class FittedPredictor(Fitted[Model]):
    """The reduced variables, the link and the fitted attributes."""

    score_name: ClassVar[str]
    n_jobs: int | None

    def adopt(self, schema: Schema, result: Model) -> Self:
        """Take on a fitted state."""
        self._result = replace(result, schema=schema)
        return self

    def reduce(self, X: Any) -> Any:
        """The reduced variables, through which alone predictions depend on X.

        The reduction's scores come first, then any further directions in order of their worth.

        Returns
        -------
        ndarray or DataFrame of shape (n, k)
            A frame of X's kind, if X is one.
        """
        reduced = self.result_.reduce(self.encoder_.matrix(self._checked(X)))
        if not nw.dependencies.is_into_dataframe(X):
            return reduced
        names = [f"component {number + 1}" for number in range(reduced.shape[1])]
        if isinstance(X, pd.DataFrame):
            return pd.DataFrame(reduced, X.index, names)
        return nw.from_numpy(reduced, names, backend=nw.get_native_namespace(X)).to_native()

    def link_at(self, reduced: Any, level: float | None = 0.95, *, adjust: Any = None) -> Effect:
        """The mean of y, or the class probabilities, at given reduced variables.

        Parameters
        ----------
        reduced : array-like of shape (n, k)
            Like the output of ``reduce``.
        level : float or None
            Of the confidence band, which takes the reduction as known. None skips the band.
        adjust : DataFrame or array-like, optional

        Returns
        -------
        Effect
            ``estimate``, ``lower``, ``upper`` and ``spread``, with a column for each class or
            each of several responses.
        """
        if level is not None:
            check_number("level", level, 0, 0.9999, strict=True)
        model, reduced = self.result_, np.asarray(reduced, dtype=float)
        inputs = model.joined(reduced, model.adjusting(adjust, len(reduced)))
        effects = [own.effect(inputs, level) for own in model.each()]
        parts: Any = zip(*effects, strict=True)
        return Effect._make(None if any(x is None for x in p) else side_by_side(p) for p in parts)

    @property
    def schema_(self) -> Schema:
        """The columns seen in ``fit``, and their encoding."""
        return self.result_.schema

    @property
    def encoder_(self) -> Encoder:
        """The encoding of X's categories and gaps."""
        return self.result_.encoder

    @property
    def reduction_(self) -> Any:
        """The reduction, fitted to the encoded columns."""
        return self.result_.reduction

    @property
    def link_(self) -> Link:
        """The function of the reduced variables."""
        return self.result_.link

    @property
    def trust_(self) -> float:
        """The factor that draws predictions in; below 1 if the reduction has fitted noise."""
        return self.result_.trust

    @property
    def held_out_score_(self) -> float | None:
        """R^2 or accuracy on the held-out rows, at the dimension that was chosen on all rows."""
        scores = [own.held_out_score for own in self.result_.each()]
        known = [score for score in scores if score is not None]
        return float(np.mean(known)) if known else None

    def _columns(self, X: Any, adjust: Any) -> Array:
        """Encoded X, followed by any encoded adjusting variables."""
        require_aligned(X, {"adjust": adjust})
        columns = self.encoder_.matrix(self._checked(X))
        adjusting = self.result_.adjusting(adjust, len(columns))
        return np.hstack([columns, adjusting]) if adjusting.size else columns

    def _reduce(self, X: Any, adjust: Any = None) -> Array:
        """What the link takes."""
        return self.result_.inputs(self._columns(X, adjust))

    def _expected(self, X: Any, adjust: Any) -> Array:
        """The mean of each response, the probability of each class, or the risk."""
        with using_threads(self.n_jobs):
            inputs = self._reduce(X, adjust)
            return side_by_side([own.expected(inputs) for own in self.result_.each()])

    def _checked(self, X: Any) -> pd.DataFrame:
        schema, frame = self.result_.schema, as_frame(X)
        schema.check(X if nw.dependencies.is_into_dataframe(X) else frame.to_numpy(), self)
        return frame

    def _describe(self) -> Summary:
        model = self.result_
        summary = Summary(type(model.reduction).__name__)
        if isinstance(model.reduction, Reduction):
            summary = model.reduction.summary()
        summary.title = f"{type(self).__name__} on {summary.title}"
        categories = [column.name for column in model.encoder.columns if column.levels]
        if categories:
            summary.facts["Categories"] = ", ".join(categories)
        if model.further is not None:
            summary.facts["Further directions"] = f"{model.further.matrix.shape[1]:,}"
        if model.adjusters is not None:
            summary.facts["Adjusted for"] = ", ".join(c.name for c in model.adjusters.columns)
        for name, own in zip(model.response_names or [""], model.each(), strict=True):
            of = f" of {name}" * bool(name)
            if own.scale.bend is not None:
                summary.facts[f"Link{of}"] = "fitted to log y"
            if own.held_out_score is not None:
                summary.facts[f"Held-out {self.score_name}{of}"] = f"{own.held_out_score:.3f}"
        return summary


def side_by_side(results: Sequence[Array]) -> Array:
    """One response's result as it is, or those of several along a second axis."""
    return results[0] if len(results) == 1 else np.stack(results, axis=1)
