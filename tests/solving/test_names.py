"""Members by name, and data frames. The same instance by position is the independent answer."""

import datetime
import pickle
import sys

import numpy as np
import orjson
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import cclm
from cclm.cli import main
from cclm.instances.gold import read_gold
from cclm.learning import learn

RULES = """
param bar = 0
set Paper
set Reviewer
potential fit[Paper, Reviewer]
var reviews over fit
def busy(r) = any(reviews[p, r] for p in Paper)
def first_has(r) = reviews[0, r]
maximize sum((fit[p, r] - bar) * reviews[p, r] for (p, r) in fit)
constraint once:
    for p in Paper: sum(reviews[p, r] for r in Reviewer) <= 1
    for r in Reviewer: sum(reviews[p, r] for p in Paper) <= 1
"""
SPEC = cclm.parse(RULES)
SETS = {"Paper": ["p17", "p3"], "Reviewer": ["cy", "ann", "bo"]}
MATRIX = np.array([[1.0, 5, 4], [0.5, 6, 2]])
ROWS = [
    [p, r, MATRIX[i, j].item()] for i, p in enumerate(SETS["Paper"]) for j, r in enumerate(SETS["Reviewer"])
][::-1]
NAMED, BEST = SETS | {"fit": ROWS}, [("p17", "bo"), ("p3", "ann")]
LONG = pd.DataFrame(ROWS, columns=["paper", "reviewer", "fit"])
WIDE = LONG.pivot(index="paper", columns="reviewer", values="fit")
POLARS = pl.DataFrame(ROWS, schema=["paper", "reviewer", "fit"], orient="row")
CHOICE = cclm.parse("set Item\npotential p[Item]\nvar x over p\nmaximize p @ x")


@pytest.mark.parametrize(
    "table",
    [
        ROWS,
        iter(ROWS),
        {(p, r): fit for p, r, fit in ROWS},
        MATRIX,
        cclm.Columns([LONG.paper, LONG.reviewer.to_numpy()], LONG.fit),
        LONG,
        LONG.astype({"paper": "category", "fit": "Float64"}).sample(frac=1, random_state=0),
        LONG.set_index(["paper", "reviewer"]),
        LONG.set_index("paper"),
        pd.DataFrame(ROWS),
        WIDE,
        WIDE.stack(),
        WIDE.reset_index(),
        WIDE.reset_index()[::-1],
        LONG.set_axis(["ann", "bo", "cy"], axis=1),
        LONG.set_index("paper").set_axis(["bo", "fit"], axis=1),
        WIDE[["bo", "ann"]].reset_index().rename_axis(columns=None),
        WIDE.where(WIDE > 2).astype("Float64"),
        pd.DataFrame(MATRIX, index=SETS["Paper"], columns=SETS["Reviewer"]),
        pd.DataFrame(MATRIX, columns=SETS["Reviewer"]),
        POLARS,
        POLARS.filter(pl.col("fit") > 2).pivot("reviewer", index="paper"),
    ],
)
def test_every_form_of_a_table_takes_names(table):
    answer = SPEC.solve(SETS | {"fit": table})
    assert (answer.objective, answer["reviews"]) == (10, BEST)


@pytest.mark.parametrize("form", [tuple, iter, np.array, pd.Series, pd.Index, pl.Series, dict.fromkeys])
def test_every_form_of_a_set_gives_plain_names(form):
    found = SPEC.solve(NAMED | {"Paper": form(SETS["Paper"])})["reviews"]
    assert found == BEST
    assert type(found[0][0]) is str


NAMES = st.one_of(st.text(max_size=3), st.integers(-2, 4), st.sampled_from("0123"))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(NAMES, min_size=1, max_size=3, unique=True),
    st.lists(NAMES, min_size=1, max_size=3, unique=True),
    st.integers(0, 99),
)
def test_names_change_only_the_spelling(papers, reviewers, seed):
    rng = np.random.default_rng(seed)
    rows = [[i, j, rng.normal()] for i in range(len(papers)) for j in range(len(reviewers))]
    plain = {"Paper": len(papers), "Reviewer": len(reviewers), "fit": rows}
    named = {
        "Paper": papers,
        "Reviewer": reviewers,
        "fit": [[papers[i], reviewers[j], v] for i, j, v in rows],
    }

    def spelled(keys):
        return [(papers[i], reviewers[j]) for i, j in keys]

    by_position, by_name = SPEC.top_many([plain, named], 3, confidence=True)
    assert [spelled(one["reviews"]) for one in by_position] == [one["reviews"] for one in by_name]
    assert list(by_name[0].confidence["reviews"]) == by_name[0]["reviews"]
    chances = SPEC.marginals(plain)["reviews"]
    assert SPEC.marginals(named)["reviews"] == pytest.approx(dict(zip(spelled(chances), chances.values())))


