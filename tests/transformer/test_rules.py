"""A `Transformer` under the specification, with a tiny untrained encoder."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import cclm
from cclm.cli import main
from cclm.corpora import Relation, Sentence, Span
from cclm.model import Recipe
from cclm.text import tokenized

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from cclm.inference.stacked import Stack  # noqa: E402
from cclm.potentials.transformer import training  # noqa: E402
from cclm.tasks import relations  # noqa: E402

PEOPLE, PLACES = ["ann", "bo", "cy"], ["oslo", "lima", "rome"]
LINES = [
    {
        "tokens": [who, "in", where],
        "tags": ["U-Peop", "O", "U-Loc"],
        "relations": [{"type": "Live_In", "head": 0, "tail": 1}],
    }
    for who in PEOPLE
    for where in PLACES
]


def example(who, where, id=None, **gold):
    spans = Span(0, len(who), "Peop"), Span(len(who) + 4, len(who) + 4 + len(where), "Loc")
    sentence = Sentence(id, f"{who} in {where}", spans, (Relation(0, 1, "Live_In"),))
    made = relations.Example(tokenized(sentence))
    made.gold = gold or made.gold
    return made


EXAMPLES = [example(who, where) for who in PEOPLE for where in PLACES]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder, words = (
        tmp_path_factory.mktemp("tiny"),
        ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "in", *PEOPLE, *PLACES],
    )
    sizes = {"hidden_size": 16, "intermediate_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1}
    torch.manual_seed(0)
    transformers.BertModel(transformers.BertConfig(vocab_size=12, **sizes)).save_pretrained(folder)
    transformers.BertTokenizer(vocab={word: n for n, word in enumerate(words)}).save_pretrained(folder)
    return str(folder)


def model_of(encoder, recipe="relations-transformer", **settings):
    settings = {"encoder": encoder, "loss": "log_prob", "output": "margin", "epochs": 4, **settings}
    options = {f"transformer.{name}": value for name, value in {"batch_size": 3, **settings}.items()}
    return Recipe.load(recipe, options).model().set_params(tune=None)


@pytest.mark.parametrize("loss", ["log_prob", "hinge"])
def test_it_learns_from_full_partial_and_no_labels(encoder, loss):
    partial = [example(*each.words[::2], entity=each.gold["entity"]) for each in EXAMPLES[5:8]]
    model = model_of(encoder, loss=loss, epochs=12).fit([*EXAMPLES[::4], *partial], unlabelled=EXAMPLES[1:4])
    assert model.score(EXAMPLES) == 1


def test_an_example_that_omits_a_table_teaches_nothing_of_it_locally(encoder):
    (step,) = model_of(encoder).bind()
    (case,) = step.task_.cases(step.spec_, EXAMPLES[:1], [{"entity": EXAMPLES[0].gold["entity"]}])
    assert step._lesson(case).links == {(0, 1): None, (2, 3): None}
    with pytest.raises(cclm.Error, match="some examples must have gold for 'relation_score'"):
        step.fit([case])


def test_it_learns_nested_spans_with_their_own_labels_and_no_relations(encoder, tmp_path):
    corpus = [
        Sentence(text, text, (Span(0, 2, "Who"), Span(0, len(text), "who is where")))
        for text in (f"{who} in {where}" for who in ("bo", "cy") for where in PLACES)
    ]
    model_of(encoder, loss=None, epochs=20).fit(corpus).save(tmp_path)
    model = cclm.Model.load(tmp_path)
    assert set(model.spec_.checked.tables["may_overlap"].facts) == {
        ("Who", "who is where"),
        ("who is where", "Who"),
    }
    (found,) = model.predict(["cy in rome"])
    assert [(found.text_of(span), span.label) for span in found.spans] == [
        ("cy", "Who"),
        ("cy in rome", "who is where"),
    ]


WITH_TRAIT = """
extends "opinion"
set Polarity = {positive, negative, neutral}
potential sentiment[Span, Polarity]
var polarity over sentiment
maximize entity @ label + relation @ link + implicit @ unstated + sentiment @ polarity
"""


@pytest.mark.parametrize(
    ("recipe", "spec"), [("opinion-polarity-transformer", WITH_TRAIT), ("opinion-neighbours-transformer", "")]
)
def test_the_loss_sees_the_scores_that_prediction_gives(encoder, recipe, spec, monkeypatch):
    sizes, loss = [], Stack.loss

    def checked(stack, entries):
        assert entries.detach().numpy() == pytest.approx(stack.entries, abs=1e-3)
        sizes.append(len(entries))
        return loss(stack, entries)

    monkeypatch.setattr(Stack, "loss", checked)
    opinion = Span(4, 6, "opinion", {"polarity": "positive"})
    sentences = [
        Sentence(n, text, (opinion, Span(7, len(text), "target")), (Relation(0, 1, "target"),))
        for n, text in enumerate(["ann in oslo", "ann in lima rome", "ann in bo cy ann"])
    ]
    model = model_of(encoder, recipe, epochs=8)
    (model.set_params(spec=cclm.parse(spec), params={}) if spec else model).fit(sentences)
    assert len(sizes) == 3
    assert max(sizes) > 30


def test_gold_that_breaks_a_rule_is_reported(encoder, caplog):
    backwards = EXAMPLES[0].gold | {"relation": [((2, 3), "Live_In", (0, 1))]}
    model = model_of(encoder, epochs=10)
    model.task.corpus = False  # or the signature would come from the slip itself
    model.fit([example("ann", "oslo", "odd", **backwards), *EXAMPLES[1:3]])
    assert "in 1 of the examples, such as example odd" in caplog.text


def test_a_checkpoint_resumes_to_the_same_weights_and_only_for_the_same_data(encoder, tmp_path, monkeypatch):
    def weights(unlabelled=EXAMPLES[3:], **settings):
        model = model_of(encoder, **settings).fit(EXAMPLES[:3], unlabelled=unlabelled)
        return model.steps_[0].state()["weights.safetensors"]

    def stopping(path, weights, optimizer, done, save=training._save):
        save(path, weights, optimizer, done)
        if len(list(tmp_path.iterdir())) == 2:  # in the first epoch under the rules
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "_save", stopping)
        weights(checkpoints=str(tmp_path))
    assert np.array_equal(weights(checkpoints=str(tmp_path)), weights())
    weights(EXAMPLES[4:], checkpoints=str(tmp_path))
    assert len(list(tmp_path.iterdir())) == 3


def test_the_command_trains_once_with_unlabelled_data(encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("cclm.learning.constraint_driven", None)
    (tmp_path / "some.json").write_text(json.dumps(LINES[:3]))
    (tmp_path / "plain.json").write_text(json.dumps([{"tokens": line["tokens"]} for line in LINES]))
    options = [f"--option=transformer.{each}" for each in (f"encoder={encoder}", "loss=hinge")]
    arguments = ["train", "relations-transformer", "some.json", "--unlabelled", "plain.json", "-o", "model"]
    result = CliRunner().invoke(main, [*arguments, *options], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert cclm.Model.load("model").steps_[0].loss == "hinge"
