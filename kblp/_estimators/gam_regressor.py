"""Means, proportions, counts and quantiles, as a sum of curves and interactions."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from kblp._data.arrays import as_floats
from kblp._estimators.base import Regressor
from kblp._estimators.gam import GAMEstimator
from kblp._families.family import Likelihood
from kblp._families.quantiles import Quantiles
from kblp._families.registry import likelihood_named
from kblp._families.tweedie import Tweedie
from kblp._util.errors import InputError
from kblp._util.numerics import Array

MAX_LEVELS = 99  # every row is repeated for each level


@dataclass(eq=False, repr=False, kw_only=True)
class KnowledgeGAM(Regressor, GAMEstimator):
    """A sum of spline curves, pairs and triples that obeys what you know, and tunes itself.

    f = b + Σⱼ fⱼ(xⱼ) + Σⱼₖ fⱼₖ(xⱼ, xₖ) + Σⱼₖₗ fⱼₖₗ(xⱼ, xₖ, xₗ). The knots, the terms, their
    smoothness and the noise maximise the marginal likelihood. Shapes, limits on slopes and
    constant bounds are imposed on the splines' coefficients, and so are proved. Features that no
    rule names may also get cell effects and a kernel, where the evidence for those is clear.

    Parameters
    ----------
    knowledge
        Rules as text, `Rule` or `Knowledge`: one, or a list. They speak of what `predict` returns.
    family
        "gaussian" for any number, "binomial" for a proportion, "poisson" for a count, "gamma" for a
        positive amount, and "tweedie" or a `Tweedie` for an amount that is often 0. The sum is a
        proportion's log odds, and for the last three the log of the mean.
    interactions
        "auto" finds them, "none" fits curves alone, and a list of pairs or triples fits those.
        Only "auto" adds cell effects and a kernel.
    quantile
        A level between 0 and 1, to fit that quantile instead of the mean. With a sorted list of
        levels, `predict` gives a column for each, and the columns never cross.
    domain
        Where rules hold: a (low, high) pair per feature, or a dict of some by name. The default
        is the range of X. A date's ends may be dates or ISO text.
        Beyond it and the rules' regions, f stays at its value on the edge, unless a hard rule
        needs another.
    backend, tol
        As in `Problem.solve`.
    time_limit
        Seconds for the whole fit. Tuning starts no new round once half have passed.
    progress
        Show each stage on standard error. "auto" does so in a terminal, once a fit proves long.

    Attributes
    ----------
    model_ : Model
        The fitted function, with its report. It can be verified, plotted and saved.
    family_ : str or Tweedie
        `family`, with a Tweedie's power as it was tuned.
    interactions_ : list of tuples of str
        The pairs and triples in the sum.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0.0, 1.1, 0.9, 3.2, 3.9, 5.1]
    >>> fitted = KnowledgeGAM("increasing(x1)").fit(X, y)
    >>> [verdict.status for verdict in fitted.model_.verify()]
    ['proved']
    """

    family: str | Tweedie = "gaussian"
    quantile: float | Sequence[float] | None = None

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "gaussian"
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> Self:
        """Tune the splines, and fit them to the rows and the knowledge.

        Parameters
        ----------
        X
            A table of shape (m, d): an array, or a pandas, polars, pyarrow or Dask DataFrame. It
            may have categories, dates and missing values.
        y
            Targets of shape (m,). With a Dask DataFrame, a Dask Series.
        sample_weight
            Each row's weight, or one for all. A row of weight 0 is left out, and may lack its y.
        exposure
            The time, or other amount, over which each row's y has built up. The fit is then that of
            y / exposure, with the exposure as a weight. Rules and `predict` speak of that rate.

        Raises
        ------
        InfeasibleKnowledge
            If the hard statements cannot all be met.
        """
        family = self._family()
        arguments = self._arguments(X, y, sample_weight=sample_weight, exposure=exposure)
        self._fit(*arguments, family=family)
        tuned = self.model_._fit.family
        self.family_ = tuned if isinstance(tuned, Tweedie) else self.family
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> float:
        """Return R², or for several quantiles the mean of their D² of the pinball loss.

        Either is 1 for a perfect fit, and 0 for the best constant. Rows of weight 0 are left out.
        With `exposure`, y holds totals, and is compared with the prediction times the exposure.
        """
        check_is_fitted(self, "model_")
        if exposure is None and self.model_._fit.exposure_name:
            warnings.warn(
                f"the model is of {self.model_._fit.subject}, and without exposure= its score "
                "takes y for that rate. For totals pass their exposure, in cross-validation by "
                "metadata routing; for rates pass exposure=1.",
                stacklevel=2,
            )
        return self._score(X, y, sample_weight, exposure)

    def predict(self, X: Any) -> Array:
        """Return the mean, the rate or the quantiles at each row of X.

        Parameters
        ----------
        X
            A table with the columns that `fit` saw.

        Returns
        -------
        ndarray of shape (m,), or (m, levels) if `quantile` is a list
        """
        self._check_columns(X)
        predicted = self.model_.predict(X)
        return (
            predicted.reshape(len(predicted), -1) if np.asarray(self.quantile).ndim else predicted
        )

    def _family(self) -> Likelihood:
        family = likelihood_named(self.family)
        if self.quantile is None:
            return family
        if not family.quadratic:
            raise InputError(f"quantile needs family='gaussian', not {self.family!r}")
        levels = np.atleast_1d(as_floats(self.quantile, "quantile"))
        sized = levels.ndim == 1 and 0 < len(levels) <= MAX_LEVELS
        if not (sized and (np.diff([0, *levels, 1]) > 0).all()):
            raise InputError(
                "quantile must be a level strictly between 0 and 1, or an increasing list of at "
                f"most {MAX_LEVELS} such levels, not {self.quantile!r}"
            )
        return Quantiles(tuple(levels.tolist()))
