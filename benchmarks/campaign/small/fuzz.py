"""Damaged rules and model files. Each must give a result or an `InputError`."""

import json
import re
from contextlib import suppress

import numpy as np

import kblp
from benchmarks.campaign.draws import choose

PRINTABLE = r"""
f x1 x2 x3 x9 pi and or not => <= >= == != < > = + - * / ^ ** ( ) , ` " ' . # ; \
d( f( link( abs( sqrt( exp( log( sin( tanh( min( max( increasing( convex( unimodal( mean( x1=
0 1 -1 0.5 1e308 1e-320 1e999 9**9**9 nan inf True "a" "2024-02-30" é ² ٣
"""
WORDS = [*PRINTABLE.split(), "\n", "\0", "\ud800", "9" * 5000]
VALUES = [
    *[None, True, 0, -1, 1, 2, 3, 0.5, 10**9, 10**400, 1e308, -1e308, 5e-324],
    *["", "x1", "nan", "inf", "f >= x9", "\ud800", [], [[]], [0], [[1, 0]], [[0, 1]] * 3, {}],
]
SAMPLES = [
    "x1 > 0.2 and not x2 >= 0.9 or x1 * x2 <= 0.1 => 0 <= f <= max(x1, 1) and convex(x2)",
    "x1 + x2 == 1 => x1 * d(f, x1) + d(f, x1, x2) <= exp(-x2^2) / sqrt(1 + x1)",
    "f(x1=x2, x2=x1) == f",
]
GRID = np.random.default_rng(0).random((5, 3))


def damaged_rule(rng, texts):
    tokens = re.findall(r"[\d.]+(?:e[+-]?\d+)?|\w+\(?|[<>=]+|\S", choose(rng, [*texts, *SAMPLES]))
    for _ in range(rng.integers(1, 4)):
        start = rng.integers(len(tokens) + 1)
        span = slice(start, start + rng.choice([0, 1, 1, 1, 4]))
        repeated = tokens[span] * rng.choice([2, 30, 400])
        tokens[span] = choose(rng, [[], [choose(rng, WORDS)], [choose(rng, WORDS)], repeated])
    return " ".join(tokens)


def use_rule(text):
    # The two halves of a damaged rule may well contradict each other.
    with suppress(kblp.InputError, kblp.InfeasibleKnowledge):
        kblp.Problem(GRID, GRID[:, 0], kernel=kblp.Gaussian(1), knowledge=[text])


def damaged_file(rng, content):
    """Return the bytes of a model file, and what was done to them."""
    if rng.random() < 0.15:
        start, stop = np.sort(rng.integers(len(content), size=2))
        middle = choose(rng, [b"", b"\xff", b"[" * 5000, b"NaN", b"1e999"])
        return content[:start] + middle + content[stop:], f"{middle[:9]} in bytes {start}:{stop}"
    parent, key, trail = (root := [json.loads(content)]), 0, []
    while (
        isinstance(node := parent[key], dict | list) and node and (not trail or rng.random() < 0.85)
    ):
        parent, key = node, choose(rng, list(node) if isinstance(node, dict) else range(len(node)))
        trail.append(key)
    if rng.random() < 0.2:
        del parent[key]
        return json.dumps(root[0]).encode(), f"{trail} removed"
    parent[key] = choose(rng, VALUES)
    return json.dumps(root[0]).encode(), f"{trail} = {parent[key]!a:.30}"


def use_file(path, X):
    # A coefficient changed to 1e308 is still a number, and its predictions overflow.
    with suppress(kblp.InputError), np.errstate(over="ignore", invalid="ignore"):
        model = kblp.load(path)
        str(model), str(model.report), model.predict(X)
