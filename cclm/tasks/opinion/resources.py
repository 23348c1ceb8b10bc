"""The lexical resources of Yang and Cardie's features. A missing one is an error that says how to get it."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

from cclm import Error, files

_PARTS_OF_SPEECH = {"NN": "noun", "VB": "verb", "JJ": "adj", "RB": "adverb"}
_WORDNET_PARTS = {"NN": "n", "VB": "v", "JJ": "a", "RB": "r"}


@cache
def subjectivity_lexicon(path: str | None) -> Mapping[tuple[str, str, bool], str]:
    """The strength of each (word, part of speech, whether it stands for its inflections too)."""
    how = (
        "get subjclueslen1-HLTEMNLP05.tff from https://mpqa.cs.pitt.edu/lexicons/subj_lexicon/ "
        "and pass --option lexicon=PATH"
    )
    if not path:
        raise Error(f"these features need the Subjectivity Lexicon: {how}")
    try:
        entries = [dict(re.findall(r"(\w+)=(\S+)", line)) for _, line in files.text_lines(str(path))]
    except Error as error:
        raise Error(f"{error}; for the Subjectivity Lexicon, {how}") from None
    strengths = {
        (entry["word1"], entry.get("pos1", "anypos"), entry.get("stemmed1") == "y"): entry["type"]
        for entry in entries
        if "word1" in entry and "type" in entry
    }
    if not strengths:
        raise Error(f"{path}: this is not the Subjectivity Lexicon: {how}")
    return strengths


def subjectivity(lexicon: Mapping[tuple[str, str, bool], str], word: str, lemma: str, tag: str) -> str:
    for part in _PARTS_OF_SPEECH.get(tag[:2], "anypos"), "anypos":
        for key in (word, part, False), (word, part, True), (lemma, part, True):
            if key in lexicon:
                return lexicon[key]
    return ""


@lru_cache(2**16)
def hypernyms(lemma: str, tag: str) -> tuple[str, ...]:
    """The direct hypernyms of the word's first sense in WordNet."""
    part = _WORDNET_PARTS.get(tag[:2])
    senses = _corpus("wordnet", "wordnet").synsets(lemma, part)[:1] if part else []
    return tuple(sorted(above.name() for sense in senses for above in sense.hypernyms()))


def frames(lemma: str, tag: str) -> list[str]:
    """The FrameNet frames that a verb can evoke."""
    return _frames().get(f"{lemma}.v", []) if tag.startswith("VB") else []


def check_installed() -> None:
    _corpus("wordnet", "wordnet")
    _corpus("framenet", "framenet_v17")


@cache
def _frames() -> Mapping[str, list[str]]:
    # The index says all that is needed; NLTK's own look-up would parse every frame's file.
    frames = defaultdict(list)
    for unit in _corpus("framenet", "framenet_v17").xml("luIndex.xml").iterfind("{*}lu"):
        frames[unit.get("name")].append(unit.get("frameName"))
    return frames


@cache
def _corpus(name: str, package: str) -> Any:
    try:
        import nltk.corpus
    except ModuleNotFoundError:
        raise Error("these features need NLTK; install it with: pip install 'cclm[paper]'") from None
    corpus = getattr(nltk.corpus, name)
    try:
        corpus.ensure_loaded()
    except LookupError:
        raise Error(
            f"NLTK's {package} is missing; get it with: python -m nltk.downloader {package}"
        ) from None
    return corpus
