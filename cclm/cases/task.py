"""What a model must know about its examples: how to read them, their right answers, and its own output."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from cclm import files, language
from cclm.cases.case import Case, Key, Values, fields_of
from cclm.cases.local_baseline import local_baseline
from cclm.corpora import Sentence
from cclm.counts import Counts, exact
from cclm.errors import Error, naming
from cclm.language.typed import Set
from cclm.spec import Spec, load
from cclm.support import bundled


class Task:
    """Override what differs for your data. The defaults suit JSON Lines with `id`, `doc` and `gold`."""

    headline: Sequence[str] = ()  # the metrics whose mean F1 is the score; all of them if empty
    settings: Mapping[str, Callable[[Any], bool]] = {}  # subsets of the examples for experiments to report

    def read(self, path: str | Path) -> Iterable[Any]:
        return (example for _, example in files.json_lines(path))

    def read_new(self, path: str | Path) -> Iterable[Any]:
        """What `cclm predict` reads, which need have no right answers."""
        return self.read(path)

    def from_sentence(self, sentence: Sentence) -> Any:
        """The example for a sentence of running text. With it, `decode` must return a `Sentence`."""
        raise Error("this model does not read plain text")

    def prepare(self, examples: Sequence[Any]) -> Sequence[Any]:
        """Costly work that all suppliers share, such as parsing. A prepared example must pass unchanged."""
        return examples

    def predict_each(self, predict: Callable[[list[Any]], list[Any]], examples: list[Any]) -> list[Any]:
        """What `Model.predict` returns. A task may cut an example up here, and join the predictions."""
        return predict(examples)

    def gold(self, example: Any) -> Values | None:
        return _attribute(example, "gold")

    def declarations(self, spec: Spec, gold: Iterable[Values], folds: Sequence[Sequence[int]]) -> str:
        """Text that extends `spec` before training, such as sets of the labels in the corpus's `gold`.

        Each of `folds` lists the positions in `gold` that one model trains on.
        """
        return ""

    def specialise(self, spec: Spec, gold: Iterable[Values], folds: Sequence[Sequence[int]]) -> Spec:
        text = self.declarations(spec, gold, folds)
        return Spec(language.extended(spec.checked, text, "<from the corpus>")) if text else spec

    def check_training(self, cases: Sequence[Case]) -> None:
        """Raise if `gold` has passed over something that the model was meant to learn."""

    def group(self, example: Any) -> Hashable | None:
        """The example's document. Held-out data never splits one."""
        return _attribute(example, "doc")

    def identify(self, example: Any) -> str | int | None:
        return _attribute(example, "id")

    def tokens(self, example: Any) -> Sequence[str] | None:
        """The words that an instance carries, so that explanations can show what a span says."""
        return None

    def decode(self, case: Case, values: Values) -> Any:
        """What `Model.predict` returns for the example."""
        return values

    def record(self, case: Case, values: Values) -> Any:
        """What `cclm predict` passes to `write`: by default, a JSON object."""
        return {"id": case.id, "values": {name: labelled(case, name, values[name]) for name in values}}

    def write(self, records: Iterable[Any], path: str | Path | None) -> None:
        """Write the records to a file, or to standard output for None."""
        options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
        with files.writing_json_lines(path) as file:
            file.writelines(orjson.dumps(record, default=plain, option=options) for record in records)

    def show(self, case: Case, values: Values) -> Any:
        """What `cclm predict` shows on a terminal: a plain string, or anything that rich can print."""
        lines = [f"{case.id}: {' '.join(case.tokens)}" if case.tokens else str(case.id)]
        for name, keys in values.items():
            axes = case.spec.checked.tables[name].axes
            described = (map(partial(_describe, case), axes, key) for key in labelled(case, name, keys))
            lines += [f"  {name}[{', '.join(parts)}]" for parts in described]
        return "\n".join(lines)

    def counts(self, case: Case, values: Values) -> Counts:
        """One metric for each variable in gold, on whole keys. A default label is not counted."""
        counts = {}
        for name, keys in (case.gold or {}).items():
            if case.spec.checked.tables[name].kind == "var":
                predicted = case.stored(name, values.get(name, ()))
                counts[name] = exact(set(labelled(case, name, keys)), set(labelled(case, name, predicted)))
        return counts

    def count_candidates(self, case: Case) -> Counts:
        """For candidate recall: the counts of accepting every candidate at once."""
        return self.counts(case, case.candidates())

    def local(self, case: Case) -> Values:
        """The baseline with no constraints: each classifier's own choice for each candidate.

        A table from a plain function does not say what a choice is, so the specification says it.
        """
        values, plain_tables = {}, []
        for variable in case.spec.checked.tables.values():
            if variable.kind == "var" and variable.over in case.tables:
                table = case.tables[variable.over]
                rows = np.argsort(-table.values, kind="stable")
                if table.label_axis is not None:
                    candidates = np.delete(table.keys[rows], table.label_axis, 1)
                    rows = rows[np.unique(candidates, axis=0, return_index=True)[1]]
                rows = np.sort(rows[table.values[rows] > table.threshold])
                values[variable.name] = case.to_members(variable.axes, table.keys[rows])
                if table.label_axis is None and table.threshold == -np.inf:
                    plain_tables.append(variable.name)
        if plain_tables:
            solved = case.values(local_baseline(case.spec).solve(case.instance))
            values |= {name: solved.get(name, []) for name in plain_tables}
        return values

    def cases(
        self, spec: Spec, examples: Iterable[Any], gold: Sequence[Values | None] | None = None, first: int = 1
    ) -> list[Case]:
        """An empty case for each prepared example. One without an id is numbered, from `first`."""
        cases = []
        for index, example in enumerate(examples):
            id = first + index if (name := self.identify(example)) is None else name
            with naming(f"example {id}"):
                cases.append(Case(spec, example, id, self.gold(example) if gold is None else gold[index]))
                tokens = cases[-1].tokens = self.tokens(example)
                if tokens is not None and not (
                    isinstance(tokens, list | tuple) and all(isinstance(t, str) for t in tokens[:1])
                ):
                    raise Error(
                        f"the task's `tokens` must give its words, not {tokens!r:.40}; rename that function"
                    )
        return cases

    def __sklearn_clone__(self) -> Task:
        return self


@cache
def bundled_spec(name: str) -> Spec:
    """The specification that ships with cclm, whatever files the current folder holds."""
    return load(bundled.file(name, "constraints"))


def plain(member: Any) -> Any:
    """A member that JSON has no form for."""
    return list(member) if isinstance(member, tuple) else str(member)


def token_bounds(case: Case, axis: Set, member: Any) -> tuple[int, int] | None:
    """Where a member lies among the case's tokens, if it is a span or a token."""
    if case.tokens and {"start", "end"} <= axis.fields.keys():
        fields = fields_of(axis.name, axis.fields, member)
        return fields["start"], fields["end"]
    return (
        (member, member + 1) if case.tokens and case.sets.get(axis.name) == range(len(case.tokens)) else None
    )


def _describe(case: Case, axis: Set, member: Any) -> str:
    if not (case.tokens and (bounds := token_bounds(case, axis, member))):
        return str(member)
    words = " ".join(case.tokens[slice(*bounds)])
    return f'"{words}"' if "start" in axis.fields else f'{member} "{words}"'


def _attribute(example: Any, name: str) -> Any:
    return example.get(name) if isinstance(example, Mapping) else getattr(example, name, None)


def labelled(case: Case, variable: str, keys: Iterable[Key]) -> list[Key]:
    default = case.default(variable)
    return [key for key in keys if default is None or key[default[0]] != default[1]]
