"""Wall-clock figures, which need a quiet machine: `python -m workbench.benchmarks.speed PART`."""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

Figures = Iterator[tuple[str, str]]
_SEEDS = range(1000, 1003)


def causal() -> Figures:
    """How the learner scales with rows and nodes, and what choosing and compiling cost."""
    import workbench as wb
    from workbench.benchmarks.causal import Task

    first = (
        "import workbench as w; w.learn_graph(w.envs.CausalWorld(5, noise='skewed').observe(99))"
    )
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (_command("-c", first, NUMBA_CACHE_DIR=cache) for _ in range(2))
    yield "compiling, once", f"{cold - warm:.0f} s"
    wb.learn_graph(Task("non-additive noise", nodes=16).load()[0]).next_experiments()
    for nodes, rows in ((15, 100), (15, 1000)):
        for seed in _SEEDS:
            table, truth = Task("hill", seed, nodes, rows).load()
            seconds, fit = _timed(partial(wb.learn_graph, table))
            f1 = wb.compare_graphs(truth, fit.graph).f1
            yield (
                f"{nodes} nodes, {len(table):,} rows, seed {seed}",
                f"{seconds:.1f} s, F1 {f1:.3f}",
            )
    run = wb.investigate(wb.envs.CausalWorld(15, _SEEDS[0]))
    step = partial(run.step, run.scientist("bayes", stop_early=False))
    steps = [_timed(step)[0] for _ in range(8)]
    yield "choosing an experiment and refitting, 15 nodes", f"{sum(steps[1:]) / 7:.1f} s"


def scale() -> Figures:
    """A hundred nodes with 10,000 rows, and then a thousand with hubs and 100,000."""
    import psutil

    import workbench as wb
    from workbench.benchmarks.causal import hub_survey, large_survey

    wb.learn_graph(large_survey(20, 0)[0])
    peak, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            peak[0] = max(peak[0], psutil.Process().memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    for draw, nodes, seed in ((large_survey, 100, _SEEDS[0]), (hub_survey, 1000, 3)):
        table, truth = draw(nodes, seed)
        start = time.process_time()
        seconds, fit = _timed(partial(wb.learn_graph, table))
        f1, cpu = wb.compare_graphs(truth, fit.graph).f1, time.process_time() - start
        yield (
            f"{nodes} nodes",
            f"{seconds:.0f} s, {cpu:.0f} CPU s, {peak[0] / 2**30:.1f} GB, F1 {f1:.3f}",
        )
    done.set()


def batch() -> Figures:
    """Four small runs: through plain papermill, and as a batch on one core and on two."""
    from workbench.reports.catalogue import find_notebook

    with tempfile.TemporaryDirectory() as folder:
        source, out = str(find_notebook("causal_discovery")), str(Path(folder, "out.ipynb"))
        small = ["-p", "nodes", "5", "-p", "baselines", "False"]
        plain = [_command("-m", "papermill", source, out, *small, "-p", "seed", s) for s in "0123"]
        yield "papermill, a run", f"{sum(plain) / 4:.1f} s"
        command = ["-m", "workbench.cli", "batch", source, "--grid", "seed=0..3", *small]
        for workers in "12":
            seconds = _command(*command, "--workers", workers, "--out", f"{folder}/{workers}")
            yield f"batch with {workers} worker(s), a run", f"{seconds / 4:.1f} s"
    yield "import workbench", f"{_command('-c', 'import workbench'):.2f} s"
    yield "workbench --help", f"{_command('-m', 'workbench.cli', '--help'):.2f} s"


def _timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def _command(*arguments: str, **variables: str) -> float:
    command, environment = [sys.executable, *arguments], os.environ | variables
    return _timed(
        lambda: subprocess.run(command, env=environment, check=True, capture_output=True)
    )[0]


if __name__ == "__main__":
    parts = {"causal": causal, "scale": scale, "batch": batch}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    for what, figure in parts[parser.parse_args().part]():
        print(f"{what}: {figure}", flush=True)
