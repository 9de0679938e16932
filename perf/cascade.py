"""Time the cascade's budget search, its probes and its study, and check the strict certificate's promise.

    PYTHONPATH=tests python perf/cascade.py [TRACES]

TRACES must have hidden states; the default is the shipped TextCraft recording. Times are CPU seconds.
"""

import time
from collections.abc import Callable
from statistics import median

import click
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skipbench.policies.cascade import Cascade
from skipbench.policies.cascade.features import Gates, features
from skipbench.policies.cascade.search import Search, gate_thresholds
from skipbench.policies.cascade.study import TARGETS
from skipbench.replay.forest import Forest
from skipbench.replay.recordings import load_recordings
from skipbench.replay.scored import Scored
from skipbench.replay.threads import one_blas_thread
from skipbench.stats.probe import fit_probe
from support.episodes import promise_check

LOOPED_VECTORS = 2_000


def seconds(work: Callable[[], object], runs: int = 1) -> float:
    times = []
    for _ in range(runs):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return median(times)


def time_search(gates: Gates) -> None:
    episodes = gates.episodes(Scored.of(Cascade().fit(gates.forest), gates.forest, {}).scores)
    table = gate_thresholds(episodes, "conformal")

    def search() -> None:
        found = Search(episodes, gate_thresholds(episodes, "conformal"))
        for target in TARGETS:
            found.best(target, "margin")

    count = table.shape[1] ** len(table)
    vectors = np.random.default_rng(0).integers(table.shape[1], size=(LOOPED_VECTORS, len(table)))
    looped = seconds(lambda: [episodes.replay(table[range(len(table)), vector]) for vector in vectors])
    print(
        f"search of {count:,} vectors on {len(episodes.cost)} episodes, six targets: {1000 * seconds(search, 9):.1f} ms"
    )
    print(f"  one numpy replay per vector, scaled up from {LOOPED_VECTORS:,}: {looped * count / LOOPED_VECTORS:.1f} s")


def time_probes(gates: Gates) -> None:
    rounds = [(features(gates.points(gate), "probe"), ~gates.success[gates.traces(gate)]) for gate in gates.options]
    peer = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    ours = seconds(lambda: [fit_probe(*data) for data in rounds], 3)
    theirs = seconds(lambda: [peer.fit(*data) for data in rounds], 3)
    print(f"a probe for each round: {1000 * ours:.0f} ms; scikit-learn: {1000 * theirs:.0f} ms")


@click.command()
@click.argument("traces", required=False)
@one_blas_thread()
def main(traces: str | None) -> None:
    forest = Forest.grow(load_recordings(traces, track="abort")[0].traces, "abort")
    time_search(Gates(forest))
    time_probes(Gates(forest))
    print(f"the study: {seconds(lambda: Cascade().study(forest, 0)):.1f} s")
    print("generated episodes, 1,000 draws: share that break the promise, share that abstain, mean saving")
    for target, tasks in ((0.9, 30), (0.9, 100), (0.9, 300), (0.95, 300), (0.95, 1000)):
        rules = promise_check(target, tasks, pool=3000).items()
        figures = "; ".join(f"{rule} " + " ".join(f"{share:.1%}" for share in shares) for rule, shares in rules)
        print(f"  recall {target}, {tasks} certification tasks: {figures}")


if __name__ == "__main__":
    main()
