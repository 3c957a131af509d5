"""Runs many independent calls on this machine's cores. Batches and benchmarks share it."""

import multiprocessing
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

from workbench.core.progress import progress

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_all(
    function: Callable[[ItemT], ResultT],
    items: Iterable[ItemT],
    *,
    label: str,
    workers: int | None = None,
) -> list[ResultT]:
    """Call an importable function on each item, in order. One worker means this process."""
    items = list(items)
    workers = min(workers or cores(), len(items))
    results = []
    with progress(label, len(items)) as advance:
        if workers <= 1:
            for item in items:
                results.append(function(item))
                advance(1)
            return results
        context = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(workers, context, initializer=_use_one_thread) as pool:
            for result in pool.map(function, items):
                results.append(result)
                advance(1)
    return results


def _use_one_thread() -> None:
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"), WORKBENCH_PROGRESS="0")
