"""`Batch`: answers, probabilities and losses for padded arrays of scores."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from cclm.compiler.plan import Plan
from cclm.errors import Error, did_you_mean
from cclm.ilp.program import Rows
from cclm.inference.evidence import given, hinge, read_evidence
from cclm.inference.probabilities import require_binary, too_tangled
from cclm.inference.problem import Problem, Settings
from cclm.inference.scoring import ONE_ENTRY, ONES, MaskNeedsRow, SourceValues
from cclm.inference.shapes import Group, Shape, ShapeCache, Solutions, evidence_rows
from cclm.inference.tensors import PullBack, Results
from cclm.instances.answer import MissingVariable
from cclm.instances.padded import Array, PaddedBatch
from cclm.instances.scalars import brief
from cclm.solvers.circuits.semirings import Gradient, Weights
from cclm.solvers.counting.regions import Distribution, Marginal, log_share
from cclm.solvers.optimise import choose_solver
from cclm.solvers.outcome import STATUS_NAMES, UNKNOWN
from cclm.support.arrays import Floats, Ints

T = TypeVar("T")
# The ground statements that conflict with some rows, in words.
Blame = Callable[[Problem, Rows], str]
# From the shares of a group's instances in a sum of results, to the sum's gradient by their scores.
Backward = Callable[[Floats], Gradient]


class Variables(Mapping[str, Any]):
    """A padded array for each variable, made when it is first asked for."""

    def __init__(self, names: Sequence[str], make: Callable[[str], Any]) -> None:
        self._names, self._make = names, cache(make)

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            raise MissingVariable(f"no variable is called '{name}'{did_you_mean(name, self._names)}")
        return self._make(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {', '.join(self._names)}>"


class Best(Variables):
    """The values of each instance's best answer. One with no answer is all 0, with the objective NaN."""

    objective: Any
    status: np.ndarray


