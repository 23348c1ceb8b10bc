"""What tasks on text share: reading, parsing, batches of tokens and spans, features and metrics."""

from cclm.support.arrays import ranges
from cclm.text.attributes import code, plain_forms
from cclm.text.cutting import fits_parser, in_segments, into_sentences, is_short, split_long
from cclm.text.hashing import Template, boolean, hashed
from cclm.text.metrics import Item, overlap, pair_up
from cclm.text.parsing import parsed, tokenized
from cclm.text.passage import Bounds, Passage
from cclm.text.reading import as_sentence, read_sentences
from cclm.text.token_arrays import Paths, SpanBatch, TokenBatch, span_array

__all__ = [
    "Bounds",
    "Item",
    "Passage",
    "Paths",
    "SpanBatch",
    "Template",
    "TokenBatch",
    "as_sentence",
    "boolean",
    "code",
    "fits_parser",
    "hashed",
    "in_segments",
    "into_sentences",
    "is_short",
    "overlap",
    "pair_up",
    "parsed",
    "plain_forms",
    "ranges",
    "read_sentences",
    "span_array",
    "split_long",
    "tokenized",
]
