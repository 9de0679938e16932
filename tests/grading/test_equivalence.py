"""Rows are `gold ¦ answer`. A reported fault becomes one more row."""

import pytest

from skipbench.benchmarks.competition_math import MATH
from skipbench.benchmarks.parsers import equivalence, expressions
from skipbench.benchmarks.parsers.latex import normalise
from skipbench.contracts.benchmark import Task

PLAIN_SAME = r"""
12 ¦ 12.
12 ¦ +12
12 ¦ 12.000
12 ¦ 012
0 ¦ -0
.5 ¦ 0.50
\frac{3}{4} ¦ 0.75
\frac{3}{4} ¦ 6/8
\frac{3}{4} ¦ \frac 3 4
\frac{3}{4} ¦ \frac3{4}
\frac{3}{4} ¦ \frac{3}4
\frac{3}{4} ¦ {3 \over 4}
\frac{3}{4} ¦ ¾
\frac{3}{4} ¦ \displaystyle\frac{3}{4}
-\frac{5}{3} ¦ \frac{5}{-3}
\frac{7}{2} ¦ 3\frac12
\frac{7}{2} ¦ 3 1/2
\frac{7}{2} ¦ 3\,\tfrac{1}{2}
-\frac{7}{2} ¦ -3\frac{1}{2}
1500 ¦ 1.5e3
8400 ¦ 8,400
8400 ¦ 8,\!400
8400 ¦ 8\,400
8400 ¦ 8 400
8,400 ¦ 8400.00
2000000 ¦ 2,000,000
2000000 ¦ \$2{,}000{,}000
1234567 ¦ 1,234,567
\frac{1}{1234} ¦ \frac{1}{1,234}
\$3,\!400.50 ¦ 3400.5
-\$0.25 ¦ -0.25
17 ¦ \textbf{17}
17 ¦ \mathbf{17}
17 ¦ **17**
17 ¦ $17$
17 ¦ \boxed{17}
17 ¦ {17}
17 ¦ (17)
17 ¦ 17^{\text{th}}
17 ¦ 17th
17 ¦ 17 \pmod{20}
17 ¦ n \equiv 17 \pmod{20}
\text{six} ¦ 6
6 ¦ \text{Six}
6 ¦ 6 \text{ ways}
6 ¦ 6 apples
6 ¦ 6cm
6 ¦ 6 m
6 ¦ 6 \text{ (units)}
6 ¦ \textcolor{red}{6}
6 ¦ \text{Answer: } 6
6m ¦ 6 m
4x ¦ 4x \text{ meters}
x^{23} ¦ x²³
\pi x ¦ \pi\!x
101_2 ¦ 101_{\text{two}}
101_2 ¦ (101)_2
101_2 ¦ 101 \text{ base } 2
\text{July 9} ¦ \text{july 9th}
[1,3] ¦ [2,3] \cup [1,2)
6 ¦ 6\,\mathrm{m}
6 ¦ 6 \text{ m/s}
6 ¦ 6\text{ m}/\text{s}^2
6 ¦ 6 \text{ sq. ft.}
6 ¦ 6\mbox{ in}^{3}
6 ¦ 6^\circ\text{C}
6\text{ feet} ¦ 6 \text{ ft}
6\text{ square meters} ¦ 6\text{ m}^2
6\text{ cm}^2 ¦ 6\text{ cm^2}
6\text{ miles per hour} ¦ 6 \text{ mph}
6\text{ square units} ¦ 6\text{ units}^2
75^\circ ¦ 75°
75^{\circ} ¦ 75 \text{ degrees}
12\% ¦ 12
12\% ¦ 0.12
12\% ¦ 12 \text{ percent}
\frac{1}{8} ¦ 12.5\%
33\frac{1}{3}\% ¦ \frac{100}{3}\%
1011_2 ¦ 1011_{2}
1011_2 ¦ 1011
3A_{12} ¦ \text{3A}_{12}
3A_{12} ¦ 3a_{12}
5:2 ¦ 5 : 2
5:2 ¦ \frac52
\text{7:05 p.m.} ¦ 7:05 PM
07\!:\!05 ¦ 7:05
8\text{ a.m.} ¦ 8:00 \text{ AM}
\text{Monday} ¦ monday
\text{August} ¦ august
Monday ¦ \text{monday}
\text{hyperbola} ¦ \text{a hyperbola}
\text{March 3} ¦ March 3
\text{(B)} ¦ \textbf{(B)}
\text{(B)} ¦ \textbf{(B) } 14
B ¦ (B)
14 ¦ \textbf{(B)}\ 14
\text{B, D} ¦ D, B
\text{B,D} ¦ \text{B and D}
\overline{PQ} ¦ PQ
9 ¦ x = 9
9 ¦ a_{10} = 9
9 ¦ f(3) = 9
9 ¦ AB = 9
9 ¦ m\angle C = 9^\circ
9 ¦ \text{Area} = 9
9 ¦ a+b = 9
9 ¦ |x-y| = 9
9 ¦ x \approx 9
\theta = 9 ¦ 9
x = 9 ¦ x = 9.0
\frac23 ¦ \frac{2}{3} \approx 0.667
\emptyset ¦ \varnothing
\emptyset ¦ \text{no solution}
\infty ¦ +\infty
\infty ¦ ∞
2, 3, 5 ¦ 5, 3, 2
2, 3, 5 ¦ 5,3,2
2, 3, 5 ¦ 2, 3, \text{ and } 5
2, 3, 5 ¦ \{3, 5, 2\}
2, 3 ¦ x = 3 \text{ or } x = 2
2, 3 ¦ x_1 = 3,\ x_2 = 2
2, 3 ¦ x \in \{2, 3\}
2, 3 ¦ 3; 2
120, 240 ¦ 240,120
30^\circ, 150^\circ ¦ 30,150
\pm 4 ¦ 4, -4
x = \pm 4 ¦ -4 \text{ and } 4
\{1, 2\} ¦ \left\{2, 1\right\}
\{1, 2\} ¦ \{1, 2, 2\}
(1,2), (3,4) ¦ (3,4), (1,2)
(\pm 1, 2) ¦ (1,2), (-1,2)
(1,250) ¦ (1, 250)
(0.5, 2) ¦ \left(\frac12, 2\right)
(1,2) ¦ (x,y) = (1,2)
(1,2) ¦ y = 2, x = 1
(1,2,3) ¦ \langle 1, 2, 3 \rangle
(2,5] ¦ 2 < x \le 5
(2,5] ¦ 5 \geq x > 2
(2,5] ¦ x \in (2,5]
(2,5] ¦ x > 2 \text{ and } x \le 5
(2,5] ¦ \{x \mid 2 < x \leq 5\}
(-\infty, 3) ¦ 3 > t
(-\infty, 3) ¦ (-inf, 3)
x \le 3 ¦ 3 \ge x
x \le 3 ¦ x <= 3
(-\infty,\infty) ¦ \mathbb{R}
(-\infty,\infty) ¦ \text{all real numbers}
(-\infty,1)\cup(4,\infty) ¦ x < 1 \text{ or } x > 4
(-\infty,1)\cup(4,\infty) ¦ (4,∞) U (-∞,1)
(-\infty,1)\cup(1,\infty) ¦ x \neq 1
(-\infty,1)\cup(1,\infty) ¦ \mathbb{R} \setminus \{1\}
\{0\} \cup [2,3) ¦ [2,3) \cup \{0\}
\begin{pmatrix} 1/2 \\ 3 \end{pmatrix} ¦ \begin{bmatrix} 0.5 \\ 3 \\ \end{bmatrix}
\begin{pmatrix} 1 \\ 3 \end{pmatrix} ¦ (1, 3)
\begin{pmatrix} 1 \\ 3 \end{pmatrix} ¦ \begin{pmatrix} 1 & 3 \end{pmatrix}^T
\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix} ¦ \left[\begin{array}{cc} 1 & 2 \\ 3 & 4 \end{array}\right]
\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix} ¦ M = \begin{pmatrix}1&2\\3&4\end{pmatrix}
"""

