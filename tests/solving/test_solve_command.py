import gzip
import itertools
import json
import os
import select
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from cclm import Error, files
from cclm.cli import main


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def solve(*arguments, stdin=None):
    return CliRunner().invoke(main, ["solve", "opinion", *arguments], input=stdin, catch_exceptions=False)


def lines(*instances):
    return "".join(json.dumps(instance) + "\n" for instance in instances).encode()


def objectives(text):
    return [json.loads(line)["objective"] for line in text.splitlines()]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: b"\n \t\n" + text.replace(b"\n", b"\n\n"),
        lambda text: text.rstrip(),
    ],
)
def test_files_as_people_save_them(sentence, tmp_path, save):
    content = save(lines(sentence, sentence))
    (tmp_path / "my scores.jsonl").write_bytes(content)
    (tmp_path / "é.jsonl.gz").write_bytes(gzip.compress(content))
    for result in solve("my scores.jsonl"), solve("é.jsonl.gz"), solve("-", stdin=content):
        assert (result.exit_code, objectives(result.stdout)) == (0, pytest.approx([1.31, 1.31]))


def test_params_and_ablations(sentence):
    assert objectives(solve("-", "--set", "entity_weight=0.5", stdin=lines(sentence)).stdout) == [1.25]
    loose = solve("-", "--without", "uniqueness", stdin=lines(sentence))
    assert objectives(loose.stdout) == pytest.approx([1.31 + 0.7 * (0.1 + 0.3)])


def test_an_infeasible_instance_does_not_cost_the_others_their_answers(sentence):
    result = solve("-", stdin=lines(sentence, sentence | {"id": "bad", "entity": []}, sentence))
    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert [answer["status"] for answer in answers] == ["optimal", "infeasible", "optimal"]
    assert result.exit_code == 1
    assert "<stdin>:2 (id 'bad'): infeasible" in result.stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"Span": [}', "<stdin>:2:11: expected one JSON"),
        (b"[1]", "one JSON object"),
        (b'{"a": "\xe9"}', "UTF-8"),
    ],
)
def test_bad_input_leaves_an_earlier_output_alone(sentence, tmp_path, content, message):
    (tmp_path / "out.jsonl").write_text("earlier")
    result = solve("-", "-o", "out.jsonl", stdin=lines(sentence) + content)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.jsonl"], "absent.jsonl: No such file"),
        (["in.jsonl", "-o", "./in.jsonl"], "would replace an input"),
        (["-", "-o", "."], "Is a directory"),
        (["in.jsonl", "-o", "absent/out.jsonl"], "absent/out.jsonl: No such file"),
        (["in.jsonl", "--set", "entity_weight"], "expected NAME=NUMBER"),
        (["in.jsonl", "--without", "unique"], "did you mean 'uniqueness'"),
    ],
)
def test_a_wrong_call(sentence, tmp_path, arguments, message):
    (tmp_path / "in.jsonl").write_bytes(lines(sentence))
    result = solve(*arguments)
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_jobs_change_nothing(sentence):
    content = lines(*(sentence | {"id": k} for k in range(4500)))
    assert solve("-", "--jobs", "2", stdin=content).stdout == solve("-", stdin=content).stdout


@pytest.mark.parametrize("spelling", [b"NaN", b"Infinity", b"1e999"])
def test_a_number_that_is_not_finite_is_named_by_line_table_and_row(sentence, spelling):
    result = solve("-", stdin=lines(sentence).replace(b"0.6", spelling))
    assert result.exit_code == 2
    assert result.stderr.startswith("<stdin>:1 (id 's1'): table entity: row 3 ")


@pytest.mark.parametrize("output", ["mine.cclm", "base", "in.jsonl"])
def test_the_output_replaces_no_file_that_is_read(sentence, tmp_path, output):
    contents = {"mine.cclm": b'extends "base"', "base": b'extends "opinion"', "in.jsonl": lines(sentence)}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    result = CliRunner().invoke(main, ["solve", "mine", "in.jsonl", "-o", output])
    assert (result.exit_code, "would replace an input" in result.stderr) == (2, True)
    assert (tmp_path / output).read_bytes() == contents[output]


