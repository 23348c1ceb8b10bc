import contextlib
import pickle
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cclm
from cclm.language import SpecError, check_file, check_text, limits, report, typed
from tests.language.helpers import HEAD, problems, rule

# A `§` marks where the caret belongs.
STATEMENTS = [
    ("y[0] §= 1", "write '=='"),
    ("y[0] §=> y[1]", "write '->'"),
    ("y[0] §&& y[1]", "write 'and'"),
    ("y[0] §<- y[1]", "the other way round"),
    ("y[0] §implies y[1]", "write '->'"),
    ("y[0] -> y[1] §-> y[2]", "chained arrows need parentheses"),
    ("y[0] <-> y[1] §<-> y[2]", "chained arrows need parentheses"),
    ("y[0] == §not y[1]", "needs parentheses"),
    ("y[0] §y[1]", "expected an operator or the end of the line, not 'y'"),
    ("y[0] and§\n    y[1]", "only inside brackets"),
    ("for t in Token§\n        y[t]", "expected ':'"),
    ("for t in Token:\n    §y[t]", "expected an indented block"),
    ("y[0]\n      §y[1]", "opens no block"),
    ("y[0]\n\t§y[1]", "tabs and spaces"),
    ("if k:\n        y[0]\n      §y[1]", "lines up with no block"),
    ("sum§(y[t] for t in Token <= 1\nparam more = 2", "'(' is never closed"),
    ("y[0§)", "expected ']'"),
    ("y[0]§)", "closes nothing"),
    ("x[0, §“a”]", "straight quotes"),
    ('x[0, §"a]', "quote is never closed"),
    ("y[0]§\u200b", "U+200B ZERO WIDTH SPACE"),
    ("§2y[0] <= 1", "write '*'"),
    ("y[0] <= §1e999", "too large"),
    ("x[0]§[a]", "one pair of brackets"),
    ("§x(0, a)", "square brackets: x[Span, Label]"),
    ("§x[0]", "has 2 indexes, not 1"),
    ("§y <= 1", "needs its indexes"),
    ("p §* x <= 1", "write '@'"),
    ("sum(x[0, §:]) <= 1", "no slices"),
    ("for s§, t in Token: y[s]", "a set each"),
    ('x[0, §"B-PRE"]', "did you mean 'B-PER'"),
    ("x[0, §0]", "index 2 of 'x' is in Label, but this is a number"),
    ("y[§a]", "is in Token, but this is the symbol 'a'"),
    ("y[§0.5]", "whole number"),
    ("y[1 + §y[0]]", "an index must be known from the input"),
    ("for s in Span: y[s §+ 1]", "a member of Span"),
    ("for s in Span, t in Token: s §< t", "Span and Token cannot be compared"),
    ("for s in Span, t in Token: s - t §== 0", "Span and Token cannot be compared"),
    ("for z in Label: z §== 0", "cannot be compared with a number"),
    ('for z in Label: z == §"typo"', "is not in Label"),
    ('for s in Span: s.word §< "m"', "text has no order"),
    ("for s in Span: x[s, s.§word]", "this is text"),
    ("a §< b", "Label and Role put these symbols in different orders"),
    ("for s in Span: s.§stat > 1", "did you mean 'start'"),
    ("for t in Token: overlaps(§t, t)", "fields start and end"),
    ("for s§, z in p: x[s, z]", "need parentheses"),
    ("for s in §p: x[s, a]", "takes 2 names, not 1"),
    ("for t in §Tokens: y[t]", "did you mean 'Token'"),
    ("for §a in Token: y[a]", "already a symbol"),
    ("for t in Token: any(y[t] for §t in Token)", "already in use"),
    ("any(y[t] for t in Token) and y[§t]", "'t' is not declared"),
    ("for t in Token if §y[t]: y[0]", "must be known from the input"),
    ("§sum(y[t] for t in Token)", "a sum of variables"),
    ("y[0] -> 2 §* y[1]", "a sum of variables"),
    ("not §a", "neither true nor false"),
    ("§a + 1 > 0", "a number is needed"),
    ("(y[0] + y[1]) §* (y[2] + 1) <= 1", "both factors hold variables"),
    ("1 / §y[0] <= 1", "a divisor must be known"),
    ("y[0] / §0 <= 1", "divides by zero"),
    ("log(§y[0]) <= 1", "must be known from the input"),
    ("§abs(t for t in Token) > 1", "only sum, any, all, min and max"),
    ("§min(k) > 1", "2 arguments or more"),
    ("§summ(y[t] for t in Token) <= 1", "did you mean 'sum'"),
    ("p §@ y >= 0", "same indexes"),
    ("(p + p) §@ x >= 0", "bare names"),
    ("not §acyclic(arc[h, z, t] for (h, z, t) in arc)", "whole statement"),
    ("acyclic(§x[s, z] for (s, z) in x)", "must be in one set"),
]
DECLARATIONS = [
    ("§soft constraint c: y[0]", "penalty 0.5:' for a soft one"),
    ("§maximise p @ x", "did you mean 'maximize'"),
    ("§y[0]", "under 'constraint name:'"),
    ("param q = §k", "expected a number"),
    ("param §k = 2", "already declared at line 10"),
    ("maximize 1\n§minimize 2", "the objective is already declared"),
    ("set Q = {§1, 2}", "needs quotes"),
    ("set Q = {B§-LOC}", "needs quotes"),
    ("set Q = {u §v}", "expected ','"),
    ("set Q = {u, §u}", "twice"),
    ("set Q = {§k}", "it is a param"),
    ("set Q(n: §integer)", "did you mean 'int'"),
    ("set Q(n: int, §n: int)", "declared twice"),
    ("set §gold", "its own use for the key"),
    ("data §id[Token]", "its own use for the key"),
    ("var z §ovr p", "did you mean 'over'"),
    ("var z over §y\nmaximize z[0]", "a potential or data table is needed"),
    ("var z[§Tok]\nmaximize z[0]", "did you mean 'Token'"),
    ("var z[Role]\nconstraint c: for u in Label: z[§u]", "also holds 'B-PER'"),
    ("data f[§Token] = {}", "facts in the file are for sets of symbols"),
    ("data f[Role] = {a, §a}", "given twice"),
    ('data f[Role] = {§"B-PER"}', "not in Role"),
    ("data f[Role, Role] = {§a}", "2 symbols, not 1"),
    ("constraint c penalty k §- 2: y[0]", "not negative"),
    ("constraint c penalty §d[0]: y[0]", "numbers and params alone"),
    ("constraint c penalty 1: §acyclic(arc[h, a, t] for h in Token, t in Token)", "cannot be soft"),
    ("def f(u) = §f(u)", "cannot use itself"),
    ("def f(u) = u + §typo", "'typo' is not declared"),
    ("def f(u) = y[§t]\nconstraint c: for t in Token: f(t)", "'t' is not declared"),
    ("def f(u) = y[§u]\nconstraint c: f(a)", "(in 'f', as used at line 12)"),
    ("def f(u) = u\nconstraint c: §f(1, 2)", "takes 1 argument, not 2"),
    ("def §abs(u) = u", "built in"),
    ("drop §k", "'drop' goes with 'extends'"),
]


