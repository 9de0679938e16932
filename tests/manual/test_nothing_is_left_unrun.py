"""A page with code is followed by some test, which runs every block of it but the commands in `LEFT_OUT`."""

from fnmatch import filter as matching
from pathlib import Path

import pytest

from support.guides import all_blocks
from support.manual import LEFT_OUT, commands
from support.needs import ROOT

FOLLOWED_BY = {
    "manual/test_pages.py": [
        "README.md",
        *(f"docs/{name}.md" for name in ("certificates", "compare", "grading", "import")),
        *(f"docs/{name}.md" for name in ("record", "report", "sandbox")),
        *(f"docs/methods/{name}.md" for name in ("cascade", "lookahead", "lw2s")),
    ],
    "extending/test_guides.py": [
        f"docs/{name}.md"
        for name in ("add-a-benchmark", "grade-with-a-judge", "hugging-face", "write-a-policy", "write-a-workflow")
    ],
    "extending/test_plugins.py": ["examples/humaneval_plugin/README.md"],
    "agents/test_langgraph_live.py": ["docs/langgraph.md"],
    "gate/test_gate_guide.py": ["docs/gate.md"],
    "live/test_deploy_guide.py": ["docs/deploy.md"],
}
EXEMPT = {
    "docs/leaderboard.md": "it is generated, by a command that runs every policy on every shipped recording",
    "docs/performance.md": "its commands are benchmarks, which no test times",
    "docs/recordings.md": "its commands record real models for hours",
}
DATA = {"csv", "json", "text", "toml", "yaml"}
PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("README.md", "docs/**/*.md", "examples/**/README.md")
    for path in ROOT.glob(pattern)
)


@pytest.mark.parametrize("page", [page for page in PAGES if page not in EXEMPT])
def test_every_block_is_run_or_is_data(page):
    run = {"sh", "python"} if any(page in pages for pages in FOLLOWED_BY.values()) else set()
    # Only this one compares a command's output with what the page shows.
    run |= {"console"} if page in FOLLOWED_BY["manual/test_pages.py"] else set()
    unrun = [block.code for block in all_blocks(page) if block.language not in run | DATA]
    assert not unrun, "follow the page in a test and add it to FOLLOWED_BY; mark a block that is not code as `text`"


@pytest.mark.parametrize(("test", "pages"), FOLLOWED_BY.items())
def test_the_named_test_names_its_pages(test, pages):
    source = (ROOT / "tests" / test).read_text(encoding="utf-8")
    for page in pages:
        assert page in PAGES
        assert any(f'"{name}"' in source for name in (page, Path(page).name, Path(page).stem)), page


def test_every_command_that_is_left_out_is_still_in_the_manual():
    blocks = (block for page in FOLLOWED_BY["manual/test_pages.py"] for block in all_blocks(page))
    lines = [" ".join(words) for block in blocks if block.language == "sh" for words in commands(block.code)]
    assert [pattern for pattern in LEFT_OUT if not matching(lines, pattern)] == []
