"""The formula that a reply to a competition problem gives as its answer, as the reply wrote it."""

import re

from skipbench.benchmarks.parsers.boxes import final_box
from skipbench.benchmarks.parsers.latex import FUNCTIONS
from skipbench.benchmarks.parsers.statements import (
    closing_sentences,
    first_sentence,
    gives_up,
    is_label,
    main_values,
    statements,
)
from skipbench.numerals import SCALES, plain_number

MAX_WORDS = 3

_DISPLAY = re.compile(r"\$\$[^$]{1,500}\$\$|\\\[[^\n]?(?:(?!\\\[).){1,500}?\\\]", re.DOTALL)
# The dollar signs of "$5 for the pen and $3" are not delimiters.
_INLINE = r"\$\$[^$]+\$\$|(?<!\\)\$(?:\\.|[^$\\])+\$(?!\d)|\\\((?:(?!\\\().)+?\\\)|\\\[(?:(?!\\\[).)+?\\\]"
_MATH_WORDS = "|".join([FUNCTIONS, *SCALES, "sqrt", "pi", "infinity", "percent", "and", "or", "am", "pm", "AM", "PM"])
_PIECE = re.compile(
    rf"(?P<formula>{_INLINE}|\\(?:text|mbox|begin|end)\w* ?\{{[^{{}}]*\}}|\\[a-zA-Z]+|(?:{_MATH_WORDS})(?![a-zA-Z])"
    r"|(?<=[\d^=+*/])[a-zA-Z]{2,3}(?![a-zA-Z])|[a-zA-Z]{2}(?=[\^+*/]| [-+] ))"
    r"|[a-zA-Z][a-zA-Z']+|\b[aI] (?=[a-z]{2})|\((?=[a-z]{2,} )| \((?=\d[^()]* [a-z]{3})|: |\*\*(?!\w)|(?<![\w)])\*\*"
)
_LOOSE_END = re.compile(r"(?:[\s,:;.(-]|\b(?:and|or)\b)++\Z")
_LOOSE_START = re.compile(r"(?:[\s,:;)]|\b(?:and|or)\b|- (?=\D))*+")
_SUBSTANCE = re.compile(r"[\d$\\\u03c0\u221e]|\b(?:pi|infinity)\b|\w ?[+^/=] ?\w|^\([A-H]\)$")
_WORDS = re.compile(rf"[a-zA-Z]+(?:,? [a-zA-Z]+){{0,{MAX_WORDS - 1}}}")
_REMARK = re.compile(
    r"\b(?:(?:in)?correct|right|wrong|not|same|follows|below|above|unchanged|valid|accurate|consistent|unknown|unclear"
    r"|reasonable|given|that|this|it|the|we|I|is)\b"
)
_CONCLUSION = re.compile(r"\b(?:therefore|thus|hence|so|answer|conclusion|finally)\b", re.IGNORECASE)
_SUBJECT = re.compile(
    r" ?(?:(?:is|are) (?:the|our) (?:only |final |correct )?(?:answer|solution|result)|(?:different |distinct )?ways\b)"
)
_PREDICATE = re.compile(r"\b(?:is|are|be|equals|equal to|get|simplifies to)(?: approximately| about)?:? ?\Z")
_NAME = re.compile(r"(?:\$|\\\( ?)(?:[a-zA-Z]|[A-Z]+|[a-z]\([a-z]\))[.,]?(?:\$| ?\\\))")
_CLOSING_NAME = re.compile(r" is \**([A-Z][a-z]+)\**\Z")
_ALTERNATIVE = re.compile(r"(\S+) or (\d*\.\d+)")


def stated_formula(text: str) -> str | None:
    """The last answer that is boxed or follows a marker such as "the answer is"."""
    box = final_box(text)
    for statement in statements(text, box.end if box else 0):
        sentence = first_sentence(_on_one_line(statement.text)).strip()
        spans = _formulas(sentence)
        if spans and spans[0][0] == 0:
            formula = _without_restatement(sentence[: spans[0][1]])
            return box.content if box and formula.rpartition("=")[2].strip(" $.") == box.content else formula
        if box:
            continue
        if re.match(r"[A-H](?:$|[.):]| because| since)", sentence):
            return sentence[0]
        if spans and statement.final:
            return _main_formula(sentence)
        if _WORDS.fullmatch(words := sentence.strip(" *.\"'")) and not _REMARK.search(words):
            return words
    return (box.content or None) if box else None


def final_formula(text: str) -> str | None:
    """The stated answer, else the main formula of the closing sentence or the last conclusion, else a closing name."""
    if (answer := stated_formula(text)) or final_box(text):
        return answer
    sentences = closing_sentences(text)
    if not sentences or gives_up(sentences[0]):
        return None
    if len(sentences) == 1 and _WORDS.fullmatch(word := sentences[0].strip()) and " " not in word:
        return word
    for index, sentence in enumerate(closing_sentences(_on_one_line("\n".join(reversed(sentences))))):
        if (index == 0 or _CONCLUSION.search(sentence)) and (answer := _main_formula(sentence)):
            return answer
    name = _CLOSING_NAME.search(sentences[0])
    return name[1] if name and not _REMARK.search(name[1].lower()) else None


def _main_formula(sentence: str) -> str | None:
    spans = [
        (start, end)
        for start, end in _formulas(sentence)
        if not is_label(sentence, start) and not sentence.endswith(("not ", "n't "), 0, start)
    ]
    if not spans:
        return None
    spans = [(start, end) for start, end in spans if not _NAME.fullmatch(sentence, start, end)] or spans
    subjects = [span for span in spans if _SUBJECT.match(sentence, span[1])]
    predicates = [span for span in spans if _PREDICATE.search(sentence, max(0, span[0] - 30), span[0])]
    start, end = (subjects or predicates or main_values(sentence, spans))[-1]
    # Outside a box, a chain of equations is working, and only its end is the answer.
    formula = sentence[start:end]
    if formula.count("=") > 1 and not re.search(r",|\band\b|\bor\b", formula):
        formula = formula.rpartition("=")[2]
    return _without_restatement(formula)


def _formulas(sentence: str) -> list[tuple[int, int]]:
    """Where the stretches of mathematics lie between the words of `sentence`."""
    words = [piece.span() for piece in _PIECE.finditer(sentence) if not piece["formula"]]
    spans = []
    for start, end in zip([0, *(end for _, end in words)], [*(start for start, _ in words), None], strict=True):
        stretch = sentence[start:end]
        opened = _LOOSE_START.sub("", stretch, count=1)
        formula = _LOOSE_END.sub("", opened)
        if formula.endswith(")") and not re.search(r"[(\[]", formula):
            formula = formula[:-1]
        if _SUBSTANCE.search(formula):
            start += len(stretch) - len(opened)
            spans.append((start, start + len(formula)))
    return spans


def _on_one_line(text: str) -> str:
    return _DISPLAY.sub(lambda display: display[0].replace("\n", " "), text)


def _without_restatement(formula: str) -> str:
    """In "1/12 or 0.083" the decimal only repeats the fraction."""
    if both := _ALTERNATIVE.fullmatch(formula):
        exact, rounded = plain_number(both[1].strip("$,")), plain_number(both[2])
        if exact and rounded and round(exact, len(both[2].partition(".")[2])) == rounded:
            return both[1]
    return formula
