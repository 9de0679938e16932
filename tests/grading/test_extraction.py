import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skipbench.benchmarks.competition_math import MATH
from skipbench.benchmarks.gsm8k import GSM8K
from skipbench.benchmarks.mmlu import MMLU
from skipbench.contracts.benchmark import Task
from skipbench.reasoning import without_reasoning

TASK = Task("t", "", choices=("Copper", "Vitamin A", "A noble gas", "None of these"))

MATH_REPLIES = [
    ("So the tallest of them is **Noor**.", "Noor"),
    ("So the work is Correct.", None),
    ("So she can pick 2 hats and 3 coats in 60 different ways.", "60"),
    (r"\boxed{\frac{1}{\sqrt{2}}}", r"\frac{1}{\sqrt{2}}"),
    (r"\boxed {14}", "14"),
    ("\\boxed{\u22128}", "-8"),
    (r"\boxed 14.", "14"),
    (r"\boxed x", "x"),
    (r"\framebox{$14$}", "14"),
    (r"\boxed{\boxed{14}}", "14"),
    (r"\boxed{\{1, 2\}}", r"\{1, 2\}"),
    (r"\boxed{\dfrac{2}{4}}", "0.5"),
    (r"\boxed{1,200.00}", "1200"),
    (r"\boxed{3}, no wait, \boxed{4}", "4"),
    ("\\boxed{3}\n\n\\boxed{4}", "4"),
    (r"$x=\boxed{3}$ and $x=\boxed{4}$", "3, 4"),
    (r"\boxed{3} or \boxed{4}", "3, 4"),
    (r"\boxed{3}. That was a slip. The final answer is 4.", "4"),
    (r"\boxed{3}. The answer is correct.", "3"),
    (r"\boxed{3}. We check our answer: $2 \cdot 3 = 6$.", "3"),
    (r"\boxed{3}. The answer is $x^2 + y = 3$.", "3"),
    (r"\boxed{3}, put in \boxed{} as asked.", "3"),
    (r"With 3 left it is \boxed{}", None),
    (r"With 3 left it is \boxed{\frac{1}{", None),
    (r"\boxed{\phantom{2}}", None),
    (r"The answer is $\frac{2}{3}$ of the 9.", "2/3"),
    (r"The answer is \(2\pi\).", r"2\pi"),
    ("The answer is:\n\\[\nx^2 + 1\n\\]\nfor all 3 cases.", "x^2+1"),
    (r"Final Answer: The final answer is $-7$. I hope it is correct.", "-7"),
    ("**Answer:** 2/3", "2/3"),
    ("**Final Answer**\n\n41", "41"),
    ("The answer is **41**.", "41"),
    ("<answer>41</answer>", "41"),
    ("#### 41", "41"),
    ("The answer is 41 (since 40 is even).", "41"),
    ("The answer is 41, because 40 fails.", "41"),
    ("The answer is 41 square feet.", "41"),
    ("The answer is 3x + 2.", "3x+2"),
    ("The answer is (3, -2).", "(3, -2)"),
    ("The answer is 2 sqrt(5).", r"2\sqrt(5)"),
    ("The answer is $1$ and $6$.", "1, 6"),
    ("The answer is 1/6 or 0.167.", "1/6"),
    ("The answer is 1/6 or 0.5.", "1/6, 0.5"),
    ("The answer is $25.", "25"),
    ("The answer is Tuesday.", "Tuesday"),
    ("The answer is C.", "C"),
    ("The answer is not 5.", None),
    ("The answer is unknown.", None),
    ("Therefore, 8 crates are needed for 96 jars.", "8"),
    ("Thus $f(x)$ has its pole at $x=3$.", "x=3"),
    ("So the area is 30. I agree with solution 2.", "30"),
    ("12", "12"),
    (r"\frac{1}{7}", "1/7"),
    ("Tuesday", "Tuesday"),
    ("We have 3 cases. I cannot finish this.", None),
    ("There are 3 cases, but I cannot determine which holds.", None),
    ("", None),
    (r"<think>\boxed{3}</think>", None),
    (r"\boxed{3}</think>\boxed{4}", "4"),
]

