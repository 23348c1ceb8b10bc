"""Linear chains, written as rules, beside the code that is made for them."""

import tracemalloc
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import cclm
from benchmarks.measuring import Data, Row, agree, cpu_timed, needs

COUNT, TOKENS, LONG = 256, 30, 50
TAGGING = """
set Token
potential score[Token, Tag]
var tag over score
constraint one_tag:
    for t in Token: sum(tag[t, z] for z in Tag) == 1
"""
BIO = """
constraint bio:
    for t in Token, (i, b) in begun_by: tag[t, i] -> tag[t - 1, b] or tag[t - 1, i]
"""
FORMS = {
    "BIO": f"maximize score @ tag{BIO}",
    "transitions": """
potential transition[Tag, Tag]
maximize score @ tag + sum(
    transition[a, b] * (tag[t - 1, a] and tag[t, b]) for t in Token, a in Tag, b in Tag)
""",
}
# The cookbook's chain, which keeps BIO too, in its two wordings.
CHAINS = {
    "steps": """
var step over transition
maximize score @ tag + transition @ step
constraint steps:
    for t in Token, z in Tag if t > 0:
        sum(step[t, z, after] for after in Tag) == tag[t - 1, z]
        sum(step[t, before, z] for before in Tag) == tag[t, z]
""",
    "products": """
maximize score @ tag + sum(transition[t, a, b] * (tag[t - 1, a] and tag[t, b]) for (t, a, b) in transition)
""",
}


def measure(data: Data) -> Iterator[Row | str]:
    needs("torchcrf")
    for tags in 9, 37:
        for form in "BIO", "transitions":
            for ragged in False, True:
                yield from _decoding(form, tags, ragged)
    for tags in 9, 37:
        for ragged in False, True:
            yield _training(tags, ragged)
    for form in CHAINS:
        yield from _growth(form)
        yield _many(form)
    yield f"CPU time on random scores. A batch is {COUNT} by {TOKENS} tokens or, if ragged, 5 to {TOKENS}."


