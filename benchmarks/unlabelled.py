"""Constraint-driven learning on Cora: `python -m benchmarks.unlabelled DATA`."""

import random
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.task_data import public
from cclm.counts import mean_f1, total
from cclm.learning import constraint_driven
from cclm.model import Model, Recipe

SEEDS = range(5)
COLUMNS = "CRF alone", "with constraints", "CRF after learning", "with constraints after learning"


def accuracies(model: Model, recipe: Recipe, test: list) -> list[float]:
    """Of the CRF's best path, and of the best answer under the rules."""
    counts = (recipe.task.counts(case, recipe.baselines["Viterbi"](case)) for case in model.cases(test))
    return [100 * mean_f1(total(counts)), 100 * model.score(test)]


def trial(recipe: Recipe, pool: list, test: list, size: int, seed: int, **options: int) -> list[float]:
    pool = random.Random(seed).sample(pool, len(pool))
    labelled, unlabelled = pool[:size], [citation._replace(gold=None) for citation in pool[size:]]
    model = recipe.model().set_params(tune=None)  # so few labels leave none to tune on
    before = accuracies(model.fit(labelled), recipe, test)
    return before + accuracies(constraint_driven(model, labelled, unlabelled, **options), recipe, test)


def main(data: Path) -> None:
    recipe = Recipe.load("citations")
    with tempfile.TemporaryDirectory() as folder:
        public(data, Path(folder))
        train, dev, test = (
            list(recipe.task.read(Path(folder, f"cora-{part}.txt"))) for part in ("train", "dev", "test")
        )
    print("labelled", "seed", *COLUMNS, sep="\t")
    for size in 5, 20:
        rows = []
        for seed in SEEDS:
            rows.append(trial(recipe, train + dev, test, size, seed))
            print(size, seed, *np.round(rows[-1], 1), sep="\t", flush=True)
        print(size, "mean", *np.mean(rows, 0).round(1), sep="\t")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
