"""People commit saved policies, so no text of a task or a reply may be in one."""

import base64
import re

import pytest
from msgspec.structs import replace

from skipbench import plugins
from skipbench.contracts.policy import Policy
from skipbench.digest import digest
from skipbench.gate.fit import fit
from skipbench.live.skipper import Skipper
from skipbench.recording.models import Model
from skipbench.recording.recorder import Plan, record
from skipbench.traces.model import ToolUse
from support.episodes import episodes
from support.live import TASKS, Scripted
from support.policy_runs import use_word_embeddings
from support.sums import Sums

CANARY, NUMBER = "zxcanaryq", 4111222233334444


class Private(Sums):
    def tasks(self):
        marked = {"choices": (CANARY,), "visible_tests": (CANARY,), "setup": CANARY, "reference": CANARY}
        return [type(task)(task.id, f"{task.text} {CANARY}", task.gold + CANARY, **marked) for task in TASKS.values()]

    def extract(self, response, task):
        return super().extract(response, task) + CANARY

    def inspect(self, answer, task):
        return {"feedback": CANARY, "error": CANARY, "own": {CANARY + digest(task.id): [CANARY, NUMBER]}}


class Telling(Scripted):
    def reply(self, prompt, noise):
        return f"{CANARY} {super().reply(prompt, noise)}"


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    plan, model = Plan(limit=24, consult=("automix", "prompt-llm", "las")), Model("toy", backend=Telling("toy"))
    return record(Private(), model, tmp_path_factory.mktemp("private") / "t.jsonl", plan=plan).traces


def stored(saved, tmp_path):
    """The file's bytes, and those of its arrays. Arrays of strings have four bytes to a letter."""
    saved.save(tmp_path / "p.json")
    data = (tmp_path / "p.json").read_bytes()
    arrays = map(base64.b64decode, re.findall(rb'"(?:data|vector)":"([^"]*)"', data))
    return b" ".join([data, *arrays]).replace(b"\0", b"").decode("latin-1").lower()


@pytest.mark.parametrize("name", sorted(plugins.installed("policies")))
def test_every_installed_policy(traces, tmp_path, monkeypatch, name):
    use_word_embeddings(monkeypatch)
    track = plugins.load("policies", name).tracks[0]
    spec = "fixed:skip:verifier" if name == "fixed" else name
    saved = fit(traces, spec, track=track, certified=False, benchmark=Private())
    assert saved.origin.prompts
    assert saved.origin.probe_scores
    assert not re.search(f"{CANARY}|{NUMBER}|marbles", stored(saved, tmp_path))


def test_tools_responses_and_hidden_states(tmp_path):
    def marked(trace):
        use = ToolUse("command", [CANARY, NUMBER], {"reply": CANARY, CANARY + trace.task_id: NUMBER})
        calls = tuple(replace(call, tools=(use,)) for call in trace.calls)
        return replace(trace, calls=calls, paths=(replace(trace.full, response=CANARY),), error=CANARY)

    saved = fit(list(map(marked, episodes(30, rollouts=1))), "cascade", track="abort")
    assert not re.search(f'{CANARY}|{NUMBER}|"vector"', stored(saved, tmp_path))


def test_a_policy_that_cannot_read_made_up_replies_is_still_saved_and_deployed(traces, capsys):
    class Picky(Policy):
        def score(self, points, action):
            return [point.task.index(CANARY) for point in points]

    saved = fit(traces, Picky(), certified=False, benchmark=Private())
    assert "will not notice a change in this policy's code" in capsys.readouterr().err
    assert Skipper(saved, workflow="five-role", model="toy").off is None
