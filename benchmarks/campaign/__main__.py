"""Run a range of seeds: python -m benchmarks.campaign 0 10000 --jobs 2 --record FILE."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from joblib import Parallel, delayed

from benchmarks.campaign.trial import DOUBTS, FAULTS, Trial, run


def recorded(path):
    lines = path.read_text().splitlines() if path and path.exists() else []
    return {trial.seed: trial for trial in (Trial(**json.loads(line)) for line in lines)}


def having(trials, *kinds):
    return sum(any(kind in kinds for kind, _ in trial.findings) for trial in trials)


def summary(trials):
    solvable = [trial for trial in trials if trial.solvable]
    return {
        "problems": len(trials),
        "with a solution": len(solvable),
        "optima that Clarabel confirmed": sum(trial.compared for trial in trials),
        "proofs attacked": sum(trial.proofs for trial in trials),
        **{kind: having(trials, kind) for kind in FAULTS},
        "a warning or a refusal, though a solution exists": having(solvable, *DOUBTS),
        "processor seconds, without child processes": round(sum(t.seconds for t in trials)),
    }


def main():
    parser = argparse.ArgumentParser(description="Judge kblp on seeded random problems.")
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("stop", type=int, help="the seed after the last")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes to use")
    parser.add_argument("--record", type=Path, help="add results here, and skip the seeds it has")
    given = parser.parse_args()
    seeds, done = range(given.first, given.stop), recorded(given.record)
    tasks = [delayed(run)(seed) for seed in seeds if seed not in done]
    for trial in Parallel(given.jobs, return_as="generator_unordered")(tasks):
        done[trial.seed] = trial
        if given.record:
            given.record.parent.mkdir(parents=True, exist_ok=True)
            with given.record.open("a") as file:
                print(json.dumps(asdict(trial)), file=file)
        for kind, words in trial.findings:
            print(f"{trial.seed} {trial.basis} {trial.backend}: {kind}: {words}", flush=True)
    trials = [done[seed] for seed in seeds]
    for name, count in summary(trials).items():
        print(f"| {name} | {count:,} |")
    return having(trials, *FAULTS) > 0


if __name__ == "__main__":
    sys.exit(main())