SYMBOLIC_SAME = r"""
3\sqrt{2} ¦ \sqrt{18}
3\sqrt{2} ¦ 3*sqrt(2)
3\sqrt{2} ¦ 3√2
3\sqrt{2} ¦ \frac{6}{\sqrt2}
3\sqrt{2} ¦ 3 \cdot 2^{1/2}
3\sqrt{2} ¦ \sqrt{18} \text{ inches}
3\sqrt{2} ¦ \sqrt{18} \approx 4.24
1+\sqrt{2} ¦ \sqrt{3+2\sqrt{2}}
1+\sqrt{2} ¦ \frac{1}{\sqrt{2}-1}
0 ¦ \sqrt{3+2\sqrt{2}} - 1 - \sqrt{2}
-2 ¦ \sqrt[3]{-8}
\sqrt[4]{9} ¦ \sqrt3
\frac13 ¦ 0.\overline{3}
\frac{1}{6} ¦ 0.1\overline{6}
0.00025 ¦ 2.5 \times 10^{-4}
2500000 ¦ 2.5 \text{ million}
1024 ¦ 2^{10}
1024 ¦ 2^10
1024 ¦ 2**10
1024 ¦ 2^{10} = 1024
\frac{1}{2^{60}} ¦ 2^{-60}
2^{2024} ¦ 4^{1012}
10^{10^{10}} ¦ 10^{10000000000}
720 ¦ 6!
\frac{1}{500!} ¦ \frac{1}{500 \cdot 499!}
20 ¦ \dbinom{6}{3}
20 ¦ {6 \choose 3}
3 ¦ \log_2 8
2 ¦ \log_{10} 100
10 ¦ \log_2 1024
2\ln 3 ¦ \ln(9)
3 ¦ \lfloor \pi \rfloor
3 ¦ |-3|
\frac{\pi}{2} ¦ 0.5\pi
\frac{\pi}{2} ¦ pi/2
\frac{\pi}{2} ¦ \frac\pi2
\frac{\pi}{2} ¦ π/2
\frac{3\pi}{4} ¦ \frac{3}{4}\pi
\frac{\pi}{4} ¦ \tan^{-1}(1)
\frac12 ¦ \sin 30^\circ
\cos 20^\circ ¦ \sin 70^{\circ}
2e - 1 ¦ -1 + 2e
e^2 ¦ \exp(2)
5i ¦ \sqrt{-25}
\frac{1+i}{2} ¦ \frac{1}{1-i}
3+4i ¦ 3 + 4\mathrm{i}
-1 ¦ e^{i\pi}
x^2+2x+1 ¦ (x+1)^2
x^2+2x+1 ¦ 1 + 2*x + x**2
x^2+x ¦ x(x+1)
x^2 ¦ x²
2ab ¦ 2 ba
abc ¦ cba
\frac{x}{2} ¦ \frac{1}{2}x
\frac{2x}{3} ¦ 2\frac{x}{3}
\frac{1}{x}+\frac{1}{y} ¦ \frac{x+y}{xy}
x+1 ¦ \frac{x^2-1}{x-1}
|x| ¦ \sqrt{x^2}
\sqrt{ab} ¦ \sqrt{a}\sqrt{b}
2^{n+1} ¦ 2 \cdot 2^n
(n+1)! ¦ (n+1) \cdot n!
a_1+a_2 ¦ a_{2} + a_{1}
\sin 2x ¦ 2\sin x\cos x
\sec^2 \theta ¦ 1 + \tan^2(\theta)
\cot x ¦ \frac{\cos x}{\sin x}
2x+1 ¦ f(x) = 1 + 2x
4 ¦ g(f^{-1}(9)) = 4
y = 2x+1 ¦ 1 + 2x
y = 2x+1 ¦ 4x - 2y + 2 = 0
x^2+y^2=4 ¦ \frac{x^2}{4} + \frac{y^2}{4} = 1
x+y-z=0 ¦ z = x+y
x = 9 ¦ 9 = x
x+y \le 3 ¦ 6 \ge 2x + 2y
\frac{1\pm\sqrt5}{2} ¦ \frac12 - \frac{\sqrt5}{2}, \frac12 + \frac{\sqrt5}{2}
\pm 1 \pm i ¦ 1+i, 1-i, -1+i, -1-i
(\sqrt8, \pi) ¦ (2\sqrt2, \pi)
[0, \sqrt8) ¦ 0 \le x < 2\sqrt2
\begin{pmatrix} 1/3 \\ 2/3 \end{pmatrix} ¦ \frac{1}{3}\begin{pmatrix} 1 \\ 2 \end{pmatrix}
"""

