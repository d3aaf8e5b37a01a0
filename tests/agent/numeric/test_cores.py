"""Work that is spread over the cores."""

import threading
from functools import partial

import pytest

from acorns.agent.numeric.cores import MOST_THREADS, in_parallel


def test_results_keep_their_order_and_the_caller_draws_only_a_few_jobs_ahead():
    drawn = []

    def jobs():
        for number in range(100):
            drawn.append(threading.current_thread())
            yield partial(pow, number, 2)

    for number, result in enumerate(in_parallel(jobs())):
        assert result == number**2 and len(drawn) <= number + 1 + 2 * MOST_THREADS
    assert drawn == [threading.current_thread()] * 100


def test_a_failure_reaches_the_caller_and_leaves_no_thread():
    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        list(in_parallel(partial(divmod, 1, number) for number in range(-5, 50)))
    assert set(threading.enumerate()) <= before
