"""Teacher-forced passes through a transformers model, no further than the layers that are wanted."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skipbench.backends.local import chat_token_ids, extra_module, pretrained
from skipbench.contracts.backend import Request
from skipbench.contracts.workflow import Step
from skipbench.errors import InfrastructureError, InputError

Tokens = tuple[int, ...]
_LARGEST = float(np.finfo(np.float16).max)


class _DeepEnoughError(Exception):
    """Ends a pass after the last block that is needed."""


class Reader:
    """Layer 0 is the embedding output, and layer k the residual stream after block k, before any final norm."""

    def __init__(self, model: str, dtype: str = "auto") -> None:
        self._torch = extra_module("torch", extra="transformers")
        self._library = library = extra_module("transformers", extra="transformers")
        # The name may come from a trace file, which must not be able to choose code to run.
        self._tokenizer = pretrained(library.AutoTokenizer, model, trust_remote_code=False)
        network = pretrained(library.AutoModel, model, dtype=dtype, trust_remote_code=False)
        self._network = network.to("cuda" if self._torch.cuda.is_available() else "cpu").eval()
        self.depth: int = network.config.get_text_config().num_hidden_layers
        lists = (part for part in network.modules() if isinstance(part, self._torch.nn.ModuleList))
        self._blocks = next((part for part in lists if len(part) == self.depth), None)
        if self._blocks is None:
            raise InputError(f"{model} is not a stack of {self.depth} blocks, so its layers cannot be read")
        # transformers 5 renamed the argument.
        self._cache_name = "cache" if "cache" in inspect.signature(network.forward).parameters else "past_key_values"

    def tokens(self, step: Step, reply: str) -> Tokens:
        """The prompt as the model was given it, then the reply without an end-of-turn marker."""
        prompt = chat_token_ids(self._tokenizer, Request(step.messages, 0))
        return (*prompt, *self._tokenizer.encode(reply, add_special_tokens=False))

    def read(self, texts: Mapping[int, Tokens], layers: Sequence[int]) -> Iterator[tuple[int, NDArray[np.float16]]]:
        """For each key of `texts` the state at its last token, with a row per layer.

        A text that starts another is read in that one's pass, so a conversation takes one. A pass takes up the last
        one where their texts part, if the model's cache can be wound back there.
        """
        order = sorted(texts, key=texts.__getitem__)
        waiting: list[int] = []
        last: Tokens = ()
        cache = self._new_cache()
        for key, following in zip(order, [*order[1:], None], strict=False):
            text = texts[key]
            waiting.append(key)
            if following is not None and texts[following][: len(text)] == text:
                continue
            ends = [len(texts[key]) - 1 for key in waiting]
            shared = 0 if cache is None else _wind_back(cache, last, text[: ends[0]])
            states = self._pass(text[shared:], cache, layers, [end - shared for end in ends])
            yield from zip(waiting, states, strict=True)
            waiting, last = [], text

    def _new_cache(self) -> Any:
        """None unless every layer keeps all earlier tokens: sliding windows and recurrent layers do not."""
        cache = self._library.DynamicCache(config=self._network.config)
        return cache if all(type(layer) is self._library.DynamicLayer for layer in cache.layers) else None

    def _pass(self, tokens: Tokens, cache: Any, layers: Sequence[int], places: list[int]) -> NDArray[np.float16]:
        found, deepest = {}, max(*layers, 1)

        def keep(layer: int, _block: Any, inputs: Any, output: Any = None) -> None:
            stream = output if layer else inputs
            found[layer] = (stream[0] if isinstance(stream, tuple) else stream)[0, places].float()
            if layer == deepest:
                raise _DeepEnoughError

        assert self._blocks is not None
        with ExitStack() as hooks, self._torch.inference_mode(), suppress(_DeepEnoughError):
            for layer in {*layers, deepest}:
                hook = (
                    self._blocks[layer - 1].register_forward_hook
                    if layer
                    else self._blocks[0].register_forward_pre_hook
                )
                hooks.enter_context(hook(partial(keep, layer)))
            ids = self._torch.tensor([tokens], device=self._network.device)
            self._network(ids, use_cache=cache is not None, **({} if cache is None else {self._cache_name: cache}))
        states = self._torch.stack([found[layer] for layer in layers], dim=1)
        if states.isnan().any():
            raise InfrastructureError("the model's hidden states are not numbers; try `--dtype float32`")
        return np.asarray(states.clamp(-_LARGEST, _LARGEST).cpu().numpy(), np.float16)


def _wind_back(cache: Any, held: Tokens, wanted: Tokens) -> int:
    """Cut `cache`, which is of `held`, down to what `wanted` also starts with. Returns that length."""
    parting = (at for at, (one, other) in enumerate(zip(held, wanted, strict=False)) if one != other)
    length: int = min(next(parting, len(wanted)), cache.get_seq_length())
    for layer in cache.layers:
        if layer.get_seq_length() > length:
            layer.crop(length - layer.get_seq_length())
    return length
