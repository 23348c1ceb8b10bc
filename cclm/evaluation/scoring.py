"""The costly half of an experiment with a recipe: training and scoring each fold, once."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from cclm.corpora.formats import jsonl
from cclm.errors import Error
from cclm.evaluation.cache import Cache, code_beside, fingerprint, own_code
from cclm.evaluation.folds import Fold
from cclm.evaluation.predictions import Predictions, concatenate, sentence_of
from cclm.evaluation.stored import read_cases, write_cases
from cclm.model import Case, Recipe
from cclm.parallel import ordered_map
from cclm.spec import Spec
from cclm.support.progress import track

CANDIDATES = ""  # among the baselines' predictions, that of accepting every candidate


@dataclass
class ScoredFolds:
    """The scores that each fold's classifiers gave to its development and test examples."""

    recipe: Recipe
    examples: Sequence[Any]
    folds: list[Fold]
    scores: list[bytes]
    key: str

    def __post_init__(self) -> None:
        self._cases: tuple[list[Case], list[Case]] | None = None

    def cases(self, spec: Spec) -> tuple[list[Case], list[Case]]:
        """Development and test cases. Their instances serve every variant."""
        if self._cases is None:
            self._cases = [], []
            for fold, scores in zip(self.folds, self.scores):
                examples = [self.examples[position] for position in fold.dev + fold.test]
                cases = read_cases(scores, self.recipe.spec, examples, self.recipe.task)
                self._cases[0].extend(cases[: len(fold.dev)])
                self._cases[1].extend(cases[len(fold.dev) :])
        return self._cases


def prepare(recipe: Recipe, examples: Sequence[Any], cache: Cache) -> Sequence[Any]:
    """The prepared examples. If preparing gave sentences their tokens, those are kept for the next run."""
    if not all(sentence_of(example) is example for example in examples):
        return recipe.task.prepare(examples)
    name = fingerprint(own_code("corpora"), recipe.digest, code_beside(recipe.folder), examples) + ".tokens"
    if stored := cache.get(name):
        return recipe.task.prepare([jsonl.from_dict(orjson.loads(line)) for line in stored.splitlines()])
    prepared = recipe.task.prepare(examples)
    parsed = [sentence for example in prepared if (sentence := sentence_of(example))]
    if len(parsed) == len(examples) and any(a.tokens != b.tokens for a, b in zip(parsed, examples)):
        jsonl.write(parsed, content := io.BytesIO())
        cache.put(name, content.getvalue())
    return prepared


@dataclass
class _Scorer:
    recipe: Recipe
    examples: Sequence[Any]

    def __call__(self, fold: Fold) -> tuple[bytes, bytes]:
        recipe, task = self.recipe, self.recipe.task
        model = recipe.model().set_params(tune=None).fit([self.examples[p] for p in fold.train])
        cases = model.cases([self.examples[position] for position in fold.dev + fold.test])
        predictions = {name: Predictions() for name in (CANDIDATES, *recipe.baselines)}
        for case in cases[len(fold.dev) :]:
            predictions[CANDIDATES].add_counts(task.count_candidates(case))
            for name, baseline in recipe.baselines.items():
                predictions[name].add(task, case, baseline(case))
        return write_cases(cases), orjson.dumps(predictions)


def score_folds(
    recipe: Recipe,
    examples: Sequence[Any],
    settings: Mapping[str, list[Fold]],
    cache: Cache,
    n_jobs: int,
    scheduler: str | None,
) -> dict[str, tuple[ScoredFolds, dict[str, Predictions]]]:
    """Each setting's scored folds and its baselines' predictions. Only what the cache lacks is trained."""
    made_by = own_code("cases", "model", "potentials", "tasks"), recipe.digest, code_beside(recipe.folder)
    marks = [fingerprint(getattr(example, "sentence", example)) for example in examples]
    keys = {
        name: [fingerprint(made_by, [[marks[p] for p in part] for part in fold]) for fold in folds]
        for name, folds in settings.items()
    }
    folds = {key: fold for name in settings for key, fold in zip(keys[name], settings[name])}
    if not all(fold.train for fold in folds.values()):
        raise Error("a fold has nothing to train on; use two folds or more, or a test corpus")
    done = {}
    for key in folds:
        if (scores := cache.get(f"{key}.scores")) and (baselines := cache.get(f"{key}.baselines")):
            done[key] = scores, baselines
    if missing := [key for key in folds if key not in done]:
        results = ordered_map(_Scorer(recipe, examples), [folds[key] for key in missing], n_jobs, scheduler)
        for result, key in zip(track(results, "training folds", len(missing)), missing):
            cache.put(f"{key}.scores", result[0])
            cache.put(f"{key}.baselines", result[1])
            done[key] = result
    scored = {}
    for name in settings:
        parts = [orjson.loads(done[key][1]) for key in keys[name]]
        scored[name] = (
            ScoredFolds(
                recipe, examples, settings[name], [done[k][0] for k in keys[name]], fingerprint(keys[name])
            ),
            {system: concatenate(Predictions(**part[system]) for part in parts) for system in parts[0]},
        )
    return scored
