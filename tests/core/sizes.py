"""Prints the CPU milliseconds to open, read and add one run in ledgers of several sizes.

It uses only what the first release had, so that it can measure that too.
"""

import tempfile
import time
from pathlib import Path

import workbench as wb
from workbench import envs


def milliseconds(work, path):
    times = []
    for _ in range(9):
        start = time.process_time()
        work(path)
        times.append(time.process_time() - start)
    return round(1000 * sorted(times)[4], 1)


def read(path):
    return wb.discover(envs.CausalWorld(3), "random", ledger=path, run="0/r").verdict


def add(path):
    wb.investigate(envs.CausalWorld(3), ledger=path).perform(envs.observe(10))


if __name__ == "__main__":
    one = wb.discover(envs.CausalWorld(3), "random", run="r").ledger
    with tempfile.TemporaryDirectory() as scratch:
        path, held = Path(scratch, "work.db"), 0
        ledger = wb.Ledger(path)
        for size in (10, 10_000):
            with ledger.transaction():
                for number in range(held, size):
                    ledger.merge(one, f"{number}/")
            held = size
            print(
                size, {work.__name__: milliseconds(work, path) for work in (wb.Ledger, read, add)}
            )
