"""Hugging Face caches that the real libraries filled, and that are then mounted read-only."""

import shutil
import subprocess
import sys

import pytest

from support.hub import serve_hub
from support.needs import need

FIRST, SECOND = "a" * 40, "b" * 40
FILES = {"README.md": b"Sums", "test.jsonl": b'{"n": 1}\n{"n": 2}\n', "tokenizer.json": b"{}", "config.json": b"{}"}

PRELUDE = """
from pathlib import Path
from huggingface_hub import hf_hub_download
from skipbench.backends.local import pretrained
from skipbench.benchmarks.datasets import load_rows
from skipbench.errors import InfrastructureError

def rows(split="test", revision=None):
    return load_rows(repository="toy/ManySums", config=None, splits=[split], revision=revision, local_name="sums")

class Config:
    def from_pretrained(model, **options):
        return Path(hf_hub_download(model, "config.json", **options)).read_text()

def embedder():
    from skipbench.policies import embeddings
    return embeddings

def show(expression):
    try:
        print(eval(expression))
    except InfrastructureError as error:
        print("refused:", *str(error).split())
"""


@pytest.fixture
def hub(tmp_path):
    need(shutil.which("bwrap"), "needs bubblewrap")
    with serve_hub(tmp_path, FIRST, FILES) as running:
        yield running


def results(hub, *expressions, read_only=False, **variables):
    home = hub.environment["HF_HOME"]
    mount = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", home, home] if read_only else []
    program = PRELUDE + "".join(f"show({expression!r})\n" for expression in expressions)
    command = [*mount, sys.executable, "-c", program]
    done = subprocess.run(command, env=hub.environment | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_data_sets(hub):
    pinned, other = f"rows(revision={FIRST!r})", f"rows(revision={SECOND!r})"
    assert results(hub, pinned) == ["[{'n': 1}, {'n': 2}]"]
    *cached, no_split, no_revision = results(hub, pinned, "rows()", "rows('train')", other, read_only=True)
    assert cached == ["[{'n': 1}, {'n': 2}]"] * 2
    assert all("read-only and lacks" in error and "SKIPBENCH_DATA" in error for error in (no_split, no_revision))
    same, moved = results(hub, pinned, other, HF_HUB_OFFLINE="1")
    assert same == cached[0]
    assert f"the cache's copy is of {FIRST}, not {SECOND}" in moved


def test_models(hub):
    config, tokenizer = "pretrained(Config, 'toy/model')", "embedder()._model_file('tokenizer.json')"
    hub.commit = results(hub, "embedder().REVISION")[0]
    filled = results(hub, config, tokenizer)
    hub.commit = SECOND
    *cached, missing = results(hub, config, tokenizer, "pretrained(Config, 'toy/other')", read_only=True)
    assert cached == filled
    assert "could not load toy/other" in missing and "is read-only" in missing


def test_an_embedding_model_that_cannot_be_stored_is_named(hub):
    (cause,) = results(hub, "embedder()._model()", read_only=True)
    assert "cannot load the embedding model" in cause and "Read-only file system" in cause
