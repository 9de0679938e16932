"""Sentence embeddings from all-MiniLM-L6-v2, cached in memory and on disk."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from skipbench.contracts.policy import UnavailableError
from skipbench.cores import core_count
from skipbench.digest import digest

Vectors = NDArray[np.float32]

DIMENSIONS = 384
MODEL = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
# Under half the time of the 32-bit weights, for vectors with a cosine of 0.99 to theirs.
WEIGHTS = "onnx/model_quantized.onnx"
MAX_WORD_PIECES = 256
# Far more than those word pieces take, so that a huge text is not tokenised only to be dropped.
MAX_CHARACTERS = 16_384
MAX_REMEMBERED = 200_000
_TEXTS_PER_WRITE = 512

_remembered: dict[str, Vectors] = {}


def embed(texts: Sequence[str]) -> Vectors:
    """A unit vector per text, shape (n, 384), from its last 256 word pieces. No vector depends on the other texts.

    Raises `UnavailableError` if a text is not cached and the model cannot be had.
    """
    if len(_remembered) > MAX_REMEMBERED:
        _remembered.clear()
    tails = [text[-MAX_CHARACTERS:] for text in texts]
    found = {tail: _remembered.get(tail) for tail in tails}
    missing = [tail for tail, vector in found.items() if vector is None]
    for start in range(0, len(missing), _TEXTS_PER_WRITE):
        vectors = _stored_or_encoded(missing[start : start + _TEXTS_PER_WRITE])
        found.update(vectors)
        _remembered.update(vectors)
    return np.array([found[tail] for tail in tails], np.float32).reshape(len(tails), DIMENSIONS)


def _stored_or_encoded(texts: list[str]) -> dict[str, Vectors]:
    by_key = {digest(text): text for text in texts}
    vectors: dict[str, Vectors] = {}
    with suppress(OSError, sqlite3.Error), _database() as database:
        query = f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(by_key))})"
        vectors = {key: np.frombuffer(stored, "<f4") for key, stored in database.execute(query, list(by_key))}
    if new := [key for key in by_key if key not in vectors]:
        vectors.update(zip(new, _encode([by_key[key] for key in new]), strict=True))
        with suppress(OSError, sqlite3.Error), _database() as database:
            rows = [(key, vectors[key].astype("<f4").tobytes()) for key in new]
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
    return {by_key[key]: vector for key, vector in vectors.items()}


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    """One transaction on the disk cache. Callers pass over its failures, which only cost time."""
    folder = Path(os.environ.get("SKIPBENCH_CACHE") or user_cache_path("skipbench")).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / f"embeddings-{digest(MODEL, REVISION, WEIGHTS, MAX_WORD_PIECES)}.sqlite"
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB NOT NULL)")
        yield database


def _encode(texts: list[str]) -> list[Vectors]:
    model = _model()
    if isinstance(model, str):
        raise UnavailableError(model)
    tokenizer, session = model

    # One text a run: the quantised model takes its scales from the whole batch.
    def encode_one(text: str) -> Vectors:
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean: Vectors = session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    with ThreadPoolExecutor(core_count()) as pool:
        return list(pool.map(encode_one, texts))


@cache
def _model() -> tuple[Any, Any] | str:
    """The tokenizer and the session, or why they cannot be had, so that only the first policy waits to find out."""
    try:
        import onnxruntime
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(_model_file("tokenizer.json"))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(_model_file(WEIGHTS), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # tokenizers and onnxruntime raise nothing narrower
        cause = str(error).strip().partition("\n")[0]
        return f"cannot load the embedding model {MODEL} from the Hugging Face Hub: {type(error).__name__}: {cause}"
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_WORD_PIECES, direction="left")
    return tokenizer, session


def _model_file(name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # Even for a file that it already has, the downloader may open a connection.
    cached = try_to_load_from_cache(MODEL, name, revision=REVISION)
    return cached if isinstance(cached, str) else hf_hub_download(MODEL, name, revision=REVISION)
