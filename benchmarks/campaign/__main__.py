"""Run the campaign: python -m benchmarks.campaign --minutes 60 --jobs 2. See docs/trust.md."""

import argparse
import json
import logging
import secrets
import sys
import time
from dataclasses import asdict
from itertools import takewhile
from pathlib import Path

from joblib import Parallel, delayed

import kblp
from benchmarks.campaign import parts, summary
from benchmarks.campaign.trial import Trial

FRESH_SEEDS = 10**9  # so many that two runs will hardly share one


def arguments():
    parser = argparse.ArgumentParser(description="Judge kblp on seeded random problems.")
    parser.add_argument("first", type=int, nargs="?", help="the first seed; by default a fresh one")
    parser.add_argument("stop", type=int, nargs="?", help="the seed after the last")
    parser.add_argument("--minutes", type=float, help="start no seed after this long")
    parser.add_argument("--replay", type=int, metavar="SEED", help="run one seed, and show it all")
    parser.add_argument("--part", choices=parts.PARTS, help="give every seed to this part")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
    parser.add_argument("--limit", type=float, default=parts.LIMIT, help="seconds for one seed")
    parser.add_argument("--record", type=Path, help="add results here, and skip the seeds it has")
    given = parser.parse_args()
    if given.stop is None and given.minutes is None and given.replay is None:
        parser.error("give the first seed and the one after the last, or --minutes, or --replay")
    return given


def seeds_of(given):
    if given.replay is not None:
        return [given.replay]
    first = secrets.randbelow(FRESH_SEEDS) if given.first is None else given.first
    seeds = range(first, first + FRESH_SEEDS if given.stop is None else given.stop)
    if given.minutes is None:
        return seeds
    deadline = time.monotonic() + 60 * given.minutes
    return takewhile(lambda _: time.monotonic() < deadline, seeds)


def recorded(path):
    lines = path.read_text().splitlines() if path and path.exists() else []
    trials = (Trial(**json.loads(line)) for line in lines)
    return {(trial.part, trial.seed): trial for trial in trials}


def record(trial, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        print(json.dumps(asdict(trial)), file=file)


def run_seeds(given):
    """Return a trial for each seed, from the record or from a run. Print new findings at once."""
    done, trials = recorded(given.record), []

    def tasks():
        for seed in seeds_of(given):
            part = given.part or parts.part_of(seed)
            if (part, seed) in done:
                trials.append(done[part, seed])
            else:
                yield delayed(parts.run)(part, seed, given.limit)

    # Seeds are handed out singly, so that few are left waiting when the minutes are over.
    pool = Parallel(given.jobs, return_as="generator_unordered", batch_size=1)
    for trial in pool(tasks()):
        trials.append(trial)
        if given.record:
            record(trial, given.record)
        for kind, words in trial.findings:
            print(f"{trial.part} {trial.seed} ({trial.label}): {kind}: {words}", flush=True)
    return trials


def main():
    given = arguments()
    if given.replay is not None:
        given.jobs, given.record = 1, None
        logging.basicConfig(format="%(message)s", stream=sys.stdout)
        logging.getLogger("benchmarks.campaign").setLevel(logging.INFO)
    print(f"Judging {Path(kblp.__file__).parent}", flush=True)
    trials = run_seeds(given)
    seeds = [trial.seed for trial in trials]
    clean = summary.is_clean(trials)
    print(f"\n{summary.table(trials)}\n")
    if seeds:
        print(f"Seeds {min(seeds)} to {max(seeds)}: {'clean' if clean else 'not clean'}.")
    return not clean


if __name__ == "__main__":
    sys.exit(main())