def test_inputs_that_are_not_named_are_not_replaced(tmp_path, monkeypatch):
    (tmp_path / "in.jsonl").touch()
    (tmp_path / "a.txt").touch()
    with (tmp_path / "in.jsonl").open() as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        for output, source in [("in.jsonl", "-"), (tmp_path, "in.jsonl"), ("a.txt", "a.ann")]:
            with pytest.raises(Error, match="would replace an input"):
                files.refuse_to_replace(output, [source])


@pytest.mark.parametrize("output", ["out.csv", "out.HTML", "out.tsv.gz"])
def test_a_name_that_promises_another_format_is_refused(sentence, tmp_path, output):
    result = solve("-", "-o", output, stdin=lines(sentence))
    assert (result.exit_code, "this output is JSON Lines" in result.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


def test_replacing_a_folder_keeps_the_files_that_the_user_put_there(tmp_path):
    for version in "old", "new":
        with files.writing_folder("model", "marker") as draft:
            (draft / "marker").write_text(version)
        if version == "old":
            (tmp_path / "model" / "notes.txt").write_text("mine")
    found = {path.name: path.read_text() for path in (tmp_path / "model").iterdir()}
    assert found == {"marker": "new", "notes.txt": "mine"}


@pytest.mark.parametrize("step", ["copyfile", "rename"])
@pytest.mark.parametrize("calls", [0, 1])
def test_ctrl_c_while_a_folder_is_replaced_loses_nothing(tmp_path, monkeypatch, step, calls):
    before = {"marker": "old", "notes.txt": "mine", "more.txt": "mine too"}
    (tmp_path / "model").mkdir()
    for name, text in before.items():
        (tmp_path / "model" / name).write_text(text)
    module, count = (shutil if step == "copyfile" else Path), itertools.count()
    real = getattr(module, step)

    def interrupted(*arguments, **options):
        if next(count) == calls:
            raise KeyboardInterrupt
        return real(*arguments, **options)

    monkeypatch.setattr(module, step, interrupted)
    with pytest.raises(KeyboardInterrupt), files.writing_folder("model", "marker") as draft:
        (draft / "marker").write_text("new")
    assert {path.name: path.read_text() for path in tmp_path.glob("*/*")} == before


def test_a_terminal_that_lacks_a_character_gets_it_spelled_out(tmp_path):
    (tmp_path / "a.cclm").write_text("set \u0416", "utf-8")
    command = [sys.executable, "-m", "cclm", "check", "a.cclm"]
    assert b"\\u0416" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})


@pytest.mark.skipif(os.name != "posix", reason="waits on a pipe")
def test_a_slow_pipe_is_answered_line_by_line_and_a_bad_line_ends_the_run(sentence):
    command = [sys.executable, "-m", "cclm", "solve", "opinion", "-"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        for half in lines(sentence) + b"\n" + lines(sentence)[:9], lines(sentence)[9:]:
            process.stdin.write(half)
            assert select.select([process.stdout], [], [], 300)[0]
            assert objectives(process.stdout.readline()) == pytest.approx([1.31])
        process.stdin.write(b"oops\n")
        assert process.wait(60) == 2
        assert process.stderr.read().startswith(b"<stdin>:4:1: expected")


@pytest.mark.parametrize("output", ["review/", "review/.", "review.jsonl/"])
def test_a_folders_name_never_becomes_a_file(sentence, output):
    for command in ["solve", "opinion", "-"], ["convert", "-", "--to", "csv"]:
        content = lines(sentence | {"text": "Hi."})
        result = CliRunner().invoke(main, [*command, "-o", output], input=content)
        assert (result.exit_code, "this names a folder" in result.stderr) == (2, True)
        assert not list(Path().iterdir())


@pytest.mark.parametrize("output", ["a.jsonl", "a.jsonl.gz", "a.csv", "b.ann", "brat/"])
def test_a_full_disk_leaves_nothing_half_new(output):
    resource = pytest.importorskip("resource")
    spans = [{"start": start, "end": start + 1, "label": "opinion"} for start in range(200)]
    content = lines({"text": "x" * 200, "spans": spans})
    earlier = {name: "earlier" for name in [output] if name.startswith("a.")}
    for name, text in earlier.items():
        Path(name).write_text(text)
    CliRunner().invoke(main, ["convert", "-"], input=content)  # all that it imports is then loaded
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, limits[1]))
    try:
        result = CliRunner().invoke(main, ["convert", "-", "-o", output], input=content)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (result.exit_code, "File too large" in result.stderr) == (2, True)
    assert {path.name: path.read_text() for path in Path().iterdir()} == earlier
