"""What every supplier of a set or a table has in common, and the plainest one: a function."""

import inspect
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import chain, compress
from numbers import Integral, Real
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, clone

from cclm.cases.case import Case, Key, layout
from cclm.cases.outputs import Scored
from cclm.cases.state import State
from cclm.cases.task import Task
from cclm.errors import Error, did_you_mean, naming
from cclm.inference.problem import Settings
from cclm.instances.tables import Entries
from cclm.language.typed import Set, Table
from cclm.spec import Spec
from cclm.support.progress import track

T = TypeVar("T")
SEEDS, COUNTS, RATES = (0, 2**32 - 1), (1, 1_000_000), (0, 1_000_000)  # usual ranges
Callback = Callable[..., Any] | str  # a function, or the name of one of the task's
HeldOut = Callable[[np.ndarray], None]  # supplies the training cases that a mask picks


@dataclass(eq=False, repr=False)
class Potential(BaseEstimator):
    """Subclass it as a dataclass, and write `supply`; if it learns, also `fit`, `state` and `restore`."""

    supplies: str | None = field(default=None, kw_only=True)  # the table, if not the supplier's own name
    jackknife: int = field(default=0, kw_only=True)  # later suppliers train on its scores from so many folds
    learns: ClassVar[bool] = True
    ranges: ClassVar[Mapping[str, tuple[float, float]]] = {}  # the least and the most of some settings
    outputs: ClassVar[tuple[type, ...]] = ()  # the types that it may `publish`

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        """Called before anything else. Extend it to check settings early."""
        self.name_, self.spec_, self.task_ = name, spec, task
        self.target_ = self.supplies or name
        self.params_: dict[str, float] = {}  # the model's, for a supplier that solves as it learns
        self.solving_: dict[str, Any] = {}  # likewise its solver and time limit
        self.followers_: Sequence[Potential] = ()  # and the later steps that finish its instances
        given = layout(spec)
        if self.target_ not in given:
            hint = did_you_mean(self.target_, given) or f" (it needs: {', '.join(given)})"
            raise Error(f"the specification needs no set or table called '{self.target_}'{hint}")
        for setting in fields(self):
            value, kind = getattr(self, setting.name), type(setting.default)
            fits = isinstance(value, Integral if kind is int else Real | list | tuple)
            expected = f"a {'whole ' * (kind is int)}number"
            if setting.name in self.ranges:
                low, high = self.ranges[setting.name]
                fits = fits and isinstance(value, Real) and low <= float(value) <= high
                expected += f" from {low:,} to {high:,}"
            if kind in (int, float) and not fits:
                raise Error(f"{setting.name} must be {expected}, not {value!r:.40}")
        if self.jackknife < 0 or self.jackknife == 1:
            raise Error(f"jackknife must be 0, or 2 folds or more, not {self.jackknife!r}")
        return self

    @property
    def table_(self) -> Table:
        if self.target_ not in self.spec_.checked.tables:
            raise Error(f"a {type(self).__name__} supplies a table, but '{self.target_}' is a set")
        return self.spec_.checked.tables[self.target_]

    @property
    def takes_unlabelled(self) -> bool:
        """Whether `fit` also learns from cases whose `gold` is None."""
        return False

    def fit(self, cases: Sequence[Case]) -> None:
        """Learn from cases that have `gold`, and whatever earlier suppliers gave them."""

    def supply(self, cases: Sequence[Case]) -> None:
        """Call `case.give` on each case."""
        raise NotImplementedError

    def supply_to_solve(self, cases: Sequence[Case], spec: Spec, settings: Settings) -> None:
        """For the last supplier, when the scores will be solved in just this way, so some may not matter."""
        self.supply(cases)

    def fit_supply(self, cases: Sequence[Case]) -> None:
        """Learn, and supply the training cases for the suppliers that follow, a jackknife fold at a time."""
        supply = self.fit_for_folds(cases)
        folds = deal(cases, self.task_, self.jackknife or 1)
        for fold in track(np.unique(folds), self.name_) if folds.any() else [0]:
            supply(folds == fold)

    def fit_for_folds(self, cases: Sequence[Case]) -> HeldOut:
        """Learn from all cases. The result supplies some as if it had seen only the others, if there are any.

        Override it to share work, such as features, among the folds.
        """
        self.fit(cases)

        def supply(held_out: np.ndarray) -> None:
            teacher = self
            if not held_out.all():
                teacher = clone(self).bind(self.name_, self.spec_, self.task_)
                teacher.params_, teacher.solving_ = self.params_, self.solving_
                teacher.followers_ = self.followers_
                teacher.fit(list(compress(cases, ~held_out)))
            teacher.supply(list(compress(cases, held_out)))

        return supply

    def state(self) -> State:
        """All that was learned, as plain arrays."""
        if self.learns:
            raise Error(f"a {type(self).__name__} cannot be saved: it has no `state` method")
        return {}

    def restore(self, state: State) -> None:
        """The inverse of `state`."""

    def check_storable(self) -> None:
        """Raise, before any training, if `state` would."""
        if type(self).state is Potential.state:
            self.state()

    def check_symbol(self, setting: str, symbol: str | None, known: Sequence[str]) -> None:
        if symbol is not None and symbol not in known:
            raise Error(f"{setting} is '{symbol}', which is not a label{did_you_mean(symbol, known)}")

    def put(self, case: Case, table: Entries) -> None:
        """Give the case its table, in a way that can be read after a later step replaces it."""
        case.give(self.target_, table)
        case.outputs.add(self.name_, Scored(self.target_, table))
        case.notes["scores", self.name_] = table

    def publish(self, case: Case, output: object) -> None:
        """Leave something in `case.outputs`, for later steps and for baselines."""
        if type(output) not in self.outputs:
            raise Error(f"a {type(self).__name__} does not list {type(output).__name__} in its `outputs`")
        case.outputs.add(self.name_, output)

    def gold(self, case: Case, name: str | None = None) -> list[Key]:
        """Gold's keys for a table, by default its own; else for a variable over it or shaped like it."""
        table, gold = self.spec_.checked.tables[name] if name else self.table_, case.gold or {}
        if not (names := self.gold_names(case, table.name)):
            raise Error(f"gold has no keys for '{table.name}' or for a variable over it")
        keys = gold[table.name if table.name in gold else names[0]]
        return list(dict.fromkeys([*keys, *map(table.mirrored, keys)])) if table.symmetric else keys

    def gold_names(self, case: Case, table: str) -> list[str]:
        """The names in gold that can stand for a table. A partly labelled case may have none."""
        tables, gold = self.spec_.checked.tables, case.gold or {}
        names = [name for name in gold if table in (name, tables[name].over)]
        return names or [n for n in gold if tables[n].axes == tables[table].axes and not tables[n].over]

    def callback(self, function: Callback) -> Callable[..., Any]:
        """The function itself, or the task's function of that name."""
        if isinstance(function, str):
            known = [name for name in dir(self.task_) if name[0] != "_" and name != "write"]
            if function not in known:
                if type(self.task_) is Task and not vars(self.task_):
                    raise Error(f"no task defines '{function}'; name its file: task = \"FILE.py\"")
                raise Error(f"the task has no function '{function}'{did_you_mean(function, known)}")
            function = getattr(self.task_, function)
        if hasattr(function, "fit"):
            raise Error(
                "expected a function; give an estimator its features: Classifier(estimator, features)"
            )
        if not callable(function):
            raise Error(f"expected a function, not {function!r:.60}")
        return function

    def on_example(self, function: Callback, *parts: str) -> Callable[..., Any]:
        """Call `function(example, *parts)` as `(case, *parts)`, passing `case` on if it asks for that."""
        call = self.callback(function)
        try:
            signature = inspect.signature(call)
        except ValueError:  # some built-in functions have no signature
            return lambda case, *key: call(case.example, *key)
        wants_case = {"case": None} if "case" in signature.parameters else {}
        try:
            signature.bind("example", *parts, **wants_case)
        except TypeError:
            name, arguments = getattr(call, "__name__", "f"), ", ".join(["example", *parts])
            raise Error(f"{name}{signature} must be callable as {name}({arguments})") from None
        if wants_case:
            return lambda case, *key: call(case.example, *key, case=case)
        return lambda case, *key: call(case.example, *key)

    def feature_rows(
        self,
        features: Callback,
        batched: bool,
        axes: Sequence[Set],
        cases: Sequence[Case],
        keys: Sequence[np.ndarray],
    ) -> Any:
        """One row for each of each case's keys, which are positions in `axes`."""
        if batched:
            rows = self.callback(features)(cases, keys)
            count, expected = rows.shape[0] if hasattr(rows, "shape") else len(rows), sum(map(len, keys))
            if count != expected:
                raise Error(f"the features have {count} rows for {expected} candidates")
            return rows
        describe = self.on_example(features, *(axis.name for axis in axes))
        members = (case.to_members(axes, each) for case, each in zip(cases, keys))
        rows = each_case(lambda case, each: [describe(case, *key) for key in each], cases, members)
        return list(chain.from_iterable(rows))