DIFFERENT = r"""
5 ¦ 25
5 ¦ -5
5 ¦ 0.5
5 ¦ 500
5 ¦ 0.05
5 ¦ 5x
5 ¦ 5m
5 ¦ 5 ab
5 ¦ 5\mathrm{i}
5 ¦ 5\pi
5 ¦ 5 pi
5 ¦ 5 theta
5 ¦ .5
5 ¦ 5 \text{ (or 6)}
[1,3] ¦ [1,2) \cup (2,3]
5 ¦ 5!
5 ¦ 5^2
5 ¦ 5 \text{ squared}
5 ¦ 5 \text{ million}
5 ¦ 5 \text{ or more}
5 ¦ 5 \text{ or } 6
5 ¦ 5 \text{ is wrong}
5 ¦ \text{not } 5
5 ¦ 5 +
5 ¦ 5)
5 ¦ \pm 5
5 ¦ 5 \pm 1
5 ¦ x > 5
5 ¦ x \ne 5
5 ¦ 2x = 5
5 ¦ x^2 = 5
5 ¦ 2x + 3y = 5
5 ¦ 2 + 2 = 5
5 ¦ (5, 5)
5 ¦ [5]_{7} + \oint
5 ¦ __import__('os').getpid()
5 ¦ eval("5")
5 ¦ int(5)
0 ¦ x + y = 0
0 ¦ 10^{-400}
0 ¦ e^{-500}
0 ¦ \emptyset
0 ¦ \frac{0}{0}
1 ¦ \frac{\infty}{\infty}
\frac{1}{0} ¦ \frac{2}{0}
\infty ¦ -\infty
\infty ¦ 10^{100}
12 ¦ 1, 2
12 ¦ 1 2
12 ¦ 1,2
1234 ¦ 12,34
1234 ¦ 1, 234
1250 ¦ (1,250)
120, 240 ¦ 120240
120,240 ¦ 240,120
15 ¦ 1.5
\frac13 ¦ 0.333
\frac13 ¦ 0.3333333333333333
\frac13 ¦ 3
\sqrt2 ¦ 1.4142135623730951
\pi ¦ \frac{355}{113}
\sqrt{10^{40}+1} ¦ 10^{20}
\sqrt{10^{100}+1} ¦ 10^{50}
10^{-30} ¦ 10^{-31}
\frac{\sqrt2}{10^{200}} ¦ \frac{\sqrt3}{10^{200}}
100000000000000000001 ¦ 100000000000000000000
2^{10^{12}} ¦ 2^{10^{12}+1}
7 ¦ 7^{7^{7^{7}}}
7 ¦ (10^{9})!
720 ¦ 3!!
1 ¦ 2\frac12
\frac{5}{2} ¦ -2\frac12
\sqrt[3]{2} ¦ 3\sqrt2
\sqrt{2}+1 ¦ \sqrt{2+1}
6\text{ cm} ¦ 6\text{ m}
6\text{ cm}^2 ¦ 6\text{ cm}^3
6\text{ hours} ¦ 6 minutes
6\% ¦ 6^\circ
12\% ¦ 0.12\%
12\% ¦ 1200
\sin 30^\circ ¦ \sin 30
1011_2 ¦ 1011_3
1011_2 ¦ 11
17_8 ¦ 71_8
5:2 ¦ 2:5
1:2:3 ¦ 1:3:2
6:30 ¦ 3:15
6:30 ¦ \frac15
\text{7:05 p.m.} ¦ \text{7:05 a.m.}
8\text{ a.m.} ¦ 8\text{ p.m.}
\text{even} ¦ \text{odd}
\text{even} ¦ \text{not even}
\text{acute} ¦ cute
\text{east} ¦ seat
east ¦ seat
\text{ABC} ¦ CBA
\text{(B)} ¦ \text{(C)}
\text{(B)} ¦ \text{(B) or (C)}
\text{B, D} ¦ B
x ¦ X
x ¦ y
x ¦ |x|
x ¦ \sqrt{x^2}
\lfloor x \rfloor ¦ \lceil x \rceil
x^2 ¦ 2x
x^2-1 ¦ (x-1)^2
\frac{1}{2x} ¦ \frac{x}{2}
a_1 ¦ a_2
f(2) ¦ 2f
\sin x ¦ \cos x
\sin^2 x ¦ \sin x^2
\ln 2 ¦ \log_{10} 2
2+3i ¦ 2-3i
x = 3 ¦ y = 3
x = 3 ¦ x = -3
x = 3\text{ cm} ¦ x = 3\text{ m}
y = 2x+1 ¦ x = 2y+1
y = 2x+1 ¦ z = 2x+1
x+y=4 ¦ 4
x+y=4 ¦ x-y=4
x+y=4 ¦ x+y \le 4
x+y=4 ¦ 4 = 4
x+y=0 ¦ x(x+y)=0
x^2+y^2=4 ¦ x^2+y^2=2
x+y \le 3 ¦ x+y \ge 3
x+y \le 3 ¦ -x-y \le -3
x < 3 ¦ x \le 3
x < 3 ¦ x > 3
x < 3 ¦ (3, \infty)
x < 3 ¦ y < 3
(2,5] ¦ 2 \le x < 5
(2,5) ¦ [2,5]
(2,5) ¦ (5,2)
(2,5) ¦ \{2,5\}
(2,5) ¦ (2,5,0)
(2,5) ¦ x = 5, y = 2
2, 5 ¦ (2,5)
2, 5 ¦ 2
2, 5 ¦ 2, 6
2, 5 ¦ 2, 5, 7
1, 1, 2 ¦ 1, 2, 2
\{1,2\} ¦ \{1,2,3\}
(1,2), (3,4) ¦ (1,4), (3,2)
x = 1, y = 2 ¦ x = 2, y = 1
1 \pm \sqrt3 ¦ 1 + \sqrt3
1 \pm \sqrt3 ¦ -1 \pm \sqrt3
\pm 1 \mp i ¦ 1+i, -1-i
(0,1)\cup(2,3) ¦ (0,3)
(0,1)\cup(2,3) ¦ (0,1)
(0,1)\cup(2,3) ¦ (0,1)\cap(2,3)
(0,1)\cup(2,3) ¦ (0,1)\cup(2,3]
\begin{pmatrix} 1 \\ 3 \end{pmatrix} ¦ \begin{pmatrix} 3 \\ 1 \end{pmatrix}
\begin{pmatrix} 1 \\ 3 \end{pmatrix} ¦ \begin{pmatrix} 1 & 3 \end{pmatrix}
\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix} ¦ (1,2,3,4)
\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix} ¦ \begin{vmatrix} 1 & 2 \\ 3 & 4 \end{vmatrix}
"""


