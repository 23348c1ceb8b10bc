"""Every expected figure here was worked out on paper."""

import json

import pytest
from click.testing import CliRunner

from cclm import Error
from cclm.cli import main
from cclm.corpora import Relation, Sentence, Span, segmentation, write_corpus
from cclm.counts import Score, exact
from cclm.text.metrics import evaluate, overlap

TEXT = "The old workers were irked by the long report."


def sentence(spans, relations=(), id="s1", text=TEXT):
    return Sentence(id, text, tuple(Span(*s) for s in spans), tuple(Relation(*r) for r in relations))


GOLD = sentence(
    [(0, 15, "holder"), (16, 26, "opinion"), (30, 45, "target")], [(1, 0, "holder"), (1, 2, "target")]
)


@pytest.mark.parametrize(
    ("gold", "predicted", "by_overlap", "by_exact"),
    [
        ({(0, 5)}, {(0, 5)}, (1, 1, 1, 1), (1, 1, 1, 1)),
        ({(0, 5)}, {(5, 9)}, (0, 1, 0, 1), (0, 1, 0, 1)),  # touching is not overlapping
        ({(0, 9), (20, 25)}, {(0, 3), (4, 9), (12, 14)}, (2, 3, 1, 2), (0, 3, 0, 2)),  # two on one
        ({(0, 3), (4, 9), (12, 14)}, {(2, 6)}, (1, 1, 2, 3), (0, 1, 0, 3)),  # one on two
        ({(0, 3, 5, 9)}, {(2, 4, 8, 12), (2, 4, 10, 12), (5, 9, 0, 3)}, (1, 3, 1, 1), (0, 3, 0, 1)),
        ({(0, 3, 5, 9), (20, 23, 25, 29)}, {(0, 3, 25, 29)}, (0, 1, 0, 2), (0, 1, 0, 2)),  # crossed halves
        (set(), set(), (0, 0, 0, 0), (0, 0, 0, 0)),
    ],
)
def test_counts(gold, predicted, by_overlap, by_exact):
    assert overlap(gold, predicted) == by_overlap
    assert exact(gold, predicted) == by_exact


def test_precision_and_recall_have_their_own_numerators():
    score = Score(right=2, predicted=3, found=1, gold=2)
    assert (score.precision, score.recall, score.f1) == pytest.approx((2 / 3, 1 / 2, 4 / 7))
    assert Score().f1 == 0


def test_a_repeated_prediction_counts_once():
    spans = [(16, 26, "opinion"), (16, 26, "opinion"), (30, 45, "target"), (0, 3, "opinion")]
    scores = evaluate([GOLD], [sentence(spans, [(0, 2, "target"), (1, 2, "target"), (0, 2, "target")])])
    assert scores["exact", "span", "opinion"] == (1, 2, 1, 1)
    assert scores["overlap", "relation", "target"] == (1, 1, 1, 1)
    assert scores["overlap", "relation", "holder"] == (0, 0, 0, 1)


def test_labels_must_agree_and_sentences_pair_by_id():
    other = sentence([(0, 3, "opinion")], id="s2")
    swapped = sentence([(0, 15, "target"), (21, 26, "opinion")], [(1, 0, "target")])
    scores = evaluate([GOLD, other], [other, swapped])
    assert scores["overlap", "span", "opinion"] == (2, 2, 2, 2)
    assert scores["exact", "span", "opinion"] == (1, 2, 1, 2)
    assert scores["overlap", "span", "target"] == scores["overlap", "relation", "target"] == (0, 1, 0, 1)


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        ([], "'s1' has no prediction"),
        ([GOLD, sentence([], id="s2")], "'s2' is predicted but"),
        ([GOLD, GOLD], "'s1' is predicted but"),
        ([sentence([], text="Other words.")], "another text"),
    ],
)
def test_corpora_that_do_not_match(predicted, message):
    with pytest.raises(Error, match=message):
        evaluate([GOLD], predicted)


def test_a_document_is_compared_with_its_sentences():
    whole = sentence([(3, 7, "opinion"), (17, 21, "opinion")], text="We love it\n\nThey hate it\n")
    first, second = segmentation.split([whole])
    scores = evaluate([whole], [first, Sentence(second.id, second.text, extra=second.extra)])
    assert scores["exact", "span", "opinion"] == (1, 1, 1, 2)
    with pytest.raises(Error):
        evaluate([whole], [first])


def test_command(tmp_path):
    gold, predicted = str(tmp_path / "gold.jsonl"), str(tmp_path / "predicted.jsonl")
    write_corpus([GOLD], gold)
    write_corpus(
        [sentence([(21, 26, "opinion"), (39, 45, "target"), (0, 3, "target")], [(0, 1, "target")])], predicted
    )
    scores = json.loads(CliRunner().invoke(main, ["evaluate", gold, predicted, "--json"]).stdout)
    assert scores["overlap"]["entities"]["target"]["f1"] == pytest.approx(2 / 3)
    assert (scores["overlap"]["relations"]["target"]["f1"], scores["exact"]["relations"]["target"]["f1"]) == (
        1,
        0,
    )
    table = CliRunner().invoke(main, ["evaluate", gold, predicted]).stdout
    assert "target spans 1 2 50.00 100.00 66.67 0.00 0.00 0.00" in " ".join(table.split())