def test_a_large_batch_mixes_names_and_positions():
    instances = [{"Item": ["b", "a"], "p": {"a": 1, "b": 1}}, {"Item": 2, "p": {0: 1, 1: 1}}] * 200
    assert [one["x"] for one in CHOICE.solve_many(instances)] == [[("b",), ("a",)], [(0,), (1,)]] * 200


@pytest.mark.parametrize("words", [["Ada", "Acme"], ["the", "the"], ["1", "0"]])
def test_a_list_beside_positions_is_only_words(words):
    for table in [[0, 1.0], [1, -1.0]], {0: 1}, cclm.Columns([np.array([0])], [1]):
        assert CHOICE.solve({"Item": words, "p": table})["x"] == [(0,)]
    assert f'x[0 "{words[0]}"]' in str(CHOICE.explain({"Item": words, "p": [[0, 1]]}))
    assert CHOICE.solve({"Item": words, "p": np.array([1, -1]), "gold": {"x": [[0]]}})["x"] == [(0,)]


def test_a_list_that_nothing_mentions_follows_the_others():
    spec = cclm.parse("set A\nset B\ndata d[A]\nvar x[B]\nmaximize sum(x[b] for b in B)")
    assert spec.solve({"A": ["a"], "B": ["b"], "d": [[0, 1]]})["x"] == [(0,)]
    assert spec.solve({"A": ["a"], "B": ["b"], "d": [["a", 1]]})["x"] == [("b",)]
    assert spec.solve({"A": ["a"], "B": ["b", "b"], "d": []})["x"] == [(0,), (1,)]


def test_a_frame_of_no_rows_is_an_empty_table():
    for frame in pd.DataFrame([]), pl.DataFrame([]), LONG[:0], WIDE[:0]:
        assert SPEC.solve(SETS | {"fit": frame})["reviews"] == []


def test_frames_by_position_stay_long():
    rows = [[0, 1, 2], [1, 0, 3], [2, 2, 1]]
    for frame in pd.DataFrame(rows)[::-1], pd.DataFrame(rows, columns=[1, 2, "score"]):
        assert SPEC.solve({"Paper": 3, "Reviewer": 3, "fit": frame}).objective == 6
    assert SPEC.solve({"Paper": list("abc"), "Reviewer": 3, "fit": pd.DataFrame(rows)})["reviews"][0] == (
        0,
        1,
    )


def test_integer_ids_are_never_positions():
    assert CHOICE.solve({"Item": [1, 0], "p": [[0, 1], [1, -1]]})["x"] == [(0,)]
    assert CHOICE.solve({"Item": [1, 0], "p": np.array([1, -1])})["x"] == [(1,)]
    ids = {"Paper": range(1, 3), "Reviewer": np.array([30, 2**60 + 1, 20])}
    wide = pl.DataFrame({"paper": [2, 1], "20": [2, 4], str(2**60 + 1): [6, 5]})
    assert SPEC.solve(ids | {"fit": wide})["reviews"] == [(1, 20), (2, 2**60 + 1)]
    why = SPEC.explain(ids | {"fit": MATRIX}, f"reviews[1, {2**60 + 1}] and first_has({2**60 + 1})")
    assert why.values["reviews"] == [(1, 2**60 + 1), (2, 20)]


def test_other_values_may_be_names():
    days = pd.date_range("2027-01-01", periods=2)
    assert CHOICE.solve({"Item": days, "p": pd.Series([1, -1], days[::-1])})["x"] == [
        (datetime.datetime(2027, 1, 2),)
    ]
    assert CHOICE.solve({"Item": [(0, 1), (1, 0)], "p": {(1, 0): 1}})["x"] == [((1, 0),)]


