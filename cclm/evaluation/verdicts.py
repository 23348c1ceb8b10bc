"""Whether an experiment's outputs keep the specification's rules, whatever system made them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from cclm.analysis.breaches import breaches
from cclm.cases.case import Case
from cclm.evaluation.predictions import Predictions
from cclm.inference.problem import Problem
from cclm.inference.solving import in_batches
from cclm.spec import Spec
from cclm.support.arrays import joined


def verdicts(
    spec: Spec, cases: Sequence[Case], predicted: Predictions, params: Mapping[str, float]
) -> list[str]:
    """For each output: it breaks a "hard" rule, or only a "soft" one, or it has "kept" them all.

    A variable that an output leaves out may take any values. An output with a key that is no candidate
    is "outside" what the rules speak of.
    """
    settings, found = spec.settings(params), []
    instances = (
        replace(case.instance, gold=dict(_as_gold(case, orjson.loads(output or "{}"))), missed=None)
        for case, output in zip(cases, predicted.outputs, strict=True)
    )
    for batch in in_batches(instances, spec.plan.rows_in):
        provenance, gold, conflicts = breaches(Problem(spec.plan, batch, settings))
        broken, verdict = joined(conflicts), np.full(len(batch), "kept", object)
        verdict[provenance.instance[broken]] = "soft"
        verdict[provenance.instance[broken[~provenance.soft[broken]]]] = "hard"
        verdict[gold.incomplete] = "outside"
        found += verdict.tolist()
    return [each if output else "outside" for each, output in zip(found, predicted.outputs)]


def _as_gold(case: Case, output: Mapping[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    for name, rows in output.items():
        keys = np.array(rows, np.int64).reshape(len(rows), len(case.spec.checked.tables[name].axes))
        yield name, case.with_defaults(name, keys)
