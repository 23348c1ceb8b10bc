"""Spreadsheets and data frames through a model."""

import csv
import datetime
import gzip
import io
import json
import shutil
from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from cclm import Error
from cclm.cli import main
from cclm.corpora import Relation, Sentence, Span, read_corpus, segmentation, sheets
from cclm.corpora.assembly import Skipped
from cclm.corpora.formats.spreadsheet import beside
from cclm.corpora.sheets import Cell, Column, Row, Rows, excel
from cclm.model import Model, Recipe

WORD_LIST = Path(__file__).parents[2] / "benchmarks/word_list"
RECIPE = str(WORD_LIST / "recipe.toml")
TABLE = [
    ["id", "day", "review", "score"],
    ["007", "01/02/2024", "Zoë loved the pasta, and the wine. We hated the soup; sorry.", "4,5"],
    ["008", "2024-02-02", "", "-3.50"],
    ["009", "", 'We came at "noon".', "+44 20 7946 0958"],
]
ADDED = [
    "holder",
    "opinion",
    "target",
    "polarity",
    "predicted_score",
    "sentence",
    "start",
    "end",
    "record_id",
]
FIRST, SECOND = "Zoë loved the pasta, and the wine.", "We hated the soup; sorry."
EXPECTED = [
    TABLE[0] + ADDED,
    [*TABLE[1], "Zoë", "loved", "the pasta", "positive", "1.0", FIRST, "4", "9", "1"],
    [*TABLE[1], "Zoë", "loved", "the wine", "positive", "1.0", FIRST, "4", "9", "1"],
    [*TABLE[1], "We", "hated", "the soup", "negative", "1.0", SECOND, "38", "43", "1"],
    [*TABLE[2], *[""] * 8, "2"],
    [*TABLE[3], *[""] * 8, "3"],
]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, model=RECIPE, **options):
    return CliRunner().invoke(main, ["predict", str(model), *arguments], catch_exceptions=False, **options)


def delimited(table, delimiter=",", **options):
    csv.writer(text := io.StringIO(), delimiter=delimiter, **options).writerows(table)
    return text.getvalue()


def workbook(name, **tables):
    with xlsxwriter.Workbook(name, {"strings_to_formulas": False}) as book:
        for title, table in tables.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(table):
                sheet.write_row(number, 0, row)
    return name


def saved(content, name="in.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def table_of(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter="\t" if name.endswith("tsv") else ","))


def predicted(*arguments, **options):
    result = run(*arguments, "-o", "out.csv", **options)
    assert result.exit_code == 0, result.stderr
    return table_of("out.csv")


def spaced_out(table):
    return [[], table[0], [""] * 4, *table[1:], [" "], []]


TITLES = [["Reviews"], ["Reviews, March 2024"], ["Exported", "2024-03-01"], ["Feedback", "", "", ""]]
AS_SAVED = {
    "clean": delimited(TABLE),
    "semicolons": "\ufeff" + delimited(TABLE, ";"),
    "Excel's hint": "sep=;\n" + delimited(TABLE, ";"),
    "tabs": delimited(TABLE, "\t", lineterminator="\n"),
    "bars": delimited(TABLE, "|"),
    "CR": delimited(TABLE, lineterminator="\r"),
    "spaces": delimited(TABLE, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "blank rows": delimited(spaced_out(TABLE)),
    "blank columns": delimited([["", *row, "", ""] for row in TABLE]),
    "header again": delimited([*TABLE[:2], TABLE[0], *TABLE[2:]]),
    "titles": delimited([*TITLES, *spaced_out(TABLE)], ";"),
    **{f"title {title}": delimited([title, *TABLE], ";") for title in TITLES},
    "unquoted title": "Reviews, March 2024\n" + delimited(TABLE),
}


@pytest.mark.parametrize("name", AS_SAVED)
@pytest.mark.parametrize("options", [(), ("--text", " REVIEW")])
def test_a_sheet_as_people_save_it_gives_the_same_rows(name, options):
    assert predicted(saved(AS_SAVED[name]), *options) == EXPECTED


def test_every_kind_of_input_and_output():
    assert predicted(workbook("IN.XLSX", Notes=[["Read me"]], Data=[*TITLES, *spaced_out(TABLE)])) == EXPECTED
    assert predicted(saved(gzip.compress(AS_SAVED["tabs"].encode()), "in.tsv.gz")) == EXPECTED
    assert predicted("-", "--text", "review", input=AS_SAVED["semicolons"]) == EXPECTED
    for name in "out.tsv", "out.xlsx", "out.html":
        assert run("IN.XLSX", "-o", name).exit_code == 0
    assert table_of("out.tsv") == EXPECTED
    assert list(openpyxl.load_workbook("out.xlsx").active.values)[1] == (*EXPECTED[1][:8], 1, FIRST, 4, 9, 1)
    lines = [json.loads(line) for line in run("IN.XLSX").stdout.splitlines()]
    assert [list(line["columns"].values()) for line in lines] == [TABLE[1], *TABLE[1:]]
    assert run("IN.XLSX", "--show").stdout.count("opinion[1]") == 2
    assert len(run("IN.XLSX", "--instances").stdout.splitlines()) == 3


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_line_break_in_a_cell_is_kept_and_changes_no_finding(end):
    broken = [[cell.replace("the soup", f"the{end}soup") for cell in row] for row in TABLE]
    for name in saved(delimited(broken)), workbook("in.xlsx", Data=broken):
        found = predicted(name)
        assert found[1][2] == broken[1][2]
        assert [row[3:] for row in found] == [row[3:] for row in EXPECTED]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("review\nGood, but slow\nBad, and cold\n", ["Good, but slow", "Bad, and cold"]),
        ("Reviews\n\nReview Text\nFine\n", ["Fine"]),
        ("Bewertung\nSehr gut\n", ["Sehr gut"]),
        ("Reviews\nid,Bewertung\n1,Das war sehr gut\n", ["Das war sehr gut"]),
        ("id,kind,Bewertung\n1,comment,Das war sehr gut\n", ["Das war sehr gut"]),
        ("kind,details\ncomment,It was fine\nreview,It was not\n", ["It was fine", "It was not"]),
        ("Hotel,Ritz\nid,review\n1,It was fine\n", ["It was fine"]),
        (",title,reviewText\n0,A night to forget,Bad\n", ["Bad"]),
        ("review,notes\n5,It was very good\n", ["It was very good"]),
        ("comment,Text\na,b\n", ["b"]),
        ("id,text,stars\n1\n2,b\n", ["", "b"]),
        ("id,text\n1," + "a" * 200_000, ["a" * 200_000]),
        (
            "topic,details\nBilling,It was far too dear\nFeedback,Good food\nLate delivery,It came cold\n",
            ["It was far too dear", "Good food", "It came cold"],
        ),
    ],
    ids=range(13),
)
def test_the_column_that_is_plainly_meant(content, texts):
    assert [row.text for row in Rows([saved(content)])] == texts


