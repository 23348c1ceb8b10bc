"""The scripts behind docs/results/training.md, on data made here."""

import gzip

import numpy as np
import pytest

torch = pytest.importorskip("torch")
digit_sums = pytest.importorskip("benchmarks.digit_sums")
hierarchies = pytest.importorskip("benchmarks.hierarchies")


def test_no_image_is_used_twice():
    members = digit_sums.pairs(100, 15)
    assert members.shape == (3, 2, 15) and len(members.unique()) == 90


def test_the_longest_sum_is_exact():
    assert digit_sums.sums(torch.full((1, 2, 15), 9)).tolist() == [[8, *[9] * 14, 1]]


@pytest.mark.parametrize("places", [1, 15])
def test_one_misread_image_spoils_one_sum(places):
    labels = torch.arange(4 * 2 * places) % 10
    scores = torch.eye(10)[labels]
    scores[0] = scores[0].roll(1)
    assert digit_sums.accuracy(lambda read: read, digit_sums.Digits(scores, labels), places) == 75


def test_shifts_reach_every_neighbouring_pixel():
    torch.manual_seed(0)
    images = torch.zeros(200, 28, 28)
    images[:, 5, 9] = 1
    found = digit_sums.shifted(images).nonzero()[:, 1:].unique(dim=0)
    assert found.tolist() == [[row, column] for row in (4, 5, 6) for column in (8, 9, 10)]


@pytest.mark.parametrize(
    ("header", "labels", "dag", "counts", "scored"),
    [
        ("a/x/y,a/x,a,b,b/x", ["a/x/y", "b/x@a", "b"], False, [3, 3, 1], 5),
        ("root/a,c/d,root/b,a/c,b/c", ["d", "a@b", "b"], True, [5, 3, 2], 4),
    ],
)
def test_labels_gain_their_ancestors(tmp_path, header, labels, dag, counts, scored):
    rows = "".join(f"{feature},{own}\n" for feature, own in zip("1?3", labels))
    text = f"@ATTRIBUTE f numeric\n@ATTRIBUTE class hierarchical {header}\n\n@DATA\n{rows}"
    (tmp_path / "data.gz").write_bytes(gzip.compress(text.encode()))
    data = hierarchies.read([tmp_path / "data.gz"], dag)
    assert data.labels.sum(1).tolist() == counts and sum(data.scored) == scored
    np.testing.assert_equal(data.features, [[1], [np.nan], [3]])


@pytest.mark.parametrize("loss", ["log_prob", "hinge", "local"])
def test_each_loss_learns_a_hierarchy(loss):
    torch.manual_seed(0)
    labels = np.int8([[1, 1, 0], [1, 0, 1], [1, 0, 0], [0, 0, 0]])
    data = hierarchies.Data(np.eye(4, dtype=np.float32), labels, [(1, 0, 1), (2, 0, 1)], [True] * 3)
    predict = hierarchies.fit(data, hierarchies.Setting([], "", 20, loss))
    assert hierarchies.average_precision(data, predict(data.features)) == pytest.approx(1)
