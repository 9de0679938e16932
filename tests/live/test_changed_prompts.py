"""A deployment notices changed prompts, though the policy's file holds no recorded text."""

import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from skipbench.cli import main
from skipbench.contracts.workflow import workflow
from skipbench.errors import InputError
from skipbench.gate.fit import fit
from skipbench.gate.policy_file import SavedPolicy
from skipbench.jsonl import write_jsonl
from skipbench.recording.models import Model
from skipbench.recording.recorder import Plan, record
from skipbench.traces.withhold import withhold
from skipbench.workflows import five_role
from support import sums
from support.generate import five_role_traces
from support.live import SUMS, TASKS, Scripted, fit_sums, run_live


class NoData(sums.Sums):
    def tasks(self):
        raise InputError("no data here")


def off(saved, **options):
    return run_live(saved, [], **{"benchmark": NoData()} | options)[1].off


def fitted(flow, tmp_path, backend=Scripted, benchmark=SUMS):
    model = Model("toy", backend=backend("toy"))
    traces = record(benchmark, model, tmp_path / "t.jsonl", workflow=flow, plan=Plan(limit=20)).traces
    fit(traces, "fixed:skip:review", certified=False, workflow=flow, benchmark=benchmark).save(tmp_path / "p.json")
    return SavedPolicy.load(tmp_path / "p.json")


@pytest.mark.parametrize("withheld", [False, True])
@pytest.mark.parametrize(
    ("name", "changed", "step"),
    [
        ("PLAN", "Make a plan.", "planner"),
        # Said only on the branch without the verifier.
        (
            "summarize",
            lambda run, review, say=five_role.summarize: say(run, review).replace("best", "top"),
            "summarizer",
        ),
    ],
)
def test_a_prompt_that_changed_with_no_new_version(recorded, monkeypatch, withheld, name, changed, step):
    saved = fit_sums(list(map(withhold, recorded())) if withheld else recorded(), "consensus", certified=False)
    assert (off(saved), saved.origin.prompts.wording) == (None, None)
    monkeypatch.setattr(five_role, name, changed)
    assert f"another prompt for the step {step}" in off(saved)


def test_a_prompt_that_changed_between_recording_and_fitting(recorded, monkeypatch):
    traces = recorded()
    monkeypatch.setattr(five_role, "PLAN", "Make a plan.")
    with pytest.raises(InputError, match="recorded with another prompt for the step planner"):
        fit_sums(traces, "consensus")


def test_what_is_not_installed_must_be_named(recorded, tmp_path):
    write_jsonl(tmp_path / "t.jsonl", recorded())
    command = ["fit", str(tmp_path / "t.jsonl"), "--policy", "consensus", "--uncertified", "-o", str(tmp_path / "p")]
    assert "--benchmark" in CliRunner().invoke(main, command, catch_exceptions=False).stderr
    assert "could not check" in off(tmp_path / "p")
    assert not CliRunner().invoke(main, [*command, "--benchmark", sums.SPEC], catch_exceptions=False).stderr
    assert off(tmp_path / "p") is None


def test_only_withheld_traces_need_the_tasks(recorded):
    assert fit(recorded(), "consensus", benchmark=NoData()).origin.prompts
    with pytest.raises(InputError, match=r"withhold their tasks.*no data here"):
        fit(list(map(withhold, recorded())), "consensus", benchmark=NoData())


def test_a_workflow_is_refused_for_traces_that_cannot_vouch_for_it():
    with pytest.raises(InputError, match="no hashes of prompts"):
        fit(five_role_traces(30), "consensus", workflow="five-role")


def test_prompts_made_of_choices_and_tool_results(tmp_path):
    class Choices(sums.Sums):
        def tasks(self):
            return [replace(task, choices=("few", "many")) for task in TASKS.values()]

    def flow(separator=" or ", found="Found"):
        async def function(run, task):
            run.answer(await run.step("draft", task.text + separator.join(task.choices)))
            rows = await run.tool("search", lambda: {"rows": [{"text": "A row"}]})
            run.answer(await run.step("review", f"{task.text} {found}: {rows['rows'][0]['text']}"))

        return workflow("mine", skippable=["review"])(function)

    saved = fitted(flow(), tmp_path, benchmark=Choices())
    assert (off(saved, workflow=flow()), saved.origin.prompts.wording) == (None, None)
    assert "step draft" in off(saved, workflow=flow(separator=", "))
    assert "step review" in off(saved, workflow=flow(found="Seen"))


class InJson(Scripted):
    def reply(self, prompt, noise):
        return json.dumps({"said": super().reply(prompt, noise)})


async def parsing(run, draft):
    return json.loads(draft.text)["said"]


async def waiting(run, draft):
    while "Thought" not in draft.text:
        draft = await run.step("again", "Think.")


@pytest.mark.parametrize("read", [parsing, waiting])
def test_a_prompt_that_made_up_replies_do_not_reach(tmp_path, read):
    def flow(instruction="Review this."):
        async def function(run, task):
            run.answer(draft := await run.step("draft", task.text))
            run.answer(await run.step("review", f"{task.text} {await read(run, draft)} {instruction}"))

        return workflow("mine", skippable=["review"])(function)

    saved = fitted(flow(), tmp_path, InJson)
    assert off(saved, workflow=flow()) is None
    assert "text in the workflow's code" in off(saved, workflow=flow("Redo this."))
