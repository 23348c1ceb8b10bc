"""Cuts texts to what a model can read, and annotated records alike, so that it trains on the same."""

import itertools
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from cclm.corpora import Sentence, segmentation
from cclm.text.parsing import MAX_CHARACTERS, MAX_TOKENS

SEVERAL_SENTENCES = 400  # characters; a longer text in a corpus is cut into sentences
LONGEST_SENTENCE = 200  # tokens; a record that brings no more is one sentence

Fits = Callable[[Sentence], bool]  # whether a model can read it whole


def fits_parser(sentence: Sentence) -> bool:
    text = sentence.text
    return (
        len(text) <= MAX_CHARACTERS
        and (len(sentence.tokens) or segmentation.count_tokens(text)) <= MAX_TOKENS
    )


def split_long(record: Sentence) -> Iterable[Sentence]:
    """The sentences of a record that is long enough to hold several, unless cclm has cut or joined it."""
    long = len(record.text) > SEVERAL_SENTENCES and record.extra.keys().isdisjoint(("offset", "focus"))
    return segmentation.split([record]) if long else [record]


def within_limits(sentence: Sentence, fits: Fits) -> list[Sentence]:
    """A sentence that is too long, in segments of so few characters that any tokens will do."""
    text = sentence.text
    if len(text) <= MAX_TOKENS or fits(sentence):
        return [sentence]
    cuts = [0]
    while (end := cuts[-1] + MAX_TOKENS) < len(text):
        breaks = (text.rfind(mark, end - MAX_TOKENS // 2, end) for mark in ("\n", ". ", "; ", ", ", " "))
        cuts.append(next((at + 1 for at in breaks if at >= 0), end))
    bare = replace(sentence, spans=(), relations=(), tokens=())
    return list(segmentation.cut(bare, cuts[1:]))


def in_segments(
    predict: Callable[[list[Any]], list[Any]], examples: Sequence[Any], fits: Fits = fits_parser
) -> list[Any]:
    """One prediction for each example. A `Sentence` that is too long is cut, and put together again."""
    groups = [within_limits(each, fits) if isinstance(each, Sentence) else [each] for each in examples]
    predictions = iter(predict([segment for group in groups for segment in group]))
    found = (list(itertools.islice(predictions, len(group))) for group in groups)
    return [some[0] if len(some) == 1 else _rejoined(whole, some) for whole, some in zip(examples, found)]


def _rejoined(whole: Sentence, segments: list[Sentence]) -> Sentence | None:
    if not all(segments):  # the rules allow one of them no answer
        return None
    _, start = segmentation.origin(whole) or ("", 0)
    joined = segmentation.concatenate("", [(each.extra["offset"] - start, each) for each in segments])
    return replace(whole, spans=joined.spans, relations=joined.relations, tokens=joined.tokens)


def is_short(sentence: Sentence) -> bool:
    return _is_one_sentence(sentence) or len(sentence.text) <= MAX_TOKENS


def into_sentences(record: Sentence) -> list[Sentence]:
    """No span or token is cut. A relation does not hold two sentences together: it is left out."""
    if not (cuts := [] if _is_one_sentence(record) else _cuts(record)):
        return [record]
    segment = [bisect_right(cuts, span.start) for span in record.spans]
    kept = tuple(each for each in record.relations if segment[each.head] == segment[each.child])
    return [each for each in segmentation.cut(replace(record, relations=kept), cuts) if each.text]


def _is_one_sentence(record: Sentence) -> bool:
    return 0 < len(record.tokens) <= LONGEST_SENTENCE


def _cuts(record: Sentence) -> list[int]:
    pieces = [replace(record, id="text", relations=(), extra={})]
    is_file = record.doc == record.id  # as in brat, whose texts are cut however short they are
    if (is_file or len(record.text) > SEVERAL_SENTENCES) and "offset" not in record.extra:
        pieces = list(segmentation.split(pieces))
    if all(token.head is None for token in record.tokens):
        pieces = [each for piece in pieces for each in within_limits(piece, is_short)]
    starts = {each.extra["offset"] for each in pieces[1:]}
    for start, end in (*((span.start, span.end) for span in record.spans), *(t[:2] for t in record.tokens)):
        starts.difference_update(range(start + 1, end))
    return sorted(starts)
