"""A specification, ready to solve instances."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from cclm import language
from cclm.compiler.plan import Plan
from cclm.errors import Error, did_you_mean, naming
from cclm.inference.problem import Problem, Settings
from cclm.inference.solving import BATCH_ROWS, answer_all, answer_batch, in_batches
from cclm.inference.tensors import Results, as_scalar
from cclm.instances.answer import Answer, Marginals
from cclm.instances.instance import Instance, InstanceReader
from cclm.instances.scalars import brief, number
from cclm.instances.tables import rough_size
from cclm.language.typed import Checked
from cclm.parallel import ordered_map
from cclm.solvers.optimise import choose_solver

if TYPE_CHECKING:
    import cvxpy

    from cclm.analysis.explanation import Explanation
    from cclm.analysis.suggest.writing import Suggestions
    from cclm.analysis.survey import Survey
    from cclm.inference.batch import Batch
    from cclm.inference.shapes import ShapeCache

T = TypeVar("T")
Given = Instance | Mapping[str, Any]
Params = Mapping[str, float] | None

# What one worker takes at a time. It does not depend on the number of workers, so answers cannot.
CHUNK_ROWS = 2 * BATCH_ROWS


class Spec:
    """A checked and planned specification. It never changes, so threads may share it."""

    def __init__(self, checked: Checked) -> None:
        self.checked = checked
        self.plan = Plan(checked)
        self._reader = InstanceReader(checked)

    @cached_property
    def _shapes(self) -> ShapeCache:
        from cclm.inference.shapes import ShapeCache

        return ShapeCache()

    def __reduce__(self) -> tuple[type[Spec], tuple[Checked]]:
        return Spec, (self.checked,)

    def __deepcopy__(self, memo: object) -> Spec:
        return self

    def __repr__(self) -> str:
        return (
            f"<Spec: variables {', '.join(self.plan.variables)}; constraints {', '.join(self.constraints)}>"
        )

    def _repr_html_(self) -> str:
        from cclm.support.display import source_html

        return source_html(self.source)

    @property
    def source(self) -> str:
        """The specification as one text that extends no other."""
        return self.checked.source

    @property
    def params(self) -> dict[str, float]:
        return dict(self.checked.params)

    @property
    def constraints(self) -> list[str]:
        return list(self.checked.constraints)

    def without(self, *constraints: str) -> Spec:
        """The same specification, less some constraints."""
        for name in constraints:
            if name not in self.constraints:
                hint = did_you_mean(name, self.constraints) or f" (there are: {', '.join(self.constraints)})"
                raise Error(f"no constraint is called '{name}'{hint}")
        return Spec(language.without(self.checked, constraints)) if constraints else self

    def params_with(self, overrides: Params) -> dict[str, float]:
        """Every param's value, after checking the caller's."""
        params = self.params
        if not isinstance(overrides, Mapping | None):
            raise Error(f"params must be a dict from name to number, not {brief(overrides)}")
        for name, value in (overrides or {}).items():
            if name not in params:
                hint = did_you_mean(name, params) or f" (there are: {', '.join(params) or 'none'})"
                raise Error(f"no param is called '{name}'{hint}")
            with naming(f"param {name}"):
                params[name] = number(as_scalar(value))
        return params

    def settings(
        self, params: Params = None, solver: str = "highs", time_limit: float | None = None
    ) -> Settings:
        return Settings(self.params_with(params), choose_solver(solver, time_limit), time_limit)

    def instance(self, given: Given, place: str = "") -> Instance:
        """Check a dict of sets and tables once, to solve it many times. Messages call it `place`."""
        return self._reader.read(given, place)

    def solve(
        self,
        instance: Given,
        params: Params = None,
        solver: str = "highs",
        time_limit: float | None = None,
        confidence: bool = False,
    ) -> Answer:
        """The best answer that keeps the constraints. `confidence` costs a solve for each true key."""
        if confidence:
            return replace(self.top(instance, 1, params, solver, time_limit, confidence)[0], rank=None)
        settings = self.settings(params, solver, time_limit)
        return answer_batch(self.plan, [self.instance(instance)], settings)[0]

    def solve_many(
        self,
        instances: Iterable[Given],
        params: Params = None,
        solver: str = "highs",
        time_limit: float | None = None,
        n_jobs: int = 1,
        scheduler: str | None = None,
    ) -> list[Answer]:
        """The answers, in order. `time_limit` is for each instance; `scheduler` is a Dask address."""
        return list(self.solve_stream(instances, params, solver, time_limit, n_jobs, scheduler))

    def solve_stream(
        self,
        instances: Iterable[Given],
        params: Params = None,
        solver: str = "highs",
        time_limit: float | None = None,
        n_jobs: int = 1,
        scheduler: str | None = None,
    ) -> Iterator[Answer]:
        """Like `solve_many`, but holding only a few batches in memory."""
        work = partial(answer_all, settings=self.settings(params, solver, time_limit))
        return self._map(work, instances, n_jobs, scheduler)

    def _map(
        self,
        work: Callable[[Plan, list[Instance]], list[T]],
        instances: Iterable[Given],
        n_jobs: int,
        scheduler: str | None,
    ) -> Iterator[T]:
        numbered = _numbered(instances)
        if not isinstance(instances, list | tuple):  # a generator may refill one dict or array each time
            numbered = ((k, self.instance(given, f"instances[{k}]")) for k, given in numbered)
        chunks = in_batches(numbered, lambda item: _rows_given(item[1]), CHUNK_ROWS)
        return chain.from_iterable(ordered_map(partial(self._on_chunk, work), chunks, n_jobs, scheduler))

    def _on_chunk(self, work: Callable[[Plan, list[Instance]], T], chunk: list[tuple[int, Given]]) -> T:
        places = [f"instances[{k}]" for k, _ in chunk]
        return work(self.plan, self._reader.read_many([given for _, given in chunk], places))

    def marginals(self, instance: Given, params: Params = None, approximate: bool = False) -> Marginals:
        """The probability of each key, where an answer's is proportional to `exp(objective)`.

        They are exact. An instance that is too tangled for that is an error unless `approximate`.
        """
        from cclm.inference import probabilities

        problem = Problem(self.plan.simplified, [self.instance(instance)], self.settings(params))
        return probabilities.marginals(problem, approximate)

    def batch(
        self, arrays: Mapping[str, Any], params: Mapping[str, Any] | None = None, approximate: bool = False
    ) -> Batch:
        """Many instances as padded arrays or tensors, for their best answers, probabilities and losses.

        A table's first axis is the instance, and one without that axis is shared. A given set is one size
        for all, or one for each. What depends only on an instance's shape is compiled once and kept.
        With `approximate`, probabilities are estimated for instances that are too tangled for exact ones.
        """
        from cclm.analysis.breaches import blame
        from cclm.inference.batch import Batch
        from cclm.instances.padded import PaddedBatch

        padded = PaddedBatch(self.checked, self._reader, arrays)
        values = self.params_with(params)
        results = Results({name: arrays[name] for name in padded.arrays} | dict(params or {}))
        return Batch(self.plan, padded, values, results, self._shapes, blame, approximate)

    def top(
        self,
        instance: Given,
        k: int,
        params: Params = None,
        solver: str = "highs",
        time_limit: float | None = None,
        confidence: bool = False,
    ) -> list[Answer]:
        """The `k` best distinct answers, or as many as there are. `confidence` is for the first."""
        return self.top_many([self.instance(instance)], k, params, solver, time_limit, confidence)[0]

    def top_many(
        self,
        instances: Iterable[Given],
        k: int,
        params: Params = None,
        solver: str = "highs",
        time_limit: float | None = None,
        confidence: bool = False,
        n_jobs: int = 1,
        scheduler: str | None = None,
    ) -> list[list[Answer]]:
        """What `top` gives for each instance, in order."""
        from cclm.inference.kbest import rank_all, wanted

        work = partial(
            rank_all, settings=self.settings(params, solver, time_limit), want=wanted(k, confidence)
        )
        return list(self._map(work, instances, n_jobs, scheduler))

    def explain(
        self,
        instance: Given,
        why_not: str | None = None,
        params: Params = None,
        solver: str = "highs",
        time_limit: float | None = None,
    ) -> Explanation:
        """Why there is no answer, why it is this one, or why the formula `why_not` does not hold in it."""
        from cclm.analysis.explain import explain

        return explain(self.plan, self.instance(instance), self.settings(params, solver, time_limit), why_not)

    def check(self, instances: Iterable[Given], params: Params = None) -> Survey:
        """What each constraint grounds to on these instances, and how often their `gold` breaks it."""
        from cclm.analysis.check import survey

        return survey(self.checked, self._each(instances), self.settings(params))

    def suggest(
        self,
        instances: Iterable[Given],
        params: Params = None,
        solver: str = "highs",
        time_limit: float | None = 1.0,
    ) -> Suggestions:
        """Further rules that the `gold` of these instances obeys. `time_limit` is for each solve of one."""
        from cclm.analysis.suggest.search import suggest

        return suggest(self.checked, self._each(instances), self.settings(params, solver, time_limit))

    def export(self, instance: Given, path: str | Path, params: Params = None) -> None:
        """Write the instance's whole program to a file whose name ends in .lp or .mps."""
        from cclm.analysis.export import export

        export(self._whole(instance, params), path)

    def to_cvxpy(self, instance: Given, params: Params = None) -> cvxpy.Problem:
        """The instance's whole program. `problem.var_dict[name].keys` names a variable's entries."""
        from cclm.analysis.cvxpy_problem import cvxpy_problem

        return cvxpy_problem(self._whole(instance, params))

    def _each(self, instances: Iterable[Given]) -> Iterator[Instance]:
        return (self.instance(given, f"instances[{k}]") for k, given in _numbered(instances))

    def _whole(self, instance: Given, params: Params) -> Problem:
        return Problem(self.plan, [self.instance(instance)], self.settings(params), eager=True)


def _numbered(instances: Iterable[Given]) -> Iterator[tuple[int, Given]]:
    if isinstance(instances, str | Path | Mapping) or not (
        isinstance(instances, Iterable) or hasattr(instances, "__getitem__")
    ):
        raise Error("expected several instances: use solve for one, and cclm.read_instances for a file")
    return enumerate(instances)


def _rows_given(given: Given) -> int:
    """Roughly how large an instance is, before it is checked."""
    if isinstance(given, Instance):
        return given.rows
    return sum(map(rough_size, given.values())) if isinstance(given, Mapping) else 0


def load(name: str | Path) -> Spec:
    """The specification in a file, or the bundled one of that name."""
    return Spec(language.check_file(name))


def parse(text: str) -> Spec:
    """The specification in a string."""
    return Spec(language.check_text(text))
