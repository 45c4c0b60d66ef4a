"""Turn saved results into the tables and the plot of docs/benchmarks.md, or print the main ones."""

import argparse
import json
import re
from itertools import product
from pathlib import Path

from matplotlib.figure import Figure

from kblp_backends import write_whole

DOCS = Path(__file__).parent.parent / "docs"
SOLVERS = ["interior", "highs", "scipy", "glpk", "cbc", "tuned HiGHS", "literal", "quantreg"]
SIZES = [2500, 10_000, 99_856, 10**6]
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
    ("`to_lp`, cap, 10,000", "to_lp 10000"),
    ("`write_mps`, cap, 10,000", "write_mps 10000"),
]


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
    return f"{case['peak_bytes'] / 1e9:.2f}"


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
    for solver, C in product(["interior", "highs"], [11, 100]):
        cold, warm = (cases.get(f"again {solver} {C} {start}") for start in (False, True))
        if cold and warm:
            yield solver, C, seconds(cold), seconds(warm), ratio(warm, cold)


def phases(cases):
    labels = [f"cap 2500 {solver}" for solver in SOLVERS[:5]]
    for label in [*labels, "cap scattered 3", "tower 1000000 interior", "wide", "wind"]:
        if "phases" in (case := cases.get(label, {})):
            times = (f"{case['phases'].get(phase, 0):.2f}" for phase in PHASES)
            yield label.replace("scattered 3", "scattered, Gaussian"), case["rounds"], *times


def plot(cases):
    picture = Figure(figsize=(10, 4.2), layout="constrained")
    for axes, workload in zip(picture.subplots(1, 2, sharey=True), ("cap", "tower"), strict=True):
        for solver in SOLVERS:
            runs = {n: cases[key] for n in SIZES if (key := f"{workload} {n} {solver}") in cases}
            done = {size: run["seconds"] for size, run in runs.items() if not run["timed_out"]}
            style = "o-" if solver in SOLVERS[:5] else "s--"
            (line,) = axes.loglog(list(done), list(done.values()), style, label=solver, ms=4)
            for size in runs.keys() - done.keys():
                last = [
                    point for point in list(done.items())[-1:] if point[1] < runs[size]["limit"]
                ]
                points = [*last, (size, runs[size]["limit"])]
                axes.plot(*zip(*points, strict=True), ":", color=line.get_color())
                axes.plot(size, runs[size]["limit"], "^", mfc="none", color=line.get_color())
        axes.set(title=workload, xlabel="mesh points")
        axes.grid(alpha=0.3)
    first = picture.axes[0]
    first.plot([], [], "^", mfc="none", color="black", label="timed out")
    first.set_ylabel("seconds")
    picture.legend(*first.get_legend_handles_labels(), loc="outside right center")
    with write_whole(DOCS / "images" / "benchmarks.png") as file:
        picture.savefig(file, dpi=100)


def main(path, show):
    saved = json.loads(Path(path).read_text(encoding="utf-8"))
    cases = {
        run["extra_info"]["label"]: run["extra_info"] | {"seconds": run["stats"]["median"]}
        for run in saved["benchmarks"]
    }
    machine = saved["machine_info"]
    versions = ", ".join(f"{name} {number}" for name, number in machine["versions"].items())
    by_size = [
        (workload, solver, *(seconds(cases.get(f"{workload} {n} {solver}")) for n in SIZES))
        for workload in ("cap", "tower")
        for solver in SOLVERS
        if any(f"{workload} {n} {solver}" in cases for n in SIZES)
    ]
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
        "sizes": table(["workload", "solver", *(f"{size:,}" for size in SIZES)], by_size),
        "phases": table(["case", "LPs", *PHASES], phases(cases)),
    }
    if show:
        print(parts["machine"], parts["speed-ups"], parts["sweeps"], sep="\n\n")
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
