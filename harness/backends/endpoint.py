"""Posting JSON to one of several equal servers, with bounded retries and errors that hold no secret."""

import asyncio
import itertools
import random
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from skipbench.backends.line import Line
from skipbench.errors import InfrastructureError, InputError, TaskFailedError

MAX_REPLY_BYTES = 16 * 2**20
MESSAGE_CHARS = 400
CONNECT_SECONDS = 30
# vLLM closes a connection that was idle for five seconds, and a request sent just then is lost.
IDLE_SECONDS = 4
FIRST_WAIT_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 8
# A longer wait is a quota, which is better sat out with the run stopped.
MAX_RETRY_AFTER_SECONDS = 120

_PASSING = (408, 409, 429, *range(500, 600))
_FAULT_OF_ONE_REQUEST = (400, 408, 413, 422, 500)
_URL_SECRET = re.compile(r"(?<=//)[^/@\s]*@|\?\S*")


class Endpoint:
    """`path` on each of `servers`. The `key` is sent as a bearer token, unless an address has a password of its own."""

    def __init__(
        self, servers: Sequence[str], path: str, key: str, headers: Mapping[str, str], timeout: float, retries: int
    ) -> None:
        if not (key.isascii() and key.isprintable()):
            raise InputError("the API key holds a line break or another character that no key has")
        self._servers = [_Server(server, path, key, headers, timeout) for server in servers]
        self._key, self._timeout, self._retries = key, timeout, retries
        self._session: aiohttp.ClientSession | None = None

    async def post(self, body: bytes, turn: int) -> bytes:
        """The reply of the server whose `turn` it is. Each retry goes to the next one."""
        for attempt in itertools.count():
            server, wait = self._servers[(turn + attempt) % len(self._servers)], None
            try:
                async with server.line.waiting():
                    status, headers, reply = await self._send(server, body)
            except aiohttp.ConnectionTimeoutError:
                error = self._error(server, f"no connection in {CONNECT_SECONDS} s")
            except TimeoutError:
                error = TaskFailedError(f"the request timed out after {self._timeout} s")
            except aiohttp.ClientError as lost:
                error = self._error(server, f"the connection failed: {lost}")
            else:
                if 200 <= status < 300:
                    return reply
                wait, cause = _retry_after(headers), f"status {status}: {reply.decode(errors='replace')}"
                if wait and wait > MAX_RETRY_AFTER_SECONDS:
                    raise self._error(server, f"it asks for a pause of {wait:,.0f} s; {cause}")
                error = self._error(server, cause, of_one_request=status in _FAULT_OF_ONE_REQUEST)
                if status not in _PASSING or b"insufficient_quota" in reply or headers.get("X-Should-Retry") == "false":
                    break
            if attempt >= self._retries:
                break
            wait = wait or min(FIRST_WAIT_SECONDS * 2 ** min(attempt, 10), MAX_BACKOFF_SECONDS)
            await asyncio.sleep(wait * random.uniform(1, 1.25))
        raise error

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def _send(self, server: "_Server", body: bytes) -> tuple[int, Mapping[str, str], bytes]:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_SECONDS),
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
        )
        async with self._session.post(server.url, data=body, headers=server.headers, proxy=server.proxy) as response:
            reply = bytearray()
            async for chunk in response.content.iter_any():
                reply += chunk
                if len(reply) > MAX_REPLY_BYTES:
                    raise TaskFailedError(f"the server's reply is longer than the limit of {MAX_REPLY_BYTES:,} bytes")
            return response.status, response.headers, bytes(reply)

    def _error(self, server: "_Server", cause: str, *, of_one_request: bool = False) -> InfrastructureError:
        # Servers echo a key that they reject.
        cause = _URL_SECRET.sub("", (cause.replace(self._key, "[key]") if self._key else cause)[:MESSAGE_CHARS])
        return TaskFailedError(cause) if of_one_request else InfrastructureError(f"{server.name}: {cause}")


class _Server:
    def __init__(self, address: str, path: str, key: str, headers: Mapping[str, str], timeout: float) -> None:
        base = URL()
        with suppress(ValueError):
            base = URL(address)
        if base.scheme not in ("http", "https") or not base.host:
            raise InputError("--base-url must start with http:// or https://, as in http://localhost:8000/v1")
        self.url = (base / path).with_query(base.query)
        self.line = Line(timeout)
        self.name = str(base.with_user(None).with_query(None))
        bearer = {} if base.user or base.password else {"Authorization": f"Bearer {key or 'none'}"}
        self.headers = {"Content-Type": "application/json", **bearer, **headers}
        # Looked up once: aiohttp's `trust_env` would do it in a thread for every request.
        proxies = {} if proxy_bypass(f"{base.host}:{base.port}") else getproxies()
        self.proxy = proxies.get(base.scheme) or proxies.get("all")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks for, as a number or a date."""
    for name, unit in (("Retry-After-Ms", 0.001), ("Retry-After", 1)):
        with suppress(KeyError, ValueError):
            seconds = float(headers[name]) * unit
            return seconds if seconds > 0 else None
    with suppress(ValueError, OverflowError):
        if (date := parsedate_tz(headers.get("Retry-After"))) and mktime_tz(date) > time.time():
            return mktime_tz(date) - time.time()
    return None
