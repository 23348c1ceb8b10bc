"""spaCy's Doc and DocBin. Spans are in `doc.spans["sc"]`, and relations between them in `doc._.relations`."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import IO, Any

import orjson
import spacy
from spacy.parts_of_speech import IDS as UNIVERSAL_TAGS
from spacy.tokens import Doc, DocBin
from spacy.vocab import Vocab

from cclm.corpora.assembly import Skipped
from cclm.corpora.formats.archives import MAX_BYTES
from cclm.corpora.formats.jsonl import from_dict
from cclm.corpora.types import Sentence, Token
from cclm.errors import Error

SPANS_KEY = "sc"  # where spaCy's span categoriser looks
_OWN = "cclm"  # in user_data: the id, and whatever else a Doc has no place for


def _extension(name: str) -> Any:
    """The key in user_data behind `doc._.name`."""
    return "._.", name, None, None


def read(name: str, content: bytes, prefix: str, skipped: Skipped) -> Iterator[Sentence]:
    try:
        if len(zlib.decompressobj().decompress(content, MAX_BYTES + 1)) > MAX_BYTES:
            raise Error(f"{name}: unpacks to more than the limit of {MAX_BYTES:,} bytes")
        docs = DocBin(store_user_data=True).from_bytes(content).get_docs(Vocab())
        # User data may hold what a corpus cannot: arrays, bytes, and keys that are not text.
        records = [
            orjson.loads(orjson.dumps(_record(doc, skipped), _plain, orjson.OPT_NON_STR_KEYS)) for doc in docs
        ]
    except Error:
        raise
    except Exception:  # a damaged file fails anywhere in zlib, msgpack, NumPy or spaCy
        raise Error(f"{name}: this is not a spaCy DocBin file, or it is damaged") from None
    return (from_dict(each, f"{name}: doc {n}", f"{prefix}{n}") for n, each in enumerate(records, 1))


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _record(doc: Doc, skipped: Skipped) -> dict[str, Any]:
    data = dict(doc.user_data)
    own = {**({"cats": doc.cats} if doc.cats else {}), **data.pop(_OWN, {})}
    # Relations count from the first group: the one that cclm's component filled, or else the usual one.
    groups = sorted(doc.spans, key=lambda key: ("linked" not in doc.spans[key].attrs, key != SPANS_KEY))
    found = [(span, {} if key == groups[0] else {"group": key}) for key in groups for span in doc.spans[key]]
    predicted = any("linked" in group.attrs for group in doc.spans.values())  # since the file was written
    if len(extras := own.pop("spans", [])) == (len(doc.spans[groups[0]]) if groups else 0) and not predicted:
        found[: len(extras)] = [(span, extra) for (span, _), extra in zip(found, extras)]
    else:
        skipped.keys_of("spans", (key for extra in extras for key in extra))
    seen = {(span.start, span.end, span.label) for span, _ in found}
    found += [(span, {}) for span in doc.ents if (span.start, span.end, span.label) not in seen]
    spans, numbers = list[dict[str, Any]](), {}
    for at, (span, extra) in enumerate(found):
        if len(span):
            numbers[at] = len(spans)
            ids = {key: value for key, value in (("kb_id", span.kb_id_), ("id", span.id_)) if value}
            spans.append(
                {**ids, **extra, "start": span.start_char, "end": span.end_char, "label": span.label_}
            )
    listed = list(data.pop(_extension("relations"), None) or ())
    # spaCy's own example of relation extraction keys doc._.rel by the first tokens of two entities.
    entities = {(span.start, span.end, span.label) for span in doc.ents}
    starts = {span.start: at for at, (span, _) in enumerate(found)}
    starts |= {s.start: at for at, (s, _) in enumerate(found) if (s.start, s.end, s.label) in entities}
    for (head, child), labels in (data.pop(_extension("rel"), None) or {}).items():
        ends = {"head": starts.get(head), "child": starts.get(child)}
        listed += [{**ends, "label": label} for label, p in labels.items() if p >= 0.5]
    relations = [
        {**each, "head": numbers[each["head"]], "child": numbers[each["child"]]}
        for each in listed
        if each["head"] in numbers and each["child"] in numbers
    ]
    skipped["spans that are empty"] += len(found) - len(spans)
    skipped["relations with an end that is no span of their text"] += len(listed) - len(relations)
    skipped["other entries of user data"] += len(data)
    skipped.keys_of("tokens", ("morph" for token in doc if len(token.morph)))
    position = {token.i: number for number, token in enumerate(t for t in doc if t.text.strip())}
    tokens = [
        {
            "start": token.idx,
            "end": token.idx + len(token),
            "tag": token.tag_ or None,
            "pos": token.pos_ or None,
            "lemma": token.lemma_ or None,
            "head": position.get(token.head.i, position[token.i]) if token.dep_ else None,
            "dep": token.dep_ or None,
        }
        for token in doc
        if token.i in position
    ]
    return {**own, "text": doc.text, "spans": spans, "relations": relations, "tokens": tokens}


def write(sentences: Iterable[Sentence], file: IO[bytes], skipped: Skipped) -> None:
    nlp, docs = spacy.blank("en"), DocBin(store_user_data=True)
    for sentence in sentences:
        docs.add(_doc(sentence, nlp, skipped))
    file.write(docs.to_bytes())


def _doc(sentence: Sentence, nlp: spacy.Language, skipped: Skipped) -> Doc:
    text = sentence.text
    words: list[Token] = []
    spaces: list[bool] = []
    position = []
    tokens, end = _tokens(sentence, nlp), 0
    if tokens is not sentence.tokens:
        skipped["tokens of texts in which a span cuts one"] += len(sentence.tokens)
    for token in (*tokens, Token(len(text), len(text))):
        # A Doc holds one space after a token; the rest of a gap is a token of its own.
        if words and end < token.start and text[end] == " ":
            spaces[-1], end = True, end + 1
        if end < token.start:
            words.append(Token(end, token.start))
            spaces.append(False)
        position.append(len(words))
        words.append(token)
        spaces.append(False)
        end = token.end
    doc = Doc(nlp.vocab, [sentence.text_of(word) for word in words[:-1]], spaces[:-1])
    for made, word in zip(doc, words):
        made.tag_, made.lemma_ = word.tag or "", word.lemma or ""
        made.pos_ = word.pos if word.pos and word.pos in UNIVERSAL_TAGS else ""
        skipped["parts of speech that are not universal"] += made.pos_ != (word.pos or "")
        if word.head is not None:
            made.head, made.dep_ = doc[position[word.head]], word.dep or "dep"
    spans: list[Any] = [doc.char_span(span.start, span.end, span.label) for span in sentence.spans]
    doc.spans[SPANS_KEY] = spans
    doc.set_ents(spacy.util.filter_spans([span for span in spans if span.label_]))
    line = sentence.to_dict()
    doc.user_data[_extension("relations")] = line.pop("relations")
    line["spans"] = [dict(span.extra) for span in sentence.spans]
    doc.user_data[_OWN] = {key: value for key, value in line.items() if key not in ("text", "tokens")}
    return doc


def _tokens(sentence: Sentence, nlp: spacy.Language) -> Iterable[Token]:
    """The sentence's own tokens if every span falls on them, else spaCy's, cut at the spans' edges."""
    starts, ends = {span.start for span in sentence.spans}, {span.end for span in sentence.spans}
    if (own := sentence.tokens) and starts <= {t.start for t in own} and ends <= {t.end for t in own}:
        return own
    cuts = (
        starts
        | ends
        | {at for word in nlp.tokenizer(sentence.text) for at in (word.idx, word.idx + len(word))}
    )
    parts = (Token(start, end) for start, end in pairwise(sorted(cuts)))
    return [
        part for part in parts if sentence.text_of(part).strip() or part.start in starts or part.end in ends
    ]
