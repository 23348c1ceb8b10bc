"""Compares a specification with its variants and baselines, on folds of the same scores."""

import copy
import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from cclm.cases.local_baseline import local_baseline
from cclm.errors import Error, did_you_mean
from cclm.evaluation import training
from cclm.evaluation.cache import Cache, fingerprint
from cclm.evaluation.folds import Fold, make_folds
from cclm.evaluation.given import GivenFolds, GivenTask, lacking
from cclm.evaluation.predictions import Predictions, sentence_of
from cclm.evaluation.results import Comparison, Results
from cclm.evaluation.systems import Grid, Params, Scored, System, configure, solve_systems
from cclm.evaluation.verdicts import verdicts
from cclm.model import Recipe, Task
from cclm.spec import Spec, load
from cclm.support import dependencies

UNCONSTRAINED = "no constraints"


def experiment(
    model: Recipe | Spec,
    corpus: str | Path,
    *,
    name: str | None = None,
    variants: Mapping[str, Spec] | Iterable[str | Path] = (),
    ablate: bool = False,
    rules: bool = False,
    folds: int | str | Path | None = None,
    dev: str | Path | None = None,
    test: str | Path | None = None,
    seed: int = 0,
    settings: Sequence[str] = (),
    params: Params | None = None,
    tune: Grid | None = None,
    solver: str = "highs",
    time_limit: float | None = None,
    cache: Cache | None = None,
    n_jobs: int = 1,
    scheduler: str | None = None,
) -> Results:
    """Run a recipe on a corpus, or a specification on instances with `gold`."""
    cache = cache or Cache()
    if isinstance(model, Recipe):
        name, task, base = name or model.name, model.task, System(model.spec, model.params, model.tune)
    else:
        name, task, base = name or "joint", GivenTask(model), System(model, {}, {})
    specs = _specs(name, model, variants, ablate)
    systems = configure(specs, base, params or {}, tune or {})
    base.spec.settings(None, solver, time_limit)  # a wrong solver should not wait for the training

    parts = [[] if path is None else _read(task, path) for path in (corpus, dev, test)]
    examples: Sequence[Any] = [example for part in parts for example in part]
    if isinstance(model, Recipe):
        examples = training.prepare(model, examples, cache)
        _check_gold(task, examples)
    first_dev, first_test = len(parts[0]), len(parts[0]) + len(parts[1])
    if test is None:  # every document of the corpus is tested on
        _warn_of_shared_documents(task, examples[first_dev:], examples[:first_dev], corpus)
    else:
        _warn_of_shared_documents(task, examples[:first_test], examples[first_test:], test)
    with dependencies.watching():
        documents = [_document(task, example, position) for position, example in enumerate(examples)]
    tuning = any(system.grid for system in systems.values())
    learns = isinstance(model, Recipe) and model.model().learns
    if isinstance(model, Recipe) and not learns:
        if test is None:
            folds = 1 if folds is None else folds
        elif tuning and dev is None:  # training needs none of the corpus, so tuning has it all
            first_dev = 0
    every_fold = make_folds(
        documents, range(first_dev, first_test), range(first_test, len(examples)), folds, seed, tuning
    )
    noun = "instances" if isinstance(model, Spec) else "sentences" if sentence_of(examples[0]) else "examples"
    if isinstance(model, Recipe):
        if learns:
            model, systems = _specialised(model, name, systems, examples[: len(parts[0])], every_fold)
            base = base._replace(spec=model.spec)
        for title, system in systems.items():
            if needs := lacking(system.spec, model.spec):
                raise Error(f"{title}: needs '{needs[0]}' in a form that the recipe does not supply")
    chosen = _settings(task, examples, every_fold, f"all {noun}", settings)

    scored: dict[str, Scored] = {}
    fixed: dict[str, dict[str, Predictions]] = {}
    if isinstance(model, Recipe):
        for setting, pair in training.score_folds(model, examples, chosen, cache, n_jobs, scheduler).items():
            scored[setting], fixed[setting] = pair
    elif isinstance(task, GivenTask):
        for setting, each in chosen.items():
            key = fingerprint([line.content for line in examples], each, model.source)
            scored[setting], candidates = GivenFolds(task, examples, each, key), Predictions()
            for case in scored[setting].cases(model)[1]:
                candidates.add_counts(task.count_candidates(case))
            fixed[setting] = {training.CANDIDATES: candidates}
    options = {"solver": solver, "time_limit": time_limit}
    solved = solve_systems(task, scored, systems, options, cache, n_jobs, scheduler)

    comparisons = {}
    for setting, each in chosen.items():
        candidates = fixed[setting].pop(training.CANDIDATES)
        if rules:
            tested = scored[setting].cases(base.spec)[1]
            for predicted in (*fixed[setting].values(), *(solved[setting, title] for title in systems)):
                predicted.verdicts = verdicts(base.spec, tested, predicted, solved[setting, name].params)
        others = {title: solved[setting, title] for title in systems if title != name}
        if isinstance(model, Spec) and UNCONSTRAINED in others:
            fixed[setting][UNCONSTRAINED] = others.pop(UNCONSTRAINED)
        comparisons[setting] = Comparison(each, solved[setting, name], fixed[setting], others, candidates)
    return Results(name, Path(corpus).name, noun, task, base.spec, examples, documents, comparisons, seed)


