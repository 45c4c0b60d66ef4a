"""Draw the manual's pictures: ``python -m docs.draw DATA_FOLDER``."""

import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from shutil import copy
from tempfile import TemporaryDirectory

import matplotlib

from tests.shown import outputs

DOCS = Path(__file__).resolve().parent
IMAGES = DOCS / "images"
DEMOS = {
    "tower": None,
    "reactor": None,
    "hepatitis": "hepatitis*.csv",
    "growth": "head_circumference.csv",
    "credit": "default.csv",
}


def main(folder: Path) -> None:
    """Run the demos that have a picture, and the tutorial."""
    for name, pattern in DEMOS.items():
        data = list(folder.glob(pattern))[:1] if pattern else []
        command = ["-m", "kblp", "demo", name, *data, "--plot", IMAGES / f"{name}.png", "--force"]
        subprocess.run([sys.executable, *command], check=True)
    matplotlib.use("agg")
    matplotlib.rcParams["savefig.dpi"] = 80
    with TemporaryDirectory() as scratch, chdir(scratch):
        list(outputs((DOCS / "tutorial.md").read_text(encoding="utf-8"), "the tutorial"))
        for picture in Path().glob("*.png"):
            copy(picture, IMAGES)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
