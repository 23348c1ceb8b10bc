"""Scored cases as plain arrays, so that they can be solved again without their classifiers."""

import io
from collections import namedtuple
from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson

from cclm.cases.case import Case, hashable
from cclm.cases.state import from_json, to_json
from cclm.cases.task import Task
from cclm.errors import Error
from cclm.instances.tables import Entries
from cclm.spec import Spec


def write_cases(cases: Sequence[Case]) -> bytes:
    tables = {name: table for case in cases for name, table in case.tables.items()}
    sets = [{name: len(m) if isinstance(m, range) else m for name, m in case.sets.items()} for case in cases]
    try:
        arrays = {"sets": to_json(sets)}
    except orjson.JSONEncodeError as error:
        raise Error(
            f"scores are cached only if members are numbers, strings or tuples of them: {error}"
        ) from None
    firsts = {name: members[0] for case in cases for name, members in case.sets.items() if members}
    arrays["fields"] = to_json({name: m._fields for name, m in firsts.items() if hasattr(m, "_fields")})
    arrays["tables"] = to_json(
        {name: [t.label_axis, t.default, str(t.threshold)] for name, t in tables.items()}
    )
    for name in tables:
        arrays[f"{name}/keys"] = np.concatenate([case.tables[name].keys for case in cases]).astype(np.int32)
        arrays[f"{name}/values"] = np.concatenate([case.tables[name].values for case in cases])
        arrays[f"{name}/ends"] = np.cumsum([len(case.tables[name].values) for case in cases])
    np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
    return file.getvalue()


def read_cases(content: bytes, spec: Spec, examples: Sequence[Any], task: Task) -> list[Case]:
    """The cases that `write_cases` stored for these prepared examples."""
    arrays, cases = dict(np.load(io.BytesIO(content))), task.cases(spec, examples)
    records: dict[str, Any] = {
        name: namedtuple(name, fields, rename=True) for name, fields in from_json(arrays["fields"]).items()
    }
    for case, sets in zip(cases, from_json(arrays["sets"]), strict=True):
        case.sets = {name: range(m) if isinstance(m, int) else hashable(m) for name, m in sets.items()}
        case.sets |= {name: list(map(record._make, case.sets[name])) for name, record in records.items()}
    for name, (label_axis, default, threshold) in from_json(arrays["tables"]).items():
        parts = (
            np.split(arrays[f"{name}/{part}"], arrays[f"{name}/ends"][:-1]) for part in ("keys", "values")
        )
        for case, keys, values in zip(cases, *parts):
            case.tables[name] = Entries(keys, values, label_axis, default, float(threshold))
    return cases
