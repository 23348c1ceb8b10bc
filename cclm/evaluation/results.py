"""An experiment's predictions, and the figures that follow from them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cclm.cases.task import Task
from cclm.counts import Score, plain_counts
from cclm.errors import Error
from cclm.evaluation import significance
from cclm.evaluation.folds import Fold
from cclm.evaluation.predictions import Predictions, sentence_of
from cclm.spec import Spec

FORMAT = 1


class Comparison(NamedTuple):
    """The systems of one setting. Outcomes list the test examples fold by fold."""

    folds: list[Fold]
    main: Predictions
    baselines: dict[str, Predictions]
    variants: dict[str, Predictions]
    candidates: Predictions

    @property
    def tested(self) -> list[int]:
        return [position for fold in self.folds for position in fold.test]


@dataclass(frozen=True)
class Results:
    name: str
    corpus: str
    noun: str  # what the examples are called
    task: Task
    spec: Spec
    examples: Sequence[Any]
    documents: Sequence[str]
    comparisons: dict[str, Comparison]  # by setting
    seed: int

    def systems(self, setting: str) -> dict[str, tuple[str, Predictions]]:
        """Each system's kind and predictions. The main one is last."""
        comparison = self.comparisons[setting]
        systems = {name: ("baseline", predicted) for name, predicted in comparison.baselines.items()}
        systems |= {name: ("variant", predicted) for name, predicted in comparison.variants.items()}
        whole = f"all {self.noun}"
        if setting != whole and whole in self.comparisons:
            # What a user gets who trains on everything and then meets only this subset.
            predicted = self.comparisons[whole].main
            row = {position: k for k, position in enumerate(self.comparisons[whole].tested)}
            rows = [row[position] for position in comparison.tested]
            counts, items = [predicted.counts[k] for k in rows], [predicted.items[k] for k in rows]
            verdicts = [predicted.verdicts[k] for k in rows if predicted.verdicts]
            subset = replace(predicted, counts=counts, items=items, trials=[], unsolved=0, verdicts=verdicts)
            systems[f"{self.name}, trained on all"] = "variant", subset
        return systems | {self.name: ("main", comparison.main)}

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Every figure, as plain values. This is results.json."""
        return {
            "format": FORMAT,
            "model": self.name,
            "corpus": self.corpus,
            "seed": self.seed,
            "size": self._size(),
            "settings": {setting: self._setting(setting) for setting in self.comparisons},
        }

    def _size(self) -> dict[str, int]:
        size = Counter({"documents": len(set(self.documents)), self.noun: len(self.examples)})
        sentences = [sentence for example in self.examples if (sentence := sentence_of(example))]
        size.update(sorted(f"{span.label} spans" for each in sentences for span in each.spans))
        size.update(sorted(f"{link.label} relations" for each in sentences for link in each.relations))
        # A relation that is named after its child is a role, which its head may leave unstated.
        heads = {
            (head.label, role)
            for each in sentences
            for head, role, _ in each.links()
            if f"{role} spans" in size
        }
        for head, label in sorted(heads):
            for each in sentences:
                linked = {link.head for link in each.relations if link.label == label}
                unlinked = (span.label == head and k not in linked for k, span in enumerate(each.spans))
                size[f"{head} spans with no {label}"] += sum(unlinked)
        return dict(size)

    def _setting(self, setting: str) -> dict[str, Any]:
        comparison, systems = self.comparisons[setting], self.systems(setting)
        metrics, tested = comparison.main.metrics, comparison.tested
        if not metrics:
            raise Error("there is nothing to measure: the task counts no metric")
        counts = np.stack([predicted.array(metrics) for _, predicted in systems.values()], 1)
        by_document = _sum_by(counts, [self.documents[position] for position in tested])
        by_fold = _sum_by(counts, [k for k, fold in enumerate(comparison.folds) for _ in fold.test])
        totals, fold_scores = counts.sum(0), significance.f1(by_fold)
        bounds = significance.intervals(by_document, self.seed)
        p = significance.permutation_test(by_document[:, -1:], by_document[:, :-1], self.seed)
        p_t = significance.t_test(by_fold[:, -1:], by_fold[:, :-1]) if len(by_fold) > 1 else None

        def figures(system: int, metric: int) -> dict[str, Any]:
            found: dict[str, Any] = dict(Score(*plain_counts(totals[system, metric])).to_dict())
            found["interval"] = bounds[:, system, metric].tolist()
            found["f1_by_fold"] = fold_scores[:, system, metric].tolist()
            if system < len(p):
                found["p"] = float(p[system, metric])
                found["p_t_test"] = None if p_t is None else float(p_t[system, metric])
            return found

        recall = comparison.candidates.array(metrics).sum(0).tolist()
        return {
            "folds": len(by_fold),
            "test": len(tested),
            "test_documents": len(by_document),
            "dev": sum(len(fold.dev) for fold in comparison.folds),
            "metrics": metrics,
            "headline": list(self.task.headline) or metrics,
            "candidate_recall": {metric: Score(*row).recall for metric, row in zip(metrics, recall)},
            "systems": {
                name: {
                    "kind": kind,
                    "params": predicted.params,
                    "unsolved": predicted.unsolved,
                    "rules": dict(Counter(predicted.verdicts)),
                    "scores": {metric: figures(s, m) for m, metric in enumerate(metrics)},
                    "tuning": [
                        {"params": params, "scores": {k: Score(*row).to_dict() for k, row in summed.items()}}
                        for params, summed in predicted.trials
                    ],
                }
                for s, (name, (kind, predicted)) in enumerate(systems.items())
            },
        }


def _sum_by(counts: np.ndarray, groups: Sequence[Any]) -> np.ndarray:
    numbers: dict[Any, int] = {}
    rows = [numbers.setdefault(group, len(numbers)) for group in groups]
    sums = np.zeros((len(numbers), *counts.shape[1:]), counts.dtype)
    np.add.at(sums, rows, counts)
    return sums
