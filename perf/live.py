"""A policy in live use.

python perf/live.py saving POLICY TRACES --base-url URL    # tokens saved live, beside what replay predicts
python perf/live.py decisions TRACES                       # the time of one decision
python perf/live.py monitor                                # false alarms and delays, by simulation
"""

import argparse
import asyncio
import sys
import time
from contextlib import closing

import numpy as np

from skipbench.contracts.benchmark import Task
from skipbench.digest import digest
from skipbench.gate.choosing import one_recording
from skipbench.gate.fit import fit
from skipbench.gate.policy_file import SavedPolicy
from skipbench.gate.recorded import benchmark_for
from skipbench.live.decider import Decider
from skipbench.live.deployment import Deployment
from skipbench.live.monitor import Monitor
from skipbench.recording.models import Model
from skipbench.recording.pool import work_through
from skipbench.replay.forest import Floats, Forest
from skipbench.replay.split import split
from skipbench.stats.paired import bootstrap_sums, interval
from skipbench.tasks import tasks_by_id


def saving(args: argparse.Namespace) -> None:
    saved = SavedPolicy.load(args.policy)
    origin = saved.origin
    traces = one_recording(args.traces, with_tasks=not origin.tasks_withheld, setting=origin.setting).traces
    seen, recorded = origin.train | origin.calibration, {trace.task_id for trace in traces}
    with closing(benchmark_for(origin, args.tasks_from or args.benchmark)) as benchmark:
        fresh = [task for task in tasks_by_id(origin.benchmark, benchmark).values() if task.id not in seen]
    tasks = sorted(fresh, key=lambda task: (task.id in recorded, digest(task.id)))[: args.tasks]
    # The prediction owes nothing to the tasks that run live.
    used = seen.keys() | {task.id for task in tasks}
    held_out = Forest.grow([trace for trace in traces if trace.task_id not in used], origin.track)
    if not held_out.traces:
        sys.exit("no held-out task is left to predict from; lower --tasks")
    replayed = np.column_stack(
        [held_out.per_task(saved.fitted.replay(held_out).cost), held_out.per_task(held_out.roots["cost"])]
    )
    live = asyncio.run(live_tokens(saved, tasks, args))

    # One generator serves both bootstraps, so one set of draws is turned round to make them independent.
    predicted, measured = saving_draws(replayed), saving_draws(live)[::-1]
    draws = min(len(predicted), len(measured))
    shares = [1 - tokens[:, 0].sum() / tokens[:, 1].sum() for tokens in (replayed, live)]
    never = sum(task.id not in recorded for task in tasks)
    print(f"{saved.name} on {origin.setting}; share of tokens saved, with 95% intervals")
    show(f"replay, {len(replayed)} other held-out tasks", shares[0], predicted)
    show(f"live, {len(live)} tasks ({never} never recorded)", shares[1], measured)
    show("live minus replay", shares[1] - shares[0], measured[:draws] - predicted[:draws])
    print(f"live tokens: {live[:, 0].sum():,.0f} with the policy, {live[:, 1].sum():,.0f} with every step")


async def live_tokens(saved: SavedPolicy, tasks: list[Task], args: argparse.Namespace) -> Floats:
    """For each task, the tokens of a run under the policy and of a separate run of every step."""
    assert saved.origin.recipe, "the policy was not fitted on a recording"
    model = Model(saved.origin.recipe.sampling["model"], args.base_url)
    tokens: list[dict[str, int]] = [{}, {}]
    async with Deployment(saved, model, benchmark=args.benchmark, workflow=args.workflow, audit=0) as deployment:
        if deployment.off:
            sys.exit(f"the policy is not in charge: {deployment.off}")
        for label, spent in zip(("with the policy", "with every step"), tokens, strict=True):

            async def run(task: Task, spent: dict[str, int] = spent) -> None:
                spent[task.id] = (await deployment.run(task)).tokens

            await work_through(label, tasks, run, workers=args.concurrency)
            deployment.switch_off("this is the run to compare with")
    return np.array([[tokens[0][key], tokens[1][key]] for key in sorted(tokens[0].keys() & tokens[1].keys())], float)


def saving_draws(tokens: Floats) -> Floats:
    sums = bootstrap_sums(tokens, np.zeros(len(tokens), np.intp))
    return np.asarray(1 - sums[:, 0] / sums[:, 1])


def show(name: str, share: float, draws: Floats) -> None:
    low, high = interval(draws)
    print(f"{name:44}{100 * share:6.1f}%   {100 * low:.1f}..{100 * high:.1f}")


def decisions(args: argparse.Namespace) -> None:
    traces = one_recording(args.traces, with_tasks=False).traces
    for name in args.policies:
        for track in ("single", "multi"):
            saved, times = fit(traces, name, track=track, certified=False), []
            for point in split(Forest.grow(traces, track)).test.points:
                if not point.taken and any(action in saved.fitted.thresholds for action in point.options):
                    decider = Decider(saved, point.task or "", None, None, None)
                    start = time.process_time()
                    decider.question(point.calls, point.step, point.options)
                    decider.decide()
                    times.append(1000 * (time.process_time() - start))
                    assert decider.off is None
            mean, high = np.mean(times or [np.nan]), np.quantile(times or [np.nan], 0.99)
            print(f"{name:12}{track:8}{len(times):6} decisions: mean {mean:.2f} ms, 99% under {high:.2f} ms of CPU")


def monitor(args: argparse.Namespace) -> None:
    rng = np.random.default_rng(0)
    for risk in (0.05, 0.1, 0.15):
        delays = []
        for _ in range(args.runs):
            watch = Monitor(0.05)
            for lost in (rng.random(2_000) < risk).tolist():
                watch.report(watch.ticket(), lost)
                if watch.alarm:
                    delays.append(watch.audits)
                    break
        median = f"{np.median(delays):.0f}" if delays else "-"
        print(f"true risk {risk:.0%}: alarm in {len(delays) / args.runs:.1%} of runs of 2,000 audits, median {median}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    jobs = parser.add_subparsers(required=True)
    for job in (saving, decisions, monitor):
        jobs.add_parser(job.__name__).set_defaults(job=job)
    live, timed, simulated = jobs.choices.values()
    live.add_argument("policy")
    live.add_argument("traces")
    live.add_argument("--base-url", required=True)
    live.add_argument("--tasks", type=int, default=100)
    live.add_argument("--concurrency", type=int, default=64)
    live.add_argument("--tasks-from", metavar="BENCHMARK", help="other tasks than the recording's, as NAME:split=test")
    live.add_argument("--benchmark", help="if the recording's is not installed")
    live.add_argument("--workflow", help="likewise")
    timed.add_argument("traces")
    timed.add_argument("--policies", nargs="+", default=["lw2s", "lookahead"])
    simulated.add_argument("--runs", type=int, default=400)
    args = parser.parse_args()
    args.job(args)


if __name__ == "__main__":
    main()
