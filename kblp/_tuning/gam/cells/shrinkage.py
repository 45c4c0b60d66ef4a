"""How far each cell's effect is shrunk towards 0.

A table's effects may all be of one size, as districts' are, or nearly all 0, as days' are apart
from holidays. So their prior is a mixture of normals of many widths, whose shares are learnt. This
is Stephens's (2017) adaptive shrinkage.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from kblp._util.numerics import Array

WIDTHS = 3.0 ** np.arange(-6, 6)[:, None]  # the mixture's variances, over the table's typical one
# Column k is a guess at the shares, if the best single width is k: within a factor e of that.
_NEAR = softmax(-np.square(np.log(WIDTHS / WIDTHS.T)) / 2, axis=0)
_GUESS_CELLS = 3.0  # as which it counts, so that a small table's mixture is not left to chance
_TYPICAL_DEVIATION = 2.0  # of the logarithm of the best single width
_EM_STEPS = 20


class CellSums(NamedTuple):
    """Sums over each cell's rows: of their scores, the scores' squares, and their information.

    A row's score is the slope of its log likelihood, where the cell's own effect is 0.
    """

    scores: Array
    squares: Array
    information: Array

    def log_bayes_factors(self, variances: Array) -> Array:
        """Return what each cell gains from each prior variance (k, 1); shape (k, cells).

        In the square of the sum of scores, each row's own square is replaced by its expected
        value. Only rows that agree with each other are then evidence. A wild row is none.
        """
        agreement = self.scores**2 - self.squares + self.information
        signals = variances * self.information
        return np.asarray((variances * agreement / (1 + signals) - np.log1p(signals)) / 2)


def shrinking_variances(sums: CellSums, typical: float) -> tuple[Array, float]:
    """Learn a table's mixture by EM, and return variances that stand for it.

    The first are one for each cell: a normal prior with it shrinks the cell as the mixture does.
    The last is that of the mixture itself.
    """
    variances = typical * WIDTHS
    gains = sums.log_bayes_factors(variances)
    likelihoods = softmax(gains, axis=0)
    # EM crawls where cells have few rows, so it must start near its end.
    if_single = gains.sum(axis=1, keepdims=True) - (np.log(WIDTHS) / _TYPICAL_DEVIATION) ** 2 / 2
    shares = guess = _NEAR @ softmax(if_single)
    for _ in range(_EM_STEPS):
        chances = shares * likelihoods
        chances /= chances.sum(axis=0)
        shares = chances.sum(axis=1, keepdims=True) + _GUESS_CELLS * guess
        shares /= shares.sum()
    kept = chances / (1 + variances * sums.information)
    return (kept * variances).sum(axis=0) / kept.sum(axis=0), float((shares * variances).sum())
