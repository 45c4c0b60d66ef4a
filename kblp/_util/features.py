"""What kblp knows of each column of X. Inside kblp, a table is an array of floats."""

from dataclasses import dataclass

UNSEEN = -1.0
"""The code of a level that the training rows did not have. A missing value is NaN."""


@dataclass(frozen=True)
class Feature:
    """One column. A category is coded by its level's position, and a date in days since 1970."""

    name: str
    levels: tuple[str, ...] | None = None
    ordered: bool = False
    date: bool = False
