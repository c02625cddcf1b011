import asyncio
import os
import time

import psutil
import pytest

from lnt.errors import UnavailableError
from lnt_service.process_pool import ProcessPool

DIE_WHILE_SENDING_THE_RESULT = """
import os
from multiprocessing.connection import Connection
Connection._send_bytes = lambda pipe, content: (pipe._send((1000).to_bytes(4)), os._exit(1))
"""


def with_pool(scenario, size=1, **options):
    async def run():
        with ProcessPool(size, **options) as pool:
            return await asyncio.wait_for(scenario(pool), 60)

    return asyncio.run(run())


def test_calls_made_at_once_each_get_their_own_result_or_error():
    async def scenario(pool):
        calls = [pool.run(bytes.upper, b"a" * 5_000_000), pool.run(int, "x"), pool.run(int, "11", base=2)]
        return await asyncio.gather(*calls, pool.run(os.getpid), return_exceptions=True)

    large, error, number, process = with_pool(scenario)
    assert large == b"A" * 5_000_000
    assert isinstance(error, ValueError)
    assert number == 3
    assert not psutil.pid_exists(process)


@pytest.mark.parametrize("call", [(os._exit, 1), (exec, DIE_WHILE_SENDING_THE_RESULT, {})], ids=["working", "sending"])
def test_a_call_whose_process_dies_fails_alone(call):
    async def scenario(pool):
        calls = [pool.run(*call), pool.run(time.sleep, 0.3), pool.run(abs, -2)]
        return await asyncio.gather(*calls, return_exceptions=True)

    fatal, running, waiting = with_pool(scenario, size=2)
    assert isinstance(fatal, UnavailableError)
    assert (running, waiting) == (None, 2)


def test_a_process_that_was_killed_while_idle_fails_no_call():
    async def scenario(pool):
        psutil.Process(await pool.run(os.getpid)).kill()
        return await pool.run(abs, -2)

    assert with_pool(scenario) == 2


@pytest.mark.parametrize(("max_bytes", "processes"), [(1, 2), (1 << 40, 1)])
def test_a_process_that_has_grown_too_large_is_replaced(max_bytes, processes):
    async def scenario(pool):
        return {await pool.run(os.getpid) for _ in range(2)}

    assert len(with_pool(scenario, max_bytes=max_bytes)) == processes


def test_a_quick_call_does_not_wait_for_slow_ones():
    async def scenario(pool):
        slow = [asyncio.create_task(pool.run_slow(time.sleep, 600)) for _ in range(2)]
        await asyncio.sleep(0)
        return await pool.run(abs, -2), [call.cancel() for call in slow]

    assert with_pool(scenario, size=2) == (2, [True, True])


def test_a_cancelled_call_does_not_hold_up_the_next():
    async def scenario(pool):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(pool.run(time.sleep, 600), 0.2)
        return await pool.run(abs, -2)

    assert with_pool(scenario) == 2