GSM8K_REPLIES = [
    ("#### 1,200.00", "1200"),
    ("####1200", "1200"),
    ("#### $1,234,567.50", "1234567.5"),
    ("#### -$40", "-40"),
    ("#### $-40", "-40"),
    ("#### \u221240", "-40"),
    ("#### .5", "0.5"),
    ("#### 12 000", "12000"),
    ("#### 3/4", "0.75"),
    ("#### 2 1/2", "2.5"),
    ("#### 1/0", "1/0"),
    ("#### 1.5 million", "1500000"),
    ("#### 2:00 pm", "2"),
    ("#### 2:30", "2:30"),
    ("#### 1. Add them\n3 + 4 = 7", "7"),
    ("3 + 4 = <<3+4=7>>7\nA: 7", "7"),
    ("A: 3\nB: 4\nTogether they have 7.", "7"),
    ("The answer is 7.\nIt took 2 steps.", "7"),
    ("The answer is 7. It took 2 steps.", "7"),
    ("The answer is 7 pens for 2 people.", "7"),
    ("The answer is 7, since 3 + 4 = 7 and 7 - 2 = 5.", "7"),
    ("The answer is 7 (3 + 4).", "7"),
    ("The answer is 3 + 4 = 7.", "7"),
    ("The answer is 3 + 4.", "3 + 4"),
    ("The answer is 7 or 8.", "7 or 8"),
    ("The answer is 7-8.", "7-8"),
    ("The answer is 7, not 8.", "7"),
    ("The answer is not 8, it is 7.", "7"),
    ("The answer is seven.", "7"),
    ("The answer is negative 7.", "-7"),
    ("The answer is approximately 7.", "7"),
    ("The answer is 7!", "7"),
    ("THE ANSWER IS 7. It took 2 steps.", "7"),
    ("answer: **$7**\r\n\r\nIt took 2 steps.", "7"),
    ("**Answer**: 7 km", "7"),
    ("<answer>7</answer> in 2 steps", "7"),
    ('{"answer": 7, "steps": 2}', "7"),
    ("Final Answer: Ann has $7 left after 2 days.\nStep 3 is done.", "7"),
    ("Answer: First, 3 * 4 = 12.\nThen 12 + 3 = 15.", "15"),
    ('End with "The answer is N". 3 + 4 = 7.', "7"),
    (r"\boxed{\frac{3}{4}}", "0.75"),
    (r"\boxed{2\frac{1}{2}}", "2.5"),
    (r"\boxed{\textbf{70}}", "70"),
    (r"\boxed{70\,000}", "70000"),
    (r"\boxed{70 \text{ m}^2}", "70"),
    (r"\boxed{70\%}", "70"),
    (r"\boxed{x = 70}", "70"),
    (r"\boxed{7\sqrt{2}}", r"7\sqrt2"),
    (r"\boxed{7^2}", "7^2"),
    (r"\boxed{7, 8}", "7 or 8"),
    (r"\boxed{7}. Oops. The answer is 8.", "8"),
    (r"Of the 7 we keep \boxed{}", None),
    ("Ann earned $57 in 6 hours.", "57"),
    ("Ann has **57** marbles and Bo 6.", "57"),
    ("It costs 7, not 9.", "7"),
    ("A 3-day trip costs 40, for a 2-person team.", "40"),
    ("That leaves 40 m².", "40"),
    ("That leaves 40 m^2.", "40"),
    ("It drops to -4 degrees.", "-4"),
    ("The sizes are 1,2,3", "3"),
    ("She has 1,000, as before.", "1000"),
    ("10/3 = 3.33, which rounds up to 4.", "4"),
    ("Step 1: think.", None),
    ("With 7 left, there is not enough information.", None),
    ("Each would get 7.\n#### They cannot share them.", None),
    ("\x1b[32mShe pays 7.\x1b[0m", "7"),
    ("Well, it depends.", None),
    ("<think>#### 7", None),
]

