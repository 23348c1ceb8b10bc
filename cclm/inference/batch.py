"""`Batch`: answers, probabilities and losses for padded arrays of scores."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from cclm.compiler.plan import Plan
from cclm.errors import Error, did_you_mean
from cclm.ilp.program import Rows
from cclm.inference.problem import Problem, Settings
from cclm.inference.scoring import ONES, Inputs
from cclm.inference.shapes import Shape, ShapeCache, Solutions, evidence_rows
from cclm.inference.tensors import PullBack, Results
from cclm.instances.answer import MissingVariable
from cclm.instances.padded import Array, PaddedBatch, is_array
from cclm.instances.values import brief
from cclm.solvers.circuits import semirings
from cclm.solvers.circuits.semirings import Circuit, Weights
from cclm.solvers.optimise import choose_solver
from cclm.solvers.outcome import FEASIBLE, STATUS_NAMES, UNKNOWN
from cclm.support.arrays import Floats, Ints

# The ground statements that conflict with some rows, in words.
Blame = Callable[[Problem, Rows], str]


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


class Best(Variables):
    """Each instance's best answer, in 0s and 1s. One with no answer is all 0, with the objective NaN."""

    objective: Any
    status: np.ndarray


class _Group(NamedTuple):
    """The instances of one shape."""

    key: Hashable
    instances: Ints
    shape: Shape
    weights: Weights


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
    ) -> None:
        self._plan, self._padded, self._results = plan, padded, results
        self._shapes, self._blame = shapes, blame
        self._inputs = Inputs({ONES: Array(np.ones((1, 1)), None, True), **padded.arrays}, params)
        potentials = [name for name in padded.arrays if plan.checked.tables[name].kind == "potential"]
        self._sources = plan.dependence.linear((*results.learned, *potentials, *padded.arrays, *params))
        for name in results.learned:
            if name not in self._sources:
                raise Error(
                    f"no gradient can reach {name}: {plan.dependence.nonlinearity([*self._sources, name])}"
                )
        self._groups = cache(self._make_groups)

    def __len__(self) -> int:
        return self._padded.count

    def best(self, solver: str = "highs", time_limit: float | None = None) -> Best:
        """The best answers, with their `objective` and `status`."""
        groups, settings = self._groups(False), self._settings(solver, time_limit)
        found = [self._solve(group, group.weights, settings) for group in groups]
        answers = [each.answers for each in found]
        best = Best(self._plan.shown, lambda name: self._results.give(self._pad(name, groups, answers)))
        totals, sign = self._in_order(groups, [each.totals for each in found]), self._plan.sign
        best.objective = self._results.give(
            np.where(totals > -np.inf, sign * totals, np.nan), self._pull_back(groups, answers, sign)
        )
        statuses = self._in_order(groups, [each.statuses for each in found])
        best.status = np.array(STATUS_NAMES)[statuses.astype(int)]
        return best

    def log_partition(self) -> Any:
        """The log of the sum of `exp(objective)` over each instance's answers: -inf if it has none."""
        totals, flows = self._expectations(bool(self._results.learned))
        return self._results.give(totals, self._pull_back(self._groups(True), flows))

    def marginals(self) -> Variables:
        """The probability that each key is true."""
        groups, (totals, flows) = self._groups(True), self._expectations(True)
        self._require_answers(totals, groups)

        def pull_back(name: str, by_result: Floats, learned: list[str]) -> list[Any]:
            changes = []
            for group in groups:
                offsets, columns = group.shape.places(name, by_result.shape[1:])
                directions = np.zeros((len(group.instances), group.shape.width))
                np.add.at(
                    directions.T, columns, by_result.reshape(len(self), -1)[group.instances][:, offsets].T
                )
                changes.append(semirings.covariances(self._circuit(group), group.weights, directions))
            return self._pull_back(groups, changes)(np.ones(len(self)), learned)

        return Variables(
            self._plan.shown,
            lambda name: self._results.give(self._pad(name, groups, flows), partial(pull_back, name)),
        )

    def sample(self, count: int, seed: int | None = None) -> Variables:
        """Answers drawn by their probabilities. The first axis is the draw, and the second the instance."""
        if not isinstance(count, Integral) or count < 0:
            raise Error(f"the number of samples must be a whole number, not {brief(count)}")
        groups = self._groups(True)
        seeds = np.random.default_rng(seed).integers(1, 2**32, len(groups)).tolist()
        drawn = [semirings.sample(self._circuit(g), g.weights, count, own) for g, own in zip(groups, seeds)]
        self._require_answers(self._in_order(groups, [totals for totals, _ in drawn]), groups)
        answers = [each.swapaxes(0, 1) for _, each in drawn]
        return Variables(
            self._plan.shown, lambda name: self._results.give(self._pad(name, groups, answers, count))
        )

    def log_prob(self, gold: Mapping[str, Any]) -> Any:
        """The log of the probability of gold, which is 0 or 1, summed over what it marks -1 or leaves out."""
        groups, wanted = self._groups(True), bool(self._results.learned)
        labelled = self._given(groups, self._evidence(gold, groups))
        found = [semirings.marginals(self._circuit(group), group.weights, wanted) for group in labelled]
        totals = self._in_order(groups, [each for each, _ in found])
        self._require_answers(totals, labelled)
        partitions, expected = self._expectations(wanted)
        flows = (
            [np.subtract(own, other, out=own) for (_, own), other in zip(found, expected)] if wanted else []
        )
        return self._results.give(totals - partitions, self._pull_back(groups, flows))

    def hinge(self, gold: Mapping[str, Any], solver: str = "highs", time_limit: float | None = None) -> Any:
        """The structured hinge loss: the best objective plus Hamming distance from gold, less gold's own.

        Where gold is unknown, it is completed in the best way.
        """
        groups, settings = self._groups(False), self._settings(solver, time_limit)
        evidence = self._evidence(gold, groups)
        labelled, losses, flows = self._given(groups, evidence), [], []
        completed = [self._solve(group, group.weights, settings) for group in labelled]
        for group, own in zip(groups, completed):
            for number in group.instances[own.statuses == UNKNOWN][:1]:
                raise Error(f"instances[{number}]: the time limit passed before gold was completed")
        self._require_answers(self._in_order(groups, [own.totals for own in completed]), labelled)
        for group, known, own in zip(groups, evidence, completed):
            rival = self._solve(group, loss_augmented(group.weights, known), settings)
            beats = (rival.statuses <= FEASIBLE) & (rival.totals > own.totals)
            losses.append(np.where(beats, rival.totals - own.totals, 0))
            flows.append((rival.answers.view(np.int8) - own.answers.view(np.int8)) * beats[:, None])
        return self._results.give(self._in_order(groups, losses), self._pull_back(groups, flows))

    def _settings(self, solver: str = "highs", time_limit: float | None = None) -> Settings:
        return Settings(self._inputs.params, choose_solver(solver, time_limit), time_limit)

    def _make_groups(self, eager: bool) -> list[_Group]:
        """Probabilities need all the rows at once, so they are `eager` with lazy constraints."""
        plan, padded, sources, settings = self._plan, self._padded, self._sources, self._settings()
        if eager and not any(statement.lazy for statement in plan.statements):
            return self._groups(False)
        shared = frozenset(name for name in sources if name in padded.arrays and padded.arrays[name].shared)
        fixed = tuple(value for name, value in settings.params.items() if name not in sources)
        groups = []
        for likeness, instances in self._alike.items():
            key = likeness, eager, frozenset(sources), shared, fixed
            if not (shape := self._shapes.get(key)):
                instance = padded.instance(instances[0], zeroed=sources)
                shape = Shape(partial(Problem, plan, [instance], settings, eager, sources), shared)
                self._shapes.keep(key, shape)
            groups.append(
                _Group(key, instances, shape, shape.scoring.weights(self._inputs, instances, padded.instance))
            )
        return groups

    @cached_property
    def _alike(self) -> dict[Hashable, Ints]:
        """A kept shape never meets the new numbers, so the checks of reading and grounding are here."""
        padded, plan = self._padded, self._plan
        if not padded.reader.of_pairs.isdisjoint(self._sources):
            for number in range(len(self)):
                padded.instance(number)
        if len(self) and self._inputs.params != plan.checked.params:
            plan.check_penalties(partial(padded.instance, 0, self._sources), self._inputs.params)
        return padded.by_shape(self._sources)

    def _solve(self, group: _Group, weights: Weights, settings: Settings) -> Solutions:
        size, found = group.shape.bytes, group.shape.best(weights, settings)
        if group.shape.bytes != size:
            self._shapes.keep(group.key, group.shape)
        return found

    def _circuit(self, group: _Group) -> Circuit:
        size, circuit = group.shape.bytes, group.shape.circuit()
        if group.shape.bytes != size:
            self._shapes.keep(group.key, group.shape)
        if circuit is None:
            raise Error(f"instances[{group.instances[0]}] is too tangled for exact probabilities")
        return circuit

    def _expectations(self, with_marginals: bool) -> tuple[Floats, list[Floats]]:
        groups = self._groups(True)
        found = [semirings.marginals(self._circuit(group), group.weights, with_marginals) for group in groups]
        return self._in_order(groups, [totals for totals, _ in found]), [flows for _, flows in found]

    def _require_answers(self, totals: Floats, groups: list[_Group]) -> None:
        for number in (totals == -np.inf).nonzero()[0][:1]:
            group = next(group for group in groups if number in group.instances)
            row, evidence = group.instances.searchsorted(number), group.weights.evidence
            known = evidence[row] if len(evidence) else np.zeros(group.shape.width, np.int8)
            cause = self._blame(group.shape.ground(), evidence_rows(group.weights.dense()[row], known))
            raise Error(f"instances[{number}]: {'gold breaks' if known.any() else 'no answer keeps'} {cause}")

    def _evidence(self, gold: Mapping[str, Any], groups: list[_Group]) -> list[np.ndarray]:
        """For each group: 1 where gold says that a column is true, -1 where false, and otherwise 0."""
        if not isinstance(gold, Mapping) or not all(map(is_array, gold.values())):
            raise Error(f"gold must be a dict from a variable's name to an array, not {brief(gold)}")
        evidence = [np.zeros((len(group.instances), group.shape.width), np.int8) for group in groups]
        for name, given in gold.items():
            if name not in self._plan.variables:
                raise Error(
                    f"gold names '{name}', which is no variable{did_you_mean(name, self._plan.variables)}"
                )
            table = self._plan.checked.tables[name]
            array = self._padded.read(table, given)
            self._padded.check_extents(table, array)
            for group, known in zip(groups, evidence):
                offsets, columns = group.shape.places(name, array.values.shape[1:])
                rows = group.instances * (not array.shared)
                known[:, columns] = self._labels(name, array, rows, offsets, group.instances)
                if (
                    table.symmetric
                    and (known[:, columns] != self._labels(name, array, rows, offsets, rows)).any()
                ):
                    raise Error(f"gold {name} must be symmetric, as the variable is")
        return evidence

    def _labels(self, name: str, gold: Array, rows: Ints, offsets: Ints, instances: Ints) -> np.ndarray:
        labels = gold.flat[rows[:, None], offsets]
        true, false = labels == 1, labels == 0
        for row, at in zip(*(~(true | false) & (labels != -1)).nonzero()):
            raise Error(
                f"instances[{instances[row]}]: gold {name} has {labels[row, at]:g}, and not 0, 1 or -1"
            )
        window = self._padded.window(self._plan.checked.tables[name], gold, instances[0])[1:]
        if (own := gold.values[:, *window])[0].size > len(offsets):
            lacking = (own[rows] == 1).reshape(len(rows), -1).sum(1) > true.sum(1)
            for number in instances[lacking][:1]:
                raise Error(f"instances[{number}]: gold {name} has a 1 at a key that is no candidate")
        return true.view(np.int8) - false.view(np.int8)

    def _given(self, groups: list[_Group], evidence: list[np.ndarray]) -> list[_Group]:
        """The groups with this evidence beside that of their masks."""
        found = []
        for group, known in zip(groups, evidence):
            if len(forced := group.weights.evidence):
                for number in group.instances[(forced * known < 0).any(axis=1)][:1]:
                    raise Error(f"instances[{number}]: gold breaks a masked score")
                known = known | forced
            found.append(group._replace(weights=group.weights._replace(evidence=known)))
        return found

    def _in_order(self, groups: list[_Group], values: list[np.ndarray]) -> Floats:
        ordered = np.empty(len(self))
        for group, own in zip(groups, values):
            ordered[group.instances] = own
        return ordered

    def _pad(self, name: str, groups: list[_Group], values: list[np.ndarray], *draws: int) -> np.ndarray:
        shape = self._padded.shape(self._plan.checked.tables[name])
        padded = self._results.zeros((*draws, len(self), int(np.prod(shape))))
        for group, own in zip(groups, values):
            offsets, columns = group.shape.places(name, shape)
            padded[..., group.instances[:, None], offsets] = own.take(columns, axis=-1)
        return padded.reshape(*draws, len(self), *shape)

    def _pull_back(self, groups: list[_Group], flows: list[np.ndarray], sign: float = 1.0) -> PullBack:
        """For a result whose gradient by each instance's scores is its row of `flows`."""

        def pull_back(by_result: Floats, learned: list[str]) -> list[Any]:
            tables, params = self._inputs
            into = Inputs(
                {n: a._replace(values=np.zeros(a.values.shape)) for n, a in tables.items() if n in learned},
                {name: 0.0 for name in params if name in learned},
            )
            for group, own in zip(groups, flows):
                shares = sign * by_result[group.instances]
                group.shape.scoring.pull_back(
                    self._inputs, group.instances, np.asarray(own, float), shares, into
                )
            return [into.params[name] if name in params else into.tables[name].values for name in learned]

        return pull_back


def loss_augmented(weights: Weights, evidence: np.ndarray) -> Weights:
    """The scores plus the Hamming distance from what the evidence knows."""
    scores = weights.dense() - evidence
    scores[:, 0] += (evidence > 0).sum(axis=1)
    return Weights(np.zeros(scores.shape[1]), np.arange(scores.shape[1]), scores, weights.evidence)
