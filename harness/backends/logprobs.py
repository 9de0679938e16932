"""Log-probabilities in the form that a `Completion` holds them."""

import math
from collections.abc import Iterable


def by_text(tokens: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Tokens that decode alike, as a word with and without its leading space can, add their probabilities."""
    found: dict[str, float] = {}
    for text, logprob in tokens:
        if logprob > -math.inf:
            low, high = sorted((logprob, found.get(text, -math.inf)))
            found[text] = high + math.log1p(math.exp(low - high))
    return found
