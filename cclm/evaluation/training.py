"""The costly half of an experiment with a recipe: training and scoring each fold, once."""

import hashlib
import io
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import orjson

from cclm.corpora.formats import jsonl
from cclm.errors import Error
from cclm.evaluation.cache import Cache, fingerprint
from cclm.evaluation.folds import Fold
from cclm.evaluation.predictions import Predictions, concatenate, sentence_of
from cclm.evaluation.stored import read_cases, write_cases
from cclm.model import Case, Recipe
from cclm.parallel import ordered_map
from cclm.spec import Spec
from cclm.support import dependencies
from cclm.support.dependencies import Dependency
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
    _cases: tuple[list[Case], list[Case]] | None = None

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
    settings = [recipe.content.get(table) for table in ("options", "supply", "baselines")]
    dependencies.note_paths(dependencies.strings_in(settings), recipe.folder)
    prepared_by = dependencies.watching()(recipe.task.prepare)
    if not all(sentence_of(example) is example for example in examples):
        return prepared_by(examples)
    key = fingerprint(_identity(recipe), examples)
    if stored := cache.get(key, "tokens"):
        return prepared_by([jsonl.from_dict(orjson.loads(line)) for line in stored.splitlines()])
    prepared = prepared_by(examples)
    parsed = [sentence for example in prepared if (sentence := sentence_of(example))]
    if len(parsed) == len(examples) and any(a.tokens != b.tokens for a, b in zip(parsed, examples)):
        jsonl.write(parsed, content := io.BytesIO())
        cache.put(key, "tokens", content.getvalue())
    return prepared


def _identity(recipe: Recipe) -> str:
    """Stands for the recipe and its specification's declarations, apart from params and rules."""
    checked = recipe.spec.checked
    declared = repr([checked.sets, checked.tables])
    return fingerprint(recipe.digest, recipe.content.get("task"), ascii(recipe.folder.absolute()), declared)


class _WatchedSpec(Spec):
    """Notes whether suppliers or baselines use the rules, as a perceptron does. Most never do."""

    used = False

    @property
    def params(self) -> dict[str, float]:
        self.used = True  # every solve starts by reading them; a model checks their names in `checked`
        return super().params

    def without(self, *constraints: str) -> Spec:
        self.used = True
        return super().without(*constraints)


def _score(
    recipe: Recipe, examples: Sequence[Any], on_this_machine: bool, fold: Fold
) -> tuple[bytes, bytes, bool, list[Dependency]]:
    """The scores, the baselines' predictions, whether either used the rules, and what was read."""
    spec, task = _WatchedSpec(recipe.spec.checked), recipe.task
    predictions = {name: Predictions() for name in (CANDIDATES, *recipe.baselines)}
    with dependencies.watching():
        model = recipe.model().set_params(spec=spec, tune=None)
        if model.learns:
            model.fit([examples[position] for position in fold.train])
        cases = model.cases([examples[position] for position in fold.dev + fold.test])
        for case in cases[len(fold.dev) :]:
            predictions[CANDIDATES].add_counts(task.count_candidates(case))
            for name, baseline in recipe.baselines.items():
                predictions[name].add(task, case, baseline(case))
    return write_cases(cases), orjson.dumps(predictions), spec.used, dependencies.noted(on_this_machine)


def score_folds(
    recipe: Recipe,
    examples: Sequence[Any],
    settings: Mapping[str, list[Fold]],
    cache: Cache,
    n_jobs: int,
    scheduler: str | None,
) -> dict[str, tuple[ScoredFolds, dict[str, Predictions]]]:
    """Each setting's scored folds and its baselines' predictions. Only what the cache lacks is trained."""
    made_by, rules = _identity(recipe), fingerprint(recipe.spec.source, recipe.params)
    marks = [fingerprint(sentence_of(example) or example) for example in examples]
    keys = {
        name: [fingerprint(made_by, [[marks[p] for p in part] for part in fold]) for fold in folds]
        for name, folds in settings.items()
    }
    folds = {key: fold for name in settings for key, fold in zip(keys[name], settings[name])}
    if recipe.model().learns and not all(fold.train for fold in folds.values()):
        raise Error("a fold has nothing to train on; use two folds or more, or a test corpus")
    done = {}
    for key in folds:
        for stored in key + rules, key:
            if (scores := cache.get(stored, "scores")) and (baselines := cache.get(stored, "baselines")):
                done[key] = scores, baselines
                break
    if done and recipe.sources.code:  # the user's code may ask a server or a program, which nothing watches
        logging.getLogger("cclm.progress").info(
            f"The scores of {len(done)} of {len(folds)} folds come from the cache; --fresh makes them again."
        )
    if missing := [key for key in folds if key not in done]:
        scorer = partial(_score, recipe, examples, scheduler is None)
        results = ordered_map(scorer, [folds[key] for key in missing], n_jobs, scheduler)
        for result, key in zip(track(results, "training folds", len(missing)), missing):
            scores, baselines, used_rules, read = result
            stored = key + rules if used_rules else key
            cache.put(stored, "scores", scores, read)
            cache.put(stored, "baselines", baselines, read)
            done[key] = scores, baselines
    scored = {}
    for name in settings:
        tables = [done[key][0] for key in keys[name]]
        parts = [orjson.loads(done[key][1]) for key in keys[name]]
        content = fingerprint(keys[name], [hashlib.sha256(each).hexdigest() for each in tables])
        scored[name] = (
            ScoredFolds(recipe, examples, settings[name], tables, content),
            {system: concatenate(Predictions(**part[system]) for part in parts) for system in parts[0]},
        )
    return scored