@dependencies.watching()
def _read(task: Task, path: str | Path) -> list[Any]:
    if examples := list(task.read(path)):
        return examples
    raise Error(f"{path}: holds no examples")


@dependencies.watching()
def _check_gold(task: Task, examples: Sequence[Any]) -> None:
    for number, example in enumerate(examples, 1):
        if task.gold(example) is None:
            raise Error(f"example {task.identify(example) or number} has no gold answer to compare with")


def _warn_of_shared_documents(task: Task, seen: Sequence[Any], tested: Sequence[Any], test: object) -> None:
    if shared := ({*map(task.group, seen)} & {*map(task.group, tested)}) - {None}:
        logging.getLogger("cclm").warning(
            f"{test}: {len(shared):,} of its documents are also trained or tuned on, so scores are too high"
        )


def _document(task: Task, example: Any, position: int) -> str:
    """An example that is in no document is one by itself, under its id."""
    names = task.group(example), task.identify(example), position + 1
    return str(next(name for name in names if name is not None))


def _specs(
    name: str, model: Recipe | Spec, variants: Mapping[str, Spec] | Iterable[str | Path], ablate: bool
) -> dict[str, Spec]:
    spec = model.spec if isinstance(model, Recipe) else model
    specs = {name: spec}
    if isinstance(model, Recipe):
        named, reserved = list(model.variants.items()), set(model.baselines)
    else:
        named, reserved = [(UNCONSTRAINED, local_baseline(spec))] * bool(spec.constraints), set()
    if isinstance(variants, Mapping):
        named += variants.items()
    else:
        named += [(Path(path).name.removesuffix(".cclm"), load(path)) for path in variants]
    named += [(f"without {each}", spec.without(each)) for each in spec.constraints if ablate]
    for title, variant in named:
        if title in specs and specs[title].source == variant.source:
            continue
        while title in specs or title in reserved:
            title += "'"
        specs[title] = variant
    return specs


@dependencies.watching()
def _specialised(
    recipe: Recipe, name: str, systems: dict[str, System], corpus: Sequence[Any], folds: list[Fold]
) -> tuple[Recipe, dict[str, System]]:
    """With what the task declares from the corpus. All folds share it, so that their scores fit one file."""
    trained_on, recipe = [fold.train for fold in folds], copy.copy(recipe)
    systems = dict(systems)
    for title, system in systems.items():
        gold = (recipe.task.gold(example) or {} for example in corpus)
        systems[title] = system._replace(spec=recipe.task.specialise(system.spec, gold, trained_on))
    recipe.spec = systems[name].spec
    return recipe, systems


@dependencies.watching()
def _settings(
    task: Task, examples: Sequence[Any], folds: list[Fold], whole: str, wanted: Sequence[str]
) -> dict[str, list[Fold]]:
    """The folds of all examples, and of each subset that the task names in its `settings`."""
    tests = {whole: lambda example: True, **task.settings}
    names = []
    for each in wanted:
        matching = [name for name in tests if name.startswith(each)]
        if len(matching) != 1 and each not in tests:
            hint = did_you_mean(each, tests) or f" (there are: {', '.join(tests)})"
            raise Error(f"no setting is called '{each}'{hint}")
        names.append(each if each in tests else matching[0])
    chosen: dict[str, list[Fold]] = {}
    for name in (name for name in tests if name in names or not names):
        kept = [bool(tests[name](example)) for example in examples]
        subset = [part for fold in folds if (part := fold.where(kept.__getitem__)).dev or part.test]
        if any(fold.test for fold in subset) and subset not in chosen.values():
            chosen[name] = subset
    if not chosen:
        raise Error("there is nothing to test on")
    return chosen
