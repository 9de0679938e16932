import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression

from skipbench.baselines import factorisation
from skipbench.baselines.adam import Adam
from skipbench.baselines.routellm import (
    Classifier,
    MatrixFactorisation,
    RandomRouter,
    SimilarityWeighted,
    weighted_win_rate,
)
from skipbench.baselines.routing_curve import routing_curve, threshold_for
from skipbench.contracts.choices import Action
from skipbench.replay.forest import END
from skipbench.stats.logistic import sigmoid
from support.generate import five_role_traces
from support.routers import evaluate, verifier_only

RUN_WINS = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
FULL = np.array([1.0, 1, 1, 1, 0, 1, 1, 1, 1, 1])
SKIP = np.array([1.0, 1, 1, 0, 0, 1, 1, 0, 1, 0])


def test_the_threshold_is_an_interpolated_quantile():
    threshold = threshold_for(1 - RUN_WINS, 0.3)
    assert 1 - threshold == pytest.approx(0.63)
    assert np.flatnonzero(threshold > 1 - RUN_WINS).tolist() == [7, 8, 9]


def test_pgr_apgr_and_cpt():
    curve = routing_curve(1 - RUN_WINS, FULL, SKIP)
    assert curve["pgr"] == pytest.approx(np.array([0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3]) / 3)
    assert curve["apgr"] == pytest.approx(0.683333, abs=1e-6)
    assert curve["cpt"] == pytest.approx({"20%": 0.06, "50%": 0.25, "80%": 0.64})


@pytest.mark.parametrize(("full", "skip"), [(SKIP, FULL), (FULL, FULL)])
def test_they_are_undefined_where_running_is_no_better(full, skip):
    curve = routing_curve(1 - RUN_WINS, full, skip)
    assert (curve["pgr"], curve["apgr"], curve["cpt"]) == (None, None, None)
    assert "no more accurate" in curve["reason"]


def test_tied_scores_are_worth_as_much_as_chance():
    assert routing_curve(np.zeros(10), FULL, SKIP)["apgr"] == 0.5


def test_cpt_is_the_first_crossing_of_an_unclipped_curve():
    curve = routing_curve(np.arange(10.0), np.array([1.0, 1, 0, 0, 0, 0, 0, 0, 0, 1]), np.eye(10)[2] + np.eye(10)[3])
    assert (max(curve["pgr"]), curve["cpt"]["50%"]) == pytest.approx((2, 0.05))


def test_similarity_weights():
    cosines = np.array([[0.8, 0.4, 0.2], [0, -0.4, -0.2]])
    assert weighted_win_rate(cosines, np.array([1.0, 0, -1])) == pytest.approx([0.775148, 0.5], abs=1e-6)


def test_the_factorised_score():
    weights = {"arms": np.array([[0.6, 0.8], [1, 0]]), "projection": np.eye(2), "classifier": np.array([1.0, 2])}
    assert sigmoid(factorisation.as_direction(weights) @ [0.5, 0.25]) == pytest.approx(0.549834, abs=1e-6)


def test_factorisation_gradients_match_automatic_ones(monkeypatch):
    monkeypatch.setattr(factorisation, "NOISE", 0)
    rng = np.random.default_rng(0)
    weights = {"arms": rng.normal(size=(2, 4)), "projection": rng.normal(size=(4, 6)), "classifier": rng.normal(size=4)}
    inputs, labels = rng.normal(size=(9, 6)), rng.integers(2, size=9)

    def loss(weights):
        run, skip = (arm / anp.linalg.norm(arm) for arm in weights["arms"])
        logits = ((run - skip) * (inputs @ weights["projection"].T)) @ weights["classifier"]
        return anp.mean(anp.logaddexp(0, logits) - labels * logits)

    gradients = {name: np.empty_like(value) for name, value in weights.items()}
    by_direction = factorisation.noisy_gradient(factorisation.as_direction(weights), inputs, labels, rng)
    factorisation.backward(weights, by_direction, gradients)
    for name, expected in autograd.grad(loss)(weights).items():
        assert gradients[name] == pytest.approx(expected)


def test_the_noise_shortcut_has_the_distribution_of_noise_on_every_input(monkeypatch):
    monkeypatch.setattr(factorisation, "NOISE", 0.5)
    rng = np.random.default_rng(0)
    direction, inputs, labels = np.array([3.0, -1, 2]), rng.normal(size=(4, 3)), np.array([1, 0, 0, 1])
    noisy = inputs + rng.normal(0, 0.5, (100_000, 4, 3))
    plain = ((sigmoid(noisy @ direction) - labels)[..., None] * noisy).mean(axis=1)
    short = np.array([factorisation.noisy_gradient(direction, inputs, labels, rng) for _ in range(10_000)])
    assert short.mean(axis=0) == pytest.approx(plain.mean(axis=0), abs=0.008)
    assert np.cov(short.T) == pytest.approx(np.cov(plain.T), abs=0.002)


def test_adam_matches_the_textbook_form():
    from autograd.misc.optimizers import adam as textbook

    start, gradient = np.array([1.0, -2, 0.5]), lambda weights: weights**3 - 1
    adam = Adam({"w": start}, rate=0.01, weight_decay=0.1)
    for _ in range(50):
        adam.gradients["w"][:] = gradient(adam.weights["w"])
        adam.step()
    expected = textbook(lambda weights, _: gradient(weights) + 0.1 * weights, start, num_iters=50, step_size=0.01)
    assert adam.weights["w"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("classes", [(-1, 0, 1), (0, 1), (-1, 1), (-1, 0), (0,), (1,)])
def test_the_classifier_gives_the_chance_that_running_wins(classes):
    vectors, outcomes = np.random.default_rng(0).normal(size=(30, 5)), np.resize(classes, 30).astype(float)
    expected = float(1 in classes)
    if expected and len(classes) > 1:
        expected = LogisticRegression().fit(vectors, outcomes).predict_proba(vectors)[:, -1]
    assert Classifier().run_wins(Classifier().learn(vectors, outcomes), vectors) == pytest.approx(expected)


@pytest.mark.parametrize(("share", "skipped"), [(0, 1), (0.3, 0.7), (1, 0)])
def test_the_control_runs_its_share_and_is_worth_as_much_as_chance(share, skipped):
    traces = verifier_only(five_role_traces(2000))
    outcomes, scored = evaluate(policy := RandomRouter(share=share), traces)
    assert (outcomes.option != END).mean() == pytest.approx(skipped, abs=0.07 if 0 < share < 1 else 0)
    assert policy.diagnose(outcomes, scored)["skip:verifier"]["apgr"] == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("router", [MatrixFactorisation, SimilarityWeighted, Classifier])
def test_tied_scores_run_unless_the_step_never_helped(minilm, router):
    _, scored = evaluate(policy := router(), [replace(trace, task=None) for trace in five_role_traces(50)])
    thresholds = policy.calibrate(scored, 0.05).thresholds
    for step, skipped in ("planner", False), ("summarizer", True):
        action = Action("skip", step)
        assert set(scored.scores[scored.forest.examples(action).options] >= thresholds[action]) == {skipped}
