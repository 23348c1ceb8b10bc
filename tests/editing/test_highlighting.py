import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, Number, Operator, String, Text

from cclm.cli import main
from cclm.editing.lexer import CclmLexer
from cclm.language.names import FUNCTIONS
from cclm.language.tokens import OPENERS, RESERVED
from cclm.support import bundled

GRAMMAR = json.loads((Path(__file__).parents[2] / "editors/vscode/cclm.tmLanguage.json").read_text())


def test_pygments_tells_keywords_from_names_spelled_alike():
    text = (
        'var x over p  # why\nconstraint c penalty 1e-3:\n  min(x[max, "#"], in_title) -> not x[data, café]'
    )
    kinds = {word: kind for kind, word in CclmLexer().get_tokens(text)}
    expected = {
        **dict.fromkeys(("var", "over", "constraint", "penalty"), Keyword),
        **dict.fromkeys(("max", "in_title", "data", "café"), Name),
        **{"# why": Comment.Single, "1e-3": Number, "min": Name.Builtin, '"#"': String, "not": Operator.Word},
    }
    assert {word: kinds[word] for word in expected} == expected


@pytest.mark.parametrize("name", bundled.names("constraints"))
def test_pygments_knows_every_character_of_a_bundled_file(name):
    text = bundled.locate(name, "constraints").read_text()
    tokens = list(CclmLexer().get_tokens(text))
    assert "".join(word for _, word in tokens) == text
    assert Text not in {kind for kind, _ in tokens}


def test_pygments_finds_the_lexer_by_its_entry_point():
    assert isinstance(get_lexer_for_filename("rules.cclm"), CclmLexer)


@pytest.mark.parametrize(
    "text", [*(f"{word} x" for word in (*OPENERS, *RESERVED)), *(f"{name}(" for name in FUNCTIONS)]
)
def test_both_highlighters_know_every_word_of_the_language(text):
    assert any(re.match(pattern["match"], text) for pattern in GRAMMAR["patterns"])
    assert not any(re.match(pattern["match"], "x" + text) for pattern in GRAMMAR["patterns"])
    assert next(CclmLexer().get_tokens(text))[0] in (Keyword, Operator.Word, Name.Builtin)


@pytest.mark.parametrize(
    ("line", "offered"),
    [("cclm ch", "plain,check"), ("cclm check opin", "plain,opinion"), ("cclm check ./", "file,./")],
)
def test_the_shell_completes_commands_bundled_names_and_files(line, offered):
    shell = {"_CCLM_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    assert offered in CliRunner().invoke(main, prog_name="cclm", env=shell).stdout.split("\n")


def test_symmetric_is_a_keyword_only_after_indexes():
    for text, is_keyword in (("potential p[S, S] symmetric", True), ("maximize x[symmetric]", False)):
        assert ((Keyword, "symmetric") in CclmLexer().get_tokens(text)) == is_keyword
        found = (re.search(pattern["match"], text) for pattern in GRAMMAR["patterns"])
        assert any(match and "symmetric" in match.groups() for match in found) == is_keyword


def test_both_highlighters_part_a_range_from_its_numbers():
    text = "var x: float in 0..2.5"
    assert list(CclmLexer().get_tokens(text))[-4:-1] == [(Number, "0"), (Operator, ".."), (Number, "2.5")]
    either = "|".join(f"(?:{pattern['match']})" for pattern in GRAMMAR["patterns"])
    assert [match[0] for match in re.finditer(either, text)][-3:] == ["0", "..", "2.5"]
