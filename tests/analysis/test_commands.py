import json
import shlex
import subprocess
import sys
from pathlib import Path

import highspy
import pytest
from click.testing import CliRunner

from cclm.cli import main

SPEC = """param most = 1
set Item
potential worth[Item]
var take over worth
maximize worth @ take
constraint first:
    take[0]
constraint few:
    sum(take[i] for i in Item) <= most
constraint idle:
    for i in Item if i > 100:
        not take[i]
"""
GOOD = {"Item": 2, "worth": [[0, 1], [1, 3]]}
BAD = {"Item": 2, "worth": [[1, 3]]}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my rules.cclm").write_text(SPEC)

    def run(command, instances, *options):
        Path("in.jsonl").write_text("\n" + "".join(json.dumps(instance) + "\n" for instance in instances))
        return CliRunner().invoke(
            main, [command, "my rules.cclm", "in.jsonl", *options], catch_exceptions=False
        )

    return run


@pytest.mark.parametrize(
    "identity", [{"id": "a b's"}, {"id": 7}, {"id": -1.5}, {"id": ["d", 2]}, {"id": ""}, {}]
)
def test_solve_prints_the_command_that_explains_an_infeasible_instance(run, identity):
    solved = run("solve", [GOOD | identity, BAD | identity], "--set", "most=2", "--without", "idle")
    assert solved.exit_code == 1
    _, *arguments = shlex.split(solved.stderr.splitlines()[-1].partition("conflict: ")[2])
    assert arguments[-4:] == ["--set", "most=2.0", "--without", "idle"]
    explained = CliRunner().invoke(main, [*arguments, "--json"])
    assert explained.exit_code == 1
    (statement,) = json.loads(explained.stdout)["conflict"]
    assert (statement["constraint"], statement["line"], statement["bindings"]) == ("first", 7, {})


@pytest.mark.parametrize(
    ("ids", "options", "expected"),
    [
        ([6, 7], ["--id", "7"], 7),
        (["a"], [], "a"),
        ([None, None], ["--line", "3"], None),
        ([7, "7"], ["--id", "7", "--line", "3"], "7"),
    ],
)
def test_an_instance_is_picked_by_id_or_line(run, ids, options, expected):
    result = run("explain", [GOOD | {"id": each} for each in ids], *options, "--json")
    assert json.loads(result.stdout)["id"] == expected


@pytest.mark.parametrize(
    ("ids", "options", "message"),
    [
        ([7, 8, "7"], ["--id", "7"], "the id '7' is on lines 2, 4; choose one with --line N"),
        (["first", "second"], ["--id", "secnd"], "no instance has the id 'secnd'; did you mean 'second'?"),
        ([1, 2], ["--id", "x"], "no instance has the id 'x'; the ids are 1, 2"),
        ([None], ["--id", "x"], "no instance has the id 'x'; choose one that has no id with --line N"),
        ([1, 2], [], "has several instances; choose one with --id ID or --line N"),
        ([1], ["--line", "1"], "has no instance on line 1"),
        ([], ["--id", "x"], "has no instances"),
    ],
)
def test_an_unclear_choice_is_refused(run, ids, options, message):
    for command in ["explain"], ["export", "-o", "x.lp"]:
        result = run(command[0], [GOOD | {"id": each} for each in ids], *options, *command[1:])
        assert (result.exit_code, result.stderr) == (2, f"in.jsonl: {message}\n")


def test_why_not_prints_a_loss_and_values_or_else_a_conflict(run):
    dearer = json.loads(
        run("explain", [GOOD], "--why-not", "not take[1]", "--set", "most=2", "--json").stdout
    )
    assert (dearer["loss"], dearer["values"], "conflict" in dearer) == (3, {"take": [[0]]}, False)
    forbidden = run("explain", [GOOD], "--why-not", "take[1]", "--json")
    assert [one["constraint"] for one in json.loads(forbidden.stdout)["conflict"]] == ["first", "few"]
    assert forbidden.exit_code == 0
    misspelt = run("explain", [GOOD], "--why-not", "tak[1]")
    assert misspelt.exit_code == 2 and "<why-not>:1:1" in misspelt.stderr and "'take'" in misspelt.stderr


def test_top_writes_a_line_for_each_rank(run):
    result = run("solve", [GOOD, BAD], "--top", "5", "--confidence", "--set", "most=2")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(line["rank"], line["objective"]) for line in lines] == [(1, 4), (2, 1), (1, None)]
    assert lines[0]["confidence"] == {"take": [[0, None], [1, 3]]}
    assert result.exit_code == 1


def test_check_warns_of_a_constraint_that_never_applies(run):
    result = run("check", [GOOD | {"gold": {"take": [[0], [1]]}}, GOOD], "--json")
    counts = {name: (r["statements"], r["broken"]) for name, r in json.loads(result.stdout)["rules"].items()}
    assert counts == {"first": (2, 0), "few": (2, 1), "idle": (0, 0)}
    (warning,) = result.stderr.splitlines()
    assert warning.startswith("my rules.cclm:10: warning: the constraint idle never applies")
    assert result.exit_code == 0


def test_export_writes_the_file_and_never_over_an_input(run):
    assert run("export", [GOOD], "-o", "out.lp", "--without", "first").exit_code == 0
    assert " few.9: + take(0) + take(1) <= 1\n" in Path("out.lp").read_text()
    assert "first" not in Path("out.lp").read_text()
    Path("link.lp").symlink_to("in.jsonl")
    assert "would replace an input" in run("export", [GOOD], "-o", "link.lp").stderr


def test_checking_a_specification_alone_does_not_load_numpy():
    script = "import sys, cclm.cli; cclm.cli.main(['check', 'opinion'], standalone_mode=False)"
    subprocess.run([sys.executable, "-c", script + "; assert 'numpy' not in sys.modules"], check=True)


def test_every_command_takes_a_masked_score(run):
    masked = [{"Item": 3, "worth": [[0, 1], [1, float("-inf")], [2, 2]], "gold": {"take": [[0], [1]]}}]

    def printed(command, *options):
        result = run(command, masked, "--set", "most=3", *options)
        assert result.exit_code == 0, result.output
        assert "Infinity" not in result.stdout and "NaN" not in result.stdout
        return [json.loads(line) for line in result.stdout.splitlines()]

    ranked = [(each["objective"], each["values"]["take"]) for each in printed("solve", "--top", "9")]
    assert ranked == [(3, [[0], [2]]), (1, [[0]])]
    (reasons,) = printed("explain", "--json")
    assert (reasons["objective"], reasons["overruled"]) == (3, [])
    assert [share["value"] for share in reasons["shares"]] == [3]
    (why_not,) = printed("explain", "--json", "--why-not", "take[1]")
    assert (why_not["status"], len(why_not["conflict"])) == ("infeasible", 1)
    (survey,) = printed("check", "--json")
    assert survey["unreachable"] == 1 and not any(rule["broken"] for rule in survey["rules"].values())
    for name, optimum in ("out.lp", 3), ("out.mps", -3):
        printed("export", "-o", name)
        highs = highspy.Highs()
        highs.silent()
        highs.readModel(name)
        highs.run()
        assert highs.getObjectiveValue() == optimum
