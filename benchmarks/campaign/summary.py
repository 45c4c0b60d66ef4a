"""Count the findings of a run, and tell whether it was clean."""

from benchmarks.campaign.trial import DOUBTS, FAULTS

MOST_DOUBTED = 0.01  # the share of solvable problems that a clean run may leave in doubt


def having(trials, *kinds):
    return sum(trial.has(*kinds) for trial in trials)


def doubted_share(trials):
    solvable = [trial for trial in trials if trial.solvable]
    return having(solvable, *DOUBTS) / max(len(solvable), 1)


def is_clean(trials):
    return not having(trials, *FAULTS) and doubted_share(trials) <= MOST_DOUBTED


def counts(trials):
    solvable = [trial for trial in trials if trial.solvable]
    whole = {
        "problems": len(trials),
        "with a solution": len(solvable),
        "confirmed by a second answer": sum(trial.compared for trial in trials),
        "proofs attacked": sum(trial.proofs for trial in trials),
        **{kind: having(trials, kind) for kind in FAULTS},
        **{kind: having(solvable, kind) for kind in DOUBTS},
    }
    return {
        **{name: f"{count:,}" for name, count in whole.items()},
        "share with a warning, refusal or stall": f"{doubted_share(trials):.2%}",
        "processor seconds": f"{sum(trial.seconds for trial in trials):,.0f}",
    }


def table(trials):
    """Return the counts in Markdown, with a column for each part and one for all."""
    parts = sorted({trial.part for trial in trials})
    columns = {part: counts([trial for trial in trials if trial.part == part]) for part in parts}
    columns["all"] = counts(trials)
    rows = [["", *columns], ["---"] * (1 + len(columns))]
    rows += [[name, *(column[name] for column in columns.values())] for name in columns["all"]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
