"""Spreads a sleep's work over the processor's cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

MOST_THREADS = 4  # more would only wait for the interpreter


def in_parallel[T](jobs: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Each job's result, in order. The caller's thread draws the jobs, and only a few ahead, to bound the memory."""
    threads = min(os.process_cpu_count() or 1, MOST_THREADS)
    started: deque[Future[T]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for job in jobs:
            started.append(pool.submit(job))
            if len(started) > 2 * threads:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
