"""What an example hands back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Result:
    """The text to print, and a function that draws the picture without pyplot."""

    text: str
    draw: Callable[[], "Figure"]
