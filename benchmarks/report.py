"""Turn saved results into the tables and the plot of docs/benchmarks.md, or print the main ones."""

import argparse
import json
import re
from itertools import product
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from kblp._comparison.picture import draw
from kblp._model.plots.labels import add_legend
from kblp_backends import write_whole

DOCS = Path(__file__).parent.parent / "docs"
BACKENDS = ["interior", "highs", "scipy", "glpk", "cbc", "clarabel", "pyomo:highs", "pyomo:scip"]
BASELINES = ["tuned HiGHS", "literal", "quantreg"]
WORKLOADS = ["cap", "tower"]
SIZES = [2500, 10_000, 99_856, 10**6]
COMPARED_SECONDS = 30
# The sizes at which `make bench` times a whole fit or a baseline. Beyond them most take minutes.
USUAL = {
    "cap": {"interior": SIZES, "tuned HiGHS": [2500, 10_000], "literal": [2500]},
    "tower": {"interior": SIZES, "tuned HiGHS": [2500, 10_000], "quantreg": [2500, 10_000]},
}
THROUGH_FILES = [*product([4, 1], ["glpk", "cbc"])]
STARTS = [*product(["interior", "highs"], [11, 100])]
PHASED = [
    *(f"cap 2500 {solver}" for solver in BACKENDS[:5]),
    *("cap scattered 3", "tower 1000000 interior", "wide", "wind"),
]
GROWTH = {
    "rows": (500, 5000),
    "features": (3, 30),
    "rules": (10, 100),
    "mesh points": (1024, 10_000),
}
PHASES = ["kernel", "assembly", "hand-over", "solve", "check", "search"]

# What the page calls a case, its label, and its baselines' labels with the part that names them.
SPEED_UPS = [
    ("tower, 2,500", "tower 2500 interior", "tower 2500 ", ["literal", "tuned HiGHS", "quantreg"]),
    ("tower, 10,000", "tower 10000 interior", "tower 10000 ", ["tuned HiGHS", "quantreg"]),
    ("cap, 2,500", "cap 2500 interior", "cap 2500 ", ["literal"]),
    ("cap, 10,000", "cap 10000 interior", "cap 10000 ", ["tuned HiGHS"]),
    ("one lymph-node fit", "lymph interior", "lymph ", ["literal"]),
    ("squared cap, l1", "squared l1 kblp", "squared l1 ", ["piqp", "daqp", "clarabel"]),
    ("squared cap, l2", "squared l2 kblp", "squared l2 ", ["daqp", "piqp", "clarabel"]),
    ("ridge", "ridge kblp", "ridge ", ["KernelRidge"]),
]
SWEEPS = [
    ("cap, 1,000,000, as an array", "cap 1000000 array", "sweep 1000000"),
    ("tower, 99,856, as an array", "tower 99856 array", "sweep 99856"),
    ("tower, 1,000,000, as an array", "tower 1000000 array", "sweep 1000000"),
    ("scattered cap, Gaussian", "cap scattered 3", "sweep scattered 3"),
    ("scattered cap, Laplacian", "cap scattered 4", "sweep scattered 4"),
    ("scattered tower, Laplacian", "tower scattered 4", "sweep scattered 4"),
    ("wide", "wide", "sweep wide"),
    ("wind", "wind", "sweep wind"),
]
OTHERS = [
    ("cap on a `Grid` of 10,004,569", "cap 10004569 interior"),
    ("tower on 100,000 scattered points, from 400 scattered rows", "scattered tower"),
    ("cap with no mesh, solved and proved", "proved cap"),
    ("3-D bounds and monotonicity, solved and proved", "proved 3-D"),
    ("two fits of tower, 2,500, at once", "two at once"),
    ("cap, 2,500, with f(0, 0) = 5 as a rule", "edited rule"),
    ("the same as a row in an `edit`", "edited auto"),
    ("squared cap, l1, on `clarabel`", "squared clarabel"),
    ("the same on `highs`", "squared highs"),
    ("`to_lp`, cap, 10,000", "to_lp 10000"),
    ("`write_mps`, cap, 10,000", "write_mps 10000"),
]
# What only `make bench-long` runs, of all that is named above.
LONG = {"tower 2500 literal", "squared l1 daqp", "squared l1 clarabel", "squared l2 clarabel"}
LONG |= {"tower scattered 4"}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def figure(value):
    return f"{float(f'{value:.3g}'):g}"


def seconds(case):
    if case is None:
        return "–"
    return f"> {case['limit']:g}" if case["timed_out"] else figure(case["seconds"])


def memory(case):
    return "–" if case["timed_out"] else f"{case['peak_bytes'] / 1e9:.2f}"


def ratio(case, other):
    return "> " * case["timed_out"] + figure(case["seconds"] / other["seconds"])


def speed_ups(cases):
    for name, own, prefix, baselines in SPEED_UPS:
        for baseline in baselines:
            if (case := cases.get(own)) and (other := cases.get(prefix + baseline)):
                yield name, seconds(case), baseline, seconds(other), ratio(other, case)


def sweeps(cases):
    for name, own, baseline in SWEEPS:
        if (case := cases.get(own)) and (sweep := cases.get(baseline)):
            yield name, seconds(case), seconds(sweep), ratio(case, sweep), memory(case)


def others(cases):
    for name, own in OTHERS:
        if case := cases.get(own):
            yield name, seconds(case), memory(case)


def growth(cases):
    for what, sizes in GROWTH.items():
        usual, larger = (cases.get(f"growth {what} {size}") for size in sizes)
        if usual and larger:
            counts = [f"{size:,}" for size in sizes]
            yield what, counts[0], seconds(usual), counts[1], seconds(larger), ratio(larger, usual)


