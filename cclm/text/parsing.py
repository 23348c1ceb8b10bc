"""Tokens, and tags and dependencies from spaCy, for sentences that do not bring their own."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from cclm.corpora import Sentence, Token
from cclm.corpora.segmentation import cached_pipeline
from cclm.errors import Error
from cclm.support.progress import track

MAX_TOKENS = 1000
MAX_CHARACTERS = 50 * MAX_TOKENS  # refused before it is tokenized
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO ", "KHMER", "MYANMAR", "TIBETAN")


def tokenized(sentence: Sentence, language: str | None = None) -> Sentence:
    """Words are runs of letters and digits. Any other character is one, as in scripts that have no spaces.

    With the code of a `language`, such as "de", words are spaCy's.
    """
    if sentence.tokens:
        return sentence
    if language is not None:
        offsets = _offsets(_blank(str(language)), sentence)
        return replace(sentence, tokens=tuple(Token(start, end) for start, end in offsets))
    tokens: list[Token] = []
    in_word = False
    for at, character in enumerate(sentence.text):
        is_mark = unicodedata.category(character)[0] == "M"
        is_letter = character.isalnum() and not unicodedata.name(character, "").startswith(_UNSPACED)
        if tokens and tokens[-1].end == at and (is_mark or (in_word and is_letter)):
            tokens[-1] = Token(tokens[-1].start, at + 1)
        elif not character.isspace():
            tokens.append(Token(at, at + 1))
            in_word = is_letter
    return replace(sentence, tokens=tuple(tokens))


def parsed(sentences: Sequence[Sentence], pipeline: str) -> list[Sentence]:
    """The sentences, each with a dependency tree. Tokens that a sentence brings keep their offsets."""
    results = list(sentences)
    for sentence in sentences:
        _check_length(sentence, len(sentence.tokens))
    unparsed = [index for index, sentence in enumerate(sentences) if _needs_parsing(sentence)]
    if not unparsed:
        return results
    nlp = _load(pipeline)
    offsets = [_offsets(nlp, sentences[index]) for index in unparsed]
    docs = nlp.pipe(
        (_doc(nlp, sentences[index], each) for index, each in zip(unparsed, offsets)), batch_size=64
    )
    strings = cache(nlp.vocab.strings.__getitem__)
    for index, edges, doc in zip(unparsed, offsets, track(docs, "parsing", len(unparsed))):
        rows = doc.to_array(["TAG", "POS", "LEMMA", "DEP"]).tolist()
        steps = doc.to_array("HEAD").view("int64").tolist()
        tokens = tuple(
            Token(start, end, strings(tag), strings(pos), strings(lemma), position + step, strings(dep))
            for position, ((start, end), (tag, pos, lemma, dep), step) in enumerate(zip(edges, rows, steps))
        )
        results[index] = replace(sentences[index], tokens=tokens)
    return results


def _needs_parsing(sentence: Sentence) -> bool:
    if not sentence.tokens:
        return bool(sentence.text.strip())
    return any(token.tag is None or token.head is None or token.dep is None for token in sentence.tokens)


def _check_length(sentence: Sentence, tokens: int) -> None:
    if tokens > MAX_TOKENS or len(sentence.text) > MAX_CHARACTERS:
        raise Error(
            f"sentence '{sentence.id}' is longer than the limit of {MAX_TOKENS:,} tokens or "
            f"{MAX_CHARACTERS:,} characters; break it up with full stops or blank lines"
        )


def _offsets(nlp: Any, sentence: Sentence) -> list[tuple[int, int]]:
    if sentence.tokens:
        return [(token.start, token.end) for token in sentence.tokens]
    rows = nlp.make_doc(sentence.text).to_array(["IDX", "LENGTH", "IS_SPACE"]).tolist()
    offsets = [(start, start + length) for start, length, is_space in rows if not is_space]
    _check_length(sentence, len(offsets))
    return offsets


def _doc(nlp: Any, sentence: Sentence, offsets: list[tuple[int, int]]) -> Any:
    """One sentence, with no white space among its tokens: line breaks would mislead the parser."""
    from spacy.tokens import Doc

    words = [sentence.text[start:end] for start, end in offsets]
    spaces = [sentence.text[end : end + 1].isspace() for _, end in offsets]
    return Doc(nlp.vocab, words, spaces, sent_starts=[index == 0 for index in range(len(words))])


@cached_pipeline
def _blank(language: str) -> Any:
    import spacy

    if not re.fullmatch("[a-z]{2,3}", language):  # it is imported, and may come from a model's folder
        raise Error(f"language must be one of spaCy's codes, such as en or de, not {language!r:.40}")
    try:
        return spacy.blank(language)
    except ImportError as error:  # there is no such language, or its tokenizer needs another package
        raise Error(f"spaCy cannot tokenize '{language}': {error}") from None


@cached_pipeline
def _load(pipeline: str) -> Any:
    import spacy

    # spacy.load would import any package of that name, and the name may come from a model's folder.
    if pipeline not in spacy.util.get_installed_models():
        raise Error(
            f"spaCy's model {pipeline} is missing; install it with: python -m spacy download {pipeline}"
        )
    return spacy.load(pipeline, exclude=["ner"])
