"""What `lookahead` reads from a prefix. No signal names a step, so what is learnt at one step helps at the others."""

import math
import string
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np

from skipbench.contracts.choices import Point
from skipbench.policies.answers import SAME, jaccard, same_source
from skipbench.policies.memo import per_point
from skipbench.replay.forest import Floats, Ints
from skipbench.traces.model import Call, Domain

MAX_CALLS = 16
"""Only this many of the latest calls are read."""
MAX_TEXT = 600
"""Words are read from this many characters at the end of the task, and of the latest reply."""
BUCKETS = 1 << 13
RECENT = 4
FADE = 0.7

_SPACES = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))

Ballots = tuple[str | None, ...]


class Reading(NamedTuple):
    signals: Floats
    """Saved policies hold a weight for each place, so new signals go at the end. NaN where one is unknown."""
    words: Ints
    lot: float
    """From 0 to 1, by a hash of the text: a coin that falls the same way whenever the point is met."""


@per_point
def read(point: Point) -> Reading:
    calls = point.calls[-MAX_CALLS:]
    attempts, current = [call for call in calls if "answer" in call.signals], point.current
    ballots = tuple([call.answer for call in attempts])
    signals = (
        *_sizes(point, calls),
        *_votes(ballots, current.answer if current else None, point.domain),
        *_checks(attempts, current),
        *_replies(calls, current),
    )
    task, reply = point.task or "", calls[-1].text if calls else ""
    words = np.concatenate([_task_words(f"{task[-MAX_TEXT:]} {point.source}"), BUCKETS + _words(reply[-MAX_TEXT:])])
    lot = zlib.crc32(f"{task[-MAX_TEXT:]}{reply[-MAX_TEXT:]}".encode(errors="replace")) / 2**32
    return Reading(np.array(signals, float), words, lot)


def _sizes(point: Point, calls: Sequence[Call]) -> tuple[float, ...]:
    written = [call.completion_tokens for call in calls] or [0]
    sizes = len(point.calls), len(point.task or ""), written[-1], sum(written) / len(written)
    return tuple(map(math.log1p, (*sizes, calls[-1].prompt_tokens if calls else 0)))


@lru_cache(maxsize=4096)
def _votes(ballots: Ballots, current: str | None, domain: Domain) -> tuple[float, ...]:
    """How the answers so far stand to the one that an exit would return."""
    same, seen = same_source if domain == "code" else SAME[domain], [current] if current else []
    # Latest first. Camp 0 is the current answer's.
    camps = []
    for answer in filter(None, reversed(ballots)):
        camps.append(next((at for at, other in enumerate(seen) if same(answer, other)), len(seen)))
        if camps[-1] == len(seen):
            seen.append(answer)
    counts, count = Counter(camps), max(len(camps), 1)
    support = counts.pop(0, 0)
    margin = support - max(counts.values(), default=0)
    sides = [-1 if camp else 1 for camp in camps]
    faded = sum(side * FADE**age for age, side in enumerate(sides))
    given = [answer for answer in ballots if answer]
    return (
        not current,
        bool(ballots) and not ballots[-1],
        1 - len(given) / max(len(ballots), 1),
        support / count,
        math.log1p(support),
        math.copysign(math.log1p(abs(margin)), margin),
        margin <= 0,
        support > 1 and not counts,
        math.log1p(len(counts)),
        faded,
        math.log1p(len(list(takewhile(lambda side: side > 0, sides)))),
        sum(one != other for one, other in pairwise(camps)) / count,
        len(camps) > 1 and camps[0] not in camps[1:],
        *(sides + [0] * RECENT)[:RECENT],
        jaccard(given[-1][-MAX_TEXT:], given[-2][-MAX_TEXT:]) if len(given) > 1 else math.nan,
    )


def _checks(attempts: Sequence[Call], current: Call | None) -> tuple[float, ...]:
    shares = [share for call in attempts if (share := call.visible_tests) is not None]
    if not shares:
        return (math.nan,) * 7
    own, error = (current.visible_tests or 0, current.signals.get("error")) if current else (0, None)
    best = max(shares)
    return own, own == 1, best, best > own, shares[-1] - shares[0], error == "syntax", error == "runtime"


def _replies(calls: Sequence[Call], current: Call | None) -> tuple[float, ...]:
    if not calls:
        return (math.nan,) * 6
    last = calls[-1]
    return (
        _logprob(last),
        _logprob(current or last),
        last.truncated,
        bool(current and current.truncated),
        sum(call.text == last.text for call in calls[:-1]) / len(calls),
        bool(last.tools),
    )


def _logprob(call: Call) -> float:
    value = call.signals.get("logprob")
    return value if value is not None and math.isfinite(value) else math.nan


def _words(text: str) -> Ints:
    words = set(text.lower().encode(errors="replace").translate(_SPACES).split())
    return np.sort(np.fromiter(map(zlib.crc32, words), np.intp, len(words)) % BUCKETS)


_task_words = lru_cache(maxsize=64)(_words)
