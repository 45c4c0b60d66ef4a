"""Lay out what the examples print."""

import textwrap
from collections.abc import Sequence

from kblp._util.wording import aligned

_WIDTH = 88


def page(*parts: str | Sequence[Sequence[str]]) -> str:
    """Join paragraphs, which are wrapped, and tables, which are aligned and indented."""
    return "\n\n".join(
        textwrap.fill(part, _WIDTH)
        if isinstance(part, str)
        else textwrap.indent("\n".join(aligned(part)), "  ")
        for part in parts
    )
