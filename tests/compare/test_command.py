import gzip
import json
import os
import subprocess
import sys
from importlib.metadata import EntryPoint

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from skipbench import plugins
from skipbench.cli import main
from skipbench.jsonl import encode_line, write_jsonl
from skipbench.traces import withhold
from support.generate import exits_only, five_role_traces
from support.guides import blocks

TRACES = five_role_traces(240)
LINES = [encode_line(trace) for trace in TRACES[:30]]
FIELDS = "setting policy track tasks accuracy full_accuracy degradations saving coverage certified"


def run(*arguments):
    return CliRunner().invoke(main, ["compare", *map(str, arguments)], env={"COLUMNS": "80"}, catch_exceptions=False)


@pytest.fixture
def file(tmp_path):
    write_jsonl(tmp_path / "traces.jsonl", TRACES)
    return tmp_path / "traces.jsonl"


def test_json_rows_have_the_contract_s_fields(file):
    rows = json.loads(run(file, "--policy", "consensus", "--policy", "automix", "--json").stdout)["results"]
    assert all(row.keys() >= set(FIELDS.split()) for row in rows)
    assert (rows[0]["certified"], rows[0]["degradations"], "unavailable" in rows[0]) == (True, 0, False)
    assert f"skipbench consult {file} --policy automix --base-url URL" in rows[1]["unavailable"]


@pytest.mark.parametrize(
    ("content", "place", "cause"),
    [
        (b"".join(LINES)[:-40], ":30:", "torn"),
        (b"".join([*LINES[:4], b"{oops}\n", *LINES[4:]]), ":5:", "not valid JSON"),
        (b"".join([*LINES[:2], LINES[2].replace(b'"calls"', b'"cals"', 1)]), ":3:", "calls"),
        (LINES[0].replace(b'"format":1', b'"format":9'), ":1:", "unknown format version 9"),
        (b"".join([*LINES, LINES[1]]), ":31:", "duplicate"),
        (b"", ":1:", "empty"),
        (b"\n\n", ":1:", "empty"),
        (b"".join(LINES[:5]), ":", "too few tasks: 5"),
        (LINES[0].replace(b'"reward":1.0', b'"reward":null'), ":", "1 left out for a failed call or grade"),
        ("".join(map(bytes.decode, LINES)).encode("utf-16"), ":1:", "UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_line_and_cause(tmp_path, content, place, cause):
    (tmp_path / "bad.jsonl").write_bytes(content)
    result = run(tmp_path / "bad.jsonl", "--policy", "full")
    assert (result.exit_code, result.stdout) == (2, "")
    assert f"bad.jsonl{place}" in result.stderr and cause in result.stderr


def test_files_as_people_save_them_give_the_same_table(tmp_path):
    clean = b"".join(LINES)
    files = {
        "clean.jsonl": clean,
        "windows.jsonl": b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n\r\n"),
        "packed.JSONL.GZ": gzip.compress(clean.rstrip()),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "a.jsonl").write_bytes(b"".join(LINES[:10]))
    (tmp_path / "b.jsonl").write_bytes(b"".join(LINES[10:]))
    tables = {run(tmp_path / name, "--policy", "fixed").stdout for name in files}
    assert tables == {run(tmp_path / "b.jsonl", tmp_path / "a.jsonl", "--policy", "fixed").stdout} != {""}


@pytest.mark.parametrize(
    "options",
    ["--risk 5", "--risk nan", "--repeats 0", "--seed -1", "--prices 0 0", "--all-tasks --repeats 2", "--policy nope"],
)
def test_bad_options_are_usage_errors(file, options):
    result = run(file, *options.split())
    assert (result.exit_code, result.stdout) == (2, "") and result.stderr.startswith("error: ")


def test_the_table_fits_80_columns_and_cuts_nothing(file):
    options = file, "--track", "multi", "--policy", "fixed", "--policy", "lw2s", "--repeats", "2"
    text, rows = run(*options, "--details").stdout, json.loads(run(*options, "--json").stdout)["results"]
    assert max(map(len, text.splitlines())) <= 80 and text.isascii() and "\x1b" not in text
    words = " ".join(text.split())
    for row in rows:
        assert f"{row['policy']} {row['accuracy']:.1%} " in words and f" {row['saving']:.1%} " in words
    order = [text.index(part) for part in ("spoils", "certified at risk 5%", "not certified", "hindsight", "selection")]
    assert order == sorted(order)


def test_text_from_a_file_stays_text(tmp_path):
    def disguised(trace):
        calls = tuple(replace(call, step=call.step.replace("executor_1", "a\x1b[2J\nfull")) for call in trace.calls)
        return replace(trace, model="[red]m[/red]\x1b]0;x\x07", calls=calls)

    write_jsonl(tmp_path / "t.jsonl", map(disguised, TRACES[:30]))
    text = run(tmp_path / "t.jsonl", "--policy", "fixed").stdout
    assert "[red]m[/red]\\x1b]0;x\\x07" in text and "a\\x1b[2J full" in text and "\x1b" not in text


def test_a_policy_from_a_file_may_print_and_be_labelled(file, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from support.toy_policies import Confidence\n"
        "class Mine(Confidence):\n"
        "    adapted = True\n"
        "    def diagnose(self, outcomes, scored):\n"
        "        print('noise')\n"
        "        return {'lift': {'mean': outcomes.accuracy * 0 + 0.25}}\n"
    )
    options = file, "--policy", f"{tmp_path}/mine.py:Mine"
    assert json.loads(run(*options, "--json").stdout)["results"][0]["diagnostics"] == {"lift": {"mean": 0.25}}
    text = run(*options, "--details").stdout
    assert "Mine+certified*" in text and "diagnostics.lift: mean=0.25" in text


def test_shipped_recordings_are_the_default_and_say_what_they_lack(tmp_path, monkeypatch):
    def shipped(trace):
        return replace(trace, task=None, calls=tuple(replace(call, estimated=True) for call in trace.calls))

    write_jsonl(tmp_path / "some_recordings" / "one.jsonl.gz", map(shipped, TRACES[:30]))
    unskipped = [exits_only(trace, model="exits") for trace in TRACES[:30]]
    write_jsonl(tmp_path / "some_recordings" / "two.jsonl.gz", unskipped)
    (tmp_path / "some_recordings" / "__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    real, entries = plugins.installed, {"some": EntryPoint("some", "some_recordings", "")}
    monkeypatch.setattr(plugins, "installed", lambda group: entries if group == "recordings" else real(group))
    monkeypatch.setattr(withhold, "with_tasks", lambda traces: [replace(trace, task="text") for trace in traces])
    text = run("--policy", "full").stdout
    assert "outputs alone" in text and "estimated" in text and "~0.0%" in text
    assert "/exits" not in text and "/exits" in run("--policy", "full", "--track", "multi").stdout
    assert "outputs alone" not in run("--policy", "full", "--with-tasks").stdout


@pytest.mark.parametrize("page", ["docs/compare.md", "docs/certificates.md"])
def test_the_manual_s_python_runs(page, file, monkeypatch, capsys):
    monkeypatch.chdir(file.parent)
    (block,) = blocks(page, "python")
    exec(block.code, {})
    assert "0." in capsys.readouterr().out


def test_the_table_is_the_same_under_any_hash_seed(file):
    command = [sys.executable, "-m", "skipbench", "compare", file, "--track=multi", "--json"]
    command += [f"--policy={name}" for name in ("fixed", "consensus", "lw2s")]
    outputs = {subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"}
    assert len(outputs) == 1
