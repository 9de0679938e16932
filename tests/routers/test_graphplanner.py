import autograd
import autograd.numpy as anp
import numpy as np
import pytest

from skipbench.baselines import graph_memory, graphplanner, ppo
from skipbench.baselines import graph_network as network
from skipbench.baselines.graph_memory import Encoding, Memory
from skipbench.replay.forest import Forest
from support.generate import five_role_traces
from support.routers import evaluate


def test_reward_and_advantages():
    """Hub 0 runs the step. The first episode runs and then skips, and the second only runs."""
    reward, chances = ppo.terminal_reward(1, 0.7, 0.1), np.array([[1, 0], [0, 1], [1, 0]])
    returns, values = np.array([[1, 0], [1, reward], [1, 0]]), np.array([0.6, 0.8, 0.25])
    estimates = ppo.advantages(np.array([0, 1, 0]), np.zeros(3, int), chances, returns, values)
    assert [reward, *estimates[chances == 1]] == pytest.approx([0.93, 0.3105, 0.13, 0.75])


def test_an_advantage_is_the_mean_over_the_episodes_that_may_follow():
    turns, returns, values = np.arange(2), np.array([[1, 0], [1, 0.5]]), np.array([0.6, 0.8])
    runs, skips, mixed = (
        ppo.advantages(turns, np.zeros(2, int), np.array([[1, 0], [chance, 1 - chance]]), returns, values)[0, 0]
        for chance in (1, 0, 0.25)
    )
    assert runs > skips
    assert mixed == pytest.approx(0.25 * runs + 0.75 * skips)


def test_an_episode_ends_with_its_first_action():
    turns, runs = np.array([0, 1, 2, 0, 1]), np.array([0.5, 0.2, 0.9, 0, 1])
    assert ppo.visits(turns, runs) == pytest.approx(np.array([1, 0.5, 0.1, 1, 0]) / 2.6)


def block(weights, name, inputs):
    bias, gain, shift = weights[f"{name}_norm"]
    linear = anp.dot(inputs, weights[name]) + bias
    centred = linear - anp.mean(linear, axis=1, keepdims=True)
    normal = centred / anp.sqrt(anp.var(linear, axis=1, keepdims=True) + 1e-5) * gain + shift
    return (normal + anp.sqrt(normal**2 + 0.2**2)) / 2


def plain_logits(weights, memory, states):
    """The network as it is described, message by message."""
    past = block(weights, "past", memory.interactions)
    of_task = memory.owners == np.arange(len(memory.tasks))[:, None]
    tasks = block(weights, "past_task", memory.tasks) + anp.dot(of_task / of_task.sum(axis=1, keepdims=True), past)
    past = past + weights["past_scales"][0] * tasks[memory.owners]
    means = anp.dot(memory.hubs / memory.hubs.sum(axis=1, keepdims=True), past)
    hubs = block(weights, "hub", weights["hubs"]) + weights["past_scales"][1] * means
    steps = anp.dot(states.prefix_interactions.toarray(), block(weights, "step", states.interactions))
    steps = steps + weights["scales"][1] * anp.dot(states.prefix_hubs, hubs)
    task = block(weights, "task", states.context) + weights["scales"][0] * steps
    return anp.dot(block(weights, "fusion", anp.concatenate([task, states.context], axis=1)), hubs.T) / np.sqrt(32)


