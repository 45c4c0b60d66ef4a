"""The work of `demo` and `backends`, which show what kblp can do here."""

from pathlib import Path

import kblp
from kblp._cli import outputs
from kblp._cli.console import progress, say, say_table
from kblp._cli.names import find
from kblp._examples import EXAMPLES, run_example
from kblp._util.errors import InputError
from kblp_backends import describe_backends


def demo(name: str | None, path: Path | None, plot: Path | None, force: bool) -> None:
    """Run an example, or with no name list them."""
    if name is None:
        if plot:
            raise InputError("--plot needs an example, as in: kblp demo tower --plot tower.png")
        say_table([(f"{key} PATH" if e.data else key, e.summary) for key, e in EXAMPLES.items()])
        return
    name = find(name, EXAMPLES, "there is no example")
    outputs.check(plot, outputs.PICTURE, [path], force)
    with progress(f"running {name}"):
        result = run_example(name, path)
    say(result.text)
    if plot:
        outputs.save_picture(result.draw, plot)
        say(f"\nwrote {plot}")


def backends() -> None:
    """List each back end with its version, or with how to install it."""
    rows = [
        ("back end", "status", "version"),
        ("interior", "available", f"{kblp.__version__} (built in, and the default)"),
    ]
    for info in describe_backends():
        if info.available:
            rows.append((info.name, "available", str(info.version)))
        else:
            rows.append((info.name, "missing", f"install with: {info.install}"))
    say_table(rows)
    say("\npyomo:NAME is any solver that Pyomo knows, such as pyomo:gurobi or pyomo:scip.")