@pytest.mark.parametrize(
    ("content", "text", "message"),
    [
        (AS_SAVED["clean"].encode("utf-16"), None, "in.csv:1: this is not UTF-8"),
        (delimited(TABLE[::2]).encode("utf-16-le"), None, "in.csv:1: this is not UTF-8"),
        (AS_SAVED["clean"].encode("cp1252"), None, "in.csv:2: this is not UTF-8"),
        ("\n,,\n\v\n", None, "is empty"),
        ("pros,cons\nthe food was good,the room was not\n", None, "--text.*'pros', 'cons'"),
        ("review,comment\na,b\n", None, "--text"),
        ("1,We loved the pasta.\n2,We hated the soup.\n", None, "add a header"),
        ("We loved the pasta.\nWe hated the soup.\n", None, "add a header"),
        (AS_SAVED["titles"], "reveiw", "no column is called 'reveiw'; did you mean 'review'"),
        ("a,a\nb,c\n", "a", "2 columns are called 'a'"),
        ('id,review\n1,"a\nb"\n2,Good, but slow\n', None, "in.csv:4: this row has 3 cells"),
        ('id,review\n1,"Good\n2,Bad\n', None, "in.csv:2: a cell starts with a quotation mark"),
        ('id\treview\n1\t"Good" food\n', None, "in.csv:2: a cell starts with a quotation mark"),
    ],
    ids=range(13),
)
def test_what_is_ambiguous_or_broken_gets_its_cause(content, text, message):
    with pytest.raises(Error, match=message):
        list(Rows([saved(content)], text))


@pytest.mark.parametrize(
    "table",
    [
        [["Bewertung"], ["Sehr gut"], ["Feedback"], ["Das war nichts"]],
        [["What did you think of it?"], ["We loved it."], ["Feedback"], ["Too dear."]],
        [["topic", "details"], ["Billing", "Dear"], ["Feedback", "Fine"], ["Rooms", "Cold"]],
        [["topic", "details"], ["Feedback", "Fine"], ["Rooms", "Cold"]],
        [["topic", "details"], ["Feedback", "Fine"], ["A late delivery", "It came cold"]],
    ],
)
def test_a_cell_with_a_usual_name_loses_no_row(table):
    for name in saved(delimited(table)), workbook("in.xlsx", Data=table):
        with pytest.raises(Error, match=r"cannot tell whether 'Feedback'.*--text"):
            list(Rows([name]))
        assert [row.text for row in Rows([name], table[0][-1])] == [row[-1] for row in table[1:]]


