"""Show users' text as it is. Left alone, matplotlib reads $…$ as TeX and hides a leading _."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Patch
from matplotlib.text import Text

from kblp._util.wording import one_line, printable

Legend: TypeAlias = dict[Hashable, tuple[Artist, str]]
"""A legend's samples and their labels, by what they stand for, so that panels can share them."""

# Beyond these, a legend would crowd out the picture.
_MAX_CHARACTERS = 48
_MAX_KEYS = 14


def set_plain(text: Text, words: str) -> None:
    """Make `text` show `words` literally."""
    text.set(text=one_line(words, _MAX_CHARACTERS), parse_math=False, usetex=False)


def add_legend(
    owner: Axes | Figure | SubFigure, keys: Legend, left_out: Sequence[str] = (), **placement: Any
) -> None:
    """Add a legend, unless there is nothing to explain. Its title says what is not drawn."""
    shown = list(keys.values())
    if len(shown) > _MAX_KEYS:
        shown[_MAX_KEYS - 1 :] = [(Patch(visible=False), f"and {len(shown) - _MAX_KEYS + 1} more")]
    if not shown:
        return
    samples, labels = zip(*shown, strict=True)
    legend = owner.legend(samples, ["key"] * len(samples), fontsize="small", **placement)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        set_plain(text, label)
    if left_out:
        legend.set_title("\n".join(printable(f"not shown: {part}") for part in left_out))
        legend.get_title().set(fontsize="small", parse_math=False, usetex=False)
