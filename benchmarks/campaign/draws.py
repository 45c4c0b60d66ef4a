"""Small helpers with which every part draws and writes its problems."""

import numpy as np

SIDES = {1: ">=", -1: "<="}


def pick(rng, shares):
    """Return one key of `shares`, with a chance in proportion to its value."""
    return str(rng.choice(list(shares), p=np.divide(list(shares.values()), sum(shares.values()))))


def choose(rng, items):
    return items[rng.integers(len(items))]


def decades(rng, low, high, size=None):
    """Return a number between the two, whose logarithm is uniform."""
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def deviation(values, weights):
    centred = values - np.average(values, axis=0, weights=weights)
    return np.sqrt(np.average(centred**2, axis=0, weights=weights))


def number(value):
    """Write a number for a rule, with every digit."""
    return f"({float(value)!r})" if value < 0 else repr(float(value))
