import logging
from collections.abc import Iterable
from pathlib import Path

from cclm import files
from cclm.corpora import jsonl, mpqa, tree
from cclm.corpora.builder import Skipped
from cclm.corpora.types import Sentence


def read_corpus(path: str | Path) -> list[Sentence]:
    if tree.is_tree(Path(path)):
        skipped = Skipped()
        sentences = list(mpqa.read(str(path), tree.read_tree(Path(path), mpqa.belongs), skipped))
        logging.getLogger("cclm").warning("%s: skipped %s", path, dict(skipped))
        return sentences
    return [jsonl.from_dict(r, place, str(n)) for n, (place, r) in enumerate(files.json_lines(path), 1)]


def write_corpus(sentences: Iterable[Sentence], path: str | Path | None) -> None:
    with files.writing(path) as file:
        jsonl.write(sentences, file)
