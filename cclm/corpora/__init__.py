"""Corpora: sentences with labelled spans and the relations between them, and their file formats."""

from cclm.corpora.builder import Link, assemble, join_words
from cclm.corpora.formats import read_corpora, read_corpus, write_corpus
from cclm.corpora.formats.conll import tagged_spans
from cclm.corpora.formats.jsonl import from_dict
from cclm.corpora.formats.semeval import Opinion, Parts, opinions, parts
from cclm.corpora.neighbours import with_neighbours
from cclm.corpora.types import Relation, Sentence, Span, Token
from cclm.corpora.view import show

__all__ = [
    "Link",
    "Opinion",
    "Parts",
    "Relation",
    "Sentence",
    "Span",
    "Token",
    "assemble",
    "from_dict",
    "join_words",
    "opinions",
    "parts",
    "read_corpora",
    "read_corpus",
    "show",
    "tagged_spans",
    "with_neighbours",
    "write_corpus",
]
