"""Put names, counts and tables into words, for messages and summaries."""

from collections.abc import Iterable, Sequence


def listed(names: Sequence[object], most: int = 15) -> str:
    """Quote the first few names."""
    shown = ", ".join(f"{name!r:.60}" for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def quoted(names: Iterable[str]) -> str:
    """Quote all of a few names."""
    return " and ".join(map(repr, names))


def counted(count: int, noun: str) -> str:
    """Write "1 row" or "2 rows"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def printable(text: str) -> str:
    """Put a space for each character that does not print, such as a line break."""
    return "".join(c if c.isprintable() else " " for c in text)


def one_line(text: str, most: int) -> str:
    """Return a text as one line of at most so many characters."""
    line = printable(text)
    return line if len(line) <= most else line[: most - 1] + "…"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lay out rows of cells as lines, with the columns lined up."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
