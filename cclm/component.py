"""The spaCy component `cclm`. spaCy imports this module for every pipeline, so the rest of cclm waits."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import srsly
from spacy.language import Language
from spacy.pipeline import Pipe
from spacy.tokens import Doc, Span, SpanGroup
from spacy.util import minibatch

import cclm
from cclm.errors import naming

if TYPE_CHECKING:
    from cclm.corpora import Sentence


@Language.factory(
    "cclm", default_config={"model": "opinion", "spans_key": "sc"}, assigns=["doc.spans", "doc._.relations"]
)
def make_component(nlp: Language, name: str, model: str, spans_key: str) -> "Component":
    return Component(name, model, spans_key)


class Component(Pipe):
    """Puts a trained model's spans in `doc.spans[spans_key]`, and its links in `doc._.relations`."""

    def __init__(self, name: str, folder: str, spans_key: str) -> None:
        from cclm.support import bundled

        self.name, self.folder, self.spans_key = name, bundled.trained(folder).absolute(), spans_key
        if not Doc.has_extension("relations"):
            Doc.set_extension("relations", default=None)

    @cached_property
    def trained(self) -> "cclm.Model":
        """Read on first use: `spacy.load` names the original folder, and only then brings its own copy.

        It is not called `model`, as spaCy looks for that attribute when it adds a component.
        """
        return cclm.Model.load(self.folder)

    def __call__(self, doc: Doc) -> Doc:
        self._annotate([doc])
        return doc

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        for docs in minibatch(stream, batch_size):
            try:
                self._annotate(docs)
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)
            else:
                yield from docs

    def _annotate(self, docs: list[Doc]) -> None:
        from cclm.corpora.segmentation import concatenate

        groups = [_sentences(doc) for doc in docs]
        task = self.trained.task_
        with naming(self.folder):
            examples = [task.from_sentence(sentence) for group in groups for sentence in group]
        predictions = iter(self.trained.predict(examples))
        for doc, group in zip(docs, groups):
            placed = []
            for sentence, prediction in zip(group, islice(predictions, len(group))):
                if prediction is None:
                    logging.getLogger("cclm").warning(f"{sentence.text!r:.60}: the rules allow no answer")
                placed.append((sentence.extra.get("offset", 0), prediction or sentence))
            self._put(doc, concatenate("", placed))

    def _put(self, doc: Doc, whole: "Sentence") -> None:
        # A sentence that was cut for its length has the model's tokens, not the Doc's.
        spans: list[Any] = [
            doc.char_span(s.start, s.end, s.label, alignment_mode="expand") for s in whole.spans
        ]
        scores = [span.extra.get("score") for span in whole.spans]
        if earlier := doc.spans.get(self.spans_key):  # such as a span categoriser's
            sets = self.trained.spec_.checked.sets.values()
            own = {*(span.label for span in whole.spans), *(z for each in sets for z in each.symbols or ())}
            for span, score in zip(earlier, chain(earlier.attrs.get("scores", ()), repeat(None))):
                if span.label_ not in own:
                    spans.append(span)
                    scores.append(None if score is None else float(score))
        for group in doc.spans.values():
            group.attrs.pop("linked", None)  # it marks the one group that `doc._.relations` counts in
        doc._.relations = [each.to_dict() for each in whole.relations]
        polarities = [span.extra.get("polarity") for span in whole.spans]
        polarities += [None] * (len(spans) - len(polarities))
        attrs = {"scores": scores, "polarities": polarities, "relations": doc._.relations, "linked": True}
        doc.spans[self.spans_key] = SpanGroup(doc, name=self.spans_key, spans=spans, attrs=attrs)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        self.trained.save(path)

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        self.trained = cclm.Model.load(path)
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            self.to_disk(folder)
            return srsly.msgpack_dumps({file.name: file.read_bytes() for file in Path(folder).iterdir()})

    def from_bytes(self, content: bytes, *, exclude: Iterable[str] = ()) -> Self:
        with tempfile.TemporaryDirectory() as folder:
            for name, part in srsly.msgpack_loads(content).items():
                Path(folder, Path(name).name).write_bytes(part)
            return self.from_disk(folder)


def _sentences(doc: Doc) -> "list[Sentence]":
    """On the Doc's own tokens. If the pipeline has not parsed them, the model will."""
    from cclm.corpora import Sentence, Token, segmentation

    if len(doc) and all(map(doc.has_annotation, ("TAG", "POS", "LEMMA", "DEP"))):
        return [_parsed(each) for each in doc.sents]
    tokens = tuple(Token(word.idx, word.idx + len(word)) for word in doc if not word.is_space)
    return list(segmentation.split([Sentence("text", doc.text, tokens=tokens)]))


def _parsed(sentence: Span) -> "Sentence":
    """Without tokens of white space, as in training. What hangs from one moves up to the next word."""
    from cclm.corpora import Sentence, Token

    words = [word for word in sentence if not word.is_space]
    position, tokens = {word.i: number for number, word in enumerate(words)}, []
    for word in words:
        head = next((above for above in word.ancestors if above.i in position), word)
        start = word.idx - sentence.start_char
        tokens.append(
            Token(start, start + len(word), word.tag_, word.pos_, word.lemma_, position[head.i], word.dep_)
        )
    text = sentence.text
    return Sentence(text[:40], text, tokens=tuple(tokens), extra={"offset": sentence.start_char})
