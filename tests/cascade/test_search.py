from itertools import product

import numpy as np
import pytest

from skipbench.policies.cascade.search import Episodes, Search, fewest_kept, gate_thresholds, successes_needed
from skipbench.stats.bounds import exact_lower

OFF = np.inf


def successes(scores):
    scores = np.reshape(scores, (-1, 1))
    return Episodes(scores, np.ones_like(scores), np.ones(len(scores), bool), np.ones(len(scores)))


@pytest.mark.parametrize(
    ("kept", "size", "bound"),
    [
        (100, 100, 0.970487),
        (99, 100, 0.953440),
        (96, 100, 0.910804),
        (95, 100, 0.897747),
        (20, 20, 0.860892),
        (105, 114, 0.866280),
        (108, 114, 0.898767),
        (109, 114, 0.909996),
        (114, 114, 0.974064),
    ],
)
def test_lower_bounds(kept, size, bound):
    assert exact_lower(kept, size) == pytest.approx(bound, abs=1e-6)


@pytest.mark.parametrize(
    ("size", "bound", "expected"),
    [
        (100, "clopper-pearson", [0.92, 0.96, 0.99, OFF, OFF, OFF]),
        (100, "conformal", [0.86, 0.91, 0.96, 0.99, 1.00, OFF]),
        (20, "clopper-pearson", [0.20, OFF, OFF, OFF, OFF, OFF]),
        (19, "conformal", [0.17, 0.18, 0.19, OFF, OFF, OFF]),
        (0, "clopper-pearson", [OFF] * 6),
        (0, "conformal", [OFF] * 6),
    ],
)
def test_gate_thresholds(size, bound, expected):
    scores = [-np.inf, *np.arange(size, 0, -1) / 100]
    assert gate_thresholds(successes(scores), bound)[0].tolist() == expected


def test_what_each_rule_must_keep():
    assert (fewest_kept(114, 0.9, "margin"), fewest_kept(114, 0.9, "certified")) == (105, 109)
    assert (fewest_kept(114, 0.99, "margin"), fewest_kept(114, 0.98, "certified")) == (114, 115)
    assert fewest_kept(100, 1 - 0.07, "margin") == 95
    assert [successes_needed(target) for target in (0.9, 0.95, 0.97, 0.98, 0.99)] == [29, 59, 99, 149, 299]


def test_replay():
    cost, spent = np.array([100, 200, 400, 300]), np.array([[50, 100], [60, 120], [40, 100], [50, 110]])
    scores = np.array([[0.2, 0.3], [0.4, 0.9], [0.95, 0.9], [0.5, 0.85]])
    episodes = Episodes(scores, cost[:, None] - spent, np.array([1, 1, 0, 0], bool), cost)
    assert episodes.replay(np.array([0.9, 0.8])) == (0.5, 0.63)


def plain_loop(episodes, table, target, rule, single_gate):
    ranked = []
    for vector in product(range(table.shape[1]), repeat=len(table)):
        thresholds, kept, saved = table[range(len(table)), vector], 0, 0
        for scores, remaining, success in zip(episodes.scores, episodes.remaining, episodes.success, strict=True):
            aborts = [left for score, limit, left in zip(scores, thresholds, remaining, strict=True) if score > limit]
            kept, saved = kept + (success and not aborts), saved + max(aborts, default=0)
        total = episodes.success.sum()
        enough = exact_lower(kept, total) >= target if rule == "certified" else kept / total >= min(target + 0.02, 1)
        if enough and saved and not (single_gate and sum(at < table.shape[1] - 1 for at in vector) > 1):
            ranked.append((saved, kept, vector, thresholds.tolist()))
    return max(ranked)[-1] if ranked else None


@pytest.mark.parametrize("seed", range(6))
def test_the_search_agrees_with_a_plain_loop(seed):
    rng = np.random.default_rng(seed)
    success, reached = rng.random(160) < 0.6, rng.random((160, 3)) < 0.8
    # Coarse scores tie, and the gates come in another order in each episode.
    scores = np.where(reached, (rng.normal(size=(160, 3)) + 1.5 * ~success[:, None]).round(1), -np.inf)
    both = Episodes(scores, rng.integers(0, 9, (160, 3)) * reached * 1.0, success, np.full(160, 10.0))
    first = np.arange(160) < 80
    table, validation = gate_thresholds(both.select(first), "conformal", (0.8, 0.9, 0.95, 1)), both.select(~first)
    search, found = Search(validation, table), []
    for target, rule, single in product((0.715, 0.855, 0.99), ("margin", "certified"), (False, True)):
        best = search.best(target, rule, single_gate=single)
        found.append(None if best is None else best.tolist())
        assert found[-1] == plain_loop(validation, table, target, rule, single)
    assert found[0] is not None
    assert found[-1] is None


def test_with_no_success_to_validate_on_it_abstains():
    failures = Episodes(np.ones((5, 1)), np.ones((5, 1)), np.zeros(5, bool), np.ones(5))
    assert Search(failures, np.array([[0, OFF]])).best(0.9, "margin") is None
