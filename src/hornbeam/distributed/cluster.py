"""Finding a cluster, what fits on its workers, and collecting trees from them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from distributed import Client, LocalCluster, as_completed, get_client
from distributed.system import MEMORY_LIMIT

from hornbeam.model.tree import Tree

# Bytes at the peak of a fit, rounded up from benchmarks/cluster.py.
CELL_BYTES = 32  # per row and column: the numbers, the pieces they came in, their ranks and the distinct values
THREAD_BYTES = 500  # per row and thread: the grower's arrays and the trees not yet collected
_PROCESS_BYTES = 350e6  # Python with its libraries and compiled kernels
_USABLE = 0.6  # past this share of its limit, a Dask worker starts to spill to disk


@contextmanager
def connected(client: Any) -> Iterator[Any]:
    """Yield the given client, one for a scheduler's address, the current one, or that of a new local cluster."""
    if client is None:
        try:
            client = get_client()
        except ValueError:
            with local_cluster() as cluster, Client(cluster, set_as_default=False) as own:
                yield own
            return
    if isinstance(client, Client):
        yield client
    else:
        with Client(client, set_as_default=False) as own:
            yield own


def local_cluster(**options: Any) -> Any:
    """Start worker processes that listen on loopback only, without a dashboard."""
    return LocalCluster(
        host="127.0.0.1", dashboard_address="127.0.0.1:0", scheduler_kwargs={"dashboard": False}, **options
    )


class Worker(NamedTuple):
    memory_limit: float
    n_threads: int

    @property
    def room(self) -> float:
        return max(_USABLE * self.memory_limit - _PROCESS_BYTES, self.memory_limit / 20)

    def rows_of_table(self, n_columns: int) -> int:
        """Return how many rows fit, if all threads grow trees on the same ones."""
        return int(self.room / (CELL_BYTES * n_columns + THREAD_BYTES * self.n_threads))

    def rows_of_share(self, n_columns: int) -> int:
        """Return how many rows fit, if each thread has its own."""
        return max(1, int(self.room / self.n_threads / (CELL_BYTES * n_columns + THREAD_BYTES)))


def workers_of(client: Any) -> list[Worker]:
    """Describe the workers, once there is one."""
    while not (workers := client.sync(client.scheduler.identity)["workers"].values()):
        client.submit(int, pure=False).result()  # an adaptive cluster starts a worker only for a waiting task
    return [Worker(worker["memory_limit"] or MEMORY_LIMIT, worker["nthreads"]) for worker in workers]


def collect(client: Any, futures: list[Any], batches: Sequence[Sequence[int]]) -> Iterator[tuple[int, Tree]]:
    """Yield trees with their positions as they arrive. `futures` is emptied, so that workers can forget them."""
    waiting = dict(zip(futures, batches, strict=True))
    futures.clear()
    try:
        for future in as_completed(waiting, loop=client.loop):
            yield from zip(waiting[future], future.result(), strict=True)
            del waiting[future]
            future.release()
    finally:
        client.cancel(list(waiting))
