"""What tasks on text share: parsing, batches of tokens and spans, hashed features, and span metrics."""

from cclm.support.arrays import ranges
from cclm.text.batches import Paths, SpanBatch, TokenBatch, span_array
from cclm.text.graph_metrics import graph_ceiling, graph_counts
from cclm.text.hashing import Template, boolean, hashed
from cclm.text.metrics import Item, overlap
from cclm.text.parsing import parsed, tokenized
from cclm.text.passage import Bounds, Passage
from cclm.text.vocabulary import COLOUR, EXPRESSION, code, word_class

__all__ = [
    "COLOUR",
    "EXPRESSION",
    "Bounds",
    "Item",
    "Passage",
    "Paths",
    "SpanBatch",
    "Template",
    "TokenBatch",
    "boolean",
    "code",
    "graph_ceiling",
    "graph_counts",
    "hashed",
    "overlap",
    "parsed",
    "ranges",
    "span_array",
    "tokenized",
    "word_class",
]
