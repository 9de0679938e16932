"""RouteLLM (Ong et al., arXiv 2406.18665), with running a step as the strong model and leaving it out as the weak."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from skipbench.baselines.adam import Weights
from skipbench.baselines.factorisation import factorise
from skipbench.baselines.point_vectors import has_tasks, point_vectors
from skipbench.baselines.router import Router
from skipbench.baselines.routing_curve import routing_curve, threshold_for
from skipbench.contracts.choices import Action, Point
from skipbench.contracts.policy import BLOCKED, OperatingPoint
from skipbench.digest import digest
from skipbench.policies.settings import check_range
from skipbench.replay.forest import Floats, Forest
from skipbench.replay.scored import Outcomes, Scored
from skipbench.stats.logistic import sigmoid

_ROWS_AT_ONCE = 512


class RouteLLM(Router):
    """The score is 1 less the chance that running wins. `share` is the part of the tasks on which a step should run."""

    def __init__(self, *, share: float = 0.5, guard: bool = False, seed: int = 0) -> None:
        check_range("share", share, 1)
        super().__init__(guard=guard)
        self.share, self.seed = share, seed

    def calibrate(self, calibration: Scored, risk: float) -> OperatingPoint:
        """A quantile of each action's scores. It controls cost, so `risk` plays no part."""
        thresholds = {}
        for action in calibration.forest.actions:
            scores = calibration.scores[calibration.forest.examples(action).options]
            if self.share < 1 and len(scores := scores[scores > BLOCKED]):
                thresholds[action] = self._threshold(scores, action) if self.share else 0.0
        return OperatingPoint(thresholds)

    def _threshold(self, scores: Floats, action: Action) -> float:
        return threshold_for(scores, self.share)

    def diagnose(self, outcomes: Outcomes, scored: Scored) -> dict[str, Any]:
        """PGR, APGR and CPT for each action, with that action alone on offer. Blocked points are the first to run."""
        examples = {action: scored.forest.examples(action) for action in scored.forest.actions}
        return {
            str(action): routing_curve(
                np.maximum(scored.scores[offered.options], -1), offered.full_reward, offered.reward
            )
            for action, offered in examples.items()
            if offered.points
        }


class RandomRouter(RouteLLM):
    """The control. It draws from a hash of the point, so a score does not depend on the order of the points."""

    def safety(self, points: Sequence[Point], action: Action) -> list[float]:
        seen = [(point.task, [(call.text, call.prompt_tokens) for call in point.calls]) for point in points]
        return [int(digest(self.seed, action, each), 16) / 2**64 for each in seen]


class LearnedRouter(RouteLLM):
    """One model per action, from the point's embedding."""

    reads_tasks_: bool
    models_: dict[Action, Weights]
    harmless_: list[Action]
    """The actions that lost no training task."""

    @abstractmethod
    def learn(self, vectors: Floats, outcomes: Floats) -> Weights:
        """`outcomes` are 1 where running wins, 0 for a tie and -1 where leaving the step out wins."""

    @abstractmethod
    def run_wins(self, model: Weights, vectors: Floats) -> Floats: ...

    def fit(self, train: Forest) -> Self:
        self.reads_tasks_, self.models_, self.harmless_ = has_tasks(train), {}, []
        for action in train.actions:
            examples = train.examples(action)
            if examples.points:
                vectors = point_vectors(examples.points, self.reads_tasks_)
                self.models_[action] = self.learn(vectors, np.sign(examples.full_reward - examples.reward))
                self.harmless_ += [action] * bool(examples.safe.all())
        return self

    def safety(self, points: Sequence[Point], action: Action) -> Floats:
        if action not in self.models_:
            return np.full(len(points), BLOCKED)
        return 1 - self.run_wins(self.models_[action], point_vectors(points, self.reads_tasks_))

    def _threshold(self, scores: Floats, action: Action) -> float:
        # Such an action's scores all tie, and running on ties would keep the very step that never helped.
        return (
            float(np.quantile(scores, self.share)) if action in self.harmless_ else super()._threshold(scores, action)
        )


class MatrixFactorisation(LearnedRouter):
    """Ties count as wins for leaving the step out: dropping them, as published, would leave almost no data."""

    def learn(self, vectors: Floats, outcomes: Floats) -> Weights:
        if not (outcomes > 0).any():
            return {}
        return {"direction": factorise(vectors, outcomes > 0, np.random.default_rng(self.seed))}

    def run_wins(self, model: Weights, vectors: Floats) -> Floats:
        return sigmoid(vectors @ model["direction"]) if model else np.zeros(len(vectors))


class SimilarityWeighted(LearnedRouter):
    """Bradley-Terry ratings with similar training tasks weighted up. For two arms that is a weighted mean."""

    def learn(self, vectors: Floats, outcomes: Floats) -> Weights:
        return {"vectors": vectors.astype(np.float32), "outcomes": outcomes}

    def run_wins(self, model: Weights, vectors: Floats) -> Floats:
        battles = model["vectors"].T.astype(float)
        parts = [vectors[start : start + _ROWS_AT_ONCE] for start in range(0, len(vectors), _ROWS_AT_ONCE)]
        return np.concatenate([weighted_win_rate(part @ battles, model["outcomes"]) for part in parts])


def weighted_win_rate(cosines: Floats, outcomes: Floats) -> Floats:
    """For each row of `cosines`, running's share of wins, a tie being half of one. Uniform if no cosine is positive."""
    nearest = cosines.max(axis=1, keepdims=True)
    weights = np.exp(cosines * (np.log(10) / np.where(nearest > 0, nearest, np.inf)))
    return np.asarray(0.5 + 0.5 * (weights @ outcomes) / weights.sum(axis=1))


class Classifier(LearnedRouter):
    """The `bert` router with its encoder frozen: a logistic head over running wins, a tie, and leaving out wins."""

    def learn(self, vectors: Floats, outcomes: Floats) -> Weights:
        from sklearn.linear_model import LogisticRegression

        classes = np.unique(outcomes)
        if len(classes) == 1 or classes[-1] < 1:
            return {"constant": np.array([float(classes[-1] == 1)])}
        head = LogisticRegression(C=1, max_iter=1000).fit(vectors, outcomes)
        rows = np.column_stack([head.coef_, head.intercept_])
        # For two classes scikit-learn keeps only the second's logit.
        return {"head": np.vstack([np.zeros_like(rows), rows]) if len(classes) == 2 else rows}

    def run_wins(self, model: Weights, vectors: Floats) -> Floats:
        if "constant" in model:
            return np.repeat(model["constant"], len(vectors))
        logits = vectors @ model["head"][:, :-1].T + model["head"][:, -1]
        return np.asarray(np.exp(logits[:, -1] - np.logaddexp.reduce(logits, axis=1)))
