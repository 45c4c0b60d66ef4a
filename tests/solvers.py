"""Tests that need an outside solver skip without it, unless KBLP_REQUIRE_SOLVERS is set."""

import os
import shutil

import pytest

from kblp_backends import BackendUnavailable, describe_backends, get_backend

GENERAL = [*(info.name for info in describe_backends()), "pyomo:highs", "pyomo:scip"]


def require(name):
    """Return the back end `name`. kblp's own, "auto" and "interior", need nothing."""
    if name in ("auto", "interior"):
        return None
    try:
        return get_backend(name)
    except BackendUnavailable as error:
        if "KBLP_REQUIRE_SOLVERS" in os.environ:
            pytest.fail(str(error))
        pytest.skip(str(error))


def require_program(name):
    """Make sure that a program is on the path."""
    if not shutil.which(name):
        stop = pytest.fail if "KBLP_REQUIRE_SOLVERS" in os.environ else pytest.skip
        stop(f"{name} is not installed")
