"""`Model`, a specification and its suppliers as one scikit-learn estimator."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from sklearn.base import clone

from cclm.cases.case import Case, Values, layout
from cclm.cases.supplier import deal
from cclm.cases.task import Task
from cclm.counts import mean_f1
from cclm.errors import Error, naming
from cclm.instances.answer import Answer
from cclm.instances.data_frames import is_frame
from cclm.instances.members import records_of
from cclm.model.folder import Saved, write, writing
from cclm.model.parsed_recipe import ParsedRecipe
from cclm.model.probe import Probe, check
from cclm.model.settings import ModelSettings
from cclm.model.spreadsheets import predict_frame, reads_text
from cclm.model.tuning import measure, tune
from cclm.parallel import map_batches
from cclm.spec import Spec
from cclm.support.progress import track

T = TypeVar("T")
Rules = tuple[Spec, Mapping[str, float]]  # a specification with its params

BATCH = 256
HOLD_OUT_ONE_IN = 8
_GIVE_GOLD = "give the example a 'gold', or the task a function gold(example)"


class Model(ModelSettings):
    """A specification, with a supplier for each set and table that its instances give.

    `supply` maps names to functions or `Potential`s, which run in order. `params` overrides the
    specification's, and `tune` lists values to try for some of them.
    """

    recipe_: ParsedRecipe  # if the model came from one
    probe_: Probe | None  # if it knows its training corpus

    @classmethod
    def from_recipe(cls, recipe: ParsedRecipe) -> Self:
        supply = clone(recipe.supply, safe=False)
        model = cls(recipe.spec, supply, recipe.task, dict(recipe.params), dict(recipe.tune))
        model.recipe_ = recipe
        return model

    def fit(
        self,
        X: Iterable[Any],
        y: Sequence[Values] | None = None,
        dev: Iterable[Any] | None = None,
        unlabelled: Iterable[Any] | None = None,
    ) -> Self:
        """Train the suppliers, then tune on `dev`, or on an eighth of the documents, held out.

        If no supplier learns, none are held out: all of `X` serves for tuning.
        `unlabelled` is for a last supplier that has a `loss`. Any gold in it is ignored.
        """
        for outdated in "steps_", "probe_":
            self.__dict__.pop(outdated, None)
        steps = self.bind()
        examples = self.task_.prepare(_as_list(X))
        if self.learns and len(examples):
            gold = (each or {} for each in (map(self.task_.gold, examples) if y is None else y))
            count = len(examples if y is None else y)
            if (spec := self.task_.specialise(self.spec_, gold, [range(count)])) is not self.spec_:
                steps = self.bind(spec)
        cases = self._prepared_cases(examples, y)
        held_out = self._empty_cases(dev) if self.tune and dev is not None else []
        if not cases:
            raise Error("there are no examples to train on")
        if unknown := [case for case in cases if case.gold is None]:
            raise Error(f"example {unknown[0].id} has no gold answer to learn from; {_GIVE_GOLD}")
        if unknown := [case for case in held_out if case.gold is None]:
            raise Error(f"development example {unknown[0].id} has no gold answer to tune on; {_GIVE_GOLD}")
        self.task_.check_training([*cases, *held_out])
        pool = [] if unlabelled is None else self._unlabelled_cases(_as_list(unlabelled), len(cases) + 1)
        if self.tune and dev is None and not self.learns:
            held_out = cases
        elif self.tune and dev is None:
            parts = deal(cases, self.task_, HOLD_OUT_ONE_IN)
            if not parts.any():
                raise Error("tuning needs two examples or more, or development data")
            held_out = [case for case, part in zip(cases, parts) if part == 1]
            cases = [case for case, part in zip(cases, parts) if part != 1]
        learners = [index for index, step in enumerate(steps) if step.learns]
        for index, step in enumerate(track(steps[: max(learners, default=-1) + 1], "training")):
            with naming(step.name_):
                if index == learners[-1]:
                    step.fit([*cases, *pool])
                else:
                    step.fit_supply(cases)
                    for start in range(0, len(pool), BATCH):
                        step.supply(pool[start : start + BATCH])
        self.steps_ = steps
        if self.tune:
            scored = self._supply(held_out)
            self.tuned_ = tune(self.spec_, scored, self.task_, self.tune, self.params_, **self._options())
            self.params_ = self.tuned_.params
        return self

    def cases(
        self, X: Iterable[Any], y: Sequence[Values] | None = None, first: int = 1, with_gold: bool = True
    ) -> list[Case]:
        """Score the examples. Each case's `instance` is ready to solve, with `gold` where it is known."""
        self._make_ready()
        examples = _as_list(X)
        return self._supply(self._empty_cases(examples, y if with_gold else [None] * len(examples), first))

    def solve(
        self, cases: Sequence[Case], spec: Spec | None = None, params: Mapping[str, float] | None = None
    ) -> list[Answer]:
        """The best answer for each scored case, under the model's specification or another."""
        spec, params = self._rules(spec, params)
        return spec.solve_many([case.instance for case in cases], params=params, **self._options())

    def predict(self, X: Iterable[Any], text: str | None = None) -> Any:
        """Each example's answer as the task decodes it, or None where the rules allow no answer.

        If the task reads running text, a pandas or Polars frame gives a frame: its own columns, and
        then what was found in the column `text`, one target a row.
        """

        def decoded(case: Case, answer: Answer) -> Any:
            return None if answer.objective is None else self.task_.decode(case, case.values(answer))

        task = self.task if isinstance(self.task, Task) else Task()
        if is_frame(X) and reads_text(task):
            return predict_frame(task, partial(self.map_answers, decoded), X, text)
        if text is not None:
            raise Error("text= names a column of a pandas or Polars frame, for a model that reads plain text")
        return task.predict_each(lambda examples: list(self.map_answers(decoded, examples)), _as_list(X))

    def map_answers(
        self,
        function: Callable[[Case, Answer], T],
        X: Iterable[Any],
        spec: Spec | None = None,
        params: Mapping[str, float] | None = None,
        **where: Any,
    ) -> Iterator[T]:
        """Stream `function(case, answer)` for each example. `where` goes to `map_batches`."""

        def on_batch(batch: list[tuple[int, Any]]) -> list[T]:
            numbers, examples = zip(*batch)
            self._make_ready()
            cases = self._empty_cases(examples, [None] * len(examples), numbers[0])
            self._supply(cases, self._rules(spec, params))
            return list(map(function, cases, self.solve(cases, spec, params)))

        return map_batches(on_batch, enumerate(X, 1), _batches, **where)

    def map_cases(
        self, function: Callable[[list[Case]], Iterable[T]], X: Iterable[Any], with_gold: bool, **where: Any
    ) -> Iterator[T]:
        """Score the examples a batch at a time, and stream what `function` makes of each batch."""

        def on_batch(batch: list[tuple[int, Any]]) -> list[T]:
            numbers, examples = zip(*batch)
            return list(function(self.cases(examples, first=numbers[0], with_gold=with_gold)))

        return map_batches(on_batch, enumerate(X, 1), _batches, **where)

    def score(self, X: Iterable[Any], y: Sequence[Values] | None = None) -> float:
        """The mean F1 of the task's headline metrics, from 0 to 1."""
        self._make_ready()
        cases = self._supply(self._empty_cases(X, y), self._rules())
        counts = measure(self.spec_, cases, self.task_, self.params_, **self._options())
        return mean_f1(counts, self.task_.headline)

    def save(self, folder: str | Path) -> None:
        with self.saving(folder):
            self._make_ready()

    @contextlib.contextmanager
    def saving(self, folder: str | Path) -> Iterator[None]:
        """Train the model inside this block. Whatever would stop it from being saved shows before that."""
        for step in () if hasattr(self, "steps_") else self.bind():
            with naming(step.name_):
                step.check_storable()
        with writing(folder) as draft:
            yield
            recipe, probe = getattr(self, "recipe_", None), getattr(self, "probe_", None)
            write(draft, self.spec_, self.steps_, self.params_, recipe, probe)

    def remember_corpus(self, path: str, examples: Sequence[Any]) -> None:
        """After training on a recipe's corpus: let `load` accept later edits that leave its scores alone."""
        self.probe_ = Probe.take(partial(self.cases, with_gold=False), self.recipe_, path, examples)

    @staticmethod
    def load(
        folder: str | Path,
        recipe: ParsedRecipe | Model | str | Path | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> Model:
        """A saved model, or the ready one, "opinion".

        One that needs your own Python also needs its recipe, or the `Model` untrained.
        """
        saved = Saved(folder)
        if isinstance(recipe, Model):
            model, parsed = clone(recipe), getattr(recipe, "recipe_", None)
        else:
            model = Model.from_recipe(parsed := saved.recipe(recipe, options or {}))
        model.spec, model.params, model.probe_ = saved.spec, saved.manifest.params, saved.manifest.probe
        with naming(str(saved.path)):
            model.steps_ = model.bind()
            saved.restore(model.steps_)
            if parsed is not None:
                check(partial(model.cases, with_gold=False), parsed, saved.manifest.sources, model.probe_)
        return model

    def _make_ready(self) -> None:
        if not hasattr(self, "steps_"):
            steps = self.bind()
            if self.learns:
                raise Error("the model is not trained; call fit first")
            self.steps_ = steps

    def _rules(self, spec: Spec | None = None, params: Mapping[str, float] | None = None) -> Rules:
        spec, supplied = spec or self.spec_, layout(self.spec_)
        for name, needed in layout(spec).items():
            if supplied.get(name, needed) != needed:
                advice = "keep the model's sets, as by extending the spec.cclm in its folder"
                raise Error(f"the rules declare '{name}' with other labels or indexes; {advice}")
        # A specification that gives a param another value means it.
        tuned = {k: v for k, v in self.params_.items() if spec.params.get(k) == self.spec_.params[k]}
        return spec, {**tuned, **(params or {})}

    def _empty_cases(
        self, X: Iterable[Any], y: Sequence[Values | None] | None = None, first: int = 1
    ) -> list[Case]:
        return self._prepared_cases(self.task_.prepare(_as_list(X)), y, first)

    def _prepared_cases(
        self, examples: Sequence[Any], y: Sequence[Values | None] | None, first: int = 1
    ) -> list[Case]:
        if y is not None and len(y) != len(examples):
            raise Error(f"there are {len(examples)} examples but {len(y)} gold answers")
        return self.task_.cases(self.spec_, examples, None if y is None else list(y), first)

    def _unlabelled_cases(self, examples: list[Any], first: int) -> list[Case]:
        if not self.takes_unlabelled:
            raise Error(
                "only a last Network or Transformer with a loss takes unlabelled examples; "
                "for any other model, use cclm.learning.constraint_driven"
            )
        if not examples:
            raise Error("there are no unlabelled examples")
        return self._empty_cases(examples, [None] * len(examples), first)

    def _supply(self, cases: list[Case], rules: Rules | None = None) -> list[Case]:
        """With `rules`, the scores need serve only those."""
        for start in range(0, len(cases), BATCH):
            batch = cases[start : start + BATCH]
            for step in self.steps_:
                with naming(step.name_):
                    if rules and step is self.steps_[-1]:
                        step.supply_to_solve(batch, rules[0], rules[0].settings(rules[1], **self._options()))
                    else:
                        step.supply(batch)
            for name in layout(self.spec_):
                if name not in cases[start].sets and name not in cases[start].tables:
                    raise Error(f"nothing supplies '{name}', which the specification needs")
        return cases


def _batches(items: Iterator[T]) -> Iterator[list[T]]:
    return iter(lambda: list(itertools.islice(items, BATCH)), [])


def _as_list(examples: Iterable[Any]) -> list[Any]:
    if isinstance(examples, str | Path | Mapping):
        raise Error("expected a list of examples; put a single one in a list, and read a file first")
    return records_of(examples) if hasattr(examples, "columns") else list(examples)