def test_a_series_goes_by_its_labels_but_not_by_row_numbers():
    table = pd.DataFrame({"id": ["a", "b", "c"], "p": [9, -1, 1]})[1:]
    for scores in table.p, table.set_index("id").p[::-1], pl.Series([-1, 1]):
        assert CHOICE.solve({"Item": table.id, "p": scores})["x"] == [("c",)]


def test_members_with_fields_take_names_and_frames():
    spec = cclm.parse(
        "set Word(head: Word, size: int)\nvar x[Word]\nmaximize sum(w.head.size * x[w] for w in Word)"
    )
    words = {"rain": {"head": "fell", "size": -1}, "fell": {"head": "rain", "size": 2}}
    for form in words, pd.DataFrame.from_dict(words, orient="index"):
        assert spec.solve({"Word": form}).to_frame("x").to_numpy().tolist() == [["rain", 2]]
    assert spec.solve({"Word": pl.DataFrame({"head": [1, 0], "size": [-1, 2]})})["x"] == [(0,)]
    with pytest.raises(cclm.Error, match="member 'rain', field head: 'fell' is not in Word"):
        spec.solve({"Word": {"rain": words["rain"]}})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"fit": [*ROWS, ["p3", "anne", 1]]},
            r"table fit: row 7 .*'anne' is not in Reviewer; did you mean 'ann'",
        ),
        ({"fit": [*ROWS, [0, "ann", 1]]}, "row 7 .*0 is not in Paper"),
        ({"fit": [*ROWS, ROWS[0]]}, r"row 7 \['p3', 'bo', 2.0\]: repeats the key of row 1"),
        ({"fit": LONG.replace("p3", "p4")}, "'p4' is not in Paper"),
        ({"fit": LONG.assign(more=1)}, r"expected the columns \[Paper, Reviewer, number\], or one for each"),
        ({"fit": WIDE.T}, "its columns are members of Paper, which must be its rows"),
        ({"fit": WIDE.rename(columns={"ann": "anne"})}, "its columns: 'anne' is not in Reviewer"),
        ({"fit": WIDE.rename(columns={"ann": "bo"})}, "its columns: 'bo' is there twice"),
        ({"fit": WIDE.rename(index={"p3": "p4"})}, "its rows: 'p4' is not in Paper"),
        ({"fit": WIDE.astype(str)}, "the column 'ann' must hold only numbers"),
        ({"fit": WIDE * np.inf}, "inf is not a finite number"),
        ({"fit": POLARS.lazy()}, r"call its collect\(\)"),
        ({"Paper": ["p3", "p17", "p3"]}, "set Paper: the member 'p3' is there twice"),
        ({"Paper": pd.Series(["p3", "p3"]), "fit": MATRIX}, "the member 'p3' is there twice"),
        ({"Paper": pd.Series(["p3", None])}, "set Paper: member 1 has no name"),
        ({"Paper": [7, 1e20]}, "too long a number"),
        ({"Paper": {"p3", "p17"}}, "which has no order"),
        ({"Paper": "p3"}, "expected its size or a list of names"),
        ({"Paper": ["17", "3"], "fit": [[17, "bo", 1]]}, "17 is not in Paper, which has '17'; give both as"),
        ({"Paper": [17, 3], "fit": [["17", "bo", 1]]}, "'17' is not in Paper, which has 17; give both as"),
        ({"Paper": ["1", "2"], "fit": pd.DataFrame([[1, "bo", 1]])}, "1 is not in Paper, which has '1'"),
    ],
)
def test_a_wrong_name_is_named(change, message):
    with pytest.raises(cclm.Error, match=message):
        SPEC.solve(NAMED | change)


@pytest.mark.parametrize(
    "formula",
    [
        "reviews[p17, ann]",
        'reviews["p17", "ann"]',
        "first_has(ann)",
        "any(reviews[p, ann] for p in Paper if p != p3)",
        "busy(bo) and not reviews[p17, bo] and not busy(cy)",
    ],
)
def test_why_not_takes_names(formula):
    why = SPEC.explain(NAMED, formula)
    assert (why.loss, why.values["reviews"]) == (3, [("p17", "ann"), ("p3", "bo")])
    assert "+ reviews[p17, ann]" in str(why)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ('reviews["p9", ann]', "1:9: 'p9' is not in Paper"),
        ("reviews[p3, anne]", "'anne' .* did you mean 'ann'"),
        ("reviews[ann, ann]", "'ann' is not in Paper"),
        ("reviews[0, ann]", "'0' is not in Paper"),
    ],
)
def test_why_not_refuses_other_names(formula, message):
    with pytest.raises(cclm.Error, match=message):
        SPEC.explain(NAMED, formula)


