"""Find the least of a sum of tables, each over a few features, by variable elimination.

One feature at a time, the tables that have it are added up and replaced by their minimum along it.
Where that sum would be huge, the tables are split into groups that each choose their own entry for
the feature (the mini-buckets of Dechter and Rish, 2003), which can only lower the result.
"""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from kblp._util.numerics import Array, Indices

Scope: TypeAlias = tuple[int, ...]
"""The features of a table, in order."""

Picks: TypeAlias = dict[Scope, Indices]
"""For each term, some positions in its table; shape (count, order)."""

_MAX_ENTRIES = 200_000  # of one table during the elimination: about a millisecond


def count_of(picks: Picks) -> int:
    """Return how many sums are picked. With no tables there is one, which is empty."""
    return max(map(len, picks.values()), default=1)


class _Bucket(NamedTuple):
    """Tables that are added up and minimised along a feature. That leaves a table over `scope`."""

    feature: int
    tables: tuple[int, ...]
    scope: Scope


class Elimination:
    """The elimination of all the features but the last.

    `sizes` has the number of positions along each feature. The `late` features go last.

    Attributes
    ----------
    least
        The least sum for each position along the last feature.
    """

    def __init__(
        self, tables: Mapping[Scope, Array], sizes: tuple[int, ...], late: tuple[bool, ...]
    ) -> None:
        self._scopes = tuple(tables)
        self._sizes = sizes
        self._buckets, self._last = _plan(self._scopes, sizes, late)
        self._tables = list(tables.items())  # the given ones, and then each bucket's result
        for bucket in self._buckets:
            self._tables.append((bucket.scope, self._sum(bucket).min(axis=0)))
        used = {k for bucket in self._buckets for k in bucket.tables}
        self._left = [k for k in range(len(self._tables)) if k not in used]
        start = np.zeros(sizes[self._last] if tables else 1)
        self.least: Array = sum((self._tables[k][1] for k in self._left), start=start)

    @property
    def entries(self) -> int:
        """The size of all the sums that it formed."""
        sizes = (math.prod(self._sizes[k] for k in (b.feature, *b.scope)) for b in self._buckets)
        return sum(sizes)

    def backtrack(self, positions: Indices, noise: Array) -> Picks:
        """Return a least sum for some positions along the last feature.

        Each choice on the way is made after adding random numbers up to that sum's `noise`.
        """
        rng = np.random.default_rng(0)
        chosen = {k: {self._last: positions} for k in self._left}  # by table, and then by feature
        for result, bucket in reversed(list(enumerate(self._buckets, len(self._scopes)))):
            known = chosen[result]
            options = np.arange(self._sizes[bucket.feature])
            index = {k: known[k][:, None] for k in bucket.scope} | {bucket.feature: options[None]}
            total = noise[:, None] * rng.random((len(positions), len(options)))
            for scope, table in (self._tables[k] for k in bucket.tables):
                total += table[tuple(index[k] for k in scope)]
            chosen |= dict.fromkeys(bucket.tables, known | {bucket.feature: total.argmin(axis=1)})
        scopes = enumerate(self._scopes)
        return {scope: np.column_stack([chosen[n][k] for k in scope]) for n, scope in scopes}

    def _sum(self, bucket: _Bucket) -> Array:
        """Add up a bucket's tables, with its feature first."""
        total = np.zeros(())
        for scope, table in (self._tables[k] for k in bucket.tables):
            shape = [self._sizes[k] if k in scope else 1 for k in bucket.scope]
            total = total + np.moveaxis(table, scope.index(bucket.feature), 0).reshape(-1, *shape)
        return total


def _plan(
    given: tuple[Scope, ...], sizes: tuple[int, ...], late: tuple[bool, ...]
) -> tuple[tuple[_Bucket, ...], int]:
    """Return buckets that eliminate all features but one, the cheapest first, and that feature."""

    def entries(scope: Iterable[int]) -> int:
        return math.prod(sizes[feature] for feature in scope)

    def expense(feature: int) -> tuple[bool, int]:
        neighbours = {j for scope in scopes.values() if feature in scope for j in scope}
        return late[feature], entries(neighbours)

    scopes = dict(enumerate(given))
    buckets: list[_Bucket] = []
    left = sorted({feature for scope in given for feature in scope})
    while len(left) > 1:
        feature = min(left, key=expense)
        left.remove(feature)
        # Each table, largest first, joins the first group whose sum it does not make too large.
        groups: list[tuple[set[int], list[int]]] = []
        own = [k for k, scope in scopes.items() if feature in scope]
        for k in sorted(own, key=lambda k: -entries(scopes[k])):
            scope = set(scopes.pop(k))
            fits = [g for g in groups if scope <= g[0] or entries(scope | g[0]) <= _MAX_ENTRIES]
            if not fits:
                groups.append((set(), []))
            features, tables = fits[0] if fits else groups[-1]
            features.update(scope)
            tables.insert(0, k)  # small tables are the cheapest to add first
        for features, tables in groups:
            result = tuple(sorted(features - {feature}))
            scopes[len(given) + len(buckets)] = result
            buckets.append(_Bucket(feature, tuple(tables), result))
    return tuple(buckets), left[0] if left else 0