def _names(tags: int) -> list[str]:
    return ["O", *(f"{kind}{k}" for k in range(tags // 2) for kind in "BI")]


def _spec(rules: str, tags: int) -> cclm.Spec:
    pairs = ", ".join(f"(I{k}, B{k})" for k in range(tags // 2))
    facts = f"data begun_by[Tag, Tag] = {{{pairs}}}\n" * (BIO in rules)
    return cclm.parse(f"set Tag = {{{', '.join(_names(tags))}}}\n{facts}{TAGGING}{rules}")


def _bio_transitions(tags: int) -> np.ndarray:
    return np.where([[b[0] != "I" or a[1:] == b[1:] for b in _names(tags)] for a in _names(tags)], 0, -1e4)


def _batch(tags: int, ragged: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    lengths = rng.integers(5, TOKENS + 1, COUNT) if ragged else np.full(COUNT, TOKENS)
    return rng.normal(size=(COUNT, TOKENS, tags)), rng.normal(size=(tags, tags)), lengths


def _crf(first: np.ndarray, transitions: np.ndarray) -> Any:
    import torch
    from torchcrf import CRF

    crf = CRF(len(first), batch_first=True)
    given = {"start_transitions": first, "transitions": transitions, "end_transitions": 0 * first}
    crf.load_state_dict({name: torch.tensor(values) for name, values in given.items()})
    return crf


def viterbi(scores: np.ndarray, first: np.ndarray, transitions: np.ndarray, live: np.ndarray) -> np.ndarray:
    """The best tags of a batch, where `live` marks its tokens."""
    best, pointers, into = scores[:, 0] + first, [], transitions.T.copy()
    for t in range(1, scores.shape[1]):
        sums = best[:, None, :] + into
        before = sums.argmax(2)
        reached = np.take_along_axis(sums, before[..., None], 2)[..., 0] + scores[:, t]
        best = np.where(live[:, t, None], reached, best)
        pointers.append(np.where(live[:, t, None], before, np.arange(len(first))))
    path = [best.argmax(1)]
    for before in reversed(pointers):
        path.append(before[np.arange(len(scores)), path[-1]])
    return np.array(path[::-1]).T


def _one_path(scores: np.ndarray, first: np.ndarray, transitions: np.ndarray) -> list[int]:
    """Viterbi for one sentence, which needs none of the padding."""
    bests = [scores[0] + first]
    for own in scores[1:]:
        bests.append((bests[-1][:, None] + transitions).max(0) + own)
    path = [bests.pop().argmax()]
    for best in reversed(bests):
        path.append((best + transitions[:, path[-1]]).argmax())
    return path[::-1]


def _decoding(form: str, tags: int, ragged: bool) -> Iterator[Row]:
    import torch

    (scores, transitions, lengths), first, spec = (
        _batch(tags, ragged),
        np.zeros(tags),
        _spec(FORMS[form], tags),
    )
    if form == "BIO":
        transitions = _bio_transitions(tags)
        first = transitions[0]
    arrays, live = (
        {"Token": lengths, "score": scores, "transition": transitions},
        lengths[:, None] > range(TOKENS),
    )
    what = f"`best`, {form}, {tags} tags{', ragged' * ragged}"
    found, ours = cpu_timed(lambda: spec.batch(arrays).best()["tag"])
    paths, theirs = cpu_timed(partial(viterbi, scores, first, transitions, live))
    agree(what, found.argmax(2)[live], paths[live])
    yield Row(what, ours, "Viterbi in NumPy", theirs, goal=1)
    decode = torch.no_grad()(_crf(first, transitions).decode)
    paths, theirs = cpu_timed(partial(decode, torch.tensor(scores).float(), torch.tensor(live)))
    agree(what, found.argmax(2)[live], np.concatenate(paths))
    yield Row(what, ours, "pytorch-crf", theirs, goal=2)


def _training(tags: int, ragged: bool) -> Row:
    import torch

    (scores, transitions, lengths), spec = _batch(tags, ragged), _spec(FORMS["transitions"], tags)
    crf, logits = _crf(np.zeros(tags), transitions), torch.tensor(scores).float().requires_grad_()
    gold = torch.tensor(np.random.default_rng(1).integers(tags, size=(COUNT, TOKENS)))
    live = torch.tensor(lengths[:, None] > range(TOKENS))

    def with_gradients(loss: Any) -> np.ndarray:
        gradients = torch.autograd.grad(loss, [logits, crf.transitions])
        return np.concatenate([each.detach().numpy().ravel() for each in (loss, *gradients)])

    def through_rules() -> np.ndarray:
        batch = spec.batch({"Token": lengths, "score": logits, "transition": crf.transitions})
        return with_gradients(-batch.log_prob({"tag": torch.eye(tags)[gold]}).mean())

    what = f"CRF loss and gradients, {tags} tags{', ragged' * ragged}"
    found, ours = cpu_timed(through_rules)
    expected, theirs = cpu_timed(lambda: with_gradients(-crf(logits, gold, live, "mean")))
    agree(what, found, expected, tolerance=1e-4)
    return Row(what, ours, "pytorch-crf", theirs, goal=2 if tags == 9 else 1)


def _chain(form: str, tags: int) -> cclm.Spec:
    return _spec(f"{BIO}potential transition[Token, Tag, Tag]{CHAINS[form]}", tags)


def _instance(scores: np.ndarray, transitions: np.ndarray) -> dict[str, Any]:
    table = np.ma.array(np.tile(transitions, (len(scores), 1, 1)), mask=False)
    table[0] = np.ma.masked
    return {"Token": len(scores), "score": scores, "transition": table}


def _many(form: str, tags: int = 9) -> Row:
    scores, transitions, lengths = _batch(tags, ragged=True)
    instances = [_instance(own[:length], transitions) for own, length in zip(scores, lengths)]
    answers, ours = cpu_timed(partial(_chain(form, tags).solve_many, instances))
    bio, live = _bio_transitions(tags), lengths[:, None] > range(TOKENS)
    paths, theirs = cpu_timed(partial(viterbi, scores, bio[0], transitions + bio, live))
    optima = np.take_along_axis(scores, paths[..., None], 2)[..., 0].sum(1, where=live)
    optima += transitions[paths[:, :-1], paths[:, 1:]].sum(1, where=live[:, 1:])
    agree(form, [answer.objective for answer in answers], optima)
    return Row(f"`solve_many`, {form}, {tags} tags, ragged", ours, "Viterbi in NumPy", theirs)


def _growth(form: str, tags: int = 37) -> Iterator[Row]:
    spec, bio, rng, costs = _chain(form, tags), _bio_transitions(tags), np.random.default_rng(0), []
    for tokens in LONG, 10 * LONG:
        scores, transitions = rng.normal(size=(tokens, tags)), rng.normal(size=(tags, tags))
        solve = partial(spec.solve, _instance(scores, transitions))
        answer, seconds = cpu_timed(solve)
        path, theirs = cpu_timed(partial(_one_path, scores, bio[0], transitions + bio))
        optimum = scores[range(tokens), path].sum() + transitions[path[:-1], path[1:]].sum()
        agree(form, [answer.objective], [optimum])
        tracemalloc.start()
        solve()
        costs.append((seconds, tracemalloc.get_traced_memory()[1] / 2**20))
        tracemalloc.stop()
        what = f"`solve`, {form}, {tokens} by {tags}"
        yield Row(what, seconds, "Viterbi in NumPy", theirs)
    for short, long, unit in zip(*costs, ("s", "MB")):
        yield Row(what, long, f"10 times {LONG} by {tags}", 10 * short, unit, 10 / 12)