def test_hand_derived_gradients_match_automatic_ones(minilm):
    rng, forest = np.random.default_rng(0), Forest.grow(five_role_traces(6), "multi")
    encoding = Encoding.of(forest)
    environment, memory = ppo.Environment.of(forest, encoding, 0.1), Memory.of(forest, np.arange(6), encoding)
    states = encoding.states([forest.points[node] for node in environment.nodes])
    weights = network.initial_weights(rng, len(encoding.hubs), 32, 66, states.context.shape[1])
    weights = {name: value + rng.normal(0, 0.1, value.shape) for name, value in weights.items()}
    advantage, targets = rng.normal(size=environment.closed.shape), rng.normal(size=24)
    shares = rng.dirichlet(np.ones(24))

    hubs, hubs_back = network.hub_vectors(weights, memory.history(np.ones(6, bool)))
    logits, logits_back = network.hub_logits(weights, hubs, states)
    assert logits == pytest.approx(plain_logits(weights, memory, states), abs=1e-5)
    old_logs = ppo.log_softmax(logits + environment.closed)
    drawn = shares[:, None] * np.exp(old_logs)
    centred = advantage - np.sum(drawn * advantage)
    standard = centred / np.sqrt(np.sum(drawn * centred**2))
    gradients = {name: np.full_like(value, np.nan) for name, value in weights.items()}
    hubs_back(logits_back(ppo.policy_gradient(old_logs, advantage, shares, 0.01), gradients), gradients)
    values, values_back = network.values(weights, states)
    values_back(2 * shares * (values - targets), gradients)

    def loss(weights):
        logits = plain_logits(weights, memory, states) + environment.closed
        logs = logits - anp.log(anp.sum(anp.exp(logits), axis=1, keepdims=True))
        ratio = anp.exp(logs - old_logs)
        objective = anp.minimum(ratio * standard, anp.clip(ratio, 0.8, 1.2) * standard)
        entropy = -anp.sum(anp.exp(logs) * logs, axis=1)
        values = anp.dot(block(weights, "value", states.context), weights["value_out"]) + weights["value_offset"]
        return anp.dot(shares, (values - targets) ** 2 - 0.01 * entropy) - anp.sum(drawn * objective)

    for name, expected in autograd.grad(loss)(weights).items():
        assert np.abs(expected).max() > 1e-5, name
        assert gradients[name] == pytest.approx(expected, rel=1e-4, abs=1e-7), name


def test_the_memory_never_holds_a_task_that_is_being_played(minilm, monkeypatch):
    forest, remembered, played = Forest.grow(five_role_traces(10, rollouts=3)), [], []
    history = Memory.history

    def watched(memory, keep):
        remembered.append(set(forest.tasks[memory.traces[keep]]))
        return history(memory, keep)

    monkeypatch.setattr(Memory, "history", watched)
    monkeypatch.setattr(graphplanner, "_update", lambda *arguments: played.append(set(forest.tasks[arguments[4]])))
    graphplanner.GraphPlanner().fit(forest)
    assert [set(range(10)) - tasks for tasks in played] == remembered[:-1]
    assert {len(tasks) for tasks in played} == {5}


def test_the_cost_weight_trades_accuracy_for_tokens(minilm):
    traces = five_role_traces(200)
    careful, thrifty = (evaluate(graphplanner.GraphPlanner(cost_weight=w), traces, "multi")[0] for w in (0.1, 10))
    assert thrifty.saving > careful.saving + 0.1
    assert thrifty.accuracy < careful.accuracy - 0.1


def jittered(array):
    return array * (1 + 1e-7 * np.random.default_rng(1).standard_normal(array.shape))


def other_weights(patch):
    def initial_weights(*arguments):
        return {name: jittered(value) for name, value in network.initial_weights(*arguments).items()}

    patch.setattr(graphplanner, "initial_weights", initial_weights)


def other_embeddings(patch):
    patch.setattr(graph_memory, "embed", lambda texts, embed=graph_memory.embed: jittered(embed(texts)))


def other_eigenvectors(patch):
    def eigh(matrix, real=np.linalg.eigh):
        variances, axes = real(matrix, "U")
        return variances, -axes

    patch.setattr(np.linalg, "eigh", eigh)


@pytest.mark.parametrize("change", [other_weights, other_embeddings, other_eigenvectors])
def test_another_machine_s_rounding_changes_no_decision(minilm, monkeypatch, change):
    # With nothing to learn, the scores lie close to the threshold.
    traces = five_role_traces(400, shuffled=True)
    outcomes, scored = evaluate(graphplanner.GraphPlanner(), traces, "multi")
    change(monkeypatch)
    new_outcomes, new_scored = evaluate(graphplanner.GraphPlanner(), traces, "multi")
    assert new_scored.scores == pytest.approx(scored.scores, abs=1e-4)
    assert np.array_equal(new_outcomes.option, outcomes.option)


def test_too_few_texts_give_no_arbitrary_axes():
    _, axes = graph_memory._principal_axes(np.random.default_rng(0).normal(size=(5, 384)))
    assert np.count_nonzero(axes.any(axis=0)) == 4
