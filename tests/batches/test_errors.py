"""What a batch refuses, and its edge cases."""

import numpy as np
import pytest

import cclm

SPEC = cclm.parse("""
param doubt = 1
set Tag = {a, b}
set Token
potential score[Token, Tag]
var tag over score
maximize score @ tag
constraint one_tag:
    for t in Token: sum(tag[t, z] for z in Tag) == 1
constraint no_repeat:
    for t in Token: not (tag[t, a] and tag[t + 1, a])
constraint start penalty doubt: tag[0, a]
""")
SCORES, GOLD = np.zeros((2, 3, 2)), np.eye(2)[[[0, 1, 0], [1, 0, 0]]]


def changed(array, at, value):
    array = array.copy()
    array[at] = value
    return array


@pytest.mark.parametrize("loss", ["log_prob", "hinge"])
@pytest.mark.parametrize(
    ("scores", "gold", "message"),
    [
        (SCORES, {"tag": GOLD}, r"instances\[1\]: gold breaks no_repeat \(<string>:11\) at t = 1"),
        (SCORES, {"tag": changed(GOLD, (1, 0), -1)}, r"instances\[1\]: gold breaks no_repeat"),
        (changed(SCORES, (0, 0, 0), -np.inf), {"tag": GOLD}, r"instances\[0\]: gold breaks a masked score"),
        (np.ma.masked_equal(changed(SCORES, (0, 0, 0), 9), 9), {"tag": GOLD}, "no candidate"),
        (SCORES, {"tag": 2 * GOLD}, r"instances\[0\]: gold tag has 2"),
        (SCORES, {"tag": GOLD.argmax(2)}, "places for"),
        (SCORES, {"tags": GOLD}, "did you mean 'tag'"),
    ],
)
def test_bad_gold(loss, scores, gold, message):
    with pytest.raises(cclm.Error, match=message):
        getattr(SPEC.batch({"score": scores}), loss)(gold)


@pytest.mark.parametrize(
    ("arrays", "params", "message"),
    [
        ({"score": changed(SCORES, (1, 2, 0), np.nan)}, {}, r"instances\[1\]: table score: at \[2, 0\]"),
        ({"score": changed(SCORES, (1, 2, 0), np.inf)}, {}, r"instances\[1\]: table score"),
        ({"score": SCORES, "Token": [3, 4]}, {}, "3 places for Token, which has 4"),
        ({"score": SCORES, "Token": [3, 3, 3]}, {}, "3 in Token, 2 in score"),
        ({"score": SCORES, "Token": [1.5, 2]}, {}, "the set Token: expected its size"),
        ({"score": SCORES[..., :1]}, {}, "1 places for Tag"),
        ({"score": SCORES[None]}, {}, "with 3 axes, or 2"),
        ({"scores": SCORES}, {}, "score is required"),
        ({"score": SCORES}, {"doubt": -1}, "the penalty is negative"),
    ],
)
def test_bad_arrays_are_noticed_in_a_kept_shape_too(arrays, params, message):
    SPEC.batch({"score": SCORES}).best()
    with pytest.raises(cclm.Error, match=message):
        SPEC.batch(arrays, params).best()


def test_an_instance_with_no_answer():
    batch = SPEC.batch({"score": changed(SCORES, (1, slice(None), 1), -np.inf)})
    best = batch.best()
    assert best.status.tolist() == ["optimal", "infeasible"]
    assert np.isnan(best.objective[1]) and not best["tag"][1].any()
    assert batch.log_partition()[1] == -np.inf
    with pytest.raises(cclm.Error, match=r"instances\[1\]: no answer keeps one_tag"):
        batch.marginals()


def test_empty_batches_and_instances():
    assert SPEC.batch({"score": SCORES[:0]}).best()["tag"].shape == (0, 3, 2)
    assert SPEC.batch({"score": SCORES[:, :0]}).marginals()["tag"].shape == (2, 0, 2)
    assert SPEC.batch({"score": SCORES, "Token": [0, 1]}).log_prob({"tag": GOLD})[0] == 0


@pytest.mark.parametrize("no", ["(1 - x[i])", "(not x[i])"])
def test_a_mask_on_saying_no_forces_a_yes(no):
    spec = cclm.parse(f"set I\npotential q[I]\nvar x[I]\nmaximize sum(q[i] * {no} - x[i] for i in I)")
    batch = spec.batch({"q": np.array([[-np.inf, 0]])})
    assert batch.best()["x"].tolist() == [[1, 0]]
    assert batch.marginals()["x"][0] == pytest.approx([1, 1 / (1 + np.e)])
    assert batch.log_partition()[0] == pytest.approx(np.log(1 + 1 / np.e) - 1)


@pytest.mark.parametrize(
    "none",
    [
        "1 - x[i] - y[i]",
        "1 - doubt * x[i] - y[i]",
        "x[i] - y[i]",
        "x[i] + 0 * y[i]",
        "2 - x[i] - y[i]",
        "1 - x[i + 1]",
        "1 - x[i + 2]",
    ],
)
def test_a_mask_on_a_sum_forbids_what_it_does_in_one_instance(none):
    spec = cclm.parse(
        "param doubt = 1\nset I\npotential q[I]\nvar x[I]\nvar y[I]\n"
        f"maximize sum(q[i] * ({none}) - x[i] - 2 * y[i] for i in I)"
    )
    scores = np.array([[-np.inf, 0.5], [1, 0.5]])
    alone = [spec.marginals({"I": 2, "q": row}).log_partition for row in scores]
    assert spec.batch({"q": scores}).log_partition() == pytest.approx(alone)


def test_two_shared_tables_that_change_places_make_another_shape():
    spec = cclm.parse(
        "set I\npotential p[I]\ndata a[I]\ndata b[I]\nvar x[I]\nmaximize p @ x\n"
        "constraint c:\n    for i in I: x[i] -> a[i] > b[i]"
    )
    first, second, scores = np.array([1.0, 0]), {1: 1.0}, np.ones((1, 2))
    assert spec.batch({"p": scores, "a": first, "b": second}).best()["x"].tolist() == [[1, 0]]
    assert spec.batch({"p": scores, "a": second, "b": first}).best()["x"].tolist() == [[0, 1]]


@pytest.mark.parametrize(("sense", "mask"), [("maximize", -np.inf), ("minimize", np.inf)])
@pytest.mark.parametrize(
    ("term", "answers"),
    [
        ("q[i] * (w * x[i] + y[i])", [1, 2, 2]),
        ("w * q[i] * x[i]", [2, 2, 2]),
        ("-q[i] * (x[i] - 1)", [2, 2, 2]),
    ],
)
def test_a_mask_forbids_the_same_at_any_sign_of_a_param(sense, mask, term, answers):
    spec = cclm.parse(
        f"param w = 1\nset I\npotential q[I]\nvar x[I]\nvar y[I]\n{sense} sum({term} for i in I)"
    )
    found = [spec.batch({"q": np.array([[mask]])}, {"w": w}).log_partition()[0] for w in (1, 0, -1)]
    assert np.exp(found) == pytest.approx(answers)
