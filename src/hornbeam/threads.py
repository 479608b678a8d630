"""Running work on several threads, in a way that Ctrl-C can stop."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import joblib
import numpy as np

from hornbeam.arrays import Bytes

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work of fewer steps than this ends within milliseconds, and is done before threads would have started.
WORTH_A_THREAD = 100_000


def thread_count(n_jobs: int | None) -> int:
    """Return the number of threads for `n_jobs`: None and -1 mean every usable core, -2 all but one."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cores = _usable_cores(os.getpid())
    cores = min(cores, int(os.environ.get("NUMBA_NUM_THREADS") or cores))
    return max(1, cores + 1 + int(n_jobs or -1))


@functools.cache
def _usable_cores(process: int) -> int:
    """Count once per process: reading a container's limits takes longer than fitting a small tree."""
    return int(joblib.cpu_count())


@contextmanager
def stop_flag() -> Iterator[Bytes]:
    """Yield a flag for kernels to poll with `read_flag`. It is set when the block is left, as by Ctrl-C."""
    flag = np.zeros(1, np.uint8)
    try:
        yield flag
    finally:
        flag[0] = 1


def run_all(
    work: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None, steps: float
) -> Iterator[Result]:
    """Yield ``work(item)`` for each item in order. `steps` is the rough size of all the work together.

    Long work runs off the calling thread even with one job, because Python handles Ctrl-C only between
    kernel calls. When the caller is interrupted, items not yet started are dropped.
    """
    if steps < WORTH_A_THREAD:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(max(1, min(thread_count(n_jobs), len(items))), "hornbeam")
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
