import asyncio

from skipbench.backends.line import Line


def outcomes(*waits):
    """Requests are sent in order, and the server answers each after its wait."""

    async def request(line, seconds):
        async with line.waiting():
            await asyncio.sleep(seconds)

    async def send():
        line = Line(1)
        return await asyncio.gather(*(request(line, seconds) for seconds in waits), return_exceptions=True)

    return ["timeout" if isinstance(result, TimeoutError) else result for result in asyncio.run(send())]


def test_a_request_waits_as_long_as_the_queue_ahead_of_it_moves():
    assert outcomes(0.4, 0.8, 1.2, 1.6, 2.0, 60) == [None] * 5 + ["timeout"]


def test_answers_to_younger_requests_do_not_keep_a_lost_one_alive():
    assert outcomes(1.6, 0.4, 0.8, 1.2) == ["timeout", None, None, None]
