"""Telling an answer from a copy of the question: `\\sqrt{242}` equals the gold of "Simplify $\\sqrt{242}$"."""

import re

from skipbench.benchmarks.parsers.latex import MAX_ANSWER_CHARS, normalise

_FORMULA = rf".{{1,{MAX_ANSWER_CHARS}}}?"
_ASKED_FOR = re.compile(
    r"\b(?:(?:simplify|evaluat|comput|calculat|determin|find|express|writ|factor|expand)(?:e|ing)?"
    r"|denominator|what is|value of)"
    r"(?: of| and simplify| completely| the(?: following)?(?: expression| product| sum)?)?[:\s]{1,8}"
    rf"(?:\$\$?({_FORMULA})\$|\\\[({_FORMULA})\\\]|\\\(({_FORMULA})\\\))",
    re.IGNORECASE | re.DOTALL,
)


def asked_for(problem: str) -> set[str]:
    """The normalised formulas that `problem` asks to have worked out."""
    return {normalise("".join(groups)) for groups in _ASKED_FOR.findall(problem)}
