"""A potential from a language model's probability of each answer to a question."""

import logging
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np

from cclm.cases.case import Case
from cclm.cases.supplier import Callback
from cclm.cases.task import Task
from cclm.errors import Error
from cclm.potentials.pretrained.asking import Asking, Wording, Words
from cclm.potentials.pretrained.language_model import LanguageModel
from cclm.potentials.pretrained.server import Server
from cclm.spec import Spec

YES_OR_NO = {"yes": ("yes", "Yes"), "no": ("no", "No")}


@dataclass(eq=False, repr=False)
class Prompt(Asking):
    """Asks `question(example, *candidate)`, or a template, of a Hugging Face model or of a `server`.

    `answers` maps each symbol of the table's last set of symbols to its words. Without it, a candidate is a
    whole key, and the question is yes or no.
    """

    question: Wording
    candidates: Callback | None = None
    answers: Words | None = None
    output: str = "margin"
    _: KW_ONLY
    server: str | None = None  # the address of an OpenAI-compatible API, such as http://localhost:8080/v1
    concurrency: int = 4
    retries: int = 5
    ranges: ClassVar = {"concurrency": (1, 256), "retries": (0, 100)}

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        super().bind(name, spec, task)
        if self.answers is None:
            self.label_axis_ = None
        self.words_ = self.by_label("answers", YES_OR_NO if self.answers is None else self.answers)
        self.check_symbol("default", self.default, self.labels_)
        for symbol, words in zip([*self.labels_, *["no"] * (self.label_axis_ is None)], self.words_):
            if not words:
                raise Error(f"answers has no words for '{symbol}'")
        every = [word.strip() for word in chain.from_iterable(self.words_)]
        if unclear := [word for word in every if not word or every.count(word) > 1]:
            raise Error(f"the answer {unclear[0]!r} is {'there twice' if unclear[0] else 'empty'}")
        self.question_ = self.wording(self.question)
        if self.server is None:
            self.model_ = LanguageModel(self.model, self.revision, self.device)
        else:
            self.model_ = Server(self.server, self.model, self.revision, self.concurrency, self.retries)
        return self

    def question_for(self, case: Case, *candidate: Any) -> str:
        if not isinstance(text := self.question_(case, *candidate), str) or not text.strip():
            raise Error(f"a question must be some text, not {text!r:.60}")
        return text

    def choices(self) -> tuple[Sequence[str], list[list[int]]]:
        every = list(chain.from_iterable(self.words_))
        return [word.strip() for word in every], [list(map(every.index, words)) for words in self.words_]

    def logits(self, rows: Sequence[np.ndarray]) -> np.ndarray:
        if self.server is None or not len(rows):
            return super().logits(rows)
        scores, bounds = np.array(rows)[:, :-1], np.array(rows)[:, -1]
        for columns in filter(None, self.choices()[1]):
            missing = np.isneginf(scores[:, columns]).all(1)
            scores[missing, columns[0]] = bounds[missing]
            self.counts_["bounded"] += int(missing.sum())
        return super().logits(list(scores))

    def report(self) -> None:
        super().report()
        if count := self.counts_["bounded"]:
            logging.getLogger("cclm").warning(
                f"{self.name_}: {count:,} answers so far were not in the server's top list, and got a bound"
            )
