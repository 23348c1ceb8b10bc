"""Templates, settings and skipping, with a stand-in for the language model."""

import zlib

import numpy as np
import pytest

import cclm
from cclm.potentials import Field, Prompt
from cclm.potentials.pretrained import prompt

MENTIONS = """
set Kind = {person, place}
set Mention(start: int, end: int)
potential score[Mention, Kind]
var kind over score
maximize score @ kind
"""
SENTENCE = {"id": 7, "text": "Ada Kerrin, of {city} {0}", "city": "Graz", "Mention": [[0, 2]]}


@pytest.fixture
def asked(monkeypatch):
    """The questions put to a model whose answers have log-probabilities from -2 to 0, by a hash."""
    questions = []

    class Hashes:
        identity, commit = "hashes", None

        def __init__(self, *settings):
            pass

        def score(self, new, answers):
            questions.extend(new)
            rows = [np.random.default_rng(zlib.crc32(q.encode())).uniform(-2, 0, len(answers)) for q in new]
            yield range(len(new)), rows

    monkeypatch.setattr(prompt, "LanguageModel", Hashes)
    return questions


def ask(question, example=SENTENCE, **settings):
    supply = {"Mention": Field(), "score": Prompt("model", question, **settings)}
    return cclm.Model(cclm.parse(MENTIONS), supply).cases([example])[0]


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        (
            "{text}: is {0} a {1}?",
            [f"Ada Kerrin, of {{city}} {{0}}: is Ada Kerrin a {z}?" for z in ("person", "place")],
        ),
        ("{{{city}}} {0.end}", ["{Graz} 2"]),
        (
            {"place": "Is {0} on a map?", "person": "Is {0} alive?"},
            ["Is Ada Kerrin alive?", "Is Ada Kerrin on a map?"],
        ),
    ],
)
def test_templates(asked, question, expected):
    ask(question)
    assert asked == expected


def test_an_example_may_give_tokens_and_records(asked):
    example = {"tokens": ["New York", "is", "big"], "Mention": [{"end": 1, "start": 0}]}
    ask("{text} / {0}", example, answers={"person": "a", "place": "b"})
    assert asked == ["New York is big / New York"]


@pytest.mark.parametrize(
    ("question", "settings", "message"),
    [
        ("{txt}?", {}, "example 7: there is no 'txt' in .*did you mean 'text'"),
        ("{2}?", {}, r"there is no \{2\}: a candidate's members are \(Mention, Kind\)"),
        ("{0.__class__}", {}, "a place is"),
        ("{text:>999999999}", {}, "a place is"),
        ("{text", {}, "is not a template"),
        ("{0.count}", {}, "there is no 'count'"),
        ({"person": "{0}?"}, {}, "no template is for 'place'"),
        (lambda example, mention, kind: None, {}, "example 7: a question must be some text"),
        ("{0}?", {"answers": {"persn": "a"}}, "not a label; did you mean 'person'"),
        ("{0}?", {"answers": {"person": "a"}}, "no words for 'place'"),
        ("{0}?", {"answers": {"yes": "true"}}, "no words for 'no'"),
        ("{0}?", {"answers": {"person": "a", "place": "a "}}, "the answer 'a' is there twice"),
        ("{0}?", {"answers": {"person": 1, "place": "a"}}, "a word or a list of words"),
        ("{0}?", {"answers": ["a", "b"]}, "must be a table"),
        ("{0}?", {"default": "place"}, "default"),
        ("{0}?", {"skip": "lots"}, "skip must be a number"),
        ("{0}?", {"output": "odds"}, "output must be one of"),
    ],
)
def test_bad_settings(asked, question, settings, message):
    with pytest.raises(cclm.Error, match=message):
        ask(question, **settings)


def test_a_span_outside_the_text_is_refused(asked):
    with pytest.raises(
        cclm.Error, match=r"example 7: \(3, 40\) in Mention marks none of the example's 10 tokens"
    ):
        ask("{0}?", {**SENTENCE, "Mention": [[3, 40]]})


