import pickle
import subprocess
import sys

import pytest
from click.testing import CliRunner

import cclm
from cclm.cli import main
from cclm.language import SpecError, check_file, check_formula, check_text, typed
from cclm.support import bundled
from tests.language.helpers import HEAD, meaning, rule, shown


@pytest.mark.parametrize(
    ("written", "shape"),
    [
        (
            "not y[0] and y[1] or y[2] -> y[3] <-> y[4]",
            "(<-> (-> (or (and (not y[0]) y[1]) y[2]) y[3]) y[4])",
        ),
        ("not y[0] == y[1]", "(not (== y[0] y[1]))"),
        ("1 - k - 2 * -k / 4 < 1e-3", "(< (+ 1 (neg k) (neg (/ (* 2 (neg k)) 4))) 0.001)"),
        ("0 < k <= .5 != 2.", "(and (< 0 k) (<= k 0.5) (!= 0.5 2))"),
        ("k<-1", "(< k -1)"),
        ("true -> false", "(-> 1 0)"),
        ("p @ x >= 0", "(>= (sum k1,k2:p (* p[k1 k2] x[k1 k2])) 0)"),
        ("x @ p >= 0", "(>= (sum k1,k2:p (* x[k1 k2] p[k1 k2])) 0)"),
        ("k * -d @ y >= 0", "(>= (* k (neg (sum k1:d (* d[k1] y[k1])))) 0)"),
        ("y[0] * y[1]", "(and y[0] y[1])"),
        ("d[0] * y[0] * y[1] <= 1", "(<= (* d[0] (and y[0] y[1])) 1)"),
        ("y[0] * (y[1] * d[0]) <= 1", "(<= (* d[0] (and y[0] y[1])) 1)"),
        ("-y[0] / k * y[1] <= 1", "(<= (* (* (/ 1 k) -1) (and y[0] y[1])) 1)"),
        ("x[0, \"B-PER\"] or x[0, 'a',]", "(or x[0 'B-PER'] x[0 'a'])"),
        ("for r in Role: x[0, r]", "x[0 r]"),
        ("for r in Role: r < a", "(< Role#r Role#'a')"),
        ("for z in Label: a < z", "(< Label#'a' Label#z)"),
        ('for r in Role: r < "B-PER"', "(< Label#r Label#'B-PER')"),
        ("for z in Label: z not in Role", "(not (or (== z 'b') (== z 'a')))"),
        ("for t in Token: t in d and (t - 1) in d and (t,) not in y", "(and d?[t] d?[(+ t -1)] (not y?[t]))"),
        ("for t in Token: t + 1 in Token", "Token?[(+ t 1)]"),
        ("for (t) in d, u in y: y[t] -> y[u]", "(-> y[t] y[u])"),
        ("for (s, _) in x, (_, z) in p: x[s, z]", "x[s z]"),
        (
            'for s in Span: s.word != "\\u00e9\\"" or s.word == s.kind',
            "(or (!= s.word 'é\"') (== s.word s.kind))",
        ),
        (
            "for s in Span: s.in_title -> x[s, s.kind] and y[s.head]",
            "(-> s.in_title (and x[s s.kind] y[s.head]))",
        ),
        ("for s in Span: (s - 1).end <= s.start", "(<= (+ s -1).end s.start)"),
        ("for s in Span, t in Span: contains(s, t)", "(contains s.start s.end t.start t.end)"),
        ("for s in Span, t in Token: (s + t) * y[t] <= s", "(<= (* (+ s t) y[t]) s)"),
        ("for s in Span, t in Token: abs(s - s) < max(t, 1, k)", "(< (abs (+ s (neg s))) (max t 1 k))"),
        ("any(x[s, z] for s in Span for z in Role if s > 0)", "(any s:Span z:Role if (> s 0) x[s z])"),
        ("acyclic(arc[h, z, t] for (h, z, t) in arc)", "(acyclic h,z,t:arc arc[h z t])"),
    ],
)
def test_a_statement_means(written, shape):
    (statement,) = check_text(HEAD + rule(written)).constraints["c"].statements
    assert shown(statement.formula) == shape


def test_declarations():
    checked = check_text("""
        var z over w
        data w[S, S] = {(u, "v v"): -2.5, (u, u),}
        data one[S] = {u: 1e-3, ("v v")}
        data none[S] = {}
        set S = {u, "v v",}
        param low = -3
        constraint soft penalty 2 * -low: z[u, u]
        minimize low
    """)
    assert [(name, table.facts) for name, table in checked.tables.items()] == [
        ("z", None),
        ("w", {("u", "v v"): -2.5, ("u", "u"): 1}),
        ("one", {("u",): 0.001, ("v v",): 1}),
        ("none", {}),
    ]
    assert checked.tables["z"] == typed.Table("z", "var", (typed.Set("S", ("u", "v v")),) * 2, over="w")
    assert (checked.params, checked.objective.sense) == ({"low": -3}, "minimize")
    assert shown(checked.constraints["soft"].penalty) == "(* 2 (neg low))"


