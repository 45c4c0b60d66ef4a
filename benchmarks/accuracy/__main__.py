"""Measure some methods on some cases, and rewrite the tables of docs/accuracy.md."""

import argparse
from itertools import islice
from pathlib import Path

from benchmarks.accuracy import page, real, results, synthetic
from benchmarks.accuracy.measure import measure
from benchmarks.accuracy.methods import METHODS, applies

CASES = real.CASES | synthetic.CASES
GROUPS = {"real": list(real.CASES), "synthetic": list(synthetic.CASES)}


def run(case: str, method: str, arguments: argparse.Namespace) -> None:
    done = results.splits_done(case, method) if arguments.resume else set()
    for number, split in enumerate(islice(CASES[case](arguments.folder), arguments.splits)):
        if number not in done and applies(method, split):
            result = measure(split, method)
            print(case, method, number, result, flush=True)
            results.add({"case": case, "method": method, "split": number, **result})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the files that docs/accuracy.md lists")
    parser.add_argument("--only", nargs="*", choices=[*GROUPS, *CASES], default=list(GROUPS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["GAM", "GAM-free"])
    parser.add_argument("--splits", type=int, help="run only the first so many splits of a case")
    parser.add_argument("--resume", action="store_true", help="skip what has been measured")
    arguments = parser.parse_args()
    for name in arguments.only:
        for case in GROUPS.get(name, [name]):
            for method in arguments.methods:
                run(case, method, arguments)
    page.publish_results()


if __name__ == "__main__":
    main()
