"""Predicting from raw text, against spaCy's parse of it."""

import sys
from collections.abc import Iterator

from benchmarks.measuring import CCLM, Data, Row, Skip, process
from cclm import files

_PARSE = """
import sys, spacy
paragraphs = open(sys.argv[1], encoding="utf-8-sig").read().split("\\n\\n")
for _ in spacy.load("en_core_web_sm", exclude=["ner"]).pipe(paragraphs, batch_size=64):
    pass
"""


def measure(data: Data) -> Iterator[Row | str]:
    if data.model is None or data.text is None:
        raise Skip("needs --model and --text")
    short, output = data.scratch / "short.txt", data.scratch / "predicted.jsonl"
    short.write_text("The workers were irked.\n")
    texts = ((short, 3), (data.text, 1))
    our_start, ours = (
        process(*CCLM, "predict", data.model, t, "-o", output, repeats=n).seconds for t, n in texts
    )
    their_start, theirs = (process(sys.executable, "-c", _PARSE, t, repeats=n).seconds for t, n in texts)
    yield Row("`cclm predict`", ours, "spaCy's parse", theirs, goal=2, growth=True)
    if ours < 1.5 * our_start or theirs < 1.5 * their_start:
        raise Skip("the text is so short that start-up hides the work; give some 100,000 words")
    yield Row("less start-up", ours - our_start, "spaCy's parse", theirs - their_start, goal=2, growth=True)
    words = len(files.read_text(data.text).split())
    yield f"Whole processes, on {words:,} words. spaCy runs en_core_web_sm without its named entities."