def test_conflicts_and_absent_keys_are_in_names():
    why = SPEC.explain(NAMED, "reviews[p17, ann] and reviews[p3, ann]")
    assert [one.bindings for one in why.conflict] == [{"r": "ann"}]
    assert SPEC.explain(SETS | {"fit": ROWS[1:]}, "reviews[p3, bo]").absent == ["reviews[p3, bo]"]


def test_gold_is_in_names():
    wrong = pd.DataFrame([("p17", "ann"), ("p3", "ann")])
    survey = SPEC.check(
        [NAMED | {"gold": {"reviews": gold}} for gold in (BEST, wrong, SPEC.solve(NAMED).to_frame("reviews"))]
    )
    assert (survey.unreachable, survey.incomplete) == (1, 0)
    assert "at r = ann" in str(survey)
    with pytest.raises(cclm.Error, match=r"gold reviews: key 1 .*'p4' is not in Paper"):
        SPEC.check([NAMED | {"gold": {"reviews": [["p4", "bo"]]}}])
    learned = learn(SPEC, [NAMED | {"gold": {"reviews": BEST[1:]}}], {})
    assert learned.before == pytest.approx(2 / 3)


PAIRS = cclm.parse("set R\npotential s[R, R] symmetric\nvar same over s\nmaximize s @ same")


def test_symmetric_keys_follow_the_order_of_the_list():
    instance = {"R": ["z", "a", "m"], "s": {("a", "z"): 1, ("a", "m"): -1}, "gold": {"same": [["a", "z"]]}}
    answer = PAIRS.solve(instance)
    assert answer.to_frame("same").to_dict("records") == [{"R_1": "z", "R_2": "a", "score": 1}]
    assert PAIRS.check([instance]).incomplete == 0
    assert cclm.clusters(answer["same"], instance["R"]) == [0, 0, 1]


def test_clusters():
    assert cclm.clusters([(4, 1), (3, 0), (2, 4)], 6) == [0, 1, 1, 0, 1, 2]
    assert cclm.clusters([(0, 7)], pd.Series([7, 1, 0])) == [0, 1, 0]
    assert cclm.clusters(pl.DataFrame({"a": ["z"], "b": ["x"], "score": [1]}), list("xyz")) == [0, 1, 0]
    assert cclm.clusters([], []) == []
    for pairs, members, message in [
        ([("a", "c")], ["a", "b"], "'c' is not in"),
        ([], ["a", "a"], "twice"),
        (["ab"], ["a", "b"], "expected pairs"),
    ]:
        with pytest.raises(cclm.Error, match=message):
            cclm.clusters(pairs, members)


def test_answers_as_frames(monkeypatch):
    answer = pickle.loads(pickle.dumps(SPEC.solve_many([NAMED | {"fit": ROWS[:1]}, NAMED], {"bar": 1})[1]))
    columns = {"Paper": ["p17", "p3"], "Reviewer": ["bo", "ann"], "score": [4, 6]}
    assert answer.to_frame("reviews").to_dict("list") == columns
    assert answer.to_frame("reviews", "polars").to_dict(as_series=False) == columns
    assert SPEC.solve(NAMED, confidence=True).to_frame("reviews").confidence.tolist() == [3, 3]
    assert list(SPEC.solve(NAMED, {"bar": 9}).to_frame("reviews")) == list(columns)
    chances = CHOICE.marginals({"Item": ["a"], "p": {"a": 0}}).to_frame("x")
    assert chances.to_dict("list") == {"Item": ["a"], "probability": [0.5]}
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert isinstance(answer.to_frame("reviews"), pl.DataFrame)
    with pytest.raises(cclm.Error, match="pip install pandas"):
        answer.to_frame("reviews", "pandas")


