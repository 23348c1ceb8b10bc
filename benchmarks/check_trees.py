"""Checks the parser's trees against a Chu-Liu-Edmonds library, on every test sentence of UD English EWT.

Run it as `python -m benchmarks.check_trees FOLDER`.
"""

import sys
from pathlib import Path

from benchmarks.measuring import agree
from benchmarks.task_programs import best_tree
from cclm.model import Recipe


def check(folder: Path) -> None:
    recipe = Recipe.load("dependencies")
    train, test = (recipe.task.read(folder / f"en_ewt-ud-{part}.conllu") for part in ("dev", "test"))
    instances = [case.to_dict() for case in recipe.model().fit(train).cases(test)]
    for one_root, spec in (True, recipe.spec), (False, recipe.spec.without("one_root")):
        found = [answer.objective for answer in spec.solve_many(instances)]
        agree("trees", found, [best_tree(instance, one_root) for instance in instances])
        print(f"{len(found):,} trees agree {'with' if one_root else 'without'} the rule of one root.")


if __name__ == "__main__":
    check(Path(sys.argv[1]))
