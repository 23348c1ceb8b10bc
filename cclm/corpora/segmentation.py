"""Cuts long texts into sentences, and puts them together again.

A segment of the text `name` has the id `name:1`, `name:2`, ... and, as `offset`, where it starts in it.
"""

import gc
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

from cclm.corpora.offsets import trim
from cclm.corpora.types import Relation, Sentence, Span, Token
from cclm.errors import Error

MAX_GAP = 2**24  # characters of a text that no segment covers
MAX_NEW_WORDS = 40_000  # of half a kilobyte each
# Full stops of Chinese, Japanese, Indic, Arabic and Ethiopic scripts, with any closing marks.
_OTHER_ENDS = re.compile(r"[\u3002\uff01\uff1f\u0964\u061f\u06d4\u1362]+[\u201d\u2019\u300d\u300f\uff09]*\s*")


def cached_pipeline(load: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps a spaCy pipeline until it has met many words. It forgets none, so a long stream would grow."""
    cached = cache(lambda *arguments: (nlp := load(*arguments), len(nlp.vocab)))

    def pipeline(*arguments: str) -> Any:
        nlp, known = cached(*arguments)
        if len(nlp.vocab) - known > MAX_NEW_WORDS:
            del nlp
            cached.cache_clear()
            gc.collect()
        return cached(*arguments)[0]

    return pipeline


@cached_pipeline
def _sentencizer() -> Any:
    import spacy

    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    nlp.max_length = 2**30
    return nlp


def count_tokens(text: str) -> int:
    return sum(not token.is_space for token in _sentencizer().make_doc(text))


def split(sentences: Iterable[Sentence]) -> Iterator[Sentence]:
    """Cut at the ends of sentences and at blank lines, but never through a span, a relation or a parse."""
    for whole in sentences:
        cuts = _cuts(whole)
        yield from cut(whole, cuts) if cuts else [whole]


def cut(whole: Sentence, cuts: list[int]) -> Iterator[Sentence]:
    """The segments between the offsets `cuts`, which lie in no span, relation or token."""
    groups: list[tuple[list[Span], list[Relation], list[Token]]] = [([], [], []) for _ in (0, *cuts)]
    bounds = [trim(whole.text, start, end) for start, end in pairwise((0, *cuts, len(whole.text)))]
    position = []
    for span in whole.spans:
        segment = bisect_right(cuts, span.start)
        position.append(len(groups[segment][0]))
        groups[segment][0].append(span)
        bounds[segment] = min(bounds[segment][0], span.start), max(bounds[segment][1], span.end)
    for each in whole.relations:
        relation = replace(each, head=position[each.head], child=position[each.child])
        groups[bisect_right(cuts, whole.spans[each.head].start)][1].append(relation)
    for token in whole.tokens:
        segment = bisect_right(cuts, token.start)
        groups[segment][2].append(token)
        bounds[segment] = min(bounds[segment][0], token.start), max(bounds[segment][1], token.end)
    name, offset = origin(whole) or (str(whole.id), 0)
    stem = f"{whole.id}." if origin(whole) else f"{name}:"
    tokens_before = 0
    for number, ((start, end), (spans, relations, tokens)) in enumerate(zip(bounds, groups), 1):
        yield Sentence(
            f"{stem}{number}",
            whole.text[start:end],
            _moved_spans(spans, -start),
            tuple(relations),
            _moved_tokens(tokens, -start, -tokens_before),
            whole.doc or name,
            {**whole.extra, "offset": offset + start},
        )
        tokens_before += len(tokens)


def _cuts(whole: Sentence) -> list[int]:
    text = whole.text
    starts = {match.end() for match in re.finditer(r"\n[^\S\n]*\n\s*", text)}
    if re.search(r"[.!?][^\s.!?]*\s+\S", text):
        starts |= {each.start_char for each in _sentencizer()(text).sents}
    starts |= {match.end() for match in _OTHER_ENDS.finditer(text)}
    # The sentencizer leaves an opening quotation mark with the sentence before.
    starts = {at - (at > 1 and text[at - 2].isspace() and text[at - 1] in "\"'([\u201c") for at in starts}
    uncut = [(span.start, span.end) for span in whole.spans] + [token[:2] for token in whole.tokens]
    pairs: list[tuple[Span | Token, Span | Token]] = [(head, child) for head, _, child in whole.links()]
    pairs += [(token, whole.tokens[token.head]) for token in whole.tokens if token.head is not None]
    uncut += [(min(a.start, b.start), max(a.end, b.end)) for a, b in pairs]
    change = [0] * (len(text) + 2)
    for start, end in uncut:
        change[start + 1] += 1
        change[end] -= 1
    depth, (first, last) = list(accumulate(change)), trim(text, 0, len(text))
    cuts: list[int] = []
    for at in sorted(starts):
        if first < at < last and not depth[at] and text[cuts[-1] if cuts else 0 : at].strip():
            cuts.append(at)
    return cuts


def join(sentences: Iterable[Sentence], separator: str = "\n") -> list[Sentence]:
    """Each text whole, with every segment at its offset and white space in between."""
    texts: dict[object, list[tuple[int, Sentence]]] = {}
    for number, sentence in enumerate(sentences):
        name, offset = origin(sentence) or (number, 0)
        texts.setdefault(name, []).append((offset, sentence))
    return [
        concatenate(name, sorted(segments, key=lambda segment: segment[0]), separator)
        if isinstance(name, str)
        else segments[0][1]
        for name, segments in texts.items()
    ]


def concatenate(name: str, segments: list[tuple[int, Sentence]], separator: str = "\n") -> Sentence:
    """One text from sentences and their offsets, in order."""
    parts: list[str] = []
    spans: list[Span] = []
    relations: list[Relation] = []
    tokens: list[Token] = []
    length = padding = 0
    for offset, segment in segments:
        gap = offset - length
        padding += gap
        if gap < 0 or padding > MAX_GAP:
            cause = "inside the one before" if gap < 0 else f"after more than {MAX_GAP:,} missing characters"
            raise Error(f"sentence '{segment.id}': its offset {offset} puts it {cause}")
        parts += [separator.rjust(gap) if gap else "", segment.text]
        relations += [
            replace(r, head=r.head + len(spans), child=r.child + len(spans)) for r in segment.relations
        ]
        spans += _moved_spans(segment.spans, offset)
        tokens += _moved_tokens(segment.tokens, offset, len(tokens))
        length = offset + len(segment.text)
    extra = {key: value for _, segment in segments for key, value in segment.extra.items() if key != "offset"}
    return Sentence(
        name, "".join(parts), tuple(spans), tuple(relations), tuple(tokens), segments[0][1].doc, extra
    )


def spaced(text: str) -> str:
    """With a space for each character of white space, and none at the end."""
    return re.sub(r"\s", " ", text.rstrip())


def same_text(one: str, other: str) -> bool:
    """Whether offsets mean the same in both. Joining does not know the white space between segments."""
    return one == other or spaced(one) == spaced(other)


def origin(sentence: Sentence) -> tuple[str, int] | None:
    name, offset = str(sentence.id).rpartition(":")[0], sentence.extra.get("offset")
    return (name, offset) if name and type(offset) is int else None


def _moved_spans(spans: Iterable[Span], by: int) -> tuple[Span, ...]:
    return tuple(replace(span, start=span.start + by, end=span.end + by) for span in spans)


def _moved_tokens(tokens: Iterable[Token], by: int, heads_by: int) -> tuple[Token, ...]:
    return tuple(
        t._replace(start=t.start + by, end=t.end + by, head=None if t.head is None else t.head + heads_by)
        for t in tokens
    )
