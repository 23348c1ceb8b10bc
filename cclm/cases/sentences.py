"""What tasks have in common whose examples and answers are annotated sentences."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cclm.cases.case import Case, Values
from cclm.cases.task import Task
from cclm.corpora import Sentence, write_corpus
from cclm.text import Passage, as_sentence, fits_parser, in_segments, read_sentences


class SentenceTask(Task):
    """Corpora and plain text in, corpora out. Subclass it, and write `passages`, `gold` and `decode`.

    An example is a `Sentence`, a line of a corpus as a dict, or the text of one sentence.
    """

    def passages(self, sentences: Sequence[Sentence]) -> Iterator[Passage]:
        """The sentences with their tokens, as suppliers get them."""
        raise NotImplementedError

    def fits(self, sentence: Sentence) -> bool:
        """Whether the model can read it whole. If not, it is cut before predicting."""
        return fits_parser(sentence)

    def read_new(self, path: str | Path) -> Iterator[Sentence]:
        return read_sentences(path, self.fits)

    def from_sentence(self, sentence: Sentence) -> Sentence:
        return sentence

    def prepare(self, examples: Sequence[Any]) -> list[Any]:
        passages = self.passages([each for each in _sentences(examples) if isinstance(each, Sentence)])
        return [each if isinstance(each, Passage) else next(passages) for each in examples]

    def predict_each(self, predict: Callable[[list[Any]], list[Any]], examples: list[Any]) -> list[Any]:
        return in_segments(predict, _sentences(examples), self.fits)

    def tokens(self, example: Passage) -> Sequence[str]:
        return example.words

    def record(self, case: Case, values: Values) -> Any:
        """It has tokens only if the example brought them."""
        return replace(self.decode(case, values), tokens=case.example.own_tokens)

    def write(self, records: Iterable[Sentence], path: str | Path | None) -> None:
        write_corpus(records, path)

    def show(self, case: Case, values: Values) -> Any:
        from cclm.text.brackets import bracketed

        return bracketed(self.decode(case, values))


def _sentences(examples: Sequence[Any]) -> list[Sentence | Passage]:
    return [each if isinstance(each, Passage) else as_sentence(each, n) for n, each in enumerate(examples, 1)]
