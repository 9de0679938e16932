"""vLLM's engine inside this process, with continuous batching and prefix caching."""

import gc
import itertools
import os
from collections.abc import Mapping
from typing import Any

from skipbench.backends.local import chat_token_ids, extra_module
from skipbench.backends.logprobs import by_text
from skipbench.contracts.backend import Backend, Completion, Request
from skipbench.errors import InfrastructureError, InputError, TaskFailedError

# Settings that change only how fast replies come.
_SPEED_ONLY = {"enforce_eager", "gpu_memory_utilization", "max_num_seqs", "max_num_batched_tokens", "max_model_len"}


class VLLMBackend(Backend):
    """Takes vLLM's engine arguments as settings: `vllm:tensor_parallel_size=2,dtype=bfloat16`."""

    def __init__(self, model: str, **engine_arguments: Any) -> None:
        super().__init__(model)
        # Standard output is for results.
        os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")
        self._vllm = extra_module("vllm", extra="vllm")
        self._settings: Mapping[str, Any] = engine_arguments
        try:
            self._arguments = self._vllm.AsyncEngineArgs(
                model=model, **{"enable_prefix_caching": True} | engine_arguments
            )
        except TypeError as error:
            raise InputError(f"vllm: {error}") from None
        self._engine: Any = None
        self._request_ids = map(str, itertools.count())

    def identity(self) -> dict[str, Any]:
        return {k: v for k, v in self._settings.items() if k not in _SPEED_ONLY and k != "hf_token"}

    async def complete(self, request: Request) -> Completion:
        engine = self._started()
        # Not `get_tokenizer`, which is async in some releases of vLLM.
        prompt = chat_token_ids(engine.tokenizer, request)
        if len(prompt) + request.max_tokens > engine.model_config.max_model_len:
            raise TaskFailedError(f"a prompt of {len(prompt)} tokens leaves too little room for the reply")
        try:
            sampling = self._vllm.SamplingParams(
                n=request.samples,
                temperature=request.temperature,
                max_tokens=request.max_tokens,
                stop=list(request.stop),
                seed=request.seed,
                logprobs=request.top_first_tokens if request.logprobs or request.top_first_tokens else None,
                output_kind=self._vllm.sampling_params.RequestOutputKind.FINAL_ONLY,
            )
            results = [
                r async for r in engine.generate({"prompt_token_ids": prompt}, sampling, next(self._request_ids))
            ]
        except Exception as error:
            # The engine wraps the fault of one request in an error that has no message.
            cause = error if str(error) else error.__cause__ or error
            kind = InfrastructureError if engine.errored else TaskFailedError
            raise kind(f"vLLM failed: {type(cause).__name__}: {cause}") from error
        outputs = results[-1].outputs
        # The engine reports these as ordinary results, with whatever text there was by then.
        if broken := {output.finish_reason for output in outputs} & {"abort", "error"}:
            raise TaskFailedError(f"vLLM ended the request with: {broken.pop()}")
        first = outputs[0]
        likeliest = first.logprobs[0].values() if request.top_first_tokens else ()
        return Completion(
            texts=tuple(output.text for output in outputs),
            prompt_tokens=len(prompt),
            completion_tokens=sum(len(output.token_ids) for output in outputs),
            finish_reason=first.finish_reason,
            logprob=first.cumulative_logprob / len(first.token_ids) if request.logprobs else None,
            first_token=by_text((token.decoded_token, token.logprob) for token in likeliest),
        )

    async def close(self) -> None:
        if self._engine is not None:
            self._engine.shutdown()
            # Left until the interpreter exits, its destructor would end the run with a traceback.
            self._engine = None
            gc.collect()

    def _started(self) -> Any:
        """The engine, started on first use so that a finished or refused recording never waits for it."""
        if self._engine is None:
            # vLLM's own words for this are "Device string must not be empty".
            if not self._vllm.platforms.current_platform.device_type:
                raise InfrastructureError("vLLM found no GPU that it can use; on a CPU, use the transformers back end")
            try:
                self._engine = self._vllm.AsyncLLMEngine.from_engine_args(self._arguments)
            except Exception as error:
                raise InfrastructureError(f"vLLM could not load {self.model}: {error}") from error
        return self._engine
