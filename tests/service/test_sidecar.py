import asyncio
import os
import time

import psutil
import pytest

from lnt import InputError
from lnt_service.sidecar import Sidecar


def with_sidecar(scenario, **options):
    async def run():
        with Sidecar(processes=1, **options) as sidecar:
            return await scenario(sidecar)

    return asyncio.run(run())


def test_calls_made_at_once_each_get_their_own_result_or_error():
    async def scenario(sidecar):
        calls = [sidecar.run(bytes.upper, b"a" * 5_000_000), sidecar.run(int, "x"), sidecar.run(int, "11", base=2)]
        return await asyncio.gather(*calls, sidecar.run(os.getpid), return_exceptions=True)

    large, error, number, process = with_sidecar(scenario)
    assert large == b"A" * 5_000_000
    assert isinstance(error, ValueError)
    assert number == 3
    assert not psutil.pid_exists(process)


def test_a_call_that_kills_its_process_fails_alone():
    async def scenario(sidecar):
        return await asyncio.gather(sidecar.run(os._exit, 1), sidecar.run(abs, -2), return_exceptions=True)

    fatal, waiting = with_sidecar(scenario)
    assert isinstance(fatal, InputError)
    assert waiting == 2


@pytest.mark.parametrize(("most_bytes", "processes"), [(1, 2), (1 << 40, 1)])
def test_a_process_that_has_grown_too_large_is_replaced(most_bytes, processes):
    async def scenario(sidecar):
        return {await sidecar.run(os.getpid) for _ in range(2)}

    assert len(with_sidecar(scenario, most_bytes=most_bytes)) == processes


def test_a_call_in_a_hurry_overtakes_slow_ones():
    async def scenario(sidecar):
        slow = [asyncio.create_task(sidecar.run(time.sleep, 600)) for _ in range(2)]
        await asyncio.sleep(0)
        answer = await asyncio.wait_for(sidecar.hurry(abs, -2), 60)
        return answer, [call.cancel() for call in slow]

    assert with_sidecar(scenario, spare=1) == (2, [True, True])


def test_the_answer_to_a_cancelled_call_never_reaches_the_next():
    async def scenario(sidecar):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(sidecar.run(time.sleep, 60), 0.2)
        return await sidecar.run(abs, -2)

    assert with_sidecar(scenario) == 2
