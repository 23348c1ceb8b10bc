"""Whether outputs keep a specification's rules, whatever system made them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import orjson

from cclm.arrays import Ints
from cclm.batches import in_batches
from cclm.compiler.grounding import Grounding
from cclm.compiler.program import Rows, truth_of
from cclm.errors import Error
from cclm.evaluation.outcome import Outcome
from cclm.language.typed import Table
from cclm.model.case import Case, Values, rows_in
from cclm.solvers.optimise import optimise
from cclm.solvers.outcome import INFEASIBLE
from cclm.spec import Spec

Verdict = Literal["kept", "soft", "hard", "outside"]


def verdicts(
    spec: Spec, cases: Sequence[Case], outputs: Sequence[Values], params: Mapping[str, float] | None = None
) -> list[Verdict]:
    """For each output: it breaks a "hard" rule, or only a "soft" one, or it has "kept" them all.

    A variable that an output leaves out takes its best values, and so does a default label. An output
    with a key that is no candidate is "outside" what the rules speak of.
    """
    pairs = in_batches(zip(cases, outputs, strict=True), lambda pair: spec.plan.rows_in(pair[0].instance))
    return [verdict for batch in pairs for verdict in _batch_verdicts(spec, batch, spec.params_with(params))]


def judge(
    spec: Spec, cases: Sequence[Case], outcomes: Iterable[Outcome], params: Mapping[str, float]
) -> None:
    """Fill in the verdicts of an experiment's outcomes."""
    for outcome in outcomes:
        outputs: list[Any] = [
            {name: np.array(keys) if keys else () for name, keys in orjson.loads(output or "{}").items()}
            for output in outcome.outputs
        ]
        found = zip(verdicts(spec, cases, outputs, params), outcome.outputs)
        outcome.verdicts = [verdict if output else "outside" for verdict, output in found]


def _batch_verdicts(
    spec: Spec, batch: list[tuple[Case, Values]], params: Mapping[str, float]
) -> list[Verdict]:
    grounding = Grounding(spec.plan, [spec.instance(case.instance) for case, _ in batch], params)
    outside, false = np.zeros(len(batch), bool), [np.zeros(0, np.int64)]
    for name in spec.plan.variables:
        false.append(_false_literals(grounding, spec.checked.tables[name], batch, outside))
    literals, program = np.concatenate(false), grounding.program
    count = len(literals)
    pins = Rows(
        np.arange(count + 1), literals, np.ones(count), np.zeros(count), program.instance[literals >> 1]
    )
    outcome = optimise(program.with_rows(pins), grounding.cuts)
    soft, truth = np.zeros(len(batch), bool), truth_of(outcome.values)
    for statement in grounding.statements:
        if statement.broken is not None:
            soft[statement.broken.owners[truth[statement.broken.literals]]] = True
    hard = outcome.statuses == INFEASIBLE
    return np.select([outside, hard, soft], ["outside", "hard", "soft"], "kept").tolist()


def _false_literals(
    grounding: Grounding, variable: Table, pairs: list[tuple[Case, Values]], outside: np.ndarray
) -> Ints:
    """The literals that the outputs make false. Marks in `outside` those that name no candidate."""
    batch, codes = grounding.batch, grounding.plan.facts.codes
    listed, said = np.zeros(len(pairs), bool), [np.zeros((0, len(variable.axes) + 1), np.int64)]
    for number, (case, output) in enumerate(pairs):
        if variable.name in output:
            try:
                keys = case.to_positions(variable.axes, output[variable.name])
            except Error:
                outside[number] = True
            else:
                listed[number] = True
                said.append(np.column_stack([keys, np.full(len(keys), number)]))
    # Both sides go by position within the instance, and by the code of each symbol.
    true, candidates = np.concatenate(said), batch.relations[variable.over or variable.name].keys.T.copy()
    for k, axis in enumerate(variable.axes):
        if axis.symbols is None:
            candidates[:, k] = batch.positions[axis.name][candidates[:, k]]
        else:
            true[:, k] = np.array([codes[symbol] for symbol in axis.symbols], np.int64)[true[:, k]]
    outside[true[~rows_in(true, candidates), -1]] = True
    chosen, pinned = rows_in(candidates, true), listed[candidates[:, -1]]
    if variable.name in pairs[0][0].spec.checked.tables and (default := pairs[0][0].default(variable.name)):
        pinned &= chosen | (candidates[:, default[0]] != codes[default[1]])
    return (batch.literals[variable.name][:-1] ^ chosen)[pinned]
