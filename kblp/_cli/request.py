"""What `fit` and `export` were asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Request:
    """The options as they were typed, and as app.py describes them. None is "left out"."""

    data: Path
    target: str | None
    features: Sequence[str] | None
    weights: str | None
    rules: Sequence[str] | None
    rule_files: Sequence[Path] | None
    domains: Sequence[str] | None
    model: str | None
    quantile: Sequence[str] | None
    C: float | None
    gamma: str | None
    kernel: str | None
    loss: str | None
    penalty: str | None
    family: str | None
    interactions: Sequence[str] | None
    category: Sequence[str] | None
    backend: str
    time_limit: float | None
    decimal: str
    encoding: str
    drop_missing: bool
    output: Path | None
    force: bool
    plot: Path | None = None

    @property
    def inputs(self) -> list[Path]:
        """The files that are read."""
        return [self.data, *(self.rule_files or ())]