@pytest.mark.parametrize(
    ("marked", "cause"), [(rule(text), cause) for text, cause in STATEMENTS] + DECLARATIONS
)
def test_one_slip_gets_one_message_at_its_place(marked, cause):
    before = (HEAD + marked).split("§")[0].split("\n")
    (problem,) = problems(HEAD + marked.replace("§", ""))
    assert cause in problem.cause
    assert (problem.place.line, problem.place.column) == (len(before), len(before[-1]) + 1)


def test_all_problems_come_at_once_and_pickle():
    text = "set S = {u v}\nvar x[S]\nconstraint a: x[u] = 1\nconstraint b:\n  p[0] or q[0]\n  x[v]\nparam"
    with pytest.raises(cclm.Error) as caught:
        check_text(text, "rules.cclm")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert [str(problem.place) for problem in copy.problems] == [
        f"rules.cclm:{place}" for place in ("1:12", "3:20", "5:3", "5:11", "7:6")
    ]
    assert str(copy) == str(caught.value)


def test_the_caret_stands_under_its_column():
    assert report(typed.Place("f", 2, 8, "\t名前\te\u0301 x\x1b"), "why") == (
        "f:2:8: why\n    名前    e\u0301 x\n              ^"
    )
    _, line, caret = report(typed.Place("f", 1, 5001, "a" * 5000 + "X" + "b" * 5000), "why").split("\n")
    assert len(line) < 250
    assert line.index("X") == caret.index("^")


