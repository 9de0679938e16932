"""The toy benchmark's model as a back end in this process, and a short way to run tasks live."""

import asyncio
import re
import zlib
from functools import partial

from skipbench.contracts.backend import Backend, Completion
from skipbench.gate.fit import fit
from skipbench.live.deployment import Deployment
from skipbench.recording.models import Model
from support.sums import Sums

SUMS = Sums()
TASKS = {task.id: task for task in SUMS.tasks()}
fit_sums = partial(fit, benchmark=SUMS)


class Scripted(Backend):
    """Solves the task three times in four, quotes it, and answers the questions of policies as noisily."""

    def __init__(self, model):
        super().__init__(model)
        self.tokens = 0

    async def complete(self, request):
        prompt = "\n".join(message["content"] for message in request.messages)
        texts = tuple(self.reply(prompt, zlib.crc32(f"{n}{prompt}".encode())) for n in range(request.samples))
        self.tokens += len(prompt) + 10
        return Completion(texts, len(prompt), 10)

    def reply(self, prompt, noise):
        if "SKIP" in prompt:
            return ("RUN", "SKIP")[noise % 2]
        if "early_exit" in prompt:
            return ("continue", "continue", "early_exit", "test", "verification", "refinement")[noise % 6]
        if "Verdict" in prompt:
            return "Verdict: correct" if noise % 3 else "Verdict: incorrect"
        task = re.search(r"Somebody has (\d+) marbles[^?]*\?", prompt)
        return f"{task[0]} Thought {noise:x}. It is {2 * int(task[1]) + 1 + (noise % 4 == 0)}"


def run_live(saved, tasks, backend=None, **options):
    """The results, and the deployment."""
    backend = backend or Scripted("toy")

    async def run():
        settings = {"benchmark": SUMS, "audit": 0} | options
        async with Deployment(saved, Model(backend.model, backend=backend), **settings) as live:
            return [await live.run(task) for task in tasks], live

    return asyncio.run(run())
