"""A time-out that does not count waiting in a server's queue."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Line:
    """The requests in flight to one server. Each one's `seconds` start again when an older one is answered.

    With a plain time-out, a slow server with a long queue would start each request just before it is given up, and
    finish none.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadlines: dict[asyncio.Timeout, float] = {}
        """Oldest first."""

    @asynccontextmanager
    async def waiting(self) -> AsyncIterator[None]:
        """Raises `TimeoutError`."""
        loop = asyncio.get_running_loop()
        timer: asyncio.TimerHandle

        def expire() -> None:
            nonlocal timer
            if self._deadlines[limit] > loop.time():
                timer = loop.call_at(self._deadlines[limit], expire)
            else:
                limit.reschedule(loop.time())

        async with asyncio.timeout(None) as limit:
            self._deadlines[limit] = loop.time() + self._seconds
            timer = loop.call_at(self._deadlines[limit], expire)
            try:
                yield
                deadline = loop.time() + self._seconds
                for younger in reversed(self._deadlines):
                    if younger is limit:
                        break
                    self._deadlines[younger] = deadline
            finally:
                timer.cancel()
                del self._deadlines[limit]
