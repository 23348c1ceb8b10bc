import html
import json
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import cclm
from benchmarks.opinions import document, generated
from cclm.inference import prover
from cclm.support import joins

OPINION = cclm.load("opinion")
IRKED = json.loads((Path(__file__).parents[2] / "examples/sentences.jsonl").read_text().splitlines()[0])
PICK = """
param price = 0.5
set Item
potential worth[Item]
data size[Item]
var take over worth
maximize 2 * (worth @ take - size @ take / 10) + 1 - 3 * (take[0] and take[1])
constraint few penalty price:
    sum(take[i] for i in Item) <= 1
"""
ITEMS = {"Item": ["ax", "bow", "cap"], "worth": {0: 1, 1: 2, 2: 4}, "size": {1: 5}}


def test_shares_are_by_table_with_their_weights():
    reasons = cclm.parse(PICK).explain({**ITEMS, "worth": {0: 1, 1: 1.25, 2: 4}})
    assert {(share.kind, share.name): share.value for share in reasons.shares} == pytest.approx(
        {
            ("potential", "worth"): 10,
            ("data", "size"): 0,
            ("constant", ""): 1,
            ("var", "take"): 0,
            ("penalty", "few"): -0.5,
        }
    )
    (overruled,) = reasons.overruled
    assert (str(overruled.preferred), overruled.gain, overruled.rules) == ('take[1 "bow"]', 1.5, [])


def test_a_classifier_is_overruled_only_where_its_best_label_is_not_taken():
    labels = [one for one in OPINION.explain(IRKED).overruled if one.preferred and one.chosen]
    assert [(one.preferred.key, one.chosen.key) for one in labels] == [
        ((2, "opinion"), (2, "none")),
        ((3, "none"), (3, "target")),
    ]
    assert [one.gain for one in labels] == pytest.approx([0.7 * 0.3, 0.7 * 0.1])
    (rule,) = labels[1].rules
    assert (rule.constraint, rule.bindings) == ("argument_is_linked", {"a": 3, "r": "target"})
    assert rule.words == {"a": "the report"}
    assert rule.text == Path(rule.file).read_text().splitlines()[rule.line - 1].strip()


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, '0 "The workers"'),
        ({"Span": [{**span, "text": "own"} for span in IRKED["Span"]]}, '0 "own"'),
        ({"tokens": None}, "0"),
        ({"tokens": ["The"]}, "0"),
        ({"tokens": [{"start": 0}] * 7}, "0"),
    ],
)
def test_words_come_from_the_member_or_the_tokens_or_are_left_out(given, expected):
    assert str(OPINION.explain(IRKED | given).decisions[0]) == f"label[{expected}, holder]"


def test_why_not_says_when_a_key_is_no_candidate_and_when_the_formula_holds():
    absent = OPINION.explain(IRKED, "link[1, holder, 3] or link[1, holder, 99]")
    assert absent.conflict == []
    assert absent.absent == [
        'link[1 "were irked", holder, 3 "the report"]',
        'link[1 "were irked", holder, 99]',
    ]
    holds = OPINION.explain(IRKED, "link[1, holder, 0]")
    assert (holds.loss, holds.added, holds.values) == (0, [], OPINION.solve(IRKED).values)
    assert "already holds" in str(holds)


def test_an_error_in_why_not_quotes_its_own_formula():
    spec = cclm.parse("set S(w: float)\nvar x[S]\nmaximize sum(x[s] for s in S)")
    for formula in "any(x[s] for s in S if 1 / s.w > 0)", "x[1] and any(x[s] for s in S if 1/s.w > 0)":
        with pytest.raises(cclm.Error, match="divides by zero") as caught:
            spec.explain({"S": [{"w": 0}, {"w": 1}]}, why_not=formula)
        assert formula in str(caught.value)


def test_why_not_leaves_the_shared_plan_as_it_was():
    spec = cclm.parse("set Word(form: str)\nvar x[Word]\nmaximize -sum(x[w] for w in Word)")
    codes, instance = dict(spec.plan.facts.codes), {"Word": [{"form": "a"}, {"form": "b"}, {"form": "b"}]}
    formulas = [f'all(x[w] for w in Word if w.form == "{form}")' for form in "abc" * 4]
    with ThreadPoolExecutor(4) as pool:
        losses = list(pool.map(lambda formula: spec.explain(instance, formula).loss, formulas))
    assert losses == [1, 2, 0] * 4
    assert spec.plan.facts.codes == codes


def test_the_best_answers_of_a_document_combine_those_of_its_sentences():
    sentences = generated(3, tokens=12)
    first, second, third = ([answer.objective for answer in some] for some in OPINION.top_many(sentences, 12))
    expected = sorted((a + b + c for a in first for b in second for c in third), reverse=True)[:12]
    assert [answer.objective for answer in OPINION.top(document(sentences), 12)] == pytest.approx(expected)


