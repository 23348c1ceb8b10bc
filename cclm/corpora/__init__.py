"""Corpora: sentences with labelled spans and the relations between them, and their file formats."""

from cclm.corpora.conll import tagged_spans
from cclm.corpora.formats import read_corpus, write_corpus
from cclm.corpora.jsonl import from_dict
from cclm.corpora.types import Relation, Sentence, Span, Token
from cclm.corpora.view import show

__all__ = [
    "Relation",
    "Sentence",
    "Span",
    "Token",
    "from_dict",
    "read_corpus",
    "show",
    "tagged_spans",
    "write_corpus",
]