ITEMS = "param p = 1\nset Kind = {z, y, x}\nset Item\ndata prior[Item]\n"
ONE = "potential score[Item]\nvar on[Item]\n"
PAIRS = """
var on over prior
var link over score
maximize prior @ on + p * (score @ link)
constraint ends:
    for (i, j) in link:
        link[i, j] -> on[i] and on[j]
"""
# Each objective leaves some decisions that no score within reach can change.
SKIPPING = {
    "directed pairs": "potential score[Item, Item]" + PAIRS,
    "symmetric pairs": "potential score[Item, Item] symmetric" + PAIRS,
    "minimize": ONE + "minimize sum((score[i] - p * prior[i]) * on[i] for i in Item)",
    "both signs": ONE + "maximize sum(p * score[i] * (1 - 2 * on[i]) + prior[i] * on[i] for i in Item)",
    "products": ONE + "maximize sum(p * score[i] * (on[i] or on[i + 1]) + prior[i] * on[i] for i in Item)",
    "forced true": ONE + "maximize p * score @ on\nconstraint c:\n  for i in Item if prior[i] < 0: on[i]",
    "symbol first": """
potential score[Kind, Item]
var kind over score
maximize score @ kind + sum(p * prior[i] * kind[x, i] for i in Item)
constraint one:
    for i in Item:
        sum(kind[k, i] for k in Kind) == 1
""",
}


def items_model(text, skip, **settings):
    spec = cclm.parse(ITEMS + text)
    score = Prompt("model", lambda example, *key: f"{example['id']} {key}", skip=skip, **settings)
    return cclm.Model(spec, {"Item": Field(), "prior": Field(), "score": score})


def item_examples():
    random = np.random.default_rng(0)
    return [{"id": n, "Item": n % 5, "prior": random.normal(-6, 14, n % 5)} for n in range(30)]


@pytest.mark.parametrize("name", SKIPPING)
@pytest.mark.parametrize("answers", [None, {"x": "a", "y": "b", "z": "c"}], ids=["yes or no", "labels"])
def test_skipping_keeps_the_answer_when_scores_are_within_reach(asked, name, answers):
    if answers and "Kind" not in SKIPPING[name]:
        answers = {"yes": "true", "no": "false"}
    model = items_model(SKIPPING[name], 2, answers=answers)
    found, some = model.predict(item_examples()), len(asked)
    assert found == items_model(SKIPPING[name], None, answers=answers).predict(item_examples())
    counts = model.steps_[-1].counts_
    assert 0 < some == counts["asked"] == len(asked) - counts["skipped"] < 0.9 * len(asked)


def test_skipping_follows_the_rules_and_params_of_the_call(asked):
    def answers(skip, *rules):
        model = items_model(SKIPPING["directed pairs"], skip)
        return list(model.map_answers(lambda case, answer: case.values(answer), item_examples(), *rules))

    free = cclm.parse(ITEMS + SKIPPING["directed pairs"]).without("ends")
    for rules in (free, None), (None, {"p": 30}):
        assert answers(2, *rules) == answers(None, *rules) != answers(None)


def test_scored_cases_serve_any_rules_so_they_skip_nothing(asked):
    model = items_model(SKIPPING["directed pairs"], 2)
    model.cases(item_examples())
    assert len(asked) == sum(example["Item"] ** 2 for example in item_examples())


def test_a_table_that_a_rule_reads_is_asked_in_full(asked):
    text = ONE + "maximize prior @ on\nconstraint c:\n  for i in Item if score[i] < 0: not on[i]"
    assert items_model(text, 2).predict(item_examples()) == items_model(text, None).predict(item_examples())


def test_only_the_last_step_may_skip(asked):
    model = items_model(SKIPPING["minimize"], 2)
    model.supply = {name: model.supply[name] for name in ("Item", "score", "prior")}
    with pytest.raises(cclm.Error, match="score: only the last supplier can skip"):
        model.predict(item_examples())
