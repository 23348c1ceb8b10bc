import numpy as np
import orjson
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cclm
from cclm.cases import Case
from cclm.instances.instance import InstanceReader

PICK = cclm.parse("""
set Item
set Colour = {red, blue}
potential score[Item, Colour]
var paint over score
maximize score @ paint
""")
ROWS = [[1, "blue", 3.0], [0, "red", 1.0], [0, "blue", -2.0], [1, "red", 4.0]]


@pytest.mark.parametrize(
    "table",
    [
        ROWS,
        tuple(map(tuple, ROWS)),
        [[float(item), colour, int(score)] for item, colour, score in ROWS],
        [[np.int32(item), np.str_(colour), np.float32(score)] for item, colour, score in ROWS],
        {(item, colour): score for item, colour, score in ROWS},
        np.array([[1, -2], [4, 3]]),
        pd.DataFrame(ROWS, columns=["item", "colour", "score"]),
        cclm.Columns([np.array([1, 0, 0, 1]), np.array(["blue", "red", "blue", "red"])], [3, 1, -2, 4]),
    ],
)
def test_every_form_of_a_table_gives_the_same_answer(table):
    answer = PICK.solve({"Item": 2, "score": table})
    assert (answer.objective, answer["paint"]) == (8, [(0, "red"), (1, "blue"), (1, "red")])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"entity": [[0, "none", 1], [0, "none", 2]]}, r"table entity: row 2 .*repeats the key of row 1"),
        ({"entity": [[2, "none", 1]]}, r"table entity: row 1 .*position 2 is outside Span, which has 2"),
        ({"entity": [[-1, "none", 1]]}, "position -1 is outside Span"),
        ({"entity": [[2**70, "none", 1]]}, "is outside Span"),
        ({"entity": [[0.5, "none", 1]]}, "expected a position in Span"),
        ({"entity": [[True, "none", 1]]}, "expected a position in Span"),
        ({"entity": [["0", "none", 1]]}, "expected a position in Span"),
        ({"entity": [[0, "holdr", 1]]}, "'holdr' is not a symbol of Label; did you mean 'holder'"),
        ({"entity": [[0, ["none"], 1]]}, "is not a symbol of Label"),
        ({"implicit": [[0, "opinion", 1]]}, "table implicit: .*'opinion' is not a symbol of Role"),
        ({"entity": [[0, "none", float("nan")]]}, "nan is not a finite number"),
        ({"entity": [[0, "none", 10**400]]}, "is not a finite number"),
        ({"entity": [[0, "none", "0.5"]]}, "expected a number, not '0.5'"),
        ({"entity": [[0, "none", None]]}, "expected a number, not None"),
        ({"entity": [[0, "none"]]}, r"expected \[Span, Label, number\]"),
        ({"entity": [[0, "none", 1], [1, "none", 1, 1]]}, r"row 2 .*expected \[Span, Label, number\]"),
        ({"entity": [3]}, r"row 1 3: expected \["),
        ({"entity": None}, "expected a list of rows"),
        ({"entity": np.zeros((2, 3))}, r"shape \(2, 4\)"),
        ({"entity": np.full((2, 4), np.inf)}, r"at \[0, 0\]: inf is not a finite"),
        ({"Span": 2}, "set Span: expected a list of members with the fields start, end"),
        ({"Span": [{"start": 0}, {}]}, "set Span: member 1, field start: is missing"),
        ({"Span": [{"start": 0.5, "end": 1}] * 2}, "expected an int, not 0.5"),
        ({"Span": [[0, 1]] * 2}, "expected an object"),
    ],
)
def test_a_malformed_instance_is_named_with_its_cause(opinion, sentence, change, message):
    with pytest.raises(cclm.Error, match=r"^instances\[1\] \(id 's1'\): .*" + message):
        opinion.solve_many([sentence, sentence | change])


def test_a_misspelt_table_is_pointed_out(opinion, sentence):
    sentence["Entity"] = sentence.pop("entity")
    with pytest.raises(cclm.Error, match="table entity: is required but missing; is 'Entity' meant"):
        opinion.solve(sentence)


