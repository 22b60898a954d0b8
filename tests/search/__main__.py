"""Search for wrong answers, on every CPU backend and in every dtype. Each fault is printed with a small matrix."""

import argparse
import itertools
import os
import sys
import threading

from tests.search.judges import JUDGES
from tests.search.rounds import Round

LONGEST_ROUND = 600  # seconds


def give_up(hung):
    print(f"{hung} has not ended in {LONGEST_ROUND} s", flush=True)
    os._exit(1)  # native code that hangs cannot be interrupted


parser = argparse.ArgumentParser(prog="python -m tests.search", description=__doc__)
parser.add_argument("operations", nargs="*", metavar="OPERATION", help=f"of {', '.join(JUDGES)}; by default all")
parser.add_argument("--matrices", type=float, default=1e6, help="for each operation (default: 1e6)")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--round", type=int, help="repeat only this one")
arguments = parser.parse_args()
if unknown := set(arguments.operations) - set(JUDGES):
    parser.error(f"unknown operation {unknown.pop()!r}")

all_faults = 0
for operation in arguments.operations or JUDGES:
    judged = faults = 0
    for number in itertools.count() if arguments.round is None else [arguments.round]:
        current = Round(operation, arguments.seed, number)
        watchdog = threading.Timer(LONGEST_ROUND, give_up, [current])
        watchdog.daemon = True
        watchdog.start()
        count, report = current.play()
        watchdog.cancel()
        judged, faults = judged + count, faults + bool(report)
        if report:
            print(report, flush=True)
        if judged >= arguments.matrices:
            break
    print(f"{operation}: {judged:,} matrices, {faults} faults", flush=True)
    all_faults += faults
sys.exit(bool(all_faults))
