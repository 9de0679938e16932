"""Running the code of a guide, so that what the docs show is what works.

A block whose first line is a comment with only a file name, such as `# my_policy.py`, is that file. So is a block with
the name after its language, as in "```csv questions.csv", for formats that have no comments. A block
with no language is `sh`.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

from support.needs import ROOT

_FENCED = re.compile(r"^( *)(`{3,})(\w*) *(\S*)\n(.*?)^\1\2$", re.MULTILINE | re.DOTALL)
_FILE_COMMENT = re.compile(r"# ([\w./-]+\.\w+)\n")


class Block(NamedTuple):
    language: str
    file: str | None
    code: str


def blocks(page, *languages):
    """The fenced blocks of `page`, a path from the repository's root, in order; with `languages`, only those."""
    found = [block for block in all_blocks(page) if not languages or block.language in languages]
    assert found, f"{page} has no such code block"
    return found


def all_blocks(page):
    for _, _, language, name, body in _FENCED.findall((ROOT / page).read_text(encoding="utf-8")):
        comment = _FILE_COMMENT.match(dedent(body))
        yield Block(language or "sh", name or (comment and comment[1]), dedent(body))


def run_guide(page, folder, replace=None, env=None):
    """Follow `page` in `folder`: write its files, and run its other `sh` and `python` blocks. Gives each run's result.

    `replace` maps text in the page to what the test uses, such as a server's address. Each block is a process of its
    own and must exit with 0. A block in any other language, such as `console` or `text`, is only shown.
    """
    results = []
    for block in blocks(page):
        code = block.code
        for old, new in (replace or {}).items():
            code = code.replace(old, str(new))
        if block.file:
            (folder / block.file).parent.mkdir(parents=True, exist_ok=True)
            (folder / block.file).write_text(code, encoding="utf-8")
        elif block.language in ("sh", "python"):
            results.append(run_code(block.language, code, folder, env))
    return results


def run_code(language, code, folder, env=None, status=0):
    command = ["bash", "-euo", "pipefail"] if language == "sh" else [sys.executable]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path} | (env or {})
    result = subprocess.run([*command, "-c", code], cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == status, f"{code}\nexited with {result.returncode}:\n{result.stdout}\n{result.stderr}"
    return result
