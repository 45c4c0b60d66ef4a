"""Turn saved results into the tables and the plot of docs/benchmarks.md."""

import json
import re
import sys
from pathlib import Path

from matplotlib.figure import Figure

from kblp_backends import write_whole

DOCS = Path(__file__).parent.parent / "docs"
SOLVERS = ["interior", "highs", "scipy", "glpk", "cbc", "tuned HiGHS", "literal"]
SIZES = [100, 2500, 10_000, 99_856, 10**6]
PHASES = ["kernel", "assembly", "hand-over", "solve", "check", "search"]

# Each row: what the page calls a case, its label, its baseline's label, and the targets.
SPEED_UPS = [
    ("tower, 2,500", "tower 2500 interior", "tower 2500 tuned HiGHS", "tuned HiGHS", 8),
    ("tower, 2,500", "tower 2500 interior", "tower 2500 literal", "the literal LP", 100),
    ("one lymph-node fit", "lymph interior", "lymph literal", "the literal LP", 2),
    ("cap, 10,000", "cap 10000 interior", "cap 10000 tuned HiGHS", "tuned HiGHS", 25),
    ("cap with no mesh, proved", "proved cap", "cap 10000 tuned HiGHS", "tuned HiGHS at 10,000", 1),
]
SWEEPS = [
    ("cap, 1,000,000", "cap 1000000 interior", "sweep 1000000", 2, 1),
    ("the same, as an array", "cap 1000000 array", "sweep 1000000", 2, 1),
    ("tower, 99,856", "tower 99856 interior", "sweep 99856", 30, 1),
    ("the same, as an array", "tower 99856 array", "sweep 99856", 30, 1),
    ("tower, 1,000,000", "tower 1000000 interior", "sweep 1000000", 60, 2.5),
    ("the same, as an array", "tower 1000000 array", "sweep 1000000", 60, 2.5),
    ("wide", "wide", "sweep wide", 20, 0.7),
    ("scattered cap", "cap scattered", "sweep scattered", None, None),
    ("scattered tower", "tower scattered", "sweep scattered", None, None),
]
OTHERS = [
    (
        "cap on a `Grid` of 10,004,569",
        "cap 10004569 interior",
        "cap 1000000 interior",
        "≤ 10, 1 GB",
    ),
    ("two fits of tower, 2,500, at once", "two at once", "tower 2500 interior", "no collapse"),
    ("3-D bounds and monotonicity, solved and proved", "proved 3-D", None, "≤ 60 s"),
    ("wind", "wind", None, ""),
    ("`to_lp`, cap, 10,000", "to_lp 10000", None, ""),
    ("`write_mps`, cap, 10,000", "write_mps 10000", None, ""),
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


def verdict(target, met):
    return target + ("" if met else ", **missed**")


def speed_ups(cases):
    for name, own, other, baseline, target in SPEED_UPS:
        if own in cases and other in cases:
            ratio = cases[other]["seconds"] / cases[own]["seconds"]
            times = seconds(cases[own]), baseline, seconds(cases[other]), figure(ratio)
            yield name, *times, verdict(f"≥ {target}", ratio >= target)


def sweeps(cases):
    for name, own, sweep, most, gigabytes in SWEEPS:
        case = cases[own]
        ratio = case["seconds"] / cases[sweep]["seconds"]
        met = most and ratio <= most and case["peak_bytes"] <= gigabytes * 1e9
        target = verdict(f"≤ {most}, {gigabytes} GB", met) if most else ""
        yield name, seconds(case), seconds(cases[sweep]), figure(ratio), memory(case), target


def others(cases):
    for name, own, other, target in OTHERS:
        if case := cases.get(own):
            ratio = figure(case["seconds"] / cases[other]["seconds"]) if other else ""
            yield name, seconds(case), ratio, memory(case), target


def phases(cases):
    labels = [f"cap 2500 {solver}" for solver in SOLVERS[:5]]
    for label in [*labels, "cap 1000000 array", "tower 1000000 interior", "wide", "wind"]:
        if "phases" in (case := cases.get(label, {})):
            times = (f"{case['phases'].get(phase, 0):.2f}" for phase in PHASES)
            yield label, case["rounds"], *times, memory(case)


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


def main(path):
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
    ]
    parts = {
        "machine": f"{machine['cpu']['brand_raw']}, {machine['cpu']['count']} cores; "
        f"Python {machine['python_version']}, {versions}.",
        "speed-ups": table(
            ["case", "kblp, s", "baseline", "s", "times faster", "target"], speed_ups(cases)
        ),
        "sweeps": table(["case", "kblp, s", "sweep, s", "sweeps", "GB", "target"], sweeps(cases)),
        "others": table(["case", "s", "ratio", "GB", "target"], others(cases)),
        "sizes": table(["workload", "solver", *(f"{size:,}" for size in SIZES)], by_size),
        "phases": table(["case", "LPs", *PHASES, "GB"], phases(cases)),
    }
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
    main(sys.argv[1])
