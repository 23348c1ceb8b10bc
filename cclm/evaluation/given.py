"""Instances that carry `gold`, as cases. Their scores are given, so there is nothing to train."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cclm import files
from cclm.cases.case import Case, Values, layout
from cclm.cases.task import Task
from cclm.counts import Counts, exact
from cclm.errors import naming
from cclm.evaluation.folds import Fold
from cclm.evaluation.tagging import tagging_of
from cclm.instances.gold import by_position, scoring_gold
from cclm.spec import Spec


@dataclass(frozen=True)
class Line:
    """One instance. It stays text, because a variant may read more of it than the first specification."""

    place: str
    content: str
    id: Any
    doc: str | None
    text: Any  # a report shows it, if it is a string


class GivenTask(Task):
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self._taggings = {
            name: found for name, table in spec.checked.tables.items() if (found := tagging_of(table))
        }

    def read(self, path: str | Path) -> Iterable[Line]:
        for place, line in files.numbered_lines(path):
            record = files.json_object(place, line)
            doc = None if record.get("doc") is None else str(record["doc"])
            yield Line(place, line.decode(), record.get("id", place), doc, record.get("text"))

    def cases(self, spec: Spec, examples: Iterable[Any], gold: Any = None, first: int = 1) -> list[Case]:
        return [self._case(spec, line) for line in examples]

    def _case(self, variant: Spec, line: Line) -> Case:
        record = files.json_object(line.place, line.content.encode())
        instance = self.spec.instance(record, line.place)
        scoring_gold(instance, self.spec.checked)
        instance = by_position(instance, self.spec.checked)
        with naming(instance.place):
            case = Case(self.spec, line, line.id, instance.gold)
            case.sets = {name: range(size) for name, size in instance.sizes.items()}
            case.tables = dict(instance.tables)
        if variant is not self.spec:
            instance = by_position(variant.instance(record, line.place), variant.checked)
        case.instance = instance
        return case

    def counts(self, case: Case, values: Values) -> Counts:
        missed, counts = case.instance.missed or {}, {}
        for name, row in super().counts(case, values).items():
            counts[name] = (*row[:3], row[3] + missed.get(name, 0))
            if tagging := self._taggings.get(name):
                gold = tagging.spans((case.gold or {})[name])
                counts[f"{name} spans"] = exact(gold, tagging.spans(values.get(name, ())))
        return counts

    def count_candidates(self, case: Case) -> Counts:
        """Every tag at once marks no span, so a tagging keeps only its right candidates."""
        values, gold = case.candidates(), case.gold or {}
        for name in self._taggings.keys() & gold.keys():
            values[name] = list({*values[name]} & {*gold[name]})
        return self.counts(case, values)


@dataclass
class GivenFolds:
    task: GivenTask
    examples: Sequence[Line]
    folds: list[Fold]
    key: str
    _cases: dict[Spec, tuple[list[Case], list[Case]]] = field(default_factory=dict)

    def cases(self, spec: Spec) -> tuple[list[Case], list[Case]]:
        """Development and test cases, read again only for a variant that needs more than the first."""
        if not lacking(spec, self.task.spec):
            spec = self.task.spec
        if spec not in self._cases:
            dev = [self.examples[position] for fold in self.folds for position in fold.dev]
            test = [self.examples[position] for fold in self.folds for position in fold.test]
            self._cases[spec] = self.task.cases(spec, dev), self.task.cases(spec, test)
        return self._cases[spec]


def lacking(variant: Spec, spec: Spec) -> list[str]:
    """The sets and tables that `variant` needs from an instance, and `spec` does not declare alike."""
    given = layout(spec)
    return [name for name, declared in layout(variant).items() if given.get(name) != declared]
