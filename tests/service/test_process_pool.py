import asyncio
import os
import time

import psutil
import pytest
from starlette.requests import ClientDisconnect, Request

from lnt.errors import UnavailableError
from lnt_service.api.disconnects import while_connected
from lnt_service.process_pool import ProcessPool

DIE_WHILE_SENDING_THE_RESULT = """
import os
import sys
os.write(int(sys.argv[1]), (1000).to_bytes(8))
os._exit(1)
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
    assert "ValueError: invalid literal" in str(error)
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


def test_a_cancelled_call_that_soon_ends_keeps_its_process(monkeypatch):
    async def scenario(pool):
        before = await pool.run(os.getpid)
        call = asyncio.create_task(pool.run(time.sleep, 0.01))
        await asyncio.sleep(0)
        call.cancel()
        return before == await pool.run(os.getpid)

    monkeypatch.setattr("lnt_service.process_pool._GRACE_SECONDS", 600)
    assert with_pool(scenario)


def test_a_process_needs_no_standard_input():
    """A forked process has none if the service was started without one."""

    async def scenario(pool):
        pid = await pool.run(os.getpid)
        await pool.run(os.close, 0)
        assert await pool.run(os.getpid) == pid

    with_pool(scenario)


def test_a_process_gets_its_environment_and_priority():
    async def scenario(pool):
        return await pool.run(os.getenv, "COLOUR"), await pool.run(os.nice, 0)

    assert with_pool(scenario, environment={"COLOUR": "red"}, niceness=3) == ("red", min(os.nice(0) + 3, 19))


def test_work_stops_when_its_client_has_gone():
    async def scenario(pool):
        messages, process = asyncio.Queue(), await pool.run(os.getpid)
        messages.put_nowait({"type": "http.disconnect"})
        with pytest.raises(ClientDisconnect):
            async with while_connected(Request({"type": "http"}, messages.get)):
                await pool.run(time.sleep, 600)
        return await pool.run(psutil.pid_exists, process)

    assert not with_pool(scenario)
