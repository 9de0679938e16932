"""TF-IDF and standardised signals under a class-balanced logistic regression, fitted into plain data."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np

from skipbench.contracts.choices import Point
from skipbench.policies.features import Bag, Keys, signal_bags, term_bags
from skipbench.replay.forest import Flags, Floats, Ints
from skipbench.stats.logistic import sigmoid

MIN_DOCUMENTS = 2
MAX_TERMS = 20_000


class Space(TypedDict):
    """The columns: first the terms, then the signals."""

    terms: Keys
    idf: Floats
    signals: Keys
    mean: Floats
    scale: Floats


class Classifier(TypedDict):
    space: Space
    weights: Floats
    bias: float


class _Entries(NamedTuple):
    rows: Ints
    columns: Ints
    values: Floats


def fit_space(points: Sequence[Point]) -> Space:
    """The vocabulary, inverse document frequencies and scales of `points`, of which there must be at least one."""
    bags = term_bags(points)
    terms, documents = np.unique(np.concatenate([bag.keys for bag in bags]), return_counts=True)
    terms, documents = terms[documents >= MIN_DOCUMENTS], documents[documents >= MIN_DOCUMENTS]
    if len(terms) > MAX_TERMS:
        counts = _entries(bags, terms)
        commonest = np.sort(np.argsort(-np.bincount(counts.columns, counts.values), kind="stable")[:MAX_TERMS])
        terms, documents = terms[commonest], documents[commonest]
    signals = np.unique(np.concatenate([bag.keys for bag in signal_bags(points)]))
    values = _raw_signals(points, signals)
    scale = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0)
    idf = np.log((1 + len(points)) / (1 + documents)) + 1
    return Space(terms=terms, idf=idf, signals=signals, mean=values.mean(axis=0), scale=scale)


def matrix(space: Space, points: Sequence[Point]) -> Any:
    """A sparse row per point, for any scikit-learn model."""
    from scipy import sparse

    rows, columns, values = _tfidf(space, points)
    starts = np.searchsorted(rows, np.arange(len(points) + 1))
    text = sparse.csr_matrix((values, columns, starts), (len(points), len(space["terms"])))
    return sparse.hstack([text, sparse.csr_matrix(_standardised(space, points))], format="csr")


def fit_classifier(space: Space, rows: Any, labels: Flags) -> Classifier:
    """Fit on `rows` of `matrix`. With one class in `labels`, the score is that class."""
    if labels.all() or not labels.any():
        # The logistic function of 40 is exactly 1 as a float.
        return Classifier(space=space, weights=np.empty(0), bias=40.0 if labels.any() else -40.0)
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(solver="liblinear", class_weight="balanced", max_iter=1000, random_state=0)
    model.fit(rows, labels)
    return Classifier(space=space, weights=model.coef_[0], bias=float(model.intercept_[0]))


def predict(classifier: Classifier, points: Sequence[Point]) -> Floats:
    """Scores from 0 to 1. Classes were balanced, so they rank and are not probabilities."""
    space, logits = classifier["space"], np.full(len(points), classifier["bias"])
    if len(classifier["weights"]) and points:
        of_terms, of_signals = np.split(classifier["weights"], [len(space["terms"])])
        rows, columns, values = _tfidf(space, points)
        logits += np.bincount(rows, values * of_terms[columns], len(points))
        logits += (_standardised(space, points) * of_signals).sum(axis=1)
    return sigmoid(logits)


def _tfidf(space: Space, points: Sequence[Point]) -> _Entries:
    rows, columns, counts = _entries(term_bags(points), space["terms"])
    values = (1 + np.log(counts)) * space["idf"][columns]
    return _Entries(rows, columns, values / np.sqrt(np.bincount(rows, values * values))[rows])


def _standardised(space: Space, points: Sequence[Point]) -> Floats:
    return (_raw_signals(points, space["signals"]) - space["mean"]) / space["scale"]


def _raw_signals(points: Sequence[Point], signals: Keys) -> Floats:
    rows, columns, values = _entries(signal_bags(points), signals)
    table = np.zeros((len(points), len(signals)))
    table[rows, columns] = values
    return table


def _entries(bags: Sequence[Bag], vocabulary: Keys) -> _Entries:
    """The values in `bags` whose keys are in the sorted `vocabulary`."""
    keys = np.concatenate([bag.keys for bag in bags])
    columns = np.searchsorted(vocabulary, keys)
    found = np.flatnonzero((columns < len(vocabulary)) & (np.append(vocabulary, 0)[columns] == keys))
    rows = np.repeat(np.arange(len(bags)), [len(bag.keys) for bag in bags])
    return _Entries(rows[found], columns[found], np.concatenate([bag.values for bag in bags])[found])
