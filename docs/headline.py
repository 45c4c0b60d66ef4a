"""Write the README's figures, from the tables that the benchmarks have written in the manual."""

import re
from pathlib import Path

import pandas as pd

DOCS = Path(__file__).parent
README = DOCS.parent / "README.md"


def table(page: str, name: str) -> pd.DataFrame:
    """Read the table that follows a comment such as ``<!-- real -->``, by its first column."""
    text = (DOCS / page).read_text(encoding="utf-8")
    lines = re.search(rf"<!-- {name} -->\n+((?:\|.*\n)+)", text)[1].splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return pd.DataFrame(rows, columns=header).set_index(header[0])


def first(cell: str) -> str:
    """Return a cell's figure, without its range."""
    return cell.split()[0]


def figures() -> dict[str, str]:
    """Return what is said of each case."""
    sixteen = table("accuracy.md", "sixteen")
    over_lightgbm = sixteen["error over LightGBM's"].map(first)
    over_catboost = sixteen["error over CatBoost's"].map(first)
    few = table("accuracy.md", "sixteen, few rows")["error over LightGBM's"].map(first)
    speed_ups = table("benchmarks.md", "speed-ups").loc["tower, 10,000"].set_index("baseline")
    sizes = table("benchmarks.md", "sizes").loc["tower"].set_index("solver")
    own = speed_ups["kblp, s"].iloc[0]
    peers = speed_ups.s
    return {
        "sixteen real tables": f"{over_lightgbm['geometric mean']} of monotone LightGBM's error, "
        f"and at worst {max(over_lightgbm, key=float)}; {over_catboost['geometric mean']} of "
        "CatBoost's, which obeys no rule",
        "the same with 150 rows": f"{few['geometric mean']} of LightGBM's error",
        "the tower, with its rule at 10,000 points": f"{own} s on two cores; R's quantreg takes "
        f"{peers['quantreg']} s, and tuned HiGHS {peers['tuned HiGHS']} s",
        "at a million points": f"{sizes['1,000,000']['interior']} s",
    }


def readme() -> str:
    """Return the README with today's figures."""
    rows = {"case": "kblp", "---": "---", **figures()}
    text = "".join(f"| {case} | {said} |\n" for case, said in rows.items())
    old = r"(?<=<!-- headline -->\n\n)(?:(?:\|.*\n)+\n)?"
    return re.sub(old, lambda _: f"{text}\n", README.read_text(encoding="utf-8"))


if __name__ == "__main__":
    README.write_text(readme(), encoding="utf-8")
