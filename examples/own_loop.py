"""An agent with its own loop and its own client, from its logs to live use. `solve` knows nothing of skipbench.

python own_loop.py --model NAME --base-url URL log questions.csv runs.jsonl
skipbench import runs.jsonl -o traces.jsonl
skipbench fit traces.jsonl --policy consensus --track multi -o policy.json
python own_loop.py --model NAME --base-url URL ask policy.json "What is 6 times 7?"
"""

import argparse
import csv
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from openai import OpenAI

WORKFLOW = "two-drafts-v1"
STEPS = {
    "draft_1": "Solve this.",
    "draft_2": "Solve this in another way.",
    "verifier": "Check the solutions, and correct any mistake.",
}


def solve(
    client: OpenAI, model: str, question: str, runs: Callable[[str], bool], done: Callable[..., None]
) -> str | None:
    answer, replies = None, list[str]()
    for step, instruction in STEPS.items():
        if not runs(step):
            continue
        shown = replies if step == "verifier" else []
        prompt = "\n\n".join([question, *shown, f"{instruction} End with the number."])
        reply = client.chat.completions.create(
            model=model, messages=[{"role": "user", "content": prompt}], temperature=0
        )
        assert reply.usage
        replies.append(text := reply.choices[0].message.content or "")
        found = next(reversed(re.findall(r"-?\d+(?:\.\d+)?", text.replace(",", ""))), None)
        done(step, text, reply.usage.prompt_tokens, reply.usage.completion_tokens, answer=found)
        answer = found or answer
    return answer


def log(client: OpenAI, model: str, questions: str, output: str) -> None:
    steps: list[dict[str, Any]] = []

    def done(step: str, text: str, prompt_tokens: int, completion_tokens: int, answer: str | None) -> None:
        steps.append(
            {"step": step, "text": text, "prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens}
        )

    with Path(questions).open(encoding="utf-8-sig", newline="") as rows, Path(output).open("x") as runs:
        for row in csv.DictReader(rows):
            steps.clear()
            solve(client, model, row["question"], lambda step: True, done)
            about = {"benchmark": "gsm8k", "workflow": WORKFLOW, "model": model}
            print(json.dumps({**about, "question": row["question"], "gold": row["answer"], "steps": steps}), file=runs)


def ask(client: OpenAI, model: str, policy: str, question: str) -> None:
    from skipbench import Skipper

    skipper = Skipper(policy, workflow=WORKFLOW, model=model, state="monitor.json")
    with skipper.start(question) as episode:
        answer = solve(client, model, question, episode.runs, episode.add)
        if episode.needs_audit:
            episode.report(loss=answer != solve(client, model, question, lambda step: True, lambda *_, **__: None))
    print(answer, [str(action) for action in episode.actions])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url")
    parser.add_argument("job", choices=["log", "ask"])
    parser.add_argument("arguments", nargs=2)
    args = parser.parse_args()
    with OpenAI(base_url=args.base_url, api_key=os.environ.get("OPENAI_API_KEY", "none")) as client:
        (log if args.job == "log" else ask)(client, args.model, *args.arguments)