def test_odd_names_stay_text(tmp_path):
    names = ["<b>a, b</b>", "x\n\x1b[2J", "1e5", ""]
    instance = {"Item": names, "p": dict.fromkeys(names, 1)}
    answer, explanation = CHOICE.solve(instance), CHOICE.explain(instance)
    assert r'["<b>a, b</b>"] ["x\n\u001b[2J"] [1e5] [""]' in str(answer)
    assert "<b>" not in answer._repr_html_() + explanation._repr_html_()
    assert "\x1b" not in str(explanation)
    CHOICE.export(instance, tmp_path / "x.lp")
    assert "x(x%0A%1B%5B2J)" in (tmp_path / "x.lp").read_text()
    assert CHOICE.to_cvxpy(instance).var_dict["x"].keys == answer["x"]


def test_the_commands_use_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.cclm").write_text(RULES)
    (tmp_path / "one.jsonl").write_bytes(line := orjson.dumps(NAMED | {"gold": {"reviews": BEST}}))
    (tmp_path / "many.jsonl").write_bytes(b"\n".join([line] * 10))

    def run(*words):
        result = CliRunner().invoke(main, words)
        assert result.exit_code == 0, result.output
        return result.stdout

    first, _ = map(
        orjson.loads, run("solve", "r.cclm", "one.jsonl", "--top", "2", "--marginals").splitlines()
    )
    assert first["values"]["reviews"] == list(map(list, BEST))
    assert first["marginals"]["reviews"][0][:2] == ["p17", "cy"]
    run("export", "r.cclm", "one.jsonl", "-o", "r.lp")
    assert "once.12(ann): + reviews(p17,ann) + reviews(p3,ann) <= 1" in (tmp_path / "r.lp").read_text()


def test_experiments_score_named_instances(tmp_path):
    from cclm.evaluation.given import GivenTask

    (tmp_path / "one.jsonl").write_bytes(orjson.dumps(NAMED | {"gold": {"reviews": [BEST[0], ["p3", "cy"]]}}))
    task = GivenTask(SPEC)
    for spec in SPEC, cclm.parse(RULES):
        (case,) = task.cases(spec, task.read(tmp_path / "one.jsonl"))
        assert task.counts(case, case.values(spec.solve(case.instance)))["reviews"] == (1, 2, 1, 2)


@pytest.mark.parametrize("ids", [[1, 2, 0], [7, 8, 9], [0, 1, 2]])
def test_columns_of_one_frame_stay_together_however_it_was_sorted_or_filtered(ids):
    table = pd.DataFrame({"id": ids, "p": [-2, 1, -1]})
    for rows in table.sort_values("p"), table[::-1], table[1:]:
        assert CHOICE.solve({"Item": rows.id, "p": rows.p})["x"] == [(ids[1],)]
    by_id = table.set_index("id").p.sort_values()
    assert CHOICE.solve({"Item": sorted(ids), "p": by_id})["x"] == [(ids[1],)]


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("papers, paper", [(3, 2), ([1, 2], 2), (["p", "q"], "q")])
def test_columns_that_the_sets_names_head_may_come_in_any_order(library, papers, paper):
    frame = library.DataFrame({"reviewer": [1], "paper": [paper], "fit": [1.0]})
    instance = {"Paper": papers, "Reviewer": [0, 1, 2], "fit": frame, "gold": {"reviews": frame}}
    assert SPEC.solve(instance)["reviews"] == [(paper, 1)]
    assert read_gold(SPEC.instance(instance), SPEC.checked).keys == {"reviews": {(paper, 1)}}


def test_the_frame_of_a_variable_with_no_index_serves_as_gold():
    spec = cclm.parse("var on\nmaximize on")
    instance = spec.instance({"gold": {"on": spec.solve({}).to_frame("on")}})
    assert read_gold(instance, spec.checked).keys == {"on": {()}}


def test_dates_in_nanoseconds_stay_dates():
    days = np.array(["2027-01-01", "2027-01-02"], "datetime64[ns]")
    answer = CHOICE.solve({"Item": days, "p": pd.Series([1, -1], days[::-1])})
    assert answer["x"] == [(datetime.datetime(2027, 1, 2),)]


def test_clusters_of_a_list_that_only_holds_words():
    assert cclm.clusters([(0, 2)], ["Ada", "Bo", "Ada"]) == [0, 1, 0]
