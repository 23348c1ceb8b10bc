"""Cuts an annotated record where plain text would be cut, so that a model trains on what it will read."""

from bisect import bisect_right
from dataclasses import replace

from cclm.corpora import Sentence, segmentation
from cclm.text.parsing import MAX_TOKENS
from cclm.text.reading import SEVERAL_SENTENCES, within_limits

LONGEST_SENTENCE = 200  # tokens; a record that brings no more is one sentence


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