def starts(cases):
    for solver, C in STARTS:
        cold, warm = (cases.get(f"again {solver} {C} {start}") for start in (False, True))
        if cold and warm:
            yield solver, C, seconds(cold), seconds(warm), ratio(warm, cold)


def phases(cases):
    for label in PHASED:
        if "phases" in (case := cases.get(label, {})):
            times = (f"{case['phases'].get(phase, 0):.2f}" for phase in PHASES)
            yield label.replace("scattered 3", "scattered, Gaussian"), case["rounds"], *times


def files(cases):
    for mu, solver in THROUGH_FILES:
        if case := cases.get(f"files {mu} {solver}"):
            yield mu, solver, f"{case['bytes'] / 1e6:.0f}", seconds(case)


def by_size(cases, workload):
    """Yield each solver and its runs by size. A back end's are from `compare`."""
    for solver in [*BACKENDS, *BASELINES]:
        prefix = f"compared {workload}" if solver in BACKENDS else workload
        if runs := {n: cases[key] for n in SIZES if (key := f"{prefix} {n} {solver}") in cases}:
            yield solver, runs


def sizes(cases):
    for workload in WORKLOADS:
        for solver, runs in by_size(cases, workload):
            yield workload, solver, *(seconds(runs.get(n)) for n in SIZES)


def plot(cases):
    """Draw each workload as `compare` does."""
    picture = Figure(figsize=(10, 4.2), layout="constrained")
    keys = {}
    for axes, workload in zip(picture.subplots(1, 2), WORKLOADS, strict=True):
        rows = [
            (n, solver, n, *((run["limit"], "time limit") if run["timed_out"] else done))
            for solver, runs in by_size(cases, workload)
            for n, run in runs.items()
            if solver in BACKENDS and (done := (run["seconds"], "optimal"))
        ]
        columns = ["case", "backend", "points", "seconds", "status"]
        keys |= draw(axes, pd.DataFrame(rows, columns=columns))
        axes.set_title(workload)
    add_legend(picture, keys, loc="outside right center")
    with write_whole(DOCS / "images" / "benchmarks.png") as file:
        picture.savefig(file, dpi=100)


def missing(cases):
    """Return the labels that a whole `make bench` gives and the page shows, but a run lacks."""
    wanted = [*PHASED, *(label for _, label in OTHERS)]
    for _, own, prefix, baselines in SPEED_UPS:
        wanted += [own, *(prefix + baseline for baseline in baselines)]
    wanted += [label for _, *labels in SWEEPS for label in labels]
    wanted += [f"growth {what} {size}" for what, counts in GROWTH.items() for size in counts]
    wanted += [f"again {solver} {C} {warm}" for solver, C in STARTS for warm in (False, True)]
    wanted += [f"files {mu} {solver}" for mu, solver in THROUGH_FILES]
    for workload, solvers in USUAL.items():
        wanted += [f"{workload} {n} {solver}" for solver, ns in solvers.items() for n in ns]
    for workload, solver in product(WORKLOADS, BACKENDS):
        for n in SIZES:
            wanted.append(f"compared {workload} {n} {solver}")
            if cases.get(wanted[-1], {}).get("timed_out"):
                break
    return sorted(set(wanted) - LONG - cases.keys())


def main(path, show):
    saved = json.loads(Path(path).read_text(encoding="utf-8"))
    cases = {
        run["extra_info"]["label"]: {"seconds": run["stats"]["median"]} | run["extra_info"]
        for run in saved["benchmarks"]
        if "label" in run["extra_info"]
    }
    if not show and (absent := missing(cases)):
        raise SystemExit(
            f"{path} is from a partial run, so the page is left as it is. It lacks {len(absent)} "
            f"cases, such as {', '.join(absent[:5])}. Run 'make bench' with the peers and the data "
            "that the page lists, or pass --show to print what there is."
        )
    machine = saved["machine_info"]
    versions = ", ".join(f"{name} {number}" for name, number in machine["versions"].items())
    parts = {
        "machine": f"{machine['cpu']['brand_raw']}, {machine['cpu']['count']} cores; "
        f"Python {machine['python_version']}, {versions}.",
        "speed-ups": table(["case", "kblp, s", "baseline", "s", "times faster"], speed_ups(cases)),
        "sweeps": table(["case", "kblp, s", "sweep, s", "sweeps", "GB"], sweeps(cases)),
        "others": table(["case", "s", "GB"], others(cases)),
        "growth": table(["what grows", "from", "s", "to", "s", "times as long"], growth(cases)),
        "starts": table(
            ["back end", "new C", "cold, s", "with `start`, s", "share"], starts(cases)
        ),
        "sizes": table(["workload", "solver", *(f"{size:,}" for size in SIZES)], sizes(cases)),
        "files": table(["μ", "solver", "file, MB", "s"], files(cases)),
        "phases": table(["case", "LPs", *PHASES], phases(cases)),
    }
    if show:
        print(parts["machine"], parts["speed-ups"], parts["sweeps"], parts["phases"], sep="\n\n")
        return
    page = DOCS / "benchmarks.md"
    text = re.sub(
        r"<!-- (\S+) -->\n.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n{parts[found[1]]}\n<!-- end -->",
        page.read_text(encoding="utf-8"),
        flags=re.S,
    )
    with write_whole(page) as file:
        file.write(text.encode())
    plot(cases)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the results that pytest-benchmark saved")
    parser.add_argument("--show", action="store_true", help="print, and leave the page as it is")
    main(**vars(parser.parse_args()))
