import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import cclm
from cclm.inference.problem import Problem
from cclm.learning import constraint_driven
from cclm.potentials import Classifier, Perceptron

CHAIN = """
param weight = 1
set Tag = {a, b, c}
set Token
potential emit[Token, Tag]
potential step[Tag, Tag]
var tag over emit
maximize (weight * (emit @ tag)
          + sum(step[y, z] * (tag[t - 1, y] and tag[t, z]) for t in Token, (y, z) in step))
constraint one:
    for t in Token:
        sum(tag[t, z] for z in Tag) == 1
"""


def cycles(count, seed):
    """Tags go round a, b, c, and only one token shows its own. The rest follow only from the steps."""
    random = np.random.default_rng(seed)
    for first, shown in random.integers(0, 3, (count, 2)).tolist():
        tags = ["abc"[(first + t) % 3] for t in range(4)]
        words = [tag if t == shown else "?" for t, tag in enumerate(tags)]
        yield {"words": words, "gold": {"tag": list(enumerate(tags))}}


def chain(text=CHAIN, params=None, **settings):
    features = {"emit": lambda example, t: [example["words"][t]], "step": lambda example: ["bias"]}
    perceptron = Perceptron(features, batch_size=4, rate=0.5, **settings)
    return cclm.Model(
        cclm.parse(text), {"Token": lambda e: len(e["words"]), "emit": perceptron}, params=params
    )


@pytest.mark.parametrize(
    "model",
    [chain(), chain(margin=0), chain(CHAIN.replace("maximize", "minimize")), chain(params={"weight": -2})],
)
def test_tables_are_trained_together(model):
    assert model.fit(cycles(40, 0)).score(cycles(20, 1)) == 1


def test_a_perceptron_solves_as_its_model_does(monkeypatch):
    seen, solve = set(), Problem.solve
    monkeypatch.setattr(
        Problem, "solve", lambda self, *a: seen.add(self.settings.time_limit) or solve(self, *a)
    )
    chain(epochs=1).set_params(time_limit=60).fit(cycles(4, 0))
    assert seen == {60}
    with pytest.raises(cclm.Error, match="absent"):
        chain(epochs=1).set_params(solver="absent").fit(cycles(4, 0))


def test_a_perceptron_refuses_gold_that_no_candidate_matches():
    with pytest.raises(cclm.Error, match="no gold key is among the candidates"):
        chain().fit([{"words": ["a"], "gold": {"tag": [("0", "a")]}}])


def test_a_perceptron_is_saved_and_loaded(tmp_path):
    model, test = chain(epochs=2).fit(cycles(20, 0)), list(cycles(5, 1))
    model.save(tmp_path / "model")
    loaded = cclm.Model.load(tmp_path / "model", chain(epochs=2))
    assert [case.to_dict() for case in loaded.cases(test)] == [case.to_dict() for case in model.cases(test)]


@pytest.mark.parametrize(
    "text",
    [
        CHAIN.replace("emit @ tag", "sum(emit[t, z] * emit[t, z] * tag[t, z] for (t, z) in tag)"),
        CHAIN.replace("emit @ tag", "sum(abs(emit[t, z]) * tag[t, z] for (t, z) in tag)"),
        CHAIN + "constraint low:\n    emit @ tag <= 3",
    ],
)
def test_what_is_not_linear_is_refused(text):
    with pytest.raises(cclm.Error, match="must be linear"):
        chain(text).fit(cycles(4, 0))


PICK = """
set Item
potential merit[Item]
var _best over merit
var pick[Item]
maximize merit @ _best
constraint one:
    sum(_best[i] for i in Item) == 1
    for i in Item:
        pick[i] <-> _best[i]
"""


def contests(count, seed):
    """The largest number wins, but every contest has a level of its own, so no threshold can tell."""
    random = np.random.default_rng(seed)
    for numbers in random.normal(0, 1, (count, 4)) + random.normal(0, 20, (count, 1)):
        yield {"numbers": numbers, "gold": {"pick": [int(numbers.argmax())]}}


def test_training_sees_the_rules_and_variables_that_gold_omits():
    supply = {"Item": lambda e: 4, "merit": Perceptron(lambda e, i: [e["numbers"][i]], epochs=2)}
    broken = {"numbers": np.arange(4.0), "gold": {"pick": [2, 3]}}  # no answer agrees with it
    model = cclm.Model(cclm.parse(PICK), supply).fit([broken, *contests(30, 0)])
    assert model.score(contests(30, 1)) == 1


SAME = """
set Topic = {pets, food}
set Word
potential about[Word, Topic]
var topic over about
maximize about @ topic
constraint one:
    for w in Word:
        sum(topic[w, z] for z in Topic) == 1
constraint same:
    for (w, z) in topic if w > 0:
        topic[w, z] <-> topic[0, z]
"""


@pytest.mark.parametrize(("without", "taught"), [((), True), (("same",), False)])
def test_the_rules_teach_words_that_no_label_covers(without, taught):
    def example(text, topic=None):
        words = text.split()
        return {"words": words, "gold": topic and {"topic": [(w, topic) for w in range(len(words))]}}

    about = Classifier(LogisticRegression(C=10), lambda e, w: [e["words"][w]], output="log_probability")
    spec = cclm.parse(SAME).without(*without)
    model = cclm.Model(spec, {"Word": lambda e: len(e["words"]), "about": about})
    labelled = [example("cat", "pets"), example("rice", "food")]
    unlabelled = [example("cat dog", "food"), example("rice bean")]  # the wrong gold must be ignored
    test = [example("dog", "pets"), example("bean", "food")]
    assert model.fit(labelled).score(test) == 0.5
    assert constraint_driven(model, labelled, unlabelled).score(test) == (1 if taught else 0.5)


def test_each_of_the_top_answers_is_learned_from(monkeypatch):
    about = Classifier(LogisticRegression(), lambda e, w: [e["words"][w]], output="log_probability")
    model = cclm.Model(cclm.parse(SAME), {"Word": lambda e: len(e["words"]), "about": about})
    labelled = [{"words": [w], "gold": {"topic": [(0, z)]}} for w, z in (("cat", "pets"), ("rice", "food"))]
    taught, fit = [], model.fit
    monkeypatch.setattr(model, "fit", lambda X, y, dev: (taught.append(y), fit(X, y, dev)))
    constraint_driven(model, labelled, [{"words": ["cat", "dog"]}], rounds=1, top=3, weight=1)
    # The rules allow two answers, and a labelled example counts as much as three.
    assert taught[1][6:] == [{"topic": [(0, z), (1, z)]} for z in ("pets", "food")]
