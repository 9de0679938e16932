"""Any server that speaks OpenAI's chat completions: vLLM, Ollama, hosted APIs."""

import os
import time
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Annotated, Any

import msgspec

from skipbench.backends.endpoint import Endpoint
from skipbench.backends.logprobs import by_text
from skipbench.backends.routing import turn_of
from skipbench.contracts.backend import Backend, Completion, Request
from skipbench.digest import digest
from skipbench.errors import InputError, TaskFailedError
from skipbench.tokens import estimate_prompt_tokens, estimate_tokens

OPENAI_URL = "https://api.openai.com/v1"
UNREADABLE_REPLY_ATTEMPTS = 3
# Usage beyond this is a server's mistake.
MAX_USAGE = 10**9
# What OpenAI and vLLM send for a token whose log-probability they do not have. One would swamp a mean.
UNKNOWN_LOGPROB = -9999

_HEADER_VARIABLES = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class _Token(msgspec.Struct):
    token: str
    logprob: Annotated[float, msgspec.Meta(ge=-1e300, le=1e300)]
    top_logprobs: "list[_Token] | None" = None


class _Logprobs(msgspec.Struct):
    content: list[_Token] | None = None


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None

    @property
    def text(self) -> str:
        reasoning = self.reasoning or self.reasoning_content
        return (f"<think>{reasoning}</think>" if reasoning else "") + (self.content or self.refusal or "")


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Reply(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


_decode_reply = msgspec.json.Decoder(_Reply).decode


class OpenAIBackend(Backend):
    """The key is read from the variable `api_key_env`, so it is never on a command line.

    Lost connections, time-outs, 429 and 5xx are retried up to `retries` times, with jitter and `Retry-After`.
    `omit` names parameters that the model rejects, `limit_as` renames `max_tokens`, and `extra` adds to each request.
    """

    def __init__(
        self,
        model: str,
        base_url: str | Sequence[str] = (),
        api_key_env: str = "OPENAI_API_KEY",
        timeout: float = 600,
        retries: int = 5,
        omit: str | Sequence[str] = (),
        limit_as: str = "max_tokens",
        extra: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(model)
        key, default = os.environ.get(api_key_env, "").strip(), os.environ.get("OPENAI_BASE_URL")
        urls = [base_url] if isinstance(base_url, str) else list(base_url)
        if not (urls or key or default):
            raise InputError(f"give --base-url for a server, set {api_key_env} for OpenAI, or choose another --backend")
        if not (isinstance(timeout, int | float) and timeout > 0 and isinstance(retries, int) and retries >= 0):
            raise InputError("the back end's timeout must be a number above 0, and its retries a whole number from 0")
        headers = {name: value for name, source in _HEADER_VARIABLES.items() if (value := os.environ.get(source))}
        self._endpoint = Endpoint(urls or [default or OPENAI_URL], "chat/completions", key, headers, timeout, retries)
        self._omit = sorted(omit.split(",") if isinstance(omit, str) else omit)
        self._limit_as = limit_as
        self._extra = dict(extra or {})

    def identity(self) -> dict[str, Any]:
        # Hashed, because some servers take a credential in the body.
        return ({"omit": self._omit} if self._omit else {}) | ({"extra": digest(self._extra)} if self._extra else {})

    async def complete(self, request: Request) -> Completion:
        started = time.perf_counter()
        replies: list[_Reply] = []
        choices: list[_Choice] = []
        # Some servers ignore `n`. Each further request pays for the prompt again, and is counted so.
        while len(choices) < request.samples:
            seed = None if request.seed is None else request.seed + len(choices)
            replies.append(
                await self._post(msgspec.structs.replace(request, samples=request.samples - len(choices), seed=seed))
            )
            choices += replies[-1].choices
        counts = [_counts(request, reply) for reply in replies]
        tokens = (choices[0].logprobs and choices[0].logprobs.content) or []
        known = [token.logprob for token in tokens if token.logprob > UNKNOWN_LOGPROB]
        return Completion(
            texts=tuple(choice.message.text for choice in choices),
            prompt_tokens=sum(prompt for prompt, _, _ in counts),
            completion_tokens=sum(completion for _, completion, _ in counts),
            finish_reason=choices[0].finish_reason,
            estimated=any(estimated for _, _, estimated in counts),
            logprob=fmean(known) if known else None,
            first_token=by_text((top.token, top.logprob) for token in tokens[:1] for top in token.top_logprobs or ()),
            latency=time.perf_counter() - started,
        )

    async def close(self) -> None:
        await self._endpoint.close()

    async def _post(self, request: Request) -> _Reply:
        body = msgspec.json.encode(self._body(request))
        for _ in range(UNREADABLE_REPLY_ATTEMPTS):
            try:
                reply = _decode_reply(await self._endpoint.post(body, turn_of(request)))
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                continue
            if any(choice.finish_reason == "content_filter" for choice in reply.choices):
                raise TaskFailedError("the server's content filter withheld the reply")
            if reply.choices and not any(choice.finish_reason in ("error", "abort") for choice in reply.choices):
                return reply
        raise TaskFailedError(f"the server sent no usable chat completion in {UNREADABLE_REPLY_ATTEMPTS} attempts")

    def _body(self, request: Request) -> dict[str, Any]:
        body = {
            "model": self.model,
            "messages": request.messages,
            self._limit_as: request.max_tokens,
            "temperature": request.temperature,
            "n": request.samples if request.samples > 1 else None,
            "stop": request.stop or None,
            "seed": request.seed,
            "logprobs": request.logprobs or request.top_first_tokens > 0 or None,
            "top_logprobs": request.top_first_tokens or None,
        }
        return {
            name: value for name, value in body.items() if value is not None and name not in self._omit
        } | self._extra


def _counts(request: Request, reply: _Reply) -> tuple[int, int, bool]:
    """Prompt tokens, completion tokens, and whether they had to be estimated."""
    usage = reply.usage or _Usage()
    prompt, completion = usage.prompt_tokens, usage.completion_tokens
    if prompt and completion is not None and 0 < prompt <= MAX_USAGE and 0 <= completion <= MAX_USAGE:
        return prompt, completion, False
    generated = sum(max(1, estimate_tokens(choice.message.text)) for choice in reply.choices)
    return estimate_prompt_tokens(request.messages), generated, True