def test_other_mistakes_are_named_and_write_nothing():
    saved(AS_SAVED["clean"])
    for arguments, message in [
        ([saved(b"\xd0\xcf\x11\xe0", "old.xls")], "save it again as .xlsx"),
        (["missing.xlsx"], "missing.xlsx: No such file"),
        (["in.csv", saved("Hi.", "a.txt")], "a.txt: this is no spreadsheet"),
        ([saved("text\n" + "a " * 20_000, "long.csv")], "Excel holds 32,767 characters"),
    ]:
        assert message in run(*arguments, "-o", "out.xlsx").stderr and not Path("out.xlsx").exists()
    assert "would replace an input" in run("in.csv", "-o", "in.csv").stderr
    with pytest.raises(Error, match="a spreadsheet has no labelled spans"):
        read_corpus("in.csv")


def test_names_that_clash_repeat_or_are_missing():
    header = ["", "text", "Target", "predicted_target", "x", "x"]
    cells = ["0", "I loved the wine", "t", "p", "a", "b"]
    names, row = predicted(saved(delimited([header, cells])))
    assert names[:9] == [*header, "holder", "opinion", "predicted_predicted_target"]
    assert row[:9] == [*cells, "I", "loved", "the wine"]
    assert predicted(saved(delimited(TABLE[:1]))) == EXPECTED[:1]


def test_several_files_and_sheets_share_their_columns():
    workbook("b.xlsx", May=[["text", "shop"], ["b", "x"]], June=[["text"], ["c", "No name."]])
    found = predicted(saved("id,text\n1,a\n"), "b.xlsx")
    assert [[*row[:4], row[-1]] for row in found] == [
        ["id", "text", "shop", "", "record_id"],
        ["1", "a", "", "", "in.csv:1"],
        ["", "b", "x", "", "b.xlsx:May:1"],
        ["", "c", "", "No name.", "b.xlsx:June:1"],
    ]


def test_rows_keep_their_own_findings_across_batches_and_blanks():
    texts = [" ".join([f"P{k} loved the wine."] * (k % 4)) for k in range(400)]
    found = predicted(saved(delimited([["n", "text"], *enumerate(texts)])))
    expected = [[str(k), f"P{k}" if k % 4 else ""] for k in range(400) for _ in range(k % 4 or 1)]
    assert [[row[0], row[2]] for row in found[1:]] == expected


def test_excel_keeps_its_types_and_formats():
    cells = [
        (501, "00000", "00501"),
        (1234567, "000\\-00\\-0000", "001-23-4567"),
        (datetime.datetime(2024, 2, 1), "dd/mm/yyyy", "2024-02-01"),
        (datetime.datetime(2024, 2, 1, 9, 30), "yyyy-mm-dd hh:mm", "2024-02-01 09:30:00"),
        (datetime.time(9, 30), "hh:mm", "09:30:00"),
        (-0.25, "0%", "-0.25"),
        (False, "General", "FALSE"),
        (0, "General", "0"),
        ("0012", "@", "0012"),
    ]
    book = openpyxl.Workbook()
    book.active.append([*"abcdefghi", "uncalculated", "text"])
    book.active.append([*(value for value, _, _ in cells), "=1+1", "Fine."])
    for cell, (_, format, _) in zip(book.active[2], cells):
        cell.number_format = format
    book.save("in.xlsx")
    assert predicted("in.xlsx")[1][:10] == [*(text for _, _, text in cells), "'=1+1"]
    run("in.xlsx", "-o", "out.xlsx")
    written = openpyxl.load_workbook("out.xlsx").active[2]
    assert [(cell.value, cell.number_format) for cell in written[:9]] == [each[:2] for each in cells]


def test_no_text_becomes_a_formula(caplog):
    texts = [
        "=1+1",
        "@A1 loved the wine",
        "-2+3",
        " +cmd|' /C calc'!A0",
        "{=1}",
        "<r><t>x</t></r>",
        "http://a.b",
    ]
    saved(delimited([["=name", "text"], *([text, text] for text in texts)]))
    run("in.csv", "-o", "out.csv")
    assert [row[0] for row in table_of("out.csv")] == [f"'{t}" for t in ("=name", *texts[:4])] + texts[4:]
    assert table_of("out.csv")[2][2] == "'@A1" and "9 formulas" in caplog.text
    run("in.csv", "-o", "out.xlsx")
    column = openpyxl.load_workbook("out.xlsx").active["A"]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in column] == [
        (text, "s", None) for text in ("=name", *texts)
    ]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(
        st.lists(st.sampled_from([*'a0 ,;|"\t\r\n\x01é<&\U0001f600', "_x0041_"])).map("".join), min_size=1
    )
)
def test_what_is_written_is_read_back(tmp_path_factory, texts):
    texts = [f"a{text}" for text in texts]
    for format in sheets.FORMATS:
        with (path := tmp_path_factory.getbasetemp() / f"again.{format}").open("wb") as file:
            sheets.write([["n", "text"], *enumerate(map(Cell, texts))], file, Skipped(), format)
        assert [row.text for row in Rows([path])] == texts