def test_fields_of_every_type():
    spec = cclm.parse("""
set Kind = {noun, verb}
set Word(kind: Kind, text: str, head: Word, weight: float, known: bool)
var keep[Word]
maximize sum(w.weight * keep[w] for w in Word if w.known and w.head.kind == verb and w.text != "it")
constraint only_gains:
    sum(keep[w] for w in Word) <= 1
""")
    words = [("noun", "it", 2, 9, True), ("noun", "rain", 2, 1.5, True), ("verb", "fell", 0, 5, True)]
    members = [dict(zip(["kind", "text", "head", "weight", "known"], word)) for word in words]
    assert spec.solve({"Word": members})["keep"] == [(1,)]


def test_a_read_instance_serves_an_ablation_but_not_another_task(opinion, sentence):
    instance = opinion.instance(sentence)
    assert opinion.without("non_overlap").solve(instance).objective == pytest.approx(1.31)
    with pytest.raises(cclm.Error, match="was read for a specification without"):
        PICK.solve(instance)


def test_an_instance_does_not_change_with_the_array_it_came_from():
    scores = np.ones((1, 2))
    instance = PICK.instance({"Item": 1, "score": scores})
    scores[:] = -1
    assert PICK.solve(instance).objective == 2


FREE_CHOICE = cclm.parse("set Item\npotential p[Item]\nvar x over p\nmaximize p @ x")


def test_a_generator_may_refill_one_instance():
    def refilled():
        instance = {"Item": 2, "p": np.zeros(2)}
        for k in range(2):
            instance["id"], instance["p"][:] = k, np.eye(2)[k] - 0.5
            yield instance

    assert [(each.id, each["x"]) for each in FREE_CHOICE.solve_many(refilled())] == [(0, [(0,)]), (1, [(1,)])]


def test_a_masked_entry_is_absent():
    assert FREE_CHOICE.solve({"Item": 2, "p": np.ma.array([1, 2], mask=[0, 1])})["x"] == [(0,)]


def test_other_keys_may_hold_anything():
    tensor = type("Tensor", (), {"size": lambda self: (1,)})()
    assert FREE_CHOICE.solve_many([{"Item": 1, "p": [[0, 2]], "hidden": tensor}])[0].objective == 2


@pytest.mark.parametrize(
    "table",
    [
        cclm.Columns(np.array([0]), np.array([1.0])),
        cclm.Columns([[0]], 1.0),
        cclm.Columns([0], 1.0),
        [np.array(1.0)],
        [[0, np.float16("inf")]],
    ],
)
def test_an_odd_table_is_named(table):
    with pytest.raises(cclm.Error, match="table p"):
        FREE_CHOICE.solve({"Item": 1, "p": table})


def test_arguments_of_the_wrong_kind_are_errors():
    with pytest.raises(cclm.Error, match="several instances"):
        FREE_CHOICE.solve_many(None)
    with pytest.raises(cclm.Error, match="params must be a dict"):
        FREE_CHOICE.solve({"Item": 0, "p": []}, 0.5)


def test_a_corpus_is_told_from_instances(opinion):
    with pytest.raises(cclm.Error, match="if this is a corpus, score it with"):
        opinion.solve({"text": "They agreed.", "spans": []})


@pytest.mark.parametrize("mask", [-np.inf, -1e15, float(np.finfo(np.float32).min), -(10**400)])
def test_a_mask_is_minus_infinity_in_every_form(mask):
    tables = [[[1, 2], [0, mask]], {0: mask, 1: 2}, cclm.Columns([[0, 1]], [mask, 2])]
    for table in tables + ([np.array([mask, 2])] if isinstance(mask, float) else []):
        case = Case(FREE_CHOICE, None, 1)
        case.give("Item", 2)
        case.give("p", table)
        for instance in {"Item": 2, "p": table}, case.instance, orjson.loads(orjson.dumps(case.to_dict())):
            assert FREE_CHOICE.instance(instance).tables["p"].values.tolist() == [-np.inf, 2]


