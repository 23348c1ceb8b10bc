import itertools

import numpy as np
import pytest
from scipy import stats

from cclm import Error
from cclm.counts import Score, summed
from cclm.evaluation import significance
from cclm.evaluation.folds import make_folds

DOCUMENTS = [f"d{k % 20}" for k in range(57)]


def random_counts(seed, documents, skill):
    random = np.random.default_rng(seed)
    right = random.binomial(10, skill, documents)
    return np.stack([right, right + random.integers(0, 5, documents), right, np.full(documents, 10)], 1)


def test_permutation_test_agrees_with_every_swap():
    one, other = random_counts(1, 9, 0.7), random_counts(5, 9, 0.55)

    def gap(swaps):
        pairs = [(b, a) if swap else (a, b) for a, b, swap in zip(one, other, swaps)]
        return abs(summed(a for a, _ in pairs).f1 - summed(b for _, b in pairs).f1)

    gaps = np.array([gap(swaps) for swaps in itertools.product([0, 1], repeat=9)])
    exact = np.mean(gaps >= gaps[0] - 1e-12)
    assert 0.05 < exact < 0.95
    assert significance.permutation_test(one, other) == pytest.approx(exact, abs=0.015)
    assert significance.permutation_test(one, one) == 1


def test_t_test_agrees_with_scipy():
    one, other = random_counts(3, 10, 0.7), random_counts(4, 10, 0.6)
    expected = stats.ttest_rel(*([Score(*row).f1 for row in counts] for counts in (one, other))).pvalue
    assert significance.t_test(one[:, None], other[:, None]) == pytest.approx([expected])
    assert significance.t_test(one[:, None], one[:, None]) == [1]


def test_interval_of_a_known_proportion():
    right = np.arange(400) % 2
    counts = np.stack([right, np.ones(400), right, np.ones(400)], 1)
    assert significance.intervals(counts) == pytest.approx(
        [0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025], abs=0.006
    )


def test_seeded_folds_keep_documents_whole_and_test_each_once():
    folds = make_folds(DOCUMENTS, folds=4, tuning=True)
    dev = [position for fold in folds for position in fold.dev]
    assert sorted(dev + [position for fold in folds for position in fold.test]) == list(range(57))
    assert len({DOCUMENTS[position] for position in dev}) == 4
    for fold in folds:
        train, held, test = (
            {DOCUMENTS[position] for position in part} for part in (fold.train, dev, fold.test)
        )
        assert (len(train), len(test), len(train | held | test)) == (12, 4, 20)
    assert (
        folds
        == make_folds(DOCUMENTS, folds=4, tuning=True)
        != make_folds(DOCUMENTS, folds=4, seed=1, tuning=True)
    )


def test_a_given_test_part_is_never_trained_or_tuned_on():
    (fold,) = make_folds(list("abcdeab"), test=[5, 6], tuning=True)
    assert (fold.test, len(fold.dev), sorted(fold.train + fold.dev)) == ([5, 6], 1, [0, 1, 2, 3, 4])
    assert make_folds(list("abcd"), dev=[2], test=[3]) == [([0, 1], [2], [3])]


def test_given_lists(tmp_path, caplog):
    for name, content in {"dev": "a\r\nb\r\n", "fold2": "\ufeffc\n\n", "fold10": " d \n# a note\n"}.items():
        (tmp_path / f"{name}.txt").write_bytes(content.encode())
    assert make_folds(list("abcdde"), folds=tmp_path) == [([3, 4], [0], [2]), ([2], [1], [3, 4])]
    assert "1 documents are in no list" in caplog.text
    (tmp_path / "train.txt").write_text("e")
    assert make_folds(list("abcdde"), folds=tmp_path)[0].train == [3, 4, 5]
    with pytest.raises(Error, match=r"fold10\.txt:1: the corpus has no document 'd'"):
        make_folds(list("abce"), folds=tmp_path)
    (tmp_path / "fold2.txt").write_text("a")
    with pytest.raises(Error, match=r"'a' is also in dev\.txt"):
        make_folds(list("abcde"), folds=tmp_path)


def test_too_many_folds():
    with pytest.raises(Error, match="cannot make 30 folds: there are 20 documents"):
        make_folds(DOCUMENTS, folds=30)