MMLU_REPLIES = [
    ("It conducts well. Choice (A) Copper is the correct answer.", "A"),
    ("It conducts well. Choice (A) applies.", "A"),
    ("It conducts well. Choice (A) applies only to wires, which this is not about.", None),
    ("The wire uses copper (A) because it conducts.", "A"),
    ("The wire cannot use copper (A) because it melts.", None),
    ("It does not react at all.\n\n(C) A noble gas", "C"),
    ("The options were:\n(A) Copper\n(C) A noble gas", None),
    *(
        (reply, "B")
        for reply in (
            "B",
            "b",
            " (B) ",
            "[B]",
            "**B**",
            "B.",
            "B) Vitamin A",
            "Vitamin A",
            "Answer: Vitamin A.",
            "Answer:B",
            "Answer - B",
            "ANSWER: (b)",
            "Answer: [B]",
            "Answer: `B`",
            "Answer: 'B'",
            "Answer: __B__",
            "Answer:\r\n\r\n**B. Vitamin A**",
            "Answer: Option B",
            "Answer\uff1aB",
            "## Final Answer\nB",
            "<answer>B</answer>",
            '{"answer": "B"}',
            r"Answer: \(B\)",
            r"\boxed{\textbf{(B)}}",
            r"$\boxed{\mathrm{B}}$",
            r"\boxed B",
            "The correct option is B.",
            "The best answer here is B, not C.",
            "The answer to the question is B.",
            "The answer is B and C is a distractor.",
            "The answer is B because A is a metal.",
            "Answer: I think B is correct.",
            "I would choose B.",
            "Option B is the right one.",
            "A is wrong. B is correct.",
            "Option A is incorrect. The answer is B. Option C is not correct.",
            "The answer is a vitamin. So (B) is correct.",
            "It is no metal and not a gas. (B)",
            "Copper is a metal.\n\nB",
            "Carrots hold it. Choice (B).",
            "That makes (B) the correct answer.",
            "The one that is NOT a metal is (B).",
            "Carrots hold much of it (B). They are orange.",
            "Answer: A\nNo, that is a metal. The answer is B.",
            "Answer: B\nThe wrong answer is A.",
            "Answer: B\nA tempting answer is a metal.",
        )
    ),
    ("Answer: A", "A"),
    ("Answer: a", "A"),
    ("The answer is A because it conducts.", "A"),
    ("The answer is A Copper.", "A"),
    ("Answer: A noble gas", "C"),
    ("Answer: None of these", "D"),
    *(
        (reply, None)
        for reply in (
            "Answer:",
            "Answer: X",
            "Answer: N/A",
            "Answer: A, B",
            "Answer: A/B",
            "Answer: (A) or (B)",
            "Answer: A and C",
            "Answer: B\nAnswer: C or D",
            "Answer: BD",
            "Answer: A metal of some kind",
            "The answer is a metal.",
            "The answer is not B.",
            "The answer is C++.",
            "The answer is B-cells.",
            "I do not know.",
            "A good question.",
            "A. Copper\nB. Vitamin A\nC. A noble gas",
            "Option B is wrong.",
            "It is not (B).",
            "It cannot be (B).",
            "We can rule out (B).",
            "It is (B) or (C).",
            "Neither A nor B is correct.",
            "Either B or C is correct.",
            "Is it (B)?",
            "<think>Answer: B",
        )
    ),
]

CUT_OFF = [
    (MATH, r"So \boxed{12}. Let me check by", "12"),
    (MATH, r"So \boxed{12}", "12"),
    (MATH, r"So \boxed{12", None),
    (MATH, "The answer is 12.\nTo check", "12"),
    (MATH, "The answer is 12 +", None),
    (MATH, "Therefore x = 12. Next we", None),
    (MATH, r"<think>So \boxed{12}. But", None),
    (GSM8K, "#### 12\nNext", "12"),
    (GSM8K, "#### 12", None),
    (GSM8K, "The answer is 12.", None),
    (GSM8K, "3 * 4 = 12. Then", None),
    (MMLU, "Answer: B\nBecause", "B"),
    (MMLU, "Answer: A", None),
    (MMLU, "A. Copper is a metal.\nNext", None),
]


@pytest.mark.parametrize(("reply", "answer"), MATH_REPLIES)
def test_math(reply, answer):
    assert MATH().answer(reply, TASK) == answer


