"""Tensors in, tensors out, with gradients that equal finite differences."""

import numpy as np
import pytest

import cclm
from tests.batches.chains import chain

torch = pytest.importorskip("torch")

SPEC = cclm.parse("""
param weight = 1
param heat = 1
param doubt = 1
set Tag = {a, b, c}
set Token
potential score[Token, Tag]
potential transition[Tag, Tag]
potential idle[Token]
var tag over score
minimize (score @ tag + sum(idle[t] * (1 - tag[t, a]) for t in Token)) / heat + weight * sum(
    transition[y, z] * (tag[t - 1, y] and tag[t, z]) for t in Token, y in Tag, z in Tag)
constraint one_tag:
    for t in Token: sum(tag[t, z] for z in Tag) == 1
constraint few penalty 2 * doubt:
    sum(tag[t, b] for t in Token) <= 1
""")
GOLD = torch.tensor([[[1, 0, 0], [-1, -1, 0], [0, 1, 0]], [[0, 1, 0], [0, 1, 0], [7, 7, 7]]])
RESULTS = {
    "objective": lambda batch: batch.best().objective,
    "log_partition": lambda batch: batch.log_partition(),
    "marginals": lambda batch: batch.marginals()["tag"],
    "log_prob": lambda batch: batch.log_prob({"tag": GOLD}),
    "hinge": lambda batch: batch.hinge({"tag": GOLD}),
}


@pytest.mark.parametrize("result", RESULTS)
def test_gradients_reach_scores_shared_tables_and_params(result):
    def compute(score, transition, idle, weight, heat, doubt):
        arrays = {"Token": torch.tensor([3, 2]), "score": score, "transition": transition, "idle": idle}
        return RESULTS[result](SPEC.batch(arrays, {"weight": weight, "heat": heat, "doubt": doubt}))

    torch.manual_seed(0)
    tables = [torch.randn(shape, dtype=torch.float64) for shape in [(2, 3, 3), (3, 3), (2, 3)]]
    params = [torch.tensor(value, dtype=torch.float64) for value in (0.7, 1.3, 0.4)]
    assert torch.autograd.gradcheck(compute, [each.requires_grad_() for each in tables + params])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_masked_score_gets_no_gradient_and_no_nan(dtype):
    scores = torch.zeros(1, 2, 3, dtype=dtype)
    scores[0, 0, 1] = torch.finfo(dtype).min
    batch = chain("products", 3).batch({"score": scores.requires_grad_(), "transition": torch.zeros(3, 3)})
    partition = batch.log_partition()
    partition.sum().backward()
    assert (partition.dtype, partition.item()) == (torch.float32, pytest.approx(np.log(6)))
    assert scores.grad[0, 0].tolist() == [0.5, 0, 0.5]


def test_a_table_that_a_rule_reads_can_have_no_gradient():
    spec = cclm.parse("set I\npotential p[I]\nvar x over p\nmaximize p @ x\nconstraint floor: p @ x >= 1")
    assert spec.batch({"p": torch.ones(1, 2)}).best()["x"].tolist() == [[1, 1]]
    with pytest.raises(cclm.Error, match="no gradient can reach p: the constraint floor reads p"):
        spec.batch({"p": torch.ones(1, 2, requires_grad=True)})


def test_a_weighted_sum_of_losses_reaches_a_shared_table():
    def loss(score, transition):
        gold = torch.eye(3)[torch.tensor([[0, 1, 2], [2, 2, 0]])]
        batch = chain("products", 3).batch({"score": score, "transition": transition})
        return batch.log_prob({"tag": gold}), batch.log_partition().mean()

    torch.manual_seed(0)
    tables = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in [(2, 3, 3), (3, 3)]]
    assert torch.autograd.gradcheck(loss, tables)


def test_only_a_mask_that_needs_a_row_leaves_no_gradient():
    weighed = cclm.parse("param w = 2\nset I\npotential q[I]\nvar x[I]\nmaximize w * (q @ x - x[1])")
    assert weighed.batch({"q": torch.tensor([[-torch.inf, 1]], requires_grad=True)}).best().objective == 0
    spec = cclm.parse("set I\npotential q[I]\nvar x[I]\nmaximize q[0] * (1 - sum(x[i] for i in I))")
    with pytest.raises(cclm.Error, match="no gradient can reach q, as a masked score"):
        spec.batch({"q": torch.tensor([[-torch.inf, 0]], requires_grad=True)}).log_partition()