@pytest.mark.parametrize(
    "word",
    [
        "none",
        "min",
        "sum",
        "data",
        "set",
        "over",
        "penalty",
        "var",
        "drop",
        "true",
        "O",
        "café",
        "नाम",
        "in_title",
    ],
)
def test_any_word_may_be_a_name(word):
    as_symbol = (
        f"set S = {{\n{word},\n}}\nvar x[S]\nconstraint {word}:\n  sum(x[{word}] for z in S) <= min(1, 2)"
    )
    (statement,) = check_text(as_symbol).constraints[word].statements
    assert shown(statement.formula) == f"(<= (sum z:S x['{word}']) (min 1 2))"
    as_table = (
        f"set S({word}: int)\ndata p[S]\nvar {word} over p\nconstraint c:\n for s in S:\n  {word}[s.{word}]"
    )
    (statement,) = check_text(as_table).constraints["c"].statements
    assert shown(statement.formula) == f"{word}[s.{word}]"


def test_blocks_flatten_and_statements_keep_their_text():
    first, second = (
        check_text(
            HEAD + "constraint c:\n"
            "  for t in Token if t > 0:\n"
            "    if k: (y[t]   or  # a comment\n"
            "y[t - 1]\n"
            "    )\n"
            "# at the margin\n"
            "  y[0] <= \\\n"
            "     1"
        )
        .constraints["c"]
        .statements
    )
    assert [(len(loop.clauses), shown(loop.condition)) for loop in first.loops] == [(1, "(> t 0)"), (0, "k")]
    assert (first.text, first.place.line, first.place.column) == ("(y[t] or y[t - 1])", 13, 11)
    assert (second.text, second.loops) == ("y[0] <= 1", ())


def test_a_definition_never_captures_the_loop_variables_of_its_caller():
    definitions = "def before(u) = sum(y[t] for t in Token if t < u)\ndef size = sum(1 for t in Token)\n"
    checked = check_text(HEAD + definitions + rule("for t in Token: before(t) + before(t) <= size"))
    (statement,) = checked.constraints["c"].statements
    (outer,) = statement.loops[0].clauses[0].locals
    one, other = statement.formula.operands[0].operands
    inner = [total.loop.clauses[0].locals[0] for total in (one, other)]
    assert len({outer, *inner}) == 3
    assert one.loop.condition.operands == (inner[0], outer)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("    ", "\t"),
        lambda text: text.replace(" ", "\u00a0"),
        lambda text: text.replace("\n", " \t\n\n   # “note” (\n"),
        str.rstrip,
    ],
)
def test_a_file_means_the_same_however_it_is_saved(saved, tmp_path):
    clean = check_file("opinion")
    path = tmp_path / "my règles.cclm"
    path.write_bytes(saved(clean.source).encode())
    assert meaning(check_file(path)) == meaning(clean)


@pytest.mark.parametrize("name", bundled.names("constraints"))
def test_source_stands_alone_and_everything_pickles(name):
    checked = check_file(name)
    assert "\nextends" not in "\n" + checked.source
    assert (
        meaning(check_text(checked.source))
        == meaning(checked)
        == meaning(pickle.loads(pickle.dumps(checked)))
    )


def test_a_lone_formula_sees_names_and_definitions():
    checked = check_text(HEAD + "def both(t) = y[t] and y[t + 1]")
    formula = check_formula(checked, " x[1, a] ->\n not both(2) ")
    assert shown(formula) == "(-> x[1 'a'] (not (and y[2] y[(+ 2 1)])))"
    assert formula.operands[0].table == checked.tables["x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "1:1: expected a formula"), ("x[1, a", "1:2: this '\\[' is never"), ("y[0] + y[1]", "1:6: a sum")],
)
def test_a_lone_formula_has_errors_of_its_own(text, message):
    with pytest.raises(SpecError, match=f"^--why-not:{message}"):
        check_formula(check_text(HEAD), text, "--why-not")


def test_the_command_sums_up_a_good_file_and_refuses_a_bad_one(tmp_path):
    path = tmp_path / "rules.cclm"
    path.write_text(HEAD + "constraint gentle penalty k: y[0]")
    good = CliRunner().invoke(main, ["check", str(path)])
    assert good.exit_code == 0
    assert "Span, Token, p[Span, Label], d[Token]" in good.stdout
    assert "soft constraints: gentle" in good.stdout
    path.write_text(HEAD + "maximize q @ x")
    bad = CliRunner().invoke(main, ["check", str(path)])
    assert (bad.exit_code, bad.stdout) == (2, "")
    assert bad.stderr.startswith(f"{path}:11:10: 'q' is not declared")


def test_checking_does_not_import_numpy():
    code = "from cclm.cli import main; import sys; main(['check', 'opinion'], standalone_mode=False)"
    subprocess.run([sys.executable, "-c", code + "; sys.exit('numpy' in sys.modules)"], check=True)


def test_a_position_in_a_set_guards_a_field_in_each_instance():
    spec = cclm.parse("""
        set Token(word: str)
        var y[Token]
        maximize sum(y[t] for t in Token)
        constraint not_before_b:
            for t in Token if t + 1 in Token and (t + 1).word == "b": not y[t]
        constraint not_first:
            for t in Token if t - 1 not in Token and t in Token: not y[t]
    """)
    answers = spec.solve_many({"Token": [{"word": word} for word in text]} for text in ("aaba", "bba", ""))
    assert [answer["y"] for answer in answers] == [[(2,), (3,)], [(1,), (2,)], []]
