"""A batch's rows, shared among threads."""

import math
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

Work = Callable[[int, int], int]  # (first row, count) -> a status

_WORTH_SHARING_S = 200e-6  # waking a thread and waiting for it takes about half of this
_SHORTEST_CHUNK_S = 50e-6  # between chunks a thread needs the interpreter's lock


class Threads:
    """Each thread takes the next chunk when it is free, so one that wakes late or runs slowly takes fewer."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._pools: dict[int, ThreadPoolExecutor] = {}
        self._row_s = math.inf  # as last measured

    @property
    def _pool(self) -> ThreadPoolExecutor:
        """One for each process: a forked child has its parent's pool, but none of its threads."""
        if (process := os.getpid()) not in self._pools:
            self._pools = {process: ThreadPoolExecutor(self._threads - 1)}
        return self._pools[process]

    def run(self, work: Work, rows: int) -> list[int]:
        """Every chunk's status."""
        if rows * self._row_s < _WORTH_SHARING_S:
            return [self._timed(work, 0, rows)]
        planned = list(chunks(rows, self._threads, math.ceil(_SHORTEST_CHUNK_S / self._row_s)))
        left = iter(planned)  # one for all threads

        def take_chunks() -> list[int]:
            return [self._timed(work, start, count) for start, count in left]

        helpers = [self._pool.submit(take_chunks) for _ in range(min(self._threads, len(planned)) - 1)]
        statuses = take_chunks()
        for helper in helpers:
            if not helper.cancel():  # one that has not woken yet is not waited for
                statuses += helper.result()
        return statuses

    def _timed(self, work: Work, start: int, count: int) -> int:
        started = time.perf_counter()
        status = work(start, count)
        self._row_s = max(time.perf_counter() - started, 1e-9) / count
        return status


def chunks(rows: int, threads: int, fewest: int) -> Iterator[tuple[int, int]]:
    """First rows and counts. They shrink, so that the threads end together (guided self-scheduling)."""
    start = 0
    while left := rows - start:
        count = min(left, max(fewest, math.ceil(left / (2 * threads))))
        yield start, count
        start += count
