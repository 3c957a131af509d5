"""Real processes for the ledger's tests. Run alone, it kills a slow rig as often as it is told."""

import json
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import workbench as wb
from workbench import envs

ROWS = 3


def note(folder, event, number):
    with open(Path(folder, "diary"), "a") as diary:
        diary.write(f"{event} {number}\n")


def diary(folder, event):
    file = Path(folder, "diary")
    lines = [line.split() for line in file.read_text().splitlines()] if file.exists() else []
    return [int(number) for name, number in lines if name == event]


def slow_rig(folder, samples, seconds):
    """Notes each call, and stamps its rows with the number of the call."""

    def observe(n):
        number = len(diary(folder, "called"))
        note(folder, "called", number)
        time.sleep(seconds)
        return np.full((n, 2), number)

    budget = envs.Budget(samples=samples)
    return envs.CausalSystem(["a", "b"], observe, lambda *_: None, (-1e9, 1e9), budget)


def open_run(folder, samples, seconds=0.01):
    rig = slow_rig(folder, samples, seconds)
    return wb.investigate(rig, ledger=Path(folder, "work.db"), run="rig")


def drive(folder, samples, seconds):
    run = open_run(folder, samples, seconds)
    while run.state.remaining.samples >= ROWS:
        note(folder, "returned", int(run.perform(envs.observe(ROWS)).rows["a"][0]))


def spawn(work, *arguments):
    """A child that has imported everything already, so that a hundred are cheap."""
    if pid := os.fork():
        return pid
    try:
        work(*arguments)
    finally:
        os._exit(0)


def kill_at_random(folder, kills, seed=0):
    rng, samples = random.Random(seed), ROWS * (8 * kills + 20)
    wb.investigate(envs.CausalWorld(2))  # imports all that the children need
    for _ in range(kills):
        before, child = len(diary(folder, "called")), spawn(drive, folder, samples, 0.01)
        deadline = time.monotonic() + 60
        # Most kills fall among the experiments, and some while the run is being resumed.
        patient = rng.random() < 0.8
        while patient and len(diary(folder, "called")) == before and time.monotonic() < deadline:
            time.sleep(0.002)
        time.sleep(rng.uniform(0, 0.04))
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    drive(folder, samples, 0)
    run = open_run(folder, samples)
    stored = Counter(int(trial.rows["a"][0]) for trial in run.trials)
    called = diary(folder, "called")
    return {
        "budget": samples,
        "used": ROWS * len(called),
        "charged": run.spent.samples,
        "returned": len(diary(folder, "returned")),
        "lost": len(set(diary(folder, "returned")) - set(stored)),
        "stored twice": sum(count > 1 for count in stored.values()),
        "without rows": len(set(called) - set(stored)),
        "told": sum("interrupted" in notice for notice in run.notices),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(kill_at_random(scratch, *map(int, sys.argv[1:]))))
