"""The manual's commands, and those among them that following a page leaves out."""

import shlex
from fnmatch import fnmatchcase

LEFT_OUT = {
    "make test": "it runs these tests",
    "make leaderboard": "it installs from the network, then runs every policy on two shipped recordings",
    "vllm serve *": "the scripted server stands in for it",
    "skipbench compare": "every policy on every shipped recording takes minutes",
    "skipbench compare --track abort": "the study on all shipped episodes is slow; it runs here on a part of them",
    "skipbench record * --ray *": "recording/test_ray.py runs these options on a cluster of its own",
    "skipbench hidden traces.jsonl.gz": "it needs a model's weights; cascade/test_hidden.py runs it on tiny ones",
    "skipbench import * -o traces/*": "importing/test_public_logs.py takes these from the page and runs them",
    **dict.fromkeys(
        ["record=skipbench record textcraft *", "$record *", "skipbench hidden all.jsonl *", "* -o textcraft.jsonl.gz"],
        "it records the shipped TextCraft episodes, which takes hours",
    ),
}
"""By shell pattern, the reason."""


def commands(code):
    """The words of each command of an `sh` block."""
    lines = (shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines())
    return [words for words in lines if words]


def is_left_out(words):
    return any(fnmatchcase(" ".join(words), pattern) for pattern in LEFT_OUT)
