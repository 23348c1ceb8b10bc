"""Corpora: sentences with labelled spans and the relations between them, and their file formats."""

from cclm.corpora.assembly import Link, assemble
from cclm.corpora.formats import read_corpora, read_corpus, write_corpus
from cclm.corpora.formats.conll import tagged_spans
from cclm.corpora.formats.jsonl import from_dict
from cclm.corpora.html import show
from cclm.corpora.neighbours import with_neighbours
from cclm.corpora.opinion_schema import opinions
from cclm.corpora.types import Parts, Relation, Sentence, Span, Token, parts

__all__ = [
    "Link",
    "Parts",
    "Relation",
    "Sentence",
    "Span",
    "Token",
    "assemble",
    "from_dict",
    "opinions",
    "parts",
    "read_corpora",
    "read_corpus",
    "show",
    "tagged_spans",
    "with_neighbours",
    "write_corpus",
]
