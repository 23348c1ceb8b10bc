"""What the pretrained potentials share: wording, the cache, skipping, and the count of questions."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import chain
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import logsumexp

from cclm.cases.case import Case, hashable
from cclm.cases.state import State, from_json, to_json
from cclm.cases.supplier import Callback, Potential, each_case
from cclm.cases.task import Task
from cclm.errors import Error, did_you_mean
from cclm.inference.problem import Settings
from cclm.potentials.labeller import Labeller
from cclm.potentials.pretrained import cache
from cclm.potentials.pretrained.skipping import in_doubt
from cclm.potentials.pretrained.templates import Template, field_of
from cclm.spec import Spec

Wording = Callback | Mapping[str, str]  # a function or its name, a template, or one for each symbol
Words = Mapping[str, str | Sequence[str]]  # for each symbol, what the model calls it
_ABSENT = -1e4  # the logit of a class that is no choice


@dataclass(eq=False, repr=False)
class Asking(Labeller):
    """A subclass sets `model_`, and writes `question_for` and `choices`."""

    model: str
    _: KW_ONLY
    default: str | None = None  # the symbol that means "no label"
    skip: float | None = None  # how far an unasked score is taken to lie from an even guess, at most
    revision: str | None = None
    device: str | None = None
    learns: ClassVar[bool] = False

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        super().bind(name, spec, task)
        if not isinstance(self.model, str) or not self.model:
            raise Error(f"model must be a name or a folder, not {self.model!r:.40}")
        if self.skip is not None and (
            type(self.skip) is bool or not isinstance(self.skip, Real) or not 0 <= self.skip <= 1000
        ):
            raise Error(
                f"skip must be a number from 0 to 1,000, where 0 asks every question, not {self.skip!r:.40}"
            )
        self.counts_: Counter[str] = Counter()  # of questions: asked, cached and skipped
        self.model_: Any
        return self

    def question_for(self, case: Case, *candidate: Any) -> Any:
        raise NotImplementedError

    def choices(self) -> tuple[Sequence[str], list[list[int]]]:
        """The answers that the model scores, and which of them make up each label and then "no label"."""
        raise NotImplementedError

    @property
    def classes_(self) -> np.ndarray:  # type: ignore[override]
        return np.flatnonzero(list(map(len, self.choices()[1])))

    def supply(self, cases: Sequence[Case]) -> None:
        keys = self.candidate_keys(cases)
        self.give(cases, keys, self.logits(self.ask(cases, self._questions(cases, keys))))
        self.report()

    def supply_to_solve(self, cases: Sequence[Case], spec: Spec, settings: Settings) -> None:
        """Ask in rounds, each time only what could still change the answer."""
        if not self.skip or spec.plan.dependence.nonlinearity([self.target_]):
            return self.supply(cases)
        keys = self.candidate_keys(cases)
        questions = self._questions(cases, keys)
        even = np.where(
            np.isin(range(len(self.labels_) + 1), self.classes_), -np.log(len(self.classes_)), _ABSENT
        )
        logits = [np.tile(even, (len(each), 1)) for each in keys]
        unasked = [np.ones(len(each), bool) for each in keys]
        left = list(range(len(cases)))
        while some := [cases[n] for n in left]:
            self.give(some, [keys[n] for n in left], np.concatenate([logits[n] for n in left]))
            chosen = self._in_doubt(some, [unasked[n] for n in left], spec, settings)
            new = self.logits(
                self.ask(some, [[questions[n][k] for k in now] for n, now in zip(left, chosen)])
            )
            for n, now, rows in zip(left, chosen, _split(new, chosen)):
                logits[n][now], unasked[n][now] = rows, False
            left = [n for n, now in zip(left, chosen) if len(now)]
        self.counts_["skipped"] += sum(int(each.sum()) for each in unasked)
        return self.report()

    def ask(self, cases: Sequence[Case], questions: Sequence[Sequence[Any]]) -> list[np.ndarray]:
        """The model's scores for each of each case's questions."""
        if not (every := list(chain.from_iterable(questions))):
            return []
        try:
            rows, asked = cache.ask(self.model_, every, self.choices()[0])
        except cache.BadQuestion as error:
            case = next(case for case, own in zip(cases, questions) if error.question in own)
            raise Error(f"example {case.id}: {error}") from None
        self.counts_.update(asked=asked, cached=len(rows) - asked)
        return rows

    def logits(self, rows: Sequence[np.ndarray]) -> np.ndarray:
        """(rows, labels + 1), as log-probabilities among the classes."""
        logits = np.full((len(rows), len(self.labels_) + 1), _ABSENT)
        if not len(rows):
            return logits
        for number, columns in enumerate(self.choices()[1]):
            if columns:
                logits[:, number] = logsumexp(np.array(rows)[:, columns], 1)
        return logits - logsumexp(logits, 1, keepdims=True)

    def report(self) -> None:
        counts = ", ".join(f"{self.counts_[name]:,} {name}" for name in ("asked", "cached", "skipped"))
        logging.getLogger("cclm.progress").info(f"{self.name_}: questions so far: {counts}")

    def wording(self, wording: Wording) -> Callable[..., str]:
        """A function of a case and a candidate."""
        axes = self.axes_
        if isinstance(wording, str) and not wording.isidentifier():
            return Template(wording, axes)
        if not isinstance(wording, Mapping):
            return self.on_example(wording, *(axis.name for axis in axes))
        templates = {symbol: Template(text, axes) for symbol, text in wording.items()}

        def by_symbol(case: Case, *candidate: Any) -> str:
            symbols = [member for axis, member in zip(axes, candidate) if not axis.given][::-1]
            symbols = symbols or [member[0] if isinstance(member, tuple) else member for member in candidate]
            for symbol in symbols:
                if symbol in templates:
                    return templates[symbol](case, *candidate)
            symbol = symbols[0] if symbols else "the example"
            raise Error(f"no template is for {symbol!r:.60}; there are: {', '.join(templates)}")

        return by_symbol

    def by_label(self, setting: str, words: Words) -> list[list[str]]:
        """The words for each label, and then for "no label", which is the key "no"."""
        if not isinstance(words, Mapping):
            raise Error(f"{setting} must be a table from each symbol to its words, not {words!r:.60}")
        if words.keys() <= {"yes", "no"} and "yes" not in self.labels_:
            self.label_axis_ = None
        for symbol in words:
            if symbol not in (*self.labels_, "no"):
                raise Error(
                    f"{setting} has '{symbol}', which is not a label{did_you_mean(symbol, self.labels_)}"
                )
        nothing = () if "no" in self.labels_ else words.get("no", ())
        found = [*(words.get(symbol, ()) for symbol in self.labels_), nothing]
        if not all(
            isinstance(each, str | list | tuple) and all(isinstance(word, str) for word in each)
            for each in found
        ):
            raise Error(f"{setting} must give each symbol a word or a list of words")
        return [[each] if isinstance(each, str) else list(each) for each in found]

    def state(self) -> State:
        """Its params were tuned for these weights, so a saved model keeps to them."""
        return {"revision": to_json(self.model_.commit)}

    def restore(self, state: State) -> None:
        self.model_.revision = from_json(state["revision"])

    def _questions(self, cases: Sequence[Case], keys: Sequence[np.ndarray]) -> list[list[Any]]:
        def questions(case: Case, own: np.ndarray) -> list[Any]:
            return [self.question_for(case, *candidate) for candidate in case.to_members(self.axes_, own)]

        return each_case(questions, cases, keys)

    def _in_doubt(
        self, cases: Sequence[Case], unasked: Sequence[np.ndarray], spec: Spec, settings: Settings
    ) -> list[np.ndarray]:
        """For each case, the numbers of the candidates to ask about."""
        count = len(self.labels_)
        # An instance sorts its tables by key.
        orders = [np.lexsort(case.tables[self.target_].keys.T[::-1]) for case in cases]
        reach = np.concatenate([waiting[order // count] for waiting, order in zip(unasked, orders)]) * float(
            self.skip or 0
        )
        doubts = in_doubt(spec, [case.instance for case in cases], settings, self.target_, reach)
        return [np.unique(order[doubt] // count) for order, doubt in zip(orders, _split(doubts, orders))]


@dataclass(eq=False, repr=False)
class Field(Potential):
    """A set or a table that each example holds itself, under the `key` or else under the same name."""

    key: str | None = None
    learns: ClassVar[bool] = False

    def supply(self, cases: Sequence[Case]) -> None:
        def give(case: Case) -> None:
            content = field_of(case.example, self.key or self.target_)
            if (declared := self.spec_.checked.sets.get(self.target_)) and isinstance(content, list):
                records = declared.fields and all(isinstance(member, Mapping) for member in content)
                content = [
                    tuple(field_of(each, name) for name in declared.fields) if records else hashable(each)
                    for each in content
                ]
            case.give(self.target_, content)

        each_case(give, cases)


def _split(rows: np.ndarray, like: Sequence[np.ndarray]) -> list[np.ndarray]:
    return np.split(rows, np.cumsum(list(map(len, like)))[:-1])