def test_only_a_cost_may_be_plus_infinity_and_data_may_not_be_masked():
    spec = cclm.parse("set Item\npotential p[Item]\ndata d[Item]\nvar x over p\nminimize p @ x")
    assert spec.instance({"Item": 1, "p": [[0, 1e30]], "d": []}).tables["p"].values.tolist() == [np.inf]
    with pytest.raises(cclm.Error, match=r"table d: .*-inf is not a finite"):
        spec.instance({"Item": 1, "p": [], "d": [[0, -np.inf]]})
    with pytest.raises(cclm.Error, match=r"table p: .*inf is not a finite"):
        FREE_CHOICE.instance({"Item": 1, "p": [[0, np.inf]]})


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "int8"])
def test_a_tensor_is_an_array(dtype):
    torch = pytest.importorskip("torch")
    scores = torch.tensor([-1, 2], dtype=getattr(torch, dtype), requires_grad=dtype != "int8")
    for table in scores, scores.to_sparse(), cclm.Columns([torch.arange(2)], scores):
        assert FREE_CHOICE.solve_many([{"Item": 2, "p": table}])[0]["x"] == [(1,)]


PARTS = st.sampled_from([0, 1, 127, 128, 255, 256, 70_000, 99_999, 100_000, -1, True, 1.0, "red", None, [0]])
SYMBOLS = st.sampled_from(["red", "re", "redder", "grün", "x" * 40, "", 0, b"red"])
NUMBERS = st.floats() | st.integers(-200, 70_000) | st.sampled_from([2**32, True, "1", None])
FLAWLESS = st.tuples(
    st.integers(0, 99_999), st.sampled_from(["red", "re", "grün", "x" * 40]), st.floats(-9, 9)
)
ODD = st.tuples(PARTS, SYMBOLS, NUMBERS) | st.lists(PARTS, max_size=4)
WIDE = cclm.parse(f"set Item\nset Colour = {{red, re, grün, {'x' * 40}}}\npotential p[Item, Colour]")


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(FLAWLESS, max_size=20), st.lists(ODD, max_size=1))
def test_the_shortcut_for_lists_agrees_with_the_full_reader(rows, odd):
    def read(table):
        try:
            entries = WIDE.instance({"Item": 100_000, "p": table}).tables["p"]
        except cclm.Error as error:
            return str(error)
        return entries.keys.tolist(), entries.values.tolist()

    assert read(rows + odd) == read(tuple(rows + odd))


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.lists(FLAWLESS, max_size=20, unique_by=lambda row: row[:2]), min_size=1, max_size=18),
    st.lists(ODD, max_size=1),
    st.sampled_from([100_000, 100_000, 70_000, 2**70, -1, True, None, ["a", "b"]]),
    st.integers(0, 18),
)
def test_lists_that_are_read_together_are_read_as_each_is_alone(tables, odd, size, at):
    def read(each):
        try:
            entries = [instance.tables["p"] for instance in each()]
        except cclm.Error as error:
            return str(error)
        return [(own.keys.tolist(), own.values.tolist()) for own in entries]

    dicts = [{"Item": 100_000, "p": rows} for rows in tables]
    dicts.insert(at, {"Item": size, "p": tables[0] + odd})
    places = [f"line {k}" for k in range(len(dicts))]
    alone = [one | {"p": tuple(one["p"])} for one in dicts]
    together = read(lambda: InstanceReader(WIDE.checked).read_many(dicts, places))
    assert together == read(lambda: map(WIDE.instance, alone, places))


def test_whole_numbers_that_name_members_are_not_taken_for_positions_in_a_batch():
    named, counted = ({"Item": members, "p": [[0, 1.0], [1, -1.0]]} for members in ([1, 0], 2))
    assert [a["x"] for a in FREE_CHOICE.solve_many([named, counted])] == [[(0,)], [(0,)]]


def test_a_long_list_is_read_whole():
    scores = np.random.default_rng(0).normal(size=70_000).tolist()
    instance = FREE_CHOICE.instance({"Item": len(scores), "p": list(enumerate(scores))[::-1]})
    assert instance.tables["p"].values.tolist() == scores


@pytest.mark.parametrize("far", [[], [999_999]])
def test_shuffled_rows_are_sorted_however_uneven_their_keys(far):
    spec = cclm.parse("set S\npotential p[S]\nvar x over p\nmaximize p @ x")
    members = [*np.random.default_rng(0).permutation(200).tolist(), *far]
    table = spec.instance({"S": 10**6, "p": [[k, k / 2] for k in members]}).tables["p"]
    assert table.keys.ravel().tolist() == sorted(members) == (2 * table.values).tolist()
