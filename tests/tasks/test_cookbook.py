"""The cookbook's files, on seeded random scores, against the algorithms that they stand for."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import cclm
from benchmarks.task_programs import best_tree

COOKBOOK = Path(__file__).parents[2] / "docs" / "guides" / "cookbook.md"
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


@pytest.fixture
def optima(tmp_path):
    text = COOKBOOK.read_text(encoding="utf-8")
    for name, source in re.findall(r'```cclm title="(.*?)"\n(.*?)```', text, re.DOTALL):
        (tmp_path / name).write_text(source)
    return lambda name, instances: [a.objective for a in cclm.load(tmp_path / name).solve_many(instances)]


@pytest.fixture
def normal():
    return np.random.default_rng(0).standard_normal


def viterbi(emission, transition):
    allowed = np.array([[after[0] != "I" or before[2:] == after[2:] for after in TAGS] for before in TAGS])
    best = np.where(allowed[0], emission[0], -np.inf)
    for scores in emission[1:]:
        best = (best[:, None] + np.where(allowed, transition, -np.inf)).max(0) + scores
    return best.max()


def test_bio_is_viterbi(optima, normal):
    emissions = [normal((length, 5)) for length in range(1, 41)]
    found = optima("bio.cclm", [{"Token": len(each), "score": each} for each in emissions])
    assert found == pytest.approx([viterbi(each, 0) for each in emissions])


def test_a_chain_is_viterbi(optima, normal):
    instances, expected = [], []
    for length in range(1, 31):
        emission, transition = normal((length, 5)), 2 * normal((5, 5))
        keys = itertools.product(range(1, length), range(5), range(5))
        steps = {(t, TAGS[a], TAGS[b]): transition[a, b] for t, a, b in keys}
        instances.append({"Token": length, "score": emission, "transition": steps})
        expected.append(viterbi(emission, transition))
    assert optima("chain.cclm", instances) == pytest.approx(expected)


def test_a_matching_is_the_best_assignment(optima, normal):
    tables = [normal(shape) for shape in itertools.product((1, 4, 9), repeat=2)]
    found = optima("matching.cclm", [{"Source": len(t), "Target": len(t.T), "similarity": t} for t in tables])
    gains = [np.maximum(table, 0) for table in tables]
    assert found == pytest.approx([gain[linear_sum_assignment(gain, maximize=True)].sum() for gain in gains])


def test_trees_are_chu_liu_edmonds(optima, normal):
    instances = []
    for count in range(2, 20):
        liking = normal((count, count))
        liking += 2 * liking.T  # so that many pairs choose each other
        arcs = [[h, d, liking[h, d]] for h, d in itertools.permutations(range(count), 2) if d]
        instances.append({"Node": count, "score": arcs, "arc_score": arcs})
    assert optima("tree.cclm", instances) == pytest.approx([best_tree(each, False) for each in instances])
    found = [answer.objective for answer in cclm.load("dependencies").solve_many(instances)]
    assert found == pytest.approx([best_tree(each, one_root=True) for each in instances])


def test_an_order_is_the_best_permutation(optima, normal):
    tables = [{pair: normal() for pair in itertools.permutations(range(6), 2)} for _ in range(10)]
    orders = [list(itertools.combinations(order, 2)) for order in itertools.permutations(range(6))]
    expected = [max(sum(map(table.get, order)) for order in orders) for table in tables]
    assert optima("order.cclm", [{"Item": 6, "score": table} for table in tables]) == pytest.approx(expected)


def test_clusters_are_the_best_partition(optima, normal):
    pairs = list(itertools.combinations(range(6), 2))
    tables = [{pair: normal() for pair in pairs} for _ in range(10)]
    namings = itertools.product(*(range(k + 1) for k in range(6)))
    partitions = [[(a, b) for a, b in pairs if names[a] == names[b]] for names in namings]
    expected = [max(sum(map(table.get, same)) for same in partitions) for table in tables]
    found = optima("clusters.cclm", [{"Mention": 6, "score": table} for table in tables])
    assert found == pytest.approx(expected)
    turned = [
        {pair[:: 1 if normal() > 0 else -1]: score for pair, score in table.items()} for table in tables
    ]
    assert optima("clusters.cclm", [{"Mention": 6, "score": table} for table in turned]) == pytest.approx(
        expected
    )


def test_an_order_with_missing_pairs_has_no_cycle(optima, normal):
    ring = [(k, (k + 1) % 5) for k in range(5)]
    tables = [
        {pair: 2 + normal() for pair in ring} | {pair[::-1]: normal() for pair in ring} for _ in range(10)
    ]
    orders = [list(itertools.combinations(order, 2)) for order in itertools.permutations(range(5))]
    expected = [max(sum(table.get(pair, 0) for pair in order) for order in orders) for table in tables]
    assert optima("order.cclm", [{"Item": 5, "score": table} for table in tables]) == pytest.approx(expected)


def test_a_label_with_two_parents_needs_one(optima, normal, tmp_path):
    (tmp_path / "pets.cclm").write_text("""extends "hierarchy.cclm"
set Label = {thing, animal, pet, dog}
data child_of[Label, Label] = {(animal, thing), (pet, thing), (dog, animal), (dog, pet)}
""")
    tables, paths = normal((20, 4)), [[], [0], [0, 1], [0, 2], [0, 1, 3], [0, 2, 3]]
    expected = [max(table[path].sum() for path in paths) for table in tables]
    assert optima("pets.cclm", [{"score": table} for table in tables]) == pytest.approx(expected)


def test_a_tag_with_two_beginnings_needs_one(optima, normal, tmp_path):
    (tmp_path / "two.cclm").write_text("""extends "bio.cclm"
set Tag = {O, A, B, I}
data begun_by[Tag, Tag] = {(I, A), (I, B)}
""")
    tables = normal((20, 3, 4))
    taggings = [tags for tags in itertools.product(range(4), repeat=3) if (0, 3) not in zip((0, *tags), tags)]
    expected = [max(table[range(3), tags].sum() for tags in taggings) for table in tables]
    assert optima("two.cclm", [{"Token": 3, "score": table} for table in tables]) == pytest.approx(expected)
