"""What an equation or inequality says when it stands for a value or a range."""

import re

from skipbench.benchmarks.parsers.latex import GREEK
from skipbench.benchmarks.parsers.structure import INFINITY, MINUS_INFINITY, Shape, all_but, interval

_FLIPPED = {"<": ">", ">": "<", r"\le": r"\ge", r"\ge": r"\le"}
_SYMBOL = rf"(?:[a-zA-Z]|\\(?:{GREEK}))(?:_(?:\w|\{{[^{{}}]*\}}))?"
# `x`, `f(2)`, `g(f^{-1}(2))`
_VARIABLE = re.compile(rf"{_SYMBOL}|(?:{_SYMBOL}(?:\^\{{-1\}}|')?\()++[^()]*\)+")
# A quantity that a problem may ask for: `AB`, `m\angle C`, `\cos x`, `Area`, `a+b`.
_QUANTITY = re.compile(
    rf"m?\\(?:angle|triangle) ?[A-Z]+|\[[A-Z]+\]|\\(?:overline|vec)\{{[a-zA-Z]+\}}|[a-zA-Z ]+|{_SYMBOL}(?:\+{_SYMBOL})+"
    rf"|\\(?:sin|cos|tan|cot|sec|csc) ?\(?\d?{_SYMBOL}\)?|\\frac\{{[a-zA-Z]+\}}\{{[a-zA-Z]+\}}"
    r"|[a-zA-Z]+[-/:][a-zA-Z]+|\|[-+a-zA-Z]+\|"
)


def is_variable(shape: Shape) -> bool:
    if shape.kind == "tuple":
        return all(map(is_variable, shape.parts))
    return shape.kind == "expression" and bool(_VARIABLE.fullmatch(shape.text))


def is_segment(shape: Shape) -> bool:
    return shape.kind == "expression" and shape.text.isalpha() and shape.text.isupper()


def is_quantity(shape: Shape) -> bool:
    """Whether a problem may ask for `shape`. `2a+b` may be a quantity; `2x+y` is rather one side of a curve."""
    letters = letters_in(shape.text)
    if shape.kind == "expression" and (
        _QUANTITY.fullmatch(shape.text) or (len(letters) > 1 and not letters & {*"xyz"})
    ):
        return True
    return is_variable(shape)


def letters_in(latex: str) -> set[str]:
    return set(re.findall("[a-zA-Z]", re.sub(r"\\text\{[^{}]*\}|\\[a-zA-Z]+", "", latex)))


def exact(shape: Shape) -> Shape:
    """`shape` without a rounded value at its end. In `x \\approx 3` the rounded value is all there is."""
    signs = shape.text.split()
    if shape.kind != "relation" or r"\approx" not in signs:
        return shape
    count = signs.index(r"\approx")
    if count == 0:
        return Shape("relation", shape.parts[:2], "=") if is_quantity(shape.parts[0]) else shape.parts[0]
    return Shape("relation", shape.parts[: count + 1], " ".join(signs[:count]))


def ascending(relation: Shape) -> Shape:
    """`relation` with `>` turned into `<`."""
    signs = relation.text.split()
    if not set(signs) <= {">", r"\ge"}:
        return relation
    return Shape("relation", relation.parts[::-1], " ".join(_FLIPPED[sign] for sign in reversed(signs)))


def as_range(relation: Shape) -> Shape | None:
    """The values that an inequality in one variable allows."""
    _, sides, text = ascending(relation)
    signs = text.split()
    if signs == [r"\in"] and is_variable(sides[0]):
        return sides[1]
    if signs == [r"\ne"] and is_variable(sides[0]):
        return all_but(sides[1])
    if not set(signs) <= {"<", r"\le"}:
        return None
    left, right = "(" if signs[0] == "<" else "[", ")" if signs[-1] == "<" else "]"
    named = [is_variable(side) and side.text != "e" for side in sides]
    if len(sides) == 3 and named[1] and not all(named):
        return interval(sides[0], sides[2], left + right)
    if named == [True, False]:
        return interval(MINUS_INFINITY, sides[1], left + right)
    return interval(sides[0], INFINITY, left + right) if named == [False, True] else None


def as_overlap(bounds: Shape) -> Shape | None:
    """The interval that `x>1, x<3` stands for."""
    ranges = [found for part in bounds.parts if part.kind == "relation" and (found := as_range(part))]
    if len(ranges) == len(bounds.parts) == 2 and all(found.kind == "tuple" for found in ranges):
        for above, below in (ranges, ranges[::-1]):
            if above.parts[1] == INFINITY and below.parts[0] == MINUS_INFINITY:
                return interval(above.parts[0], below.parts[1], above.text[0] + below.text[1])
    return None


def as_point(assignments: Shape) -> Shape | None:
    """The tuple that `x=1, y=2` stands for."""
    if not all(part.text == "=" and is_variable(part.parts[0]) for part in assignments.parts):
        return None
    values = {part.parts[0].text: part.parts[1] for part in assignments.parts}
    if len(values) != len(assignments.parts):
        return None
    names = sorted(values) if all(len(name) == 1 for name in values) else list(values)
    return Shape("tuple", tuple(values[name] for name in names), "()")
