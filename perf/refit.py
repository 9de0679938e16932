"""Time `lw2s` and `lookahead` against scikit-learn fitted again for each split, and time one live decision of `lw2s`.

    python perf/refit.py TRACES [--splits 20] [--tasks 1000]

Each side fits on 40% of the tasks and scores the rest. The peers get their documents and structured features
ready-made, untimed, and the policies do not. Times are CPU seconds on one thread.

- LW2S's peer is a pipeline of TF-IDF, scaling and logistic regression for each action.
- Lookahead's peer hashes each point's words once a split and fits the same logistic and Poisson regressions, with the
  fastest of scikit-learn's solvers. The word scores, the induction and the ladders have no estimator there, so it
  borrows lookahead's own. A second peer borrows the remembered words too, which leaves only the solvers to differ.
"""

import time
from collections.abc import Sequence
from statistics import median, quantiles
from typing import Literal
from unittest.mock import patch

import click
import numpy as np
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skipbench.contracts.choices import Action, Point, Track
from skipbench.contracts.policy import Policy
from skipbench.policies import answers, features
from skipbench.policies.lookahead import Lookahead, forecast, regression, signals
from skipbench.policies.lookahead import policy as lookahead
from skipbench.policies.lookahead.signals import BUCKETS, MAX_TEXT, Reading
from skipbench.policies.lw2s import LW2S
from skipbench.replay.forest import Flags, Floats, Forest, Ints
from skipbench.replay.scored import Scored
from skipbench.replay.threads import one_blas_thread
from skipbench.traces.store import read_traces
from skipbench.traces.withhold import with_tasks

TRACKS: tuple[Track, ...] = ("single", "multi")


def time_live(forest: Forest) -> list[float]:
    """Milliseconds per decision, on tasks that no cache has seen, with no guard to spare the model."""
    in_train = forest.tasks < 0.4 * len(forest.traces)
    policy, times = LW2S(guards=False).fit(forest.select(in_train)), []
    for point in forest.select(~in_train).points:
        start = time.process_time()
        for action in point.options:
            policy.score([point], action)
        times.append(1000 * (time.process_time() - start))
    return times


def forget_texts() -> None:
    of_words = features.key, features._words, answers._tokens, signals._task_words
    for cached in (*of_words, answers.parses, answers._dump, signals._votes):
        cached.cache_clear()


def time_policy(policy: Policy, forest: Forest, splits: list[Flags]) -> tuple[float, Floats]:
    """Seconds, and the scores of all splits."""
    start, scores = time.process_time(), []
    for in_train in splits:
        train = forest.select(in_train)
        scores.append(Scored.of(policy.fit(train), forest.select(~in_train), train.mean_savings).scores)
    return time.process_time() - start, np.concatenate(scores)


def time_plain_lw2s(forest: Forest, action: Action, splits: list[Flags]) -> float:
    examples = forest.examples(action)
    documents = np.array([" ".join(features.texts(point)) for point in examples.points], object)
    rows = np.array([features.signals(point) for point in examples.points], object)
    start = time.process_time()
    for in_train in splits:
        train = in_train[examples.traces]
        if len(set(examples.safe[train])) < 2:
            continue
        text = TfidfVectorizer(ngram_range=(1, 2), min_df=2, max_features=20_000, sublinear_tf=True)
        structured = make_pipeline(DictVectorizer(sparse=False), StandardScaler())
        seen = sparse.hstack([text.fit_transform(documents[train]), structured.fit_transform(rows[train])], "csr")
        unseen = sparse.hstack([text.transform(documents[~train]), structured.transform(rows[~train])], "csr")
        model = LogisticRegression(solver="liblinear", class_weight="balanced", max_iter=1000)
        model.fit(seen, examples.safe[train]).predict_proba(unseen)
    return time.process_time() - start