DOUBLING = "def f0(u) = u\n" + "".join(f"def f{n + 1}(u) = f{n}(u) + f{n}(u)\n" for n in range(40))
TOO_MUCH = {
    "bytes": ("#" * limits.MAX_BYTES, "bytes"),
    "tokens": (rule("1+" * limits.MAX_TOKENS), "names, numbers and marks"),
    "name": ("param " + "n" * 201 + " = 1", "characters"),
    "brackets": (rule("(" * 5000 + "k" + ")" * 5000), "nests deeper"),
    "operators": (rule("not " * 101 + "k"), "nests deeper"),
    "comparisons": (rule("(y[0] <= " * 51 + "y[1]" + ")" * 51), "nests deeper"),
    "products": (rule("k * " * 5000 + "k"), "nests deeper"),
    "blocks": (rule("if k: " * 101 + "k"), "nests deeper"),
    "blocks and operators": (rule("if k: " * 60 + "not " * 60 + "k"), "nests deeper"),
    "clauses": (rule(f"for {', '.join(f't{n} in Token' for n in range(101))}: k"), "nests deeper"),
    "arguments": ("def f(u) = not not not u\n" + rule("f(" * 40 + "k" + ")" * 40), "nests deeper"),
    "calls": ("".join(f"def f{n} = f{n + 1}\n" for n in range(500)) + "def f500 = 1", "nests deeper"),
    "doubling bodies": (DOUBLING, "terms"),
    "doubling arguments": ("def f(u) = u + u\n" + rule("f(" * 40 + "k" + ")" * 40), "terms"),
}


@pytest.mark.parametrize("kind", TOO_MUCH)
def test_past_a_limit_is_refused(kind):
    text, cause = TOO_MUCH[kind]
    (problem,) = problems(HEAD + text)
    assert cause in problem.cause


def test_long_chains_stay_flat_and_the_deepest_formula_pickles():
    terms = [f"y[{n}]" for n in range(2000)]
    for joint in (" and ", " + "):
        assert len(check_text(f"{HEAD}maximize {joint.join(terms)}").objective.value.operands) == 2000
    deepest = check_text(HEAD + rule("(k or " * limits.MAX_DEPTH + "k" + ")" * limits.MAX_DEPTH))
    assert pickle.loads(pickle.dumps(deepest)) == deepest


WORDS = re.findall(r"\n *|[\w.]+|[^\w\s]+", check_file("opinion").source.split("\n", 1)[1])


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, len(WORDS) - 1), st.sampled_from(["", *WORDS])), min_size=1, max_size=3)
)
def test_a_damaged_file_never_shows_the_grammar(edits):
    words = list(WORDS)
    for at, word in edits:
        words[at] = word
    try:
        checked = check_text(" ".join(words).replace("\n ", "\n"))
    except SpecError as error:
        for problem in error.problems:
            assert not re.search(r"[A-Z]{4}|\$END", problem.cause)
    else:
        assert check_text(checked.source) == checked


@pytest.mark.parametrize("layer", ["not ", "y[1] or ", "y[1] -> ", "y[1] <-> ", "y[1] <= ", "y[1] != "])
def test_the_deepest_formula_that_passes_can_be_solved(layer):
    def nested(levels):
        return "set T\nvar y[T]\nmaximize y[1]\n" + rule(f"({layer}" * levels + "y[0]" + ")" * levels)

    for levels in range(limits.MAX_DEPTH, 0, -1):
        with contextlib.suppress(SpecError):
            spec = cclm.parse(nested(levels))
            break
    assert levels >= limits.MAX_DEPTH // 2 - 1
    assert spec.solve({"T": 2}).objective == 1
