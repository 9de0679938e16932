"""A transformers model inside this process. Waiting requests are generated together, in batches."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from msgspec.structs import replace

from skipbench.backends.local import chat_token_ids, extra_module, pretrained
from skipbench.backends.logprobs import by_text
from skipbench.contracts.backend import Backend, Completion, Request
from skipbench.errors import InfrastructureError, TaskFailedError

# Tasks that a finished batch lets go on need a moment to make their next requests.
GATHER_SECONDS = 0.02


@dataclass(eq=False)
class _Waiting:
    request: Request
    prompt: list[int]
    reply: Completion | Exception | None = None
    served: asyncio.Event = field(default_factory=asyncio.Event)
    turn: "asyncio.Future[None] | None" = None

    @property
    def kind(self) -> Request:
        """Requests of one kind can share a batch."""
        return replace(self.request, messages=())


class TransformersBackend(Backend):
    def __init__(
        self, model: str, batch_size: int = 16, device: str | None = None, dtype: str = "auto", revision: str = "main"
    ) -> None:
        super().__init__(model)
        self._torch = extra_module("torch", extra="transformers")
        self._transformers = extra_module("transformers", extra="transformers")
        self._batch_size = batch_size
        self._device = device or ("cuda" if self._torch.cuda.is_available() else "cpu")
        self._dtype, self._revision = dtype, revision
        self._waiting: list[_Waiting] = []
        self._turn = asyncio.Lock()

    def identity(self) -> dict[str, Any]:
        return {"dtype": self._dtype, "revision": self._revision}

    async def complete(self, request: Request) -> Completion:
        tokenizer, network = self._loaded
        mine = _Waiting(request, chat_token_ids(tokenizer, request))
        if len(mine.prompt) + request.max_tokens > getattr(network.config, "max_position_embeddings", float("inf")):
            raise TaskFailedError(f"a prompt of {len(mine.prompt)} tokens leaves too little room for the reply")
        self._waiting.append(mine)
        # A batch serves others too, so the turn goes on if this caller gives up.
        mine.turn = asyncio.ensure_future(self._serve(mine))
        try:
            await mine.served.wait()
        finally:
            self._waiting = [other for other in self._waiting if other is not mine]
        if isinstance(mine.reply, Completion):
            return mine.reply
        raise InfrastructureError(f"transformers failed: {mine.reply}") from mine.reply

    async def _serve(self, oldest: _Waiting) -> None:
        """Unless an earlier batch took it along, generate `oldest` with the requests nearest to it in length."""
        async with self._turn:
            if oldest not in self._waiting:
                return
            await asyncio.sleep(GATHER_SECONDS)
            alike = [other for other in self._waiting if other.kind == oldest.kind]
            alike.sort(key=lambda other: (other is not oldest, abs(len(other.prompt) - len(oldest.prompt))))
            batch = alike[: max(1, self._batch_size // oldest.request.samples)]
            self._waiting = [other for other in self._waiting if other not in batch]
            replies: Sequence[Completion | Exception]
            try:
                replies = await asyncio.to_thread(self._generate, oldest.request, [one.prompt for one in batch])
            except Exception as error:
                replies = [error] * len(batch)
            for at, one in enumerate(batch):
                one.reply = replies[at]
                one.served.set()

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        """The tokenizer and network, loaded on first use so that a finished or refused recording never waits."""
        library = self._transformers
        tokenizer = pretrained(library.AutoTokenizer, self.model, revision=self._revision, padding_side="left")
        network = pretrained(library.AutoModelForCausalLM, self.model, revision=self._revision, dtype=self._dtype)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return tokenizer, network.to(self._device).eval()

    def _generate(self, request: Request, prompts: list[list[int]]) -> list[Completion]:
        started, (tokenizer, network) = time.perf_counter(), self._loaded
        rows = [prompt for prompt in prompts for _ in range(request.samples)]
        inputs = tokenizer.pad({"input_ids": rows}, return_tensors="pt").to(self._device)
        if request.seed is not None:
            self._torch.manual_seed(request.seed)
        # Plain sampling, as servers do it, whatever the model's own generation settings say.
        sampling = {"temperature": request.temperature, "top_k": 0, "top_p": 1.0} if request.temperature else {}
        output = network.generate(
            **inputs,
            **sampling,
            do_sample=request.temperature > 0,
            repetition_penalty=1.0,
            max_new_tokens=request.max_tokens,
            stop_strings=list(request.stop) or None,
            tokenizer=tokenizer,
            pad_token_id=tokenizer.pad_token_id,
            output_logits=request.logprobs or request.top_first_tokens > 0,
            return_dict_in_generate=True,
        )
        generated = output.sequences[:, inputs["input_ids"].shape[1] :].tolist()
        completions = []
        for row in range(0, len(rows), request.samples):
            texts, lengths, reasons = zip(
                *(self._cut(ids, request) for ids in generated[row : row + request.samples]), strict=True
            )
            steps = [logits[row].float().log_softmax(-1) for logits in (output.logits or ())[: lengths[0]]]
            top = zip(*steps[0].topk(request.top_first_tokens), strict=True) if steps else ()
            completions.append(
                Completion(
                    texts,
                    len(rows[row]),
                    sum(lengths),
                    reasons[0],
                    logprob=fmean(float(step[generated[row][at]]) for at, step in enumerate(steps)) if steps else None,
                    first_token=by_text((tokenizer.decode(token), float(logprob)) for logprob, token in top),
                    latency=time.perf_counter() - started,
                )
            )
        return completions

    def _cut(self, ids: list[int], request: Request) -> tuple[str, int, str]:
        """A row's text, token count and finish reason, without the padding that follows its end."""
        tokenizer, network = self._loaded
        ends = {
            tokenizer.pad_token_id,
            *self._torch.tensor(network.generation_config.eos_token_id or []).view(-1).tolist(),
        }
        length = next((at for at, token in enumerate(ids) if token in ends), len(ids))
        text = tokenizer.decode(ids[:length], skip_special_tokens=True)
        if stops := [text.index(stop) for stop in request.stop if stop in text]:
            return text[: min(stops)], length, "stop"
        return (text, length + 1, "stop") if length < len(ids) else (text, length, "length")
