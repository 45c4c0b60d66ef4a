import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_file():
    """Find a public data set in the folder that KBLP_DATA names, or skip the test."""

    def find(name):
        path = Path(os.environ.get("KBLP_DATA", "data")).resolve() / name
        if not path.exists():
            pytest.skip(f"{name} is not in the folder that KBLP_DATA names")
        return path

    return find