def test_cvxpy_gives_the_same_ranks_and_conflicts():
    objectives = [
        [one.objective for one in OPINION.top(IRKED, 3, solver=name)] for name in ("highs", "cvxpy")
    ]
    assert objectives[0] == pytest.approx(objectives[1])
    formula = "label[1, opinion] and label[2, opinion]"
    assert OPINION.explain(IRKED, formula, solver="cvxpy") == OPINION.explain(IRKED, formula)


def test_confidence_is_infinite_for_a_key_that_must_be_true():
    spec = cclm.parse(PICK + "constraint cap:\n    take[2]")
    answer = spec.solve(ITEMS, confidence=True)
    assert (answer.rank, answer.confidence) == (None, {"take": {(1,): 1, (2,): math.inf}})
    assert answer.to_dict()["confidence"] == {"take": [(1, 1), (2, None)]}


@pytest.mark.parametrize("solves", range(0, 24, 3))
def test_when_time_runs_out_only_proven_ranks_are_given(solves, monkeypatch):
    expected, ticks = OPINION.top(IRKED, 8, confidence=True), iter([0] * (solves + 1))
    monkeypatch.setattr(prover, "time", type("Time", (), {"monotonic": lambda: next(ticks, 1e9)}))
    *proven, last = OPINION.top(IRKED, 8, time_limit=1000, confidence=True)
    assert [one.objective for one in proven] == pytest.approx(
        [one.objective for one in expected[: len(proven)]]
    )
    assert last.status == "unknown" or last.rank == len(expected)
    assert proven[0].confidence in (None, expected[0].confidence)
    with pytest.raises(cclm.Error, match="time limit passed"):
        monkeypatch.setattr(prover, "time", type("Time", (), {"monotonic": iter([0, 1e9]).__next__}))
        OPINION.explain(IRKED, time_limit=1000)


@pytest.mark.parametrize("k", [0, -1, 2.5, "3", True, 10**9])
def test_the_number_of_answers_is_checked(k):
    with pytest.raises(cclm.Error, match="must be a whole number from 1"):
        OPINION.top(IRKED, k)


@pytest.mark.parametrize(
    ("gold", "message"),
    [
        ([], '"gold" must give the true keys'),
        ({"link": 3}, "gold link: expected a list"),
        ({"link": [[1, "holder"]]}, r"key 1 \[1, 'holder'\]: expected a key of link\[Span, Role, Span\]"),
        ({"link": [[1, "holdr", 0]]}, "did you mean 'holder'"),
        ({"link": [[1, "holder", 9]]}, "position 9 is outside Span"),
    ],
)
def test_bad_gold_names_the_instance_and_the_cause(gold, message):
    with pytest.raises(cclm.Error, match=rf"instances\[0\] \(id 'irked'\): .*{message}"):
        OPINION.check([IRKED | {"gold": gold}])


def test_gold_with_keys_that_are_no_candidates_is_marked_and_its_examples_come_last():
    labels = IRKED["gold"]["label"]
    lacking = IRKED | {
        "id": "lacking",
        "gold": {"label": labels, "link": [[1, "holder", 0], [0, "target", 3]]},
    }
    wrong = IRKED | {"id": "wrong", "gold": {"label": labels, "link": [[1, "holder", 0]], "links": []}}
    survey = OPINION.check([lacking] * 3 + [wrong, IRKED | {"missed": {"link": 1}}, IRKED | {"gold": None}])
    assert (survey.instances, survey.with_gold, survey.unreachable, survey.incomplete) == (6, 5, 4, 4)
    examples = survey.rules["argument_is_linked"].lines[0].examples
    assert [example.id for example in examples] == ["wrong", "lacking", "lacking"]
    assert survey.warnings[-1].endswith("gold names 'links', which is not a variable; did you mean 'link'?")


def test_counting_does_not_visit_bindings_that_solving_passes_over(monkeypatch):
    monkeypatch.setattr(joins, "MAX_BINDINGS", 1000)
    spec = cclm.parse(
        "set S\npotential p[S, S]\nvar x over p\n"
        "constraint plain:\n  for a in S, b in S:\n    not x[a, b]\n"
        "constraint guarded:\n  for a in S, b in S if a != b:\n    not x[a, b]\n"
    )
    rules = spec.check([{"S": 100, "p": {(0, 1): 1}}] * 2).rules
    assert [(rule.statements, rule.fallible) for rule in rules.values()] == [(20_000, 2), (None, 2)]


def test_users_text_stays_text_in_terminals_and_notebooks():
    hostile = "<script>\x1b[2J"
    spec = cclm.parse(PICK + "# <script>\nconstraint some:\n    for i in Item:\n        take[i] or i < 2")
    instance = {**ITEMS, "id": hostile, "Item": [hostile] * 3, "gold": {"take": []}}
    reports = [spec.explain(instance, formula) for formula in (None, "take[0]", "not take[2]")]
    for report in [*reports, spec.check([instance])]:
        assert "\x1b" not in str(report) and "<script>" in str(report)
    for shown in [*reports, spec.check([instance]), spec, spec.solve(instance)]:
        assert "<script>" not in shown._repr_html_() and html.escape("<script>") in shown._repr_html_()