def test_a_stream_of_new_words_does_not_pile_up_in_spacy(monkeypatch):
    monkeypatch.setattr(segmentation, "MAX_NEW_WORDS", 2000)
    for batch in range(3):
        assert segmentation.count_tokens(" ".join(f"w{batch}x{k}" for k in range(900))) == 900
    assert len(segmentation._sentencizer().vocab) < 2700


def test_rows_past_excels_last_go_to_another_sheet(monkeypatch):
    monkeypatch.setattr(excel, "MAX_ROWS", 3)
    run(saved("text\na\nb\nc\n"), "-o", "out.xlsx")
    columns = [[cell.value for cell in sheet["A"]] for sheet in openpyxl.load_workbook("out.xlsx")]
    assert columns == [["text", "a", "b"], ["text", "c"]]


def laid_out(spans, relations):
    sentence = Sentence(
        "1", "a b c", tuple(Span(2 * k, 2 * k + 1, *s) for k, s in enumerate(spans)), relations
    )
    header, *rows = beside([(Row(1, sentence.text, {}), [sentence])], lambda: [Column("x")])
    return [{name: value for name, value in zip(header[:-4], row) if value} for row in rows]


def test_a_users_own_label_may_be_target():
    assert laid_out([("drug",), ("target",), ("target",)], (Relation(0, 1, "binds"),)) == [
        {"span": "a", "label": "drug", "binds": "b", "binds label": "target"},
        {"span": "c", "label": "target"},
    ]


def test_other_labels_unlinked_targets_and_a_links_own_polarity():
    assert laid_out([("Person",), ("Firm",), ("Place",)], (Relation(0, 1, "score"),)) == [
        {"span": "a", "label": "Person", "score": "b", "score label": "Firm"},
        {"span": "c", "label": "Place"},
    ]
    link = Relation(0, 1, "target", {"polarity": "Negative"})
    assert laid_out([("opinion", {"polarity": "positive"}), ("target",), ("target",)], (link,)) == [
        {"opinion": "a", "target": "b", "polarity": "negative"},
        {"target": "c"},
    ]


def test_a_task_that_reads_its_own_csv_still_does():
    shutil.copytree(WORD_LIST, "own")
    with Path("own/task.py").open("a") as file:
        file.write("\ndef read(path):\n    return [Sentence('mine', 'We came')]\n")
    assert json.loads(run(saved("text\na\n"), model="own/recipe.toml").stdout)["id"] == "mine"
    assert json.loads(run("in.csv", "--text", "text", model="own/recipe.toml").stdout)["text"] == "a"


def test_a_trained_model_reads_sheets_frames_and_still_columns_of_tags(folder, monkeypatch):
    pytest.importorskip("en_core_web_sm")
    text = "It opened on Monday. Critics praised the film."
    assert predicted(saved(f"id,text\n01,{text}\n"), model=folder)[1][:5] == [
        *("01", text, "Critics", "praised", "the film")
    ]
    monkeypatch.setattr(segmentation, "MAX_NEW_WORDS", 0)  # so the parser is loaded again
    assert list(Model.load(folder).predict(pd.DataFrame({"text": [text]}))["target"]) == ["the film"]
    tagged = run(saved("Critics\tB-holder\nleft\tO\n", "in.tsv"), model=folder)
    assert json.loads(tagged.stdout)["text"] == "Critics left"


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_a_frame_gives_a_frame(library):
    model = Recipe.load(RECIPE).model()
    columns = {name: [cell or None for cell in cells] for name, *cells in zip(*TABLE)}
    frame = library.DataFrame(columns | {"day": [datetime.datetime(2024, 2, k) for k in (1, 2, 3)]})
    if library is pd:
        frame = frame.astype({"id": "category"}).set_axis(["x", "y", "x"])
    found = model.predict(frame)
    assert type(found) is type(frame) and list(found.columns) == EXPECTED[0]
    assert found[TABLE[0]].equals(frame.iloc[[0, 0, 0, 1, 2]] if library is pd else frame[[0, 0, 0, 1, 2]])
    cells = [["" if pd.isna(cell) else str(cell) for cell in found[name]] for name in ADDED]
    assert list(map(list, zip(*cells))) == [row[4:] for row in EXPECTED[1:]]
    for nothing in model.predict(frame, text="ID"), model.predict(frame.head(0)):
        assert list(nothing.dtypes) == list(found.dtypes) and all(map(pd.isna, nothing["opinion"]))
    with pytest.raises(Error, match="no column is called 'body'"):
        model.predict(frame, text="body")
    with pytest.raises(Error, match="text= names a column"):
        model.predict(["a"], text="body")