def rows(table):
    return [tuple(line.split(" ¦ ")) for line in table.strip().splitlines()]


def outcome(gold, answer):
    return MATH().grade(rf"So we get $\boxed{{{answer}}}$.", Task("t", "", gold=gold)).outcome


@pytest.mark.parametrize(("gold", "answer"), rows(PLAIN_SAME))
def test_equal_without_sympy(gold, answer, monkeypatch):
    for module in (equivalence, expressions):
        monkeypatch.setattr(module, "ask", lambda *question: False)
    assert outcome(gold, answer) == "correct"


@pytest.mark.parametrize(("gold", "answer"), rows(SYMBOLIC_SAME))
def test_equal_by_sympy(gold, answer):
    assert outcome(gold, answer) == "correct"


@pytest.mark.parametrize(("gold", "answer"), rows(DIFFERENT))
def test_different(gold, answer):
    assert outcome(gold, answer) == "wrong"


@pytest.mark.parametrize(("gold", "answer"), [("1/2", "0.25"), ("3, 4", "4, 5"), ("x=2", "x=3"), (r"5\%", "6")])
def test_different_plain_numbers_never_reach_sympy(gold, answer, monkeypatch):
    for module in (equivalence, expressions):
        monkeypatch.setattr(module, "ask", pytest.fail)
    assert outcome(gold, answer) == "wrong"


def test_a_normal_form_is_its_own_normal_form():
    forms = [normalise(text) for row in rows(PLAIN_SAME) + rows(SYMBOLIC_SAME) + rows(DIFFERENT) for text in row]
    assert [normalise(form) for form in forms] == forms