@pytest.mark.parametrize(("reply", "answer"), GSM8K_REPLIES)
def test_gsm8k(reply, answer):
    assert GSM8K().answer(reply, TASK) == answer


@pytest.mark.parametrize(("reply", "answer"), MMLU_REPLIES)
def test_mmlu(reply, answer):
    assert MMLU().answer(reply, TASK) == answer


@pytest.mark.parametrize(("benchmark_type", "reply", "answer"), CUT_OFF)
def test_a_cut_off_reply_needs_an_explicit_complete_answer(benchmark_type, reply, answer):
    assert benchmark_type().answer(reply, TASK, truncated=True) == answer


@pytest.mark.parametrize(
    ("problem", "gold", "answer", "reward"),
    [
        (r"Simplify $\sqrt{75}$.", r"5\sqrt3", r"\sqrt{75}", 0),
        (r"Simplify $\sqrt{75}$.", r"5\sqrt3", r"\sqrt{3} \cdot 5", 1),
        ("Evaluate the expression:\n\\[ 2^5 + 3. \\]", "35", "2^{5}+3", 0),
        (r"What is the value of $$\dbinom{7}{2}$$?", "21", r"\binom72", 0),
        (r"Simplify $\sqrt{7}$ if you can.", r"\sqrt7", r"\sqrt{7}", 1),
        (r"A square has side $\sqrt{8}$. How long is a side of its mirror image?", r"2\sqrt2", r"\sqrt8", 1),
    ],
)
def test_repeating_the_question_is_no_solution(problem, gold, answer, reward):
    assert MATH().grade(rf"\boxed{{{answer}}}", Task("t", problem, gold=gold)).reward == reward


def test_millions_count_as_the_question_counts_them():
    reply = "The answer is 4 million."
    assert GSM8K().grade(reply, Task("t", "How many million are left?", gold="4")).outcome == "correct"
    assert GSM8K().grade(reply, Task("t", "How many are left?", gold="4")).outcome == "wrong"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("plain", "plain"),
        ("<think>a</think>b", "b"),
        ("<THINKING>a</THINKING>b", "b"),
        ("a</think>b", "b"),
        ("a<think>b</think>c<think>d</think>", "a\nc"),
        ("a<think>b", ""),
    ],
)
def test_reasoning_is_dropped(text, kept):
    assert without_reasoning(text) == kept


FRAGMENTS = (
    r"\boxed{|{|}|(|)|[|]|\{|\}|\frac|\sqrt|\text{|\pm|\in|\cup|\approx|\begin{pmatrix}|\end{pmatrix}|\\|&|$|^|_|=|<|,"
    "|.|/|:|!|%|-| |\n|0|1|000|e|x|A|m|cm|or|million|The answer is |####|<think>|\0|\ud800|\u0663|\u00b2"
)


@settings(max_examples=400)
@given(st.lists(st.sampled_from(FRAGMENTS.split("|")), max_size=12).map("".join), st.booleans())
def test_any_reply_gets_a_verdict(text, truncated):
    for benchmark, gold in ((MATH(), "x=1, 2"), (MATH(), "(1,2]"), (MATH(), "1"), (GSM8K(), "1"), (MMLU(), "A")):
        for reply in (text, rf"\boxed{{{text}}}"):
            grade = benchmark.grade(reply, Task("t", "", gold=gold), truncated=truncated)
            assert grade.reward == (grade.outcome == "correct")


@pytest.mark.parametrize("piece", [r"\boxed{", "{", "9", "1,", "$", " ", "\n", "answer is ", "(A) ", r"\[", "a", "."])
def test_a_huge_repetitive_reply_gets_a_verdict(piece):
    """At this length a quadratic step would take minutes."""
    for benchmark, gold in ((MATH(), "7"), (GSM8K(), "7"), (MMLU(), "D")):
        for reply in (piece * 50_000, rf"The answer is \boxed{{{piece * 50_000}}}"):
            assert benchmark.grade(reply, Task("t", "", gold=gold)).outcome in ("wrong", "no_answer")
