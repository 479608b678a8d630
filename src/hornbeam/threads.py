"""Running work on several threads, in a way that Ctrl-C can stop."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from queue import Empty, SimpleQueue
from typing import Any, Self, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped, unused-ignore]

from hornbeam.arrays import Bytes

Item = TypeVar("Item")
Result = TypeVar("Result")
Job = tuple[Callable[[], None], threading.Event]  # what a thread is to do, and a sign that it is idle again

# Work of fewer steps than this ends within milliseconds, and is done before threads would have started.
WORTH_A_THREAD = 100_000
BRIEF_STEPS = 500_000  # a tree of so many grows in some hundredths of a second
# An idle thread waits for the next stage of a fit or the next call of a loop. It holds up Python's exit as long.
_IDLE_SECONDS = 0.05

_scopes: ContextVar[tuple["Scope", ...]] = ContextVar("scopes", default=())  # around this work, outermost first


def thread_count(n_jobs: int | None) -> int:
    """Return the number of threads for `n_jobs`: -1 means every usable core, and -2 all but one.

    None is -1 within the limit that OMP_NUM_THREADS or threadpoolctl sets.
    """
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cores = _usable_cores(os.getpid())
    cores = min(cores, int(os.environ.get("NUMBA_NUM_THREADS") or cores))
    return max(1, cores + 1 + int(n_jobs) if n_jobs else min(cores, _openmp_limit()))


@functools.cache
def _usable_cores(process: int) -> int:
    """Count once per process: reading a container's limits takes longer than fitting a small tree."""
    return int(joblib.cpu_count())


def _openmp_limit() -> int:
    """OpenMP keeps its limit for each thread, so work that was handed out goes by its scope's."""
    if scopes := _scopes.get():
        return scopes[-1].thread_limit
    return min([_usable_cores(os.getpid()), *(runtime.num_threads for runtime in _openmp_runtimes())])


@functools.cache
def _openmp_runtimes() -> list[Any]:
    """Search once: that takes milliseconds, and asking a runtime for its limit under a microsecond."""
    import sklearn  # noqa: F401  loads the runtime that its boosters obey

    return list(ThreadpoolController().select(user_api="openmp").lib_controllers)


