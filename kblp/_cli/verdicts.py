"""Verify a model's rules, and print the result."""

from kblp._cli.console import progress, say, say_table
from kblp._model.model import Model
from kblp._util.inputs import as_positive, format_point

FIT_TOL = 1e-6
"""The relative violation that a fit may leave, and so the one that verification allows."""


def show_verdicts(model: Model, tol: float | None) -> bool:
    """Print each rule's status, and tell whether none is violated. `tol` is absolute."""
    with progress("verifying the rules"):
        if tol is None:
            verdicts = model.verify(FIT_TOL, relative=True)
        else:
            verdicts = model.verify(as_positive(tol, "--tol"))
    if not verdicts:
        say("the model has no rules")
        return True
    rows: list[tuple[str, ...]] = [("rule", "status", "worst", "")]
    for verdict in verdicts:
        at = f"at {format_point(verdict.at, model.feature_names)}"
        place = at if verdict.status == "violated" else ""
        rows.append((verdict.name, verdict.status, f"{verdict.worst:.2g}", place))
    say_table(rows)
    if any(verdict.status == "sampled" for verdict in verdicts):
        say("\n'sampled' means that a search found no violation, but there is no proof")
    return all(verdict.status != "violated" for verdict in verdicts)
