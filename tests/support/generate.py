"""Seeded five-role traces with a planted rule.

On an easy task the executors agree and no later step changes the answer. On a hard task they disagree, both are wrong,
and only the verifier finds the answer, so every path without it degrades. Hardness shows in the signals (answers,
visible tests, log-probabilities) and in the wording of the task and of the replies. The second executor and the
summarizer never matter; the planner matters on hard tasks.
"""

import random

from msgspec.structs import replace

from skipbench.traces.model import FORMAT, Call, Path, Trace

STEPS = ("planner", "executor_1", "executor_2", "verifier", "summarizer")
EASY_WORDS = ("simple", "direct", "routine", "plain", "short", "basic")
HARD_WORDS = ("tricky", "subtle", "nested", "ambiguous", "intricate", "unusual")
TOPICS = ("apples", "trains", "coins", "lists", "angles", "prices", "strings", "tickets", "gardens", "clocks")
EASY_SOLVED = 0.8
"""The share of easy tasks whose shared answer is right."""


def five_role_traces(n, *, seed=0, domain="math", rollouts=1, hard_share=0.3, shuffled=False):
    """`rollouts` traces for each of `n` tasks. With `shuffled`, how a task looks says nothing about its rewards."""
    rng = random.Random(seed)
    traces = []
    for number in range(n):
        looks_hard, other_draw = rng.random() < hard_share, rng.random() < hard_share
        task = _Task(rng, domain, looks_hard, other_draw if shuffled else looks_hard)
        traces += [task.trace(f"task/{number}", rollout) for rollout in range(rollouts)]
    return traces


def exits_only(trace, **changes):
    """`trace` as if no skip had been recorded."""
    return replace(trace, paths=tuple(path for path in trace.paths if not path.skipped), **changes)


class _Task:
    def __init__(self, rng, domain, looks_hard, is_hard):
        self.rng, self.domain, self.looks_hard, self.is_hard = rng, domain, looks_hard, is_hard
        self.solved = is_hard or rng.random() < EASY_SOLVED
        values = rng.sample("ABCD" if domain == "choice" else range(1, 1000), 3)
        answers = [f"def f(x):\n    return x + {value}" if domain == "code" else str(value) for value in values]
        self.first, self.second, self.checked = answers if looks_hard else [answers[0]] * 3
        self.text = f"A {self._words()} question about {rng.choice(TOPICS)} and {rng.choice(TOPICS)}."

    def trace(self, task_id, rollout):
        calls, paths = [], []
        full = self._run(calls, (), STEPS)
        paths.append(Path(full, self._reward(calls, full)))
        branches = {(): full}
        for at, step in enumerate(STEPS):
            if step != "executor_1":
                route = branches[step,] = self._run(calls, full[:at], STEPS[at + 1 :])
                paths.append(Path(route, self._reward(calls, route), skipped=(step,)))
        for skipped, route in branches.items():
            start = STEPS.index(skipped[0]) if skipped else 0
            for at, call in enumerate(route):
                if at >= start and calls[call].step in STEPS[2:]:
                    reward = self._reward(calls, route[:at])
                    paths.append(Path(route[:at], reward, skipped=skipped, exit_before=calls[call].step))
        setting = f"planted-{self.domain}", "five-role", "generated"
        return Trace(FORMAT, task_id, rollout, *setting, self.text, tuple(calls), tuple(paths), domain=self.domain)

    def _run(self, calls, prefix, steps):
        route = list(prefix)
        for step in steps:
            calls.append(self._call(step, [calls[index] for index in route]))
            route.append(len(calls) - 1)
        return tuple(route)

    def _call(self, step, before):
        text, signals = f"This looks {self._words()}.", {"logprob": -self.rng.random() / 2 - self.looks_hard}
        if step != "planner":
            verified = step == "verifier" or any(call.step == "verifier" for call in before)
            answer = self.checked if verified else self.second if step == "executor_2" else self.first
            signals["answer"] = answer
            text += f"\n```python\n{answer}\n```" if self.domain == "code" else f" The answer is {answer}."
            if self.domain == "code":
                signals["visible_tests"] = float(verified or not self.looks_hard)
        completion = self.rng.randint(30, 70)
        prompt = 100 + sum(call.completion_tokens for call in before)
        return Call(step, text, prompt, completion, signals, latency=completion / 100)

    def _reward(self, calls, route):
        ran = {calls[index].step for index in route}
        return float({"planner", "verifier"} <= ran if self.is_hard else self.solved)

    def _words(self):
        return " and ".join(self.rng.sample(HARD_WORDS if self.looks_hard else EASY_WORDS, 2))
