"""A chat server on loopback that answers at once, so that only the client is timed."""

import re
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

_WORKING = "First the marbles are counted, then the winnings are added to them. " * 2


def questions(count: int) -> list[dict[str, str]]:
    return [
        {"question": f"Ann has {n} marbles and wins 7. How many is that?", "answer": str(n + 7)} for n in range(count)
    ]


def reply(prompt: str) -> str:
    """About 40 tokens, as in the MBPP recording, and unlike any other prompt's.

    It is right always, mostly or never, depending on the question.
    """
    noise = zlib.crc32(prompt.encode())
    marbles = int(found[1]) if (found := re.search(r"has (\d+) marbles", prompt)) else 0
    is_right = noise % 4 < (4, 4, 3, 0)[marbles % 4]
    return f"Attempt {noise}. {_WORKING}The answer is {marbles + 7 + (0 if is_right else 1 + noise % 3)}."


@asynccontextmanager
async def serving(prompts: list[int]) -> AsyncIterator[str]:
    """The base URL. A checksum of each request's first message is added to `prompts`."""

    async def complete(request: web.Request) -> web.Response:
        body = await request.json()
        prompt = body["messages"][0]["content"]
        prompts.append(checksum := zlib.crc32(prompt.encode()))
        # A consult allows a few tokens only.
        is_short = body.get("max_tokens", 512) < 96
        message = {"role": "assistant", "content": ("RUN", "SKIP")[checksum % 2] if is_short else reply(prompt)}
        choices = [{"index": index, "message": message, "finish_reason": "stop"} for index in range(body.get("n", 1))]
        usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": 1 if is_short else 40}
        about = {"id": str(checksum), "object": "chat.completion", "created": 0, "model": "instant"}
        return web.json_response(about | {"choices": choices, "usage": usage | {"total_tokens": sum(usage.values())}})

    application = web.Application()
    application.router.add_post("/v1/chat/completions", complete)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    finally:
        await runner.cleanup()
