"""What each task reads from its format, with and without the right answers."""

import json

import pytest

import cclm
from benchmarks import task_data
from cclm.tasks import citations, dependencies, events, relations, roles

SAMPLES = task_data.samples()
MODULES = {
    module.__name__.rpartition(".")[2]: module
    for module in (citations, dependencies, events, relations, roles)
}


@pytest.fixture
def read(tmp_path):
    def read_text(module, text):
        (tmp_path / "in.txt").write_bytes(text.encode())
        return list(module.read(str(tmp_path / "in.txt")))

    return read_text


def conllu(*rows):
    """Each row is a word, its part of speech, its head, and any columns after the tenth."""
    lines = (
        [str(n), word, word, pos, "_", "_", head, "dep", "_", "_", *rest]
        for n, (word, pos, head, *rest) in enumerate(map(str.split, rows), 1)
    )
    return "".join("\t".join(line) + "\n" for line in lines)


def sentence(**keys):
    return json.dumps([{"tokens": ["Ann", "Lee", "of", "Rome"], **keys}])


@pytest.mark.parametrize("task", MODULES)
def test_a_file_saved_on_windows(task, read):
    text = SAMPLES[task].train.read_text(encoding="utf-8")
    windows, clean = (
        [getattr(each, "sentence", each) for each in read(MODULES[task], content)]
        for content in ("\ufeff\r\n" + text.replace("\n", "\r\n") + "\r\n", text)
    )
    assert windows == clean


@pytest.mark.parametrize("tags", ["B-Peop I-Peop O B-Loc", "B-Peop L-Peop O U-Loc"])
def test_relations(read, tags):
    text = sentence(tags=tags.split(), relations=[{"head": 0, "type": "Live_In", "tail": 1}])
    assert read(relations, text)[0].gold == {
        "entity": [((0, 2), "Peop"), ((3, 4), "Loc")],
        "relation": [((0, 2), "Live_In", (3, 4))],
    }


def test_a_relation_with_a_mistyped_entity_is_wrong():
    def items(kind):
        entities = [((0, 2), kind), ((3, 4), "Loc")]
        return relations.items({"entity": entities, "relation": [((0, 2), "Live_In", (3, 4))]})["relations"]

    assert len(items("Peop")) == 1 and not items("Peop") & items("Org")


def test_roles(read):
    rows = "the DET 2 _ _ _", "men NOUN 5 _ ARG0 ARG0", "who PRON 4 _ R-ARG0 _", "won VERB 2 win.01 V _"
    won, left = read(roles, conllu(*rows, "left VERB 0 leave.11 _ V"))
    assert roles.gold(won) == {"role": [((1, 2, 1), "ARG0"), ((2, 3, 2), "R-ARG0")]}
    assert roles.gold(left) == {"role": [((0, 4, 1), "ARG0")]}


def test_dependencies(read):
    (found,) = read(dependencies, conllu("Birds NOUN 2", "sing VERB 0"))
    assert (found.words, found.gold) == (["ROOT", "birds", "sing"], {"arc": [(2, 1), (0, 2)]})


def test_citations(read):
    (found,) = read(
        citations, '<author>A. Lee,</author><title> "On 1999 ways," </title> <date> 1990 </date>.'
    )
    assert found.words == ["A.", "Lee,", '"On', "1999", 'ways,"', "1990."]
    assert [field for _, field in found.gold["tag"]] == ["author"] * 2 + ["title"] * 3 + ["date"]
    cues = [key for key in citations.cues(found) if key[1] != "punctuated"]
    assert cues == [(2, "quoted"), (3, "quoted"), (4, "quoted"), (5, "year")]


def test_events(read):
    one, other = read(
        events, "a\tsaid\tran\t7\t3\tAFTER\nb\tate\tleft\t1\t2\tVAGUE\na\tran\tfell\t3\t9\tBEFORE\n"
    )
    assert events.gold(one) == {"order": [(7, "AFTER", 3), (3, "BEFORE", 9)]}
    assert (events.tokens(one), other.id) == (["said", "ran", "fell"], "b")


def test_new_examples_have_no_gold(read):
    assert read(relations, sentence())[0].gold == {"entity": [], "relation": []}
    assert roles.gold(read(roles, conllu("Birds NOUN 2 _", "sing VERB 0 sing.01"))[0]) is None
    assert read(dependencies, conllu("Birds NOUN _", "sing VERB _"))[0].gold is None
    assert read(citations, "A. Lee. When x <y. 1990.")[0].gold is None
    assert events.gold(read(events, "a said ran 1 2")[0]) is None


@pytest.mark.parametrize(
    ("module", "text", "message"),
    [
        (relations, '[\n{"tokens": }]', "in.txt:2:12: this is not valid JSON"),
        (relations, sentence(tags=["O"], relations=[]), "record 1: there are 1 tags for 4 words"),
        (relations, sentence(tags=["Peop", "O", "O", "O"], relations=[]), "record 1: .* not 'Peop'"),
        (
            relations,
            sentence(tags=["O"] * 4, relations=[{"head": -1, "tail": 0, "type": "Kill"}]),
            "record 1: .* joins entities -1 and 0",
        ),
        (roles, conllu("Birds NOUN 2 _", "sing VERB 0 sing.01 V"), "in.txt:1: expected 11 columns"),
        (roles, conllu("Birds NOUN _ _", "sing VERB _ sing.01"), "sentence 1: .* with heads"),
        (dependencies, conllu("Birds _ 2", "sing _ 0"), "sentence 1: .* part of speech"),
        (citations, "\n<author> A. Lee </author> stray <date> 1990 </date>", "in.txt:2: expected each word"),
        (citations, "<author> A. <date> 1990 </date> Lee </author>", "in.txt:1: expected each word"),
        (citations, "<author> A. Lee", "in.txt:1: expected each word"),
        (events, "a\t\tran\t1\t2\tAFTER", "in.txt:1: expected a document"),
        (events, "a said ran one 2 AFTER", "in.txt:1: expected a document"),
        (events, "a said ran 1 2 AFTER\na ran said 2 1 AFTER", "in.txt:2: .* only once"),
    ],
)
def test_bad_input_is_named(read, module, text, message):
    with pytest.raises(cclm.Error, match=message):
        read(module, text)
