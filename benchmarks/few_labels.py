"""CoNLL04 with a tenth of its labels: `python -m benchmarks.few_labels DATA [dev]`.

It trains `relations-transformer` locally, and under the rules with the other sentences unlabelled.
"""

import random
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch.nn.functional import pad

import cclm
from cclm.evaluation.significance import f1, permutation_test
from cclm.model import Model, Recipe
from cclm.model.tuning import tune
from cclm.potentials.transformer.encoder import Encoder
from cclm.potentials.transformer.under_rules import UnderRules
from cclm.tasks.relations import counts, read
from cclm.tasks.relations_transformer import greedy

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SEEDS = range(3)
SETTINGS = {"encoder": ENCODER, "frozen": 1.0, "dropout": 0.0, "epochs": 30, "floor": 0.001}
# Few labels make a network overconfident, so every system predicts with that lowest floor, and a wide grid.
GRID = {"relation_weight": [0.25, 0.5, 1, 2], "relation_bonus": [-4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7]}
THRESHOLDS = 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7
# The params hold while training. Every system then tunes them, and decodes under these same rules.
RULES = """
extends "relations"
param relation_weight = 1
param relation_bonus = 0

constraint some_relation penalty 10:
    any(relation[s, r, t] for (s, r, t) in relation)
"""


class Remembering(Encoder):
    """A frozen encoder that reads each text once for all runs, which makes them several times cheaper."""

    def layers(self, contents: list[list[int]]) -> tuple[torch.Tensor, torch.Tensor]:
        vectors, maps = zip(*(_read(tuple(content)) for content in contents))
        width = max(map(len, vectors))
        return (
            torch.stack([pad(each, (0, 0, 0, width - len(each))) for each in vectors]),
            torch.stack([pad(each, (0, 0) + (0, width - len(each)) * 2) for each in maps]),
        )


@cache
def _encoder() -> Encoder:
    return Encoder.pretrained(ENCODER).eval()


@cache
def _read(content: tuple[int, ...]) -> tuple[torch.Tensor, torch.Tensor]:
    with torch.inference_mode(False), torch.no_grad(), torch.random.fork_rng():
        vectors, maps = _encoder().layers([list(content)])
    return vectors[0], maps[0].contiguous()


def trained(train: list, seed: int, rules: str = RULES, **settings: Any) -> Model:
    """The seed draws the labelled tenth too. With a `loss`, the other sentences serve unlabelled."""
    drawn, tenth = random.Random(seed).sample(train, len(train)), len(train) // 10
    pool = drawn[tenth:] if settings.get("loss") else None
    options = {f"transformer.{name}": value for name, value in {**SETTINGS, "seed": seed, **settings}.items()}
    options["corpus"] = False  # the rules are given, not drawn from the few labels
    model = (
        Recipe.load("relations-transformer", options).model().set_params(spec=cclm.parse(rules), tune=None)
    )
    encoder = _encoder()
    with mock.patch.object(Encoder, "pretrained", lambda _: Remembering(encoder.description, encoder.model)):
        return model.fit(drawn[:tenth], unlabelled=pool)


def decoded(model: Model, dev: list, test: list) -> dict[str, np.ndarray]:
    """Each test sentence's counts of relations. `dev` chooses the greedy threshold and the params."""

    def counted(cases: Sequence, answers: Any) -> np.ndarray:
        return np.array([counts(case, values)["relations"] for case, values in zip(cases, answers)])

    def greedily(cases: Sequence, threshold: float) -> np.ndarray:
        return counted(cases, (greedy(case, threshold) for case in cases))

    model.task_.headline = ["relations"]
    held_out, cases = model.cases(dev), model.cases(test)
    params = tune(model.spec_, held_out, model.task_, GRID).params
    threshold = max(THRESHOLDS, key=lambda each: float(f1(greedily(held_out, each).sum(0))))
    jointly = (case.values(answer) for case, answer in zip(cases, model.solve(cases, params=params)))
    return {"greedy": greedily(cases, threshold), "joint": counted(cases, jointly)}


def report(models: dict[str, list[Model]], dev: list, test: list) -> None:
    """The last system meets each other one in a paired test, which swaps a sentence for all seeds at once."""
    systems = {}
    for training, each in models.items():
        runs = [decoded(model, dev, test) for model in each]
        systems |= {f"{training}, {how}": np.stack([run[how] for run in runs], 1) for how in runs[0]}
    last = [*systems.values()][-1]
    print("system", "mean", "by seed", "p", sep="\t")
    for name, own in systems.items():
        scores, p = 100 * f1(own.sum(0)), permutation_test(own.sum(1), last.sum(1))
        print(name, f"{scores.mean():.1f}", scores.round(1), f"{p:.4f}", sep="\t")


def main(data: Path, part: str = "test") -> None:
    train, dev, test = (list(read(str(data / "conll04" / f"{name}.json"))) for name in ("train", "dev", part))
    models = {"local": [trained(train, seed) for seed in SEEDS]}
    with mock.patch.multiple(UnderRules, __call__=_locally, _label_pool=lambda _: {}):
        models["local, as many steps"] = [trained(train, seed, loss="log_prob") for seed in SEEDS]
    models["through the rules"] = [trained(train, seed, loss="log_prob") for seed in SEEDS]
    report(models, dev, test)


def _locally(rules: UnderRules, numbers: Sequence[int], *_: int) -> list[torch.Tensor]:
    """In place of a step under the rules, one on the same labelled examples with the local loss alone."""
    lessons = [rules._lesson(rules._cases[number]) for number in numbers]
    return [rules._network.attempt(lessons).loss(lessons) / len(lessons)]


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
