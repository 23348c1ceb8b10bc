"""Potentials from Hugging Face classifiers that someone else has trained. Labels are bound by name."""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from cclm.cases.case import Case
from cclm.cases.supplier import Callback, Potential, each_case
from cclm.cases.task import Task
from cclm.corpora import tagged_spans
from cclm.errors import Error, did_you_mean
from cclm.potentials.pretrained.asking import Asking, Wording, Words
from cclm.potentials.pretrained.cache import Scores
from cclm.potentials.pretrained.checkpoint import Checkpoint, by_length, loading, windows
from cclm.potentials.pretrained.templates import stretch, words_of
from cclm.spec import Spec

_PART = re.compile(r"\A[BIELSUM]-")  # of a span


class _Texts(Checkpoint):
    """Scores a text, or a pair of texts."""

    def head(self, config: Any) -> str:
        return "AutoModelForSequenceClassification"

    @functools.cached_property
    def labels(self) -> list[str]:
        names = self.config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
        with loading("model", self.name):
            return [str(names[str(number)]) for number in range(len(names))]

    @property
    def independent(self) -> bool:
        """Whether its labels do not compete, as in a multi-label model or a reranker."""
        return len(self.labels) == 1 or self.config.get("problem_type") == "multi_label_classification"

    def score(self, questions: Sequence[tuple[str, ...]], answers: Sequence[str]) -> Scores:
        encoded = [self.loaded[0](*map(self.as_text, texts)) for texts in questions]
        self.check_lengths(questions, lengths := [len(each["input_ids"]) for each in encoded])
        pads = self.config.get("pad_token_id") is not None  # without it, a causal network cannot find the end
        for batch in by_length(lengths) if pads else ([number] for number in range(len(lengths))):
            yield batch, self.run([encoded[number] for number in batch])

    def run(self, encoded: Sequence[Any]) -> np.ndarray:
        import torch

        fill = {"input_ids": None, "token_type_ids": 0, "attention_mask": 0}
        inputs = {k: self.padded([each[k] for each in encoded], fill[k]) for k in fill if k in encoded[0]}
        with torch.inference_mode():
            return self.loaded[1](**inputs).logits.cpu().numpy()


class _Words(_Texts):
    """Scores each word by its first piece. A long text is read in windows that overlap."""

    def head(self, config: Any) -> str:
        return "AutoModelForTokenClassification"

    def score(self, questions: Sequence[tuple[str, ...]], answers: Sequence[str]) -> Scores:
        tokenizer, size = self.loaded[0], self.limit - self.loaded[0].num_special_tokens_to_add()
        whole = tokenizer.encode("a")
        at = whole.index(tokenizer.encode("a", add_special_tokens=False)[0])
        before, after = whole[:at], whole[len(whole) - tokenizer.num_special_tokens_to_add() + at :]

        def split(word: str) -> list[int]:
            # Many tokenizers take a word with no space before it for the rest of another word.
            return tokenizer.encode(f" {self.as_text(word)}", add_special_tokens=False) or [
                tokenizer.unk_token_id or 0
            ]

        pieces = [list(map(split, words)) for words in questions]
        texts = [[piece for word in words for piece in word] for words in pieces]
        for batch in by_length(list(map(len, texts))):
            cuts = [(number, *cut) for number in batch for cut in windows(len(texts[number]), size)]
            rows = [before + texts[number][start : start + size] + after for number, start, _, _ in cuts]
            logits = {number: np.zeros((len(texts[number]), len(answers))) for number in batch}
            for some in by_length(list(map(len, rows))):
                read = self.run([{"input_ids": rows[k], "attention_mask": [1] * len(rows[k])} for k in some])
                for (number, start, first, last), row in zip((cuts[k] for k in some), read):
                    logits[number][first:last] = row[len(before) + first - start : len(before) + last - start]
            yield batch, [logits[n][np.cumsum([0, *map(len, pieces[n])])[:-1]] for n in batch]


@dataclass(eq=False, repr=False)
class _Named(Asking):
    """Each symbol has the model's label of that name, or those in `labels`. The rest are "no label"."""

    _: KW_ONLY
    labels: Words | None = None
    candidates: Callback | None = None
    output: str = "margin"

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        super().bind(name, spec, task)
        self.names_ = (
            self.by_label("labels", self.labels) if self.labels else [[] for _ in (*self.labels_, "no")]
        )
        return self

    def choices(self) -> tuple[Sequence[str], list[list[int]]]:
        known = self.model_.labels

        def columns(name: str) -> list[int]:
            """Letter case is ignored unless it tells labels apart, and PER stands for B-PER and I-PER."""
            found = [k for k, label in enumerate(known) if name == label]
            found = found or [
                k
                for k, label in enumerate(known)
                if name.lower() in (label.lower(), _PART.sub("", label).lower())
            ]
            if not found:
                hint = did_you_mean(name, known) or f" (it has: {', '.join(known[:20])})"
                raise Error(
                    f"{self.model} has no label '{name}'{hint}; `labels` maps symbols to the model's names"
                )
            return found

        wanted = [
            names or [symbol] * (symbol != self.default) for symbol, names in zip(self.labels_, self.names_)
        ]
        groups = [[k for name in names for k in columns(name)] for names in (*wanted, self.names_[-1])]
        if not self.names_[-1]:
            groups[self.nothing_] += [k for k in range(len(known)) if not any(k in group for group in groups)]
        return known, groups