class Scope:
    """A block whose work is handed to `n_threads` threads. Leaving it stops that work, however deeply nested."""

    def __init__(self, n_threads: int = 1) -> None:
        limit = _openmp_limit()
        # The threads share a limit that the user has set. Without one, the last at work may use every core.
        self.thread_limit = max(1, limit // n_threads) if limit < _usable_cores(os.getpid()) else limit
        self.is_over = False
        self.flags: dict[int, Bytes] = {}
        self._lineage = (*_scopes.get(), self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.is_over = True
        for flag in self.flags.copy().values():
            flag[0] = 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Scope, ()  # work in another process is stopped by ending that process

    def run(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """Call ``work(*arguments)`` on this thread, as part of the scope."""
        token = _scopes.set(self._lineage)
        try:
            _raise_if_stopped()
            return work(*arguments)
        finally:
            _scopes.reset(token)


def _raise_if_stopped() -> None:
    for scope in _scopes.get():
        if scope.is_over:
            raise InterruptedError("The work was stopped.")


@contextmanager
def stop_flag() -> Iterator[Bytes]:
    """Yield a flag for kernels to poll with `read_flag`.

    It is set when the block is left, as by Ctrl-C, or any `Scope` that this work is part of.
    """
    flag, scopes = np.zeros(1, np.uint8), _scopes.get()
    try:
        for scope in scopes:
            scope.flags[id(flag)] = flag
        _raise_if_stopped()  # a scope that ended before it knew the flag
        yield flag
    finally:
        flag[0] = 1
        for scope in scopes:
            scope.flags.pop(id(flag), None)


@functools.cache
def _idle_threads(process: int) -> list[SimpleQueue[Job]]:
    """Return the inboxes of the threads that wait for a job. A forked process has none of its parent's."""
    return []


def _on_a_thread(job: Job) -> None:
    """Give a job to an idle thread or a new one, never to a queue: nested work cannot wait on its own caller."""
    try:
        _idle_threads(os.getpid()).pop().put(job)
    except IndexError:
        inbox: SimpleQueue[Job] = SimpleQueue()
        inbox.put(job)
        threading.Thread(target=_take_jobs, args=[inbox], name="hornbeam").start()


def _take_jobs(inbox: SimpleQueue[Job]) -> None:
    idle = _idle_threads(os.getpid())
    while True:
        try:
            work, done = inbox.get(timeout=_IDLE_SECONDS)
        except Empty:
            with suppress(ValueError):  # a caller has just chosen this thread, and its job is on the way
                idle.remove(inbox)
                return
        else:
            work()
            idle.append(inbox)
            done.set()


class Pool(Scope):
    """Threads for the length of a block, which does not wait for them when it is left.

    The standard library's executor takes no work once the main thread has ended, though others live on.
    """

    def __init__(self, n_threads: int) -> None:
        super().__init__(n_threads)
        self._n_unstarted = n_threads
        self._done: list[threading.Event] = []  # one for each thread
        self._tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()

    def __exit__(self, *_: object) -> None:
        self.close()
        super().__exit__()

    def submit(self, work: Callable[[Item], Result], item: Item) -> Future[Result]:
        """Return the future of ``work(item)``. Only the thread that made the pool may call this."""
        future: Future[Result] = Future()
        if self._n_unstarted:
            self._start_thread()
        if self._done:
            self._tasks.put(functools.partial(self._settle, future, work, item))
        else:
            future.set_result(self.run(work, item))
        return future

    def offer(self, work: Callable[[Item], object], item: Item) -> None:
        """Start ``work(item)`` on a further thread. If none can be started, it is not done."""
        n_started = len(self._done)
        self._start_thread()
        if len(self._done) > n_started:
            self._tasks.put(functools.partial(self._settle, Future(), work, item))

    def close(self) -> None:
        """Let the threads go once they have done what was submitted."""
        self._tasks.put(None)

    def join(self) -> None:
        """Wait until the threads of a closed pool are idle, so that the next pool starts no others."""
        for done in self._done:
            done.wait()

    def _start_thread(self) -> None:
        try:
            _on_a_thread((self._serve, done := threading.Event()))
        except RuntimeError:  # Python 3.12.0 to 3.12.2 start none once the main thread has ended
            self._n_unstarted = 0
        else:
            self._n_unstarted -= 1
            self._done.append(done)

    def _serve(self) -> None:
        for task in iter(self._tasks.get, None):
            task()
        self.close()  # for the next thread

    def _settle(self, future: Future[Result], work: Callable[[Item], Result], item: Item) -> None:
        try:
            future.set_result(self.run(work, item))
        except BaseException as error:
            future.set_exception(error)


def run_all(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    steps: float,
    are_brief: bool = False,
) -> Iterator[Result]:
    """Yield ``work(item)`` for each item in order. `steps` is the rough size of all the work together.

    Long items run off the calling thread even with one job, because Python handles Ctrl-C only between
    kernel calls. If they `are_brief`, a fraction of a second each, the caller is one of the threads, and keeps its
    warm cache. When it is interrupted, items not yet started are dropped, and the flags that the others took from
    `stop_flag` are set.
    """
    n_threads = 1 if steps < WORTH_A_THREAD else max(1, min(thread_count(n_jobs), len(items)))
    if steps < WORTH_A_THREAD or (are_brief and n_threads == 1):
        for item in items:
            _raise_if_stopped()
            yield work(item)
    elif are_brief:
        yield from _run_among(work, items, n_threads)
    else:
        with Pool(n_threads) as pool:
            futures = [pool.submit(work, item) for item in items]
            pool.close()
            futures.reverse()
            while futures:
                yield futures.pop().result()  # and forget it: the results together may not fit in memory
            pool.join()


def _run_among(work: Callable[[Item], Result], items: Sequence[Item], n_threads: int) -> Iterator[Result]:
    """Each thread takes the next item that is free. So the caller never waits for one that is slow to wake."""
    free, outcomes = deque(range(len(items))), dict[int, tuple[Any, BaseException | None]]()
    reports: SimpleQueue[tuple[int, tuple[Any, BaseException | None]]] = SimpleQueue()

    def take_one(reported: type[BaseException]) -> bool:
        try:
            position = free.popleft()
        except IndexError:
            return False
        try:
            reports.put((position, (scope.run(work, items[position]), None)))
        except reported as error:
            reports.put((position, (None, error)))
        return True

    def take_all() -> None:
        while not scope.is_over and take_one(BaseException):
            pass

    with Scope(n_threads) as scope:
        with suppress(RuntimeError):  # as in `Pool._start_thread`
            for _ in range(n_threads - 1):
                _on_a_thread((take_all, threading.Event()))
        for position in range(len(items)):
            while position not in outcomes:
                if not reports.empty() or not take_one(Exception):  # Ctrl-C does not wait its turn
                    outcomes.update([reports.get()])
            result, error = outcomes.pop(position)
            if error is not None:
                raise error
            yield result
