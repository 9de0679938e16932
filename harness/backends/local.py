"""What the back ends that hold a model in this process share."""

from importlib import import_module
from pathlib import Path
from typing import Any

from skipbench.caches import is_read_only
from skipbench.contracts.backend import Request
from skipbench.errors import InfrastructureError, InputError


def extra_module(name: str, *, extra: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(f"{error.name} is not installed; install skipbench with its [{extra}] extra") from None


def pretrained(kind: Any, model: str, **options: Any) -> Any:
    """`kind.from_pretrained`. With a read-only cache the Hub is not asked, as its answer could not be stored."""
    from huggingface_hub.constants import HF_HUB_CACHE

    read_only = is_read_only(Path(HF_HUB_CACHE))
    try:
        return kind.from_pretrained(model, local_files_only=read_only, **options)
    except (OSError, ValueError) as error:
        hint = f"\nThe cache {HF_HUB_CACHE} is read-only, so nothing was fetched; HF_HOME names another"
        raise InfrastructureError(f"transformers could not load {model}: {error}{hint if read_only else ''}") from error


def chat_token_ids(tokenizer: Any, request: Request) -> list[int]:
    if not tokenizer.chat_template:
        raise InputError(f"{tokenizer.name_or_path} has no chat template; use an instruction-tuned model")
    text = tokenizer.apply_chat_template(list(request.messages), add_generation_prompt=True, tokenize=False)
    token_ids: list[int] = tokenizer.encode(text, add_special_tokens=False)
    return token_ids
