"""Measure some methods on some cases, and rewrite the tables of docs/accuracy.md."""

import argparse
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

from joblib import Parallel, delayed

from benchmarks.accuracy import page, real, results, synthetic
from benchmarks.accuracy.measure import measure
from benchmarks.accuracy.methods import METHODS, applies

CASES = real.CASES | synthetic.CASES
GROUPS = {"real": list(real.CASES), "synthetic": list(synthetic.CASES)}


def run(case: str, method: str, number: int, folder: Path) -> dict[str, object]:
    split = next(islice(CASES[case](folder), number, None))
    return {"case": case, "method": method, "split": number, **measure(split, method)}


def jobs(case: str, method: str, arguments: argparse.Namespace) -> Iterator[object]:
    done = results.splits_done(case, method) if arguments.resume else set()
    for number, split in enumerate(islice(CASES[case](arguments.folder), arguments.splits)):
        if number not in done and applies(method, split):
            yield delayed(run)(case, method, number, arguments.folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the files that docs/accuracy.md lists")
    parser.add_argument("--only", nargs="*", choices=[*GROUPS, *CASES], default=list(GROUPS))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["GAM", "GAM-free"])
    parser.add_argument("--splits", type=int, help="run only the first so many splits of a case")
    parser.add_argument("--resume", action="store_true", help="skip what has been measured")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    cases = [case for name in arguments.only for case in GROUPS.get(name, [name])]
    work = [job for pair in product(cases, arguments.methods) for job in jobs(*pair, arguments)]
    for result in Parallel(arguments.jobs, return_as="generator_unordered", batch_size=1)(work):
        print(*result.values(), flush=True)
        results.add(result)
    page.publish_results()


if __name__ == "__main__":
    main()