@dataclass(eq=False, repr=False)
class Function(Potential):
    """`function(example)` gives the set or table. If `batched`, `function(examples)` gives one for each."""

    function: Callback
    batched: bool = False
    learns: ClassVar[bool] = False

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        super().bind(name, spec, task).callback(self.function)
        return self

    def supply(self, cases: Sequence[Case]) -> None:
        if self.batched:
            results = list(self.callback(self.function)([case.example for case in cases]))
            if len(results) != len(cases):
                raise Error(f"the function gave {len(results)} results for {len(cases)} examples")
            each_case(lambda case, result: case.give(self.target_, result), cases, results)
        else:
            function = self.on_example(self.function)
            each_case(lambda case: case.give(self.target_, function(case)), cases)


def each_case(function: Callable[..., T], cases: Sequence[Case], *others: Any) -> list[T]:
    """Like `map`, but an error names its example."""
    results = []
    for arguments in zip(cases, *others):
        with naming(f"example {arguments[0].id}"):
            results.append(function(*arguments))
    return results


def deal(cases: Sequence[Case], task: Task, folds: int) -> np.ndarray:
    """Deal the documents into folds like cards. With one document only, deal its examples."""
    groups: Iterator[Hashable] = (task.group(case.example) for case in cases)
    numbers: dict[Hashable, int] = {}
    dealt = [numbers.setdefault(case if g is None else g, len(numbers)) for case, g in zip(cases, groups)]
    return np.array(dealt if len(numbers) > 1 else range(len(cases)), np.int64) % folds
