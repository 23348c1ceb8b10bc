"""Loss and gradient with a circuit in hand, beside KLay on a compact circuit that is written for the task."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import cclm
from benchmarks.measuring import ROOT, Data, Row, agree, cpu_timed, needs

COUNT, LABELS = 128, 500
Loss = Callable[[Any], Any]


def measure(data: Data) -> Iterator[Row | str]:
    needs("torch", "klay")
    for places in 2, 15:
        yield _sums(places)
    yield _hierarchy()
    yield f"CPU time for a batch of {COUNT}. KLay's is the less of those with and without `torch.compile`."


def _beside(what: str, shape: tuple[int, ...], ours: Loss, circuit: Any, theirs: Callable[..., Any]) -> Row:
    import torch

    scores = torch.tensor(np.random.default_rng(0).normal(size=(COUNT, *shape))).float().requires_grad_()

    def step(log_prob: Loss) -> np.ndarray:
        loss = -log_prob(scores).mean()
        return np.append(torch.autograd.grad(loss, scores)[0], loss.item())

    (found, seconds), times = cpu_timed(partial(step, ours), 21), []
    for compiled in False, True:
        module = circuit.to_torch_module("log", compile=compiled)
        expected, own = cpu_timed(partial(step, partial(theirs, module)), 21)
        agree(what, found, expected, tolerance=1e-4)
        times.append(own)
    return Row(what, seconds, "KLay", min(times), goal=2)


def _sums(places: int) -> Row:
    import klay
    import torch

    terms = np.random.default_rng(1).integers(10**places, size=(2, COUNT))
    digits = terms.sum(0)[:, None] // 10 ** np.arange(places + 1) % 10
    total, top = torch.eye(10)[digits[:, :-1]], torch.eye(2)[digits[:, -1]]
    carry = np.where(np.arange(places) == places - 1, digits[:, -1:], -1)
    spec = cclm.load(ROOT / "examples/digit-sums.cclm")

    circuit = klay.Circuit()
    inputs = [circuit.literal_node(k + 1) for k in range(30 * places + 2)]
    carries = {0: circuit.true_node()}
    for place in range(places):
        one, other, result = (inputs[10 * (k * places + place) :][:10] for k in range(3))
        pairs = [[[one[a], other[s - a]] for a in range(10) if 0 <= s - a < 10] for s in range(19)]
        sums = [circuit.or_node([circuit.and_node(pair) for pair in each]) for each in pairs]
        ways: dict[int, list[Any]] = {0: [], 1: []}
        for c, before in carries.items():
            for s, node in enumerate(sums, c):
                ways[s // 10].append(circuit.and_node([before, node, result[s % 10]]))
        carries = {c: circuit.or_node(each) for c, each in ways.items()}
    circuit.set_root(circuit.or_node([circuit.and_node([carries[c], inputs[c - 2]]) for c in (0, 1)]))
    known = 1e4 * (torch.cat([total.flatten(1), top], 1) - 1)

    def theirs(module: Any, scores: Any) -> Any:
        leaves = torch.cat([scores.log_softmax(-1).flatten(1), known], 1)
        return module(leaves, torch.zeros_like(leaves))

    def ours(scores: Any) -> Any:
        return spec.batch({"score": scores}).log_prob({"total": total, "carry": carry})

    return _beside(f"sums of {places}-digit numbers", (2, places, 10), ours, circuit, theirs)


def _hierarchy() -> Row:
    import klay
    import torch

    rng = np.random.default_rng(1)
    parents = {child: int(rng.integers(child // 4 + 1)) for child in range(1, LABELS)}
    gold = torch.tensor(rng.random((COUNT, LABELS)) < 0.01).float()
    circuit, below = klay.Circuit(), {label: [] for label in range(LABELS)}
    for label in reversed(range(LABELS)):
        present = circuit.and_node([circuit.literal_node(label + 1), *below[label]])
        node = circuit.or_node([present, circuit.literal_node(-label - 1)])
        if label:
            below[parents[label]].append(node)
            gold[:, parents[label]] = gold[:, [label, parents[label]]].amax(1)
    circuit.set_root(node)
    spec, edges = cclm.load(ROOT / "examples/hierarchy.cclm"), [(*edge, 1) for edge in parents.items()]

    def theirs(module: Any, scores: Any) -> Any:
        return (gold * scores).sum(1) - module(scores, torch.zeros_like(scores))[:, 0]

    def ours(scores: Any) -> Any:
        return spec.batch({"score": scores, "parent": edges}).log_prob({"has": gold})

    return _beside(f"a tree of {LABELS} labels", (LABELS,), ours, circuit, theirs)
