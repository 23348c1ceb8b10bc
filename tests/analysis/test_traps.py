import re

import numpy as np
import pytest

import cclm

HEAD = """set Talk
{kind} clash[Talk, Talk]
potential p[Talk]
var x over p
maximize p @ x
constraint apart:
    """
LOOP = "for (a, b) in clash: not (x[a] and x[b])"
DENSE = {"Talk": 3, "p": np.array([1, 2, 0]), "clash": np.array([[0, 1, 0], [0, 0, 0], [0, 0, 0]])}


def spec(rule, kind="data"):
    return cclm.parse(HEAD.format(kind=kind) + rule)


@pytest.mark.parametrize("kind", ["data", "potential"])
@pytest.mark.parametrize(
    ("rule", "wrong"),
    [
        (LOOP, "for (a, b) in clash"),
        ("sum(x[a] and x[b] for (a, b) in clash) == 0", "for (a, b) in clash"),
        ("for a in Talk, b in Talk if (a, b) in clash: not (x[a] and x[b])", "(a, b) in clash"),
    ],
)
def test_the_advice_gives_what_was_meant(rule, wrong, kind):
    trapped = spec(rule, kind)
    (warning,) = trapped.check([DENSE | {"clash": [[0, 1, 1]]}, DENSE, DENSE]).warnings
    assert re.match(r"<string>:7: warning: .* rows worth 0 \(8 of 9 in instances\[1\]\)", warning)
    for explanation in (
        trapped.explain(DENSE),
        trapped.explain(DENSE, "x[0]"),
        trapped.explain(DENSE, "not x[0]"),
    ):
        assert "rows worth 0 (8 of 9" in str(explanation)
        assert len(explanation.to_dict()["warnings"]) == 1
    mended = spec(rule.replace(wrong, re.findall("write '(.*)'", warning)[0]), kind)
    assert (trapped.solve(DENSE).objective, mended.solve(DENSE).objective) == (0, 2)
    assert not mended.check([DENSE]).warnings


def test_a_zero_that_is_a_number_is_no_trap():
    assert not spec("for t in p: x[t] -> x[0]").check([DENSE]).warnings
    distances = spec(f"{LOOP}\n    sum(clash[a, b] * x[a] for (a, b) in clash) <= 0")
    assert not distances.check([DENSE | {"clash": DENSE["clash"] * 2.5}]).warnings
    assert len(distances.check([DENSE]).warnings) == 1


def test_candidates_worth_nothing():
    free = cclm.parse("set T\ndata allowed[T]\nvar x over allowed\nmaximize sum(x[t] for t in T)")
    (warning,) = free.explain({"T": 2, "allowed": np.array([1, 0])}).warnings
    assert "x may be true at the rows of allowed worth 0 (1 of 2" in warning
