"""The parts of the campaign, and the running of one seed."""

import logging
import time
import traceback

from benchmarks.campaign import changes, edits, flexible, glm, mps, prices
from benchmarks.campaign.clock import Stall, limited_to
from benchmarks.campaign.questions import judge as questions
from benchmarks.campaign.small import judge as small
from benchmarks.campaign.tables import judge as tables
from benchmarks.campaign.trial import Trial

PARTS = {
    "small": small.run,
    "tables": tables.run,
    "changes": changes.run,
    "prices": prices.run,
    "glm": glm.run,
    "mps": mps.run,
    "edits": edits.run,
    "flexible": flexible.run,
    "questions": questions.run,
}
# Seeds take these in turn. Its length is odd, as `small` verifies in full every fourth seed.
TURNS = (*PARTS, "small", "tables", "changes", "tables", "edits", "questions")
LIMIT = 90.0  # processor seconds. `verify` may rightly spend 25 on each of three claims

log = logging.getLogger(__name__)


def part_of(seed):
    return TURNS[seed % len(TURNS)]


def run(part, seed, limit=LIMIT):
    trial = Trial(part, seed)
    start = time.process_time()
    try:
        with limited_to(limit), trial.watching("the case"):
            PARTS[part](trial)
    except Stall as stall:
        log.info("stopped", exc_info=True)
        calls = [frame.name for frame in traceback.extract_tb(stall.__traceback__)]
        trial.note("stall", f"over {limit:g} s, in {' > '.join(calls[1:9])}")
    trial.seconds = time.process_time() - start
    return trial
