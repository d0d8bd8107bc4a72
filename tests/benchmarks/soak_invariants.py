"""The state machine of the tests, until 10,000 of its runs have met a fault: `[SEED] [RUNS]`."""

import logging
import sys
from itertools import count

from tests.agent_core.runs.test_invariants import TALLY, explore

if __name__ == "__main__":
    logging.disable()  # the faults are meant
    first_seed, wanted = [*map(int, sys.argv[1:]), *(1, 10_000)[len(sys.argv) - 1 :]]
    for seed in count(first_seed):
        explore(50, seed)
        print(f"to seed {seed}, no invariant is broken: {dict(TALLY)}", flush=True)
        if TALLY["faulted runs"] >= wanted:
            break