def plain_fit_groups(
    inputs: Floats, groups: Ints, targets: Floats, weights: Floats, penalty: float, link: Literal["logit", "log"]
) -> Floats:
    """`fit_groups` as one sparse regression: shared columns, then each group's, scaled so that every penalty is 1."""
    width, count, used = inputs.shape[1], groups[-1] + 1, weights > 0
    shared = np.append(regression.SHARED_INTERCEPT_PENALTY, np.full(width - 1, penalty)) ** -0.5
    own = np.append(regression.INTERCEPT_PENALTY, np.full(width - 1, regression.GROUP_PENALTY * penalty)) ** -0.5
    inputs, groups, targets, weights = inputs[used], groups[used], targets[used], weights[used]
    values = np.hstack([inputs * shared, inputs * own])
    columns = np.tile(np.arange(width), 2) + np.repeat([0, width], width) * (groups[:, None] + 1)
    starts = 2 * width * np.arange(len(values) + 1)
    design = sparse.csr_matrix((values.ravel(), columns.ravel(), starts), (len(values), width * (count + 1)))
    if link == "log":
        model = PoissonRegressor(alpha=1 / weights.sum(), fit_intercept=False, max_iter=1000)
        model.fit(design, targets, weights)
    else:
        # A target between 0 and 1 is a row of each class.
        labels, rows = np.nonzero([1 - targets, targets])
        model = LogisticRegression(fit_intercept=False, solver="liblinear", max_iter=1000)
        model.fit(design[rows], labels, weights[rows] * np.where(labels, targets[rows], 1 - targets[rows]))
    fitted = model.coef_.reshape(count + 1, width)
    return np.asarray(fitted[0] * shared + fitted[1:] * own)


def time_plain_lookahead(forest: Forest, splits: list[Flags]) -> float:
    ready = signals.read(forest.points)
    tasks = [f"{(point.task or '')[-MAX_TEXT:]} {point.source}" for point in forest.points]
    replies = [point.calls[-1].text[-MAX_TEXT:] if point.calls else "" for point in forest.points]
    hasher = HashingVectorizer(n_features=BUCKETS, token_pattern=r"[^\W_]+", alternate_sign=False, norm=None)
    readings: dict[int, Reading] = {}

    def read(points: Sequence[Point]) -> list[Reading]:
        return [readings[id(point)] for point in points]

    start = time.process_time()
    with patch.object(lookahead, "read", read), patch.object(forecast, "read", read):
        for in_train in splits:
            words = sparse.hstack([hasher.transform(tasks), hasher.transform(replies)], "csr")
            bags = np.split(words.indices, words.indptr[1:-1])
            for point, known, own in zip(forest.points, ready, bags, strict=True):
                readings[id(point)] = Reading(known.signals, own, known.lot)
            time_policy(Lookahead(), forest, [in_train])
    return time.process_time() - start


def show(name: str, ours: float, plain: float, remark: str = "target 2x") -> None:
    print(f"{name}: {ours:.2f} s against {plain:.2f} s, {plain / ours:.1f}x ({remark})")


@click.command(help=__doc__)
@click.argument("file")
@click.option("--splits", default=20)
@click.option("--tasks", default=1000)
@one_blas_thread()
def main(file: str, splits: int, tasks: int) -> None:
    traces = [trace for trace in with_tasks(read_traces(file)) if not trace.failed][:tasks]
    live = time_live(Forest.grow(traces))
    print(
        f"live decision: median {median(live):.2f} ms, 99th percentile {quantiles(live, n=100)[-1]:.2f} ms (target 2)"
    )
    print(f"{len(traces)} tasks, {splits} splits")
    masks = [np.random.default_rng(seed).random(len(traces)) < 0.4 for seed in range(splits)]
    forest = Forest.grow(traces)
    forget_texts()
    ours, _ = time_policy(LW2S(), forest, masks)
    show("lw2s", ours, sum(time_plain_lw2s(forest, action, masks) for action in forest.actions))
    for track in TRACKS:
        forest = Forest.grow(traces, track)
        forget_texts()
        ours, scores = time_policy(Lookahead(), forest, masks)
        with patch.object(forecast, "fit_groups", plain_fit_groups):
            show(f"lookahead, {track}", ours, time_plain_lookahead(forest, masks))
            solvers, their_scores = time_policy(Lookahead(), forest, masks)
        apart = 1 - np.isclose(scores, their_scores, atol=0.01).mean()
        show("  with only the solvers swapped", ours, solvers, f"{apart:.2%} of the scores differ by over 0.01")


if __name__ == "__main__":
    main()
