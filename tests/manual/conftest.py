import pytest

from support.server import serve


def reply(prompt):
    """Few distinct replies, as each is graded and embedded."""
    return "```python\ndef f():\n    return 4\n```" if "assert" in prompt else "The answer is 4"


@pytest.fixture
def server(monkeypatch):
    """The scripted server. Commands that name no server reach it too."""
    with serve(reply) as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        monkeypatch.delenv("OPENAI_API_KEY", raising=False)
        yield running


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SKIPBENCH_CACHE", str(tmp_path_factory.getbasetemp() / "manual-cache"))
