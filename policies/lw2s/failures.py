"""LW2S's failure taxonomy, read from the recorded branches in hindsight."""

import numpy as np

from skipbench.policies.answers import SAME, agree
from skipbench.policies.guards import guard_for
from skipbench.replay.forest import END
from skipbench.replay.scored import Outcomes

CLASSES = (
    "shared_wrong_consensus",
    "superficial_code_agreement",
    "redundant_late_summary",
    "harmful_component",
    "other_degradation",
)


def failure_classes(outcomes: Outcomes) -> dict[str, list[str]]:
    """The ids of the tasks in each class. A task may be in several, and one that the policy degraded is in one."""
    forest = outcomes.forest
    consensus, code, late, harmful = np.zeros((4, len(forest.traces)), bool)
    acted_at = np.where(outcomes.option == END, np.inf, np.append(forest.options["node"], 0)[outcomes.option])
    for action in forest.actions:
        examples = forest.examples(action)
        harmful[examples.traces[examples.reward > examples.full_reward]] = True
        reached = forest.options["node"][examples.options] <= acted_at[examples.traces]
        for point, trace, safe, here in zip(examples.points, examples.traces, examples.safe, reached, strict=True):
            if safe:
                late[trace] |= here and guard_for(point, action) == "summarizer"
            elif guard_for(point, action) == "verifier" and agree(point.candidates, SAME[point.domain]):
                (code if point.domain == "code" else consensus)[trace] = True
    members = consensus, code, late, harmful, (outcomes.loss > 0) & ~consensus & ~code
    return {
        name: list(dict.fromkeys(forest.traces[trace].task_id for trace in np.flatnonzero(flags).tolist()))
        for name, flags in zip(CLASSES, members, strict=True)
    }