class Batch:
    """Instances as padded arrays. `Spec.batch` makes one.

    Results are arrays whose first axis is the instance. Given tensors, they are tensors with gradients.
    """

    def __init__(
        self,
        plan: Plan,
        padded: PaddedBatch,
        params: dict[str, float],
        results: Results,
        shapes: ShapeCache,
        blame: Blame,
        approximate: bool,
    ) -> None:
        self._plan, self._padded, self._results = plan, padded, results
        self._shapes, self._blame, self._may_approximate = shapes, blame, approximate
        self._inputs = SourceValues({ONES: ONE_ENTRY, **padded.arrays}, params)
        potentials = [name for name in padded.arrays if plan.checked.tables[name].kind == "potential"]
        self._sources = plan.dependence.linear((*results.learned, *potentials, *padded.arrays, *params))
        for name in results.learned:
            if name not in self._sources:
                raise Error(
                    f"no gradient can reach {name}: {plan.dependence.nonlinearity([*self._sources, name])}"
                )

    def __len__(self) -> int:
        return self._padded.count

    @property
    def approximate(self) -> np.ndarray:
        """For each instance, whether its probabilities are estimates."""
        inexact = [self._may_approximate and not self._grown(g, g.shape.exact) for g in self._groups]
        return self._in_order(inexact) > 0

    def best(self, solver: str = "highs", time_limit: float | None = None) -> Best:
        """The best answers, with their `objective` and `status`."""
        settings, sign = self._settings(solver, time_limit), self._plan.sign
        found = [self._solve(group, group.weights, settings) for group in self._groups]
        answers = [each.answers for each in found]
        best = Best(self._plan.shown, lambda name: self._results.give(self._pad(name, answers)))
        totals = self._in_order([each.totals for each in found])
        best.objective = self._results.give(
            np.where(totals > -np.inf, sign * totals, np.nan), self._pull_back(self._linear(answers), sign)
        )
        best.status = np.array(STATUS_NAMES)[self._in_order([each.statuses for each in found]).astype(int)]
        return best

    def log_partition(self) -> Any:
        """The log of the sum of `exp(objective)` over each instance's answers: -inf if it has none."""
        totals, backwards = self._log_partitions([None] * len(self._groups))
        return self._results.give(totals, self._pull_back(backwards))

    def marginals(self) -> Variables:
        """The probability that each key is true."""
        found = [self._marginal(group).marginals(group.weights) for group in self._groups]
        self._require_answers(self._in_order([totals for totals, _ in found]), self._groups)
        flows = [each for _, each in found]

        def pull_back(name: str, by_result: Floats, learned: list[str]) -> list[Any]:
            changes = []
            for group in self._groups:
                offsets, columns = group.shape.places(name, by_result.shape[1:])
                directions = np.zeros((len(group.instances), group.shape.width))
                by_keys = by_result.reshape(len(self), -1)[group.instances][:, offsets]
                np.add.at(directions.T, np.arange(group.shape.width)[columns], by_keys.T)
                distribution = self._exact(group, "the gradient of marginals needs")
                changes.append(distribution.covariances(group.weights, directions))
            return self._pull_back(self._linear(changes))(np.ones(len(self)), learned)

        return Variables(
            self._plan.shown,
            lambda name: self._results.give(self._pad(name, flows), partial(pull_back, name)),
        )

    def sample(self, count: int, seed: int | None = None) -> Variables:
        """Answers drawn by their probabilities. The first axis is the draw, and the second the instance."""
        if not isinstance(count, Integral) or count < 0:
            raise Error(f"the number of samples must be a whole number, not {brief(count)}")
        if not (seed is None or (isinstance(seed, Integral) and seed >= 0)):
            raise Error(f"the seed must be a whole number, not {brief(seed)}")
        seeds = np.random.default_rng(seed).integers(1, 2**32, len(self._groups)).tolist()
        drawn = [
            self._exact(group, "samples need even with approximate=True").sample(group.weights, count, own)
            for group, own in zip(self._groups, seeds)
        ]
        self._require_answers(self._in_order([totals for totals, _ in drawn]), self._groups)
        answers = [each.swapaxes(0, 1) for _, each in drawn]
        return Variables(self._plan.shown, lambda name: self._results.give(self._pad(name, answers, count)))

    def log_prob(self, gold: Mapping[str, Any]) -> Any:
        """The log of the probability of gold, which is 0 or 1, summed over what it marks -1 or leaves out."""
        require_binary(self._plan)
        groups = self._groups
        labelled = list(map(given, groups, read_evidence(self._plan, self._padded, gold, groups)))
        totals, backwards = self._log_partitions([group.weights for group in labelled])
        self._require_answers(totals, labelled)
        return self._results.give(totals, self._pull_back(backwards))

    def hinge(self, gold: Mapping[str, Any], solver: str = "highs", time_limit: float | None = None) -> Any:
        """The structured hinge loss: the best objective plus Hamming distance from gold, less gold's own.

        Where gold is unknown, it is completed in the best way.
        """
        require_binary(self._plan, "the hinge loss needs")
        groups, settings = self._groups, self._settings(solver, time_limit)
        evidence = read_evidence(self._plan, self._padded, gold, groups)
        labelled, losses, flows = list(map(given, groups, evidence)), [], []
        completed = [self._solve(group, group.weights, settings) for group in labelled]
        for group, own in zip(groups, completed):
            for number in group.instances[own.statuses == UNKNOWN][:1]:
                raise Error(f"instances[{number}]: the time limit passed before gold was completed")
        self._require_answers(self._in_order([own.totals for own in completed]), labelled)
        for group, known, own in zip(groups, evidence, completed):
            loss, flow = hinge(partial(self._solve, group, settings=settings), group.weights, own, known)
            losses.append(loss)
            flows.append(flow)
        return self._results.give(self._in_order(losses), self._pull_back(self._linear(flows)))

    def _settings(self, solver: str = "highs", time_limit: float | None = None) -> Settings:
        return Settings(self._inputs.params, choose_solver(solver, time_limit), time_limit)

    @cached_property
    def _groups(self) -> list[Group]:
        while True:
            try:
                return self._grouped()
            except MaskNeedsRow as error:  # so the scores become part of the shape
                if error.table in self._results.learned:
                    raise
                self._sources = tuple(self._results.learned)

    def _grouped(self) -> list[Group]:
        plan, padded, sources, settings = self._plan, self._padded, self._sources, self._settings()
        shared = frozenset(name for name in sources if name in padded.arrays and padded.arrays[name].shared)
        fixed = tuple(value for name, value in settings.params.items() if name not in sources)
        groups, common = [], (frozenset(sources), shared, fixed)
        for likeness, instances in self._alike().items():
            key = likeness, common
            if not (shape := self._shapes.get(key)):
                instance = padded.instance(instances[0], zeroed=sources)
                shape = Shape(partial(Problem, plan, [instance], settings, sources=sources), shared)
                self._shapes.keep(key, shape)
            weights = shape.scoring.weights(self._inputs, instances, padded.instance)
            groups.append(Group(key, instances, shape, weights))
        return groups

    def _alike(self) -> dict[Hashable, Ints]:
        """A kept shape never meets the new numbers, so the checks of reading and grounding are here."""
        padded, plan = self._padded, self._plan
        if not padded.reader.of_pairs.isdisjoint(self._sources):
            for number in range(len(self)):
                padded.instance(number)
        if len(self) and self._inputs.params != plan.checked.params:
            plan.check_penalties(partial(padded.instance, 0, self._sources), self._inputs.params)
        return padded.by_shape(self._sources)

    def _grown(self, group: Group, step: Callable[[], T]) -> T:
        """Take a step that may compile something, and tell the cache if it did."""
        size, found = group.shape.bytes, step()
        if group.shape.bytes != size:
            self._shapes.keep(group.key, group.shape)
        return found

    def _solve(self, group: Group, weights: Weights, settings: Settings) -> Solutions:
        return self._grown(group, partial(group.shape.best, weights, settings))

    def _exact(self, group: Group, need: str) -> Distribution:
        if distribution := self._grown(group, group.shape.exact):
            return distribution
        raise Error(f"instances[{group.instances[0]}]: too tangled for exact probabilities, which {need}")

    def _marginal(self, group: Group) -> Marginal:
        if distribution := self._grown(group, group.shape.exact):
            return distribution
        if self._may_approximate and (estimate := self._grown(group, group.shape.approximation)):
            return estimate
        place = f"instances[{group.instances[0]}]"
        raise too_tangled(place, self._may_approximate, "spec.batch(..., approximate=True)")

    def _log_partitions(self, labelled: Sequence[Weights | None]) -> tuple[Floats, list[Backward]]:
        """For a group that has `labelled` weights, the log of their share of the partition function."""
        arrays, learned = self._padded.arrays, self._results.learned
        sharing = any(name not in arrays or arrays[name].shared for name in learned)
        totals, backwards = np.empty(len(self)), list[Backward]()
        for group, part in zip(self._groups, labelled):
            find = partial(log_share, self._marginal(group), group.weights, part)
            # A loss is mostly a sum or a mean, so the gradient is found at once, for equal shares.
            totals[group.instances], equal = find(np.ones(len(group.instances) if learned else 0))
            backwards.append(partial(_backward, find if sharing else None, equal))
        return totals, backwards

    def _linear(self, flows: list[np.ndarray]) -> list[Backward]:
        """For a result whose gradient by each instance's scores is its row of `flows`."""
        return [partial(Gradient.of, own, group.weights) for group, own in zip(self._groups, flows)]

    def _require_answers(self, totals: Floats, groups: list[Group]) -> None:
        for number in (totals == -np.inf).nonzero()[0][:1]:
            group = next(group for group in groups if number in group.instances)
            row, evidence = group.instances.searchsorted(number), group.weights.evidence
            known = evidence[row] if len(evidence) else np.zeros(group.shape.width, np.int8)
            cause = self._blame(group.shape.ground(), evidence_rows(group.weights.dense()[row], known))
            raise Error(f"instances[{number}]: {'gold breaks' if known.any() else 'no answer keeps'} {cause}")

    def _in_order(self, values: Sequence[Any]) -> Floats:
        ordered = np.empty(len(self))
        for group, own in zip(self._groups, values):
            ordered[group.instances] = own
        return ordered

    def _pad(self, name: str, values: list[np.ndarray], *draws: int) -> np.ndarray:
        shape = self._padded.shape(self._plan.checked.tables[name])
        padded = self._results.zeros((*draws, len(self), int(np.prod(shape))))
        for group, own in zip(self._groups, values):
            offsets, columns = group.shape.places(name, shape)
            rows = group.instances if isinstance(offsets, slice) else group.instances[:, None]
            padded[..., rows, offsets] = own[..., columns]
        return padded.reshape(*draws, len(self), *shape)

    def _pull_back(self, backwards: list[Backward], sign: float = 1.0) -> PullBack:
        def pull_back(by_result: Floats, learned: list[str]) -> list[Any]:
            tables, params = self._inputs
            shares = np.multiply(by_result, sign, dtype=float)
            into = SourceValues(
                {n: Array(np.zeros(a.values.shape), *a[1:]) for n, a in tables.items() if n in learned},
                {name: 0.0 for name in params if name in learned},
            )
            for group, backward in zip(self._groups, backwards):
                by_scores = backward(shares[group.instances])
                group.shape.scoring.pull_back(self._inputs, group.instances, by_scores, into)
            return [into.params[name] if name in params else into.tables[name].values for name in learned]

        return pull_back


def _backward(
    again: Callable[[Floats], tuple[Floats, Gradient]] | None, equal: Gradient, shares: Floats
) -> Gradient:
    """If a shared table or a param wants a gradient, unequal shares cost a second pass."""
    if not np.count_nonzero(shares != shares[0]):
        return Gradient(shares[0] * equal.shared, shares[0] * equal.own)
    return again(shares)[1] if again else Gradient(equal.shared, shares[:, None] * equal.own)