@dataclass(eq=False, repr=False)
class SequenceClassifier(_Named):
    """Classifies `text`, which is a template or a function, for each candidate."""

    text: Wording = "{text}"

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        super().bind(name, spec, task)
        self.model_, self.text_ = _Texts(self.model, self.revision, self.device), self.wording(self.text)
        return self

    def question_for(self, case: Case, *candidate: Any) -> tuple[str, ...]:
        return (str(self.text_(case, *candidate)),)

    @property
    def classes_(self) -> np.ndarray:  # type: ignore[override]
        return np.arange(len(self.labels_) + 1) if self.model_.independent else super().classes_

    def logits(self, rows: Sequence[np.ndarray]) -> np.ndarray:
        if not self.model_.independent:
            return super().logits(rows)
        # Each label has log-odds of its own, against a "no label" of 0.
        scores = np.reshape(rows, (len(rows), len(self.model_.labels)))
        return np.column_stack(
            [*(scores[:, columns].max(1) for columns in self.choices()[1][:-1]), np.zeros(len(rows))]
        )


@dataclass(eq=False, repr=False)
class Entailment(_Named):
    """Zero-shot: for each whole key, the odds that `premise` entails `hypothesis`, against contradicts."""

    hypothesis: Wording
    premise: Wording = "{text}"

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        super().bind(name, spec, task)
        self.label_axis_, self.model_ = None, _Texts(self.model, self.revision, self.device)
        self.names_ = self.by_label("labels", self.labels or {"yes": "entailment"})
        self.texts_ = self.wording(self.premise), self.wording(self.hypothesis)
        return self

    def question_for(self, case: Case, *candidate: Any) -> tuple[str, ...]:
        return tuple(str(text(case, *candidate)) for text in self.texts_)

    def choices(self) -> tuple[Sequence[str], list[list[int]]]:
        known, (yes, no) = super().choices()
        return known, [yes, [k for k in no if self.labels or known[k].lower() != "neutral"]]


@dataclass(eq=False, repr=False)
class TokenClassifier(_Named):
    """Gives a set the spans that the model tags, or scores the tokens or spans of a table [Member, Label]."""

    def bind(self, name: str, spec: Spec, task: Task) -> Self:
        self.model_ = _Words(self.model, self.revision, self.device)
        if self.skip or self.candidates:
            raise Error("a TokenClassifier reads each text once, so it takes neither skip nor candidates")
        if members := spec.checked.sets.get(self.supplies or name):
            self.counts_ = Counter()
            Potential.bind(self, name, spec, task)
        elif len(super().bind(name, spec, task).axes_) == 1 and self.axes_[0].given:
            members = self.axes_[0]
        if not members or list(members.fields) not in (
            ["start", "end"],
            [] if members.name != self.target_ else None,
        ):
            raise Error(
                "a TokenClassifier supplies a set of spans (start, end), or a table over spans or tokens"
            )
        self.members_ = members
        return self

    def choices(self) -> tuple[Sequence[str], list[list[int]]]:
        return (self.model_.labels, []) if self.target_ == self.members_.name else super().choices()

    def supply(self, cases: Sequence[Case]) -> None:
        rows = self.ask(cases, [[tuple(words)] for words in each_case(words_of, cases)])
        tagged = [row.reshape(-1, len(self.model_.labels)) for row in rows]
        for case, words in zip(cases, tagged):
            if self.target_ == self.members_.name or self.members_.name not in case.sets:
                case.give(self.members_.name, self._spans(words) if self.members_.fields else len(words))
        if self.target_ != self.members_.name:
            logits = np.concatenate(each_case(self._by_member, cases, tagged))
            self.give(cases, self.candidate_keys(cases), logits)

    def _spans(self, words: np.ndarray) -> list[tuple[int, int]]:
        tags = (self.model_.labels[number] for number in words.argmax(1))
        return [
            span
            for span, _ in tagged_spans(tag if tag == "O" or _PART.match(tag) else f"I-{tag}" for tag in tags)
        ]

    def _by_member(self, case: Case, words: np.ndarray) -> np.ndarray:
        """A span's logits are the mean of its words'."""
        logits, rows = self.logits(list(words)), []
        for member in case[self.members_.name]:
            rows.append(logits[stretch(case, self.members_, member)].mean(0))
        return np.reshape(rows, (len(rows), logits.shape[1]))
