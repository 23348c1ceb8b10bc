import json
import random
import re
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import cclm
from cclm.cli import main
from cclm.support import dependencies
from cclm.support.text_tables import Table

SPEC = """
param bias = 0
set Item
potential score[Item]
var pick over score
maximize score @ pick + bias * sum(pick[i] for i in Item)
constraint at_most_one:
    sum(pick[i] for i in Item) <= 1
"""
TASK = """
from pathlib import Path
from cclm.model import Task

class Largest(Task):
    settings = {"long lists": lambda example: len(example["sizes"]) > 3}

    def read(self, path):
        for number, line in enumerate(Path(path).read_text().splitlines()):
            yield {"id": number, "doc": number // 3, "text": line, "sizes": [int(n) for n in line.split()]}

    def gold(self, example):
        return {"pick": [example["sizes"].index(max(example["sizes"]))]}

    def counts(self, case, values):
        right = len(set(values["pick"]) & set(case.gold["pick"]))
        return {"largest": (right, len(values["pick"]), right, 1)}

def items(example):
    return len(example["sizes"])

def features(example, item):
    with Path("scored.log").open("a") as log:
        log.write(".")
    return {"size": example["sizes"][item] / 10}
"""
RECIPE = """
spec = "pick.cclm"
task = "largest.py"
[tune]
bias = [0, 20]
[supply]
Item = "items"
[supply.score]
use = "Classifier"
features = "features"
output = "margin"
estimator = { use = "sklearn.linear_model.LogisticRegression" }
[baselines]
alone = "local"
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name, content in {"pick.cclm": SPEC, "largest.py": TASK, "largest.toml": RECIPE}.items():
        Path(name).write_text(content)
    numbers = random.Random(0)
    Path("lists.txt").write_text(
        "\n".join(" ".join(map(str, numbers.sample(range(99), 3 + k % 2))) for k in range(60))
    )


def run(*arguments, status=0):
    result = CliRunner().invoke(main, ["experiment", *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def settings(*arguments, status=0):
    return json.loads(run(*arguments, "--json", status=status).stdout)["settings"]


def write_instances(name, *instances):
    Path(name).write_text(
        "".join(json.dumps({"Item": len(each["score"]), **each}) + "\n" for each in instances)
    )


def instance(scores, right, **more):
    return {"score": list(enumerate(scores)), "gold": {"pick": [[k] for k in right]}, **more}


def counts(system, metric="pick"):
    return [system["scores"][metric][key] for key in ("right", "predicted", "gold")]


def test_instances_are_scored_with_what_was_missed():
    write_instances(
        "i.jsonl", instance([2, 1], [0]), instance([1, 3], [0]), instance([-1], [], missed={"pick": 1})
    )
    (found,) = settings("pick", "i.jsonl", "--ablate").values()
    assert counts(found["systems"]["pick"]) == [1, 2, 3]
    assert (
        counts(found["systems"]["no constraints"])
        == counts(found["systems"]["without at_most_one"])
        == [2, 4, 3]
    )
    assert found["candidate_recall"] == {"pick": pytest.approx(2 / 3)}


def test_each_variant_is_tuned_on_development_data_alone():
    write_instances("dev.jsonl", instance([-1, -2], [0]))
    write_instances("test.jsonl", instance([-1, -2], []), instance([1, -2], [0]))
    Path("shifted.cclm").write_text(
        'extends "pick"\nmaximize score @ pick + (bias - 2) * sum(pick[i] for i in Item)'
    )
    arguments = "pick.cclm", "test.jsonl", "--dev", "dev.jsonl", "--variant", "shifted.cclm"
    systems = settings(*arguments, "--tune", "bias=0,1.5,3.5")["all instances"]["systems"]
    assert (systems["pick"]["params"], systems["shifted"]["params"]) == ({"bias": 1.5}, {"bias": 3.5})
    assert counts(systems["pick"]) == [1, 2, 1]  # 0 would have been better here


def test_a_variant_may_read_more_of_an_instance():
    write_instances("i.jsonl", instance([2, 1], [1], banned=[[0, 1]]))
    Path("ban.cclm").write_text('extends "pick"\ndata banned[Item]\nconstraint ban:\n    banned @ pick == 0')
    systems = settings("pick.cclm", "i.jsonl", "--variant", "ban.cclm")["all instances"]["systems"]
    assert (counts(systems["pick"]), counts(systems["ban"])) == ([0, 1, 1], [1, 1, 1])
    assert "ban: needs 'banned'" in run("largest.toml", "lists.txt", "--variant", "ban.cclm", status=2).stderr


def test_predicting_nothing_scores_zero():
    write_instances("i.jsonl", instance([-2], [0]))
    assert ["pick", "-", "0.00", "0.00"] in map(str.split, run("pick.cclm", "i.jsonl").stdout.splitlines())


def test_an_infeasible_instance_counts_as_empty():
    write_instances("i.jsonl", instance([2, 1], [0]), instance([1], [0]))
    Path("second.cclm").write_text('extends "pick"\nconstraint second:\n    pick[1]')
    system = settings("pick.cclm", "i.jsonl", "--variant", "second.cclm", status=1)["all instances"][
        "systems"
    ]["second"]
    assert (system["unsolved"], counts(system)) == (1, [0, 1, 2])


@pytest.mark.parametrize(
    ("more", "options", "message"),
    [
        ({"gold": None}, [], 'i.jsonl:1: has no "gold"'),
        ({"gold": {"pik": []}}, [], "did you mean 'pick'"),
        ({"gold": {"pick": [[7]]}}, [], "i.jsonl:1"),
        ({"missed": {"pick": -1}}, [], '"missed" must give a count'),
        ({}, ["--tune", "bais=1,2"], "did you mean 'bias'"),
        ({}, ["--tune", "bias=nan"], "finite"),
        ({}, ["--folds", "3"], "cannot make 3 folds"),
        ({}, ["--folds", "nowhere"], "nowhere: No such file"),
        ({}, ["--setting", "some"], "no setting is called 'some'"),
        ({}, ["-o", "i.jsonl"], "i.jsonl: File exists"),
    ],
)
def test_bad_input(more, options, message):
    write_instances("i.jsonl", instance([2, 1], [0], **more))
    assert message in run("pick.cclm", "i.jsonl", *options, status=2).stderr


def test_a_recipe_with_its_own_reader_metric_and_setting():
    found = settings("largest.toml", "lists.txt", "--folds", "3")
    assert {name: (each["test"], each["dev"]) for name, each in found.items()}["all examples"] == (48, 12)
    systems = found["all examples"]["systems"]
    assert (systems["largest"]["params"], counts(systems["largest"], "largest")) == (
        {"bias": 20},
        [48, 48, 48],
    )
    assert systems["alone"]["scores"]["largest"]["p"] < 0.05
    long = found["long lists"]
    assert 0 < long["test"] < 48
    assert counts(long["systems"]["largest, trained on all"], "largest") == [long["test"]] * 3


def test_only_what_changed_is_scored_again():
    def work(*options):
        Path("scored.log").write_text("")
        found = settings("largest.toml", "lists.txt", "--folds", "3", "--setting", "all", *options)
        return len(Path("scored.log").read_text()), found["all examples"]["systems"]

    everything, first = work()
    assert everything > 0
    assert work() == (0, first)

    damaged = sorted(Path("cache/cclm").glob("*.scores"))[0]
    damaged.write_bytes(damaged.read_bytes()[:-40])
    one_fold, resumed = work()
    assert 0 < one_fold < everything / 2
    assert resumed == first

    Path("pick.cclm").write_text(SPEC.replace("<= 1", "<= 2"))
    Path("pinned.cclm").write_text('extends "pick"\nparam bias = -50')
    scored, edited = work("--variant", "pinned.cclm")
    assert scored == 0
    assert edited["largest"]["scores"] != first["largest"]["scores"]
    assert (edited["pinned"]["params"], counts(edited["pinned"], "largest")) == ({"bias": -50}, [0, 0, 48])

    assert work("--fresh")[0] == everything
    Path("largest.py").write_text(TASK.replace("/ 10", "/ 20"))
    assert work()[0] == everything
    Path("lists.txt").write_text("100" + Path("lists.txt").read_text())
    assert work()[0] > 0


def test_reused_scores_are_announced():
    command = "largest.toml", "lists.txt", "--folds", "2", "--setting", "all", "--brief"
    said = [
        "2 of 2 folds come from the cache" in run(*command, *more).stderr for more in ([], [], ["--fresh"])
    ]
    assert said == [False, True, False]


LOOKUPS = {  # how the task comes by the number in side/scale.txt
    "as it scores": "def scale():\n    return float(Path('side', 'scale' + '.txt').read_text())",
    "as it loads": "SCALE = float(Path('side', 'scale' + '.txt').read_text())\nscale = lambda: SCALE",
    "by a helper's memo": "from scale_helper import scale",
    "in native code": """
import ctypes
def scale():
    libc, text = ctypes.CDLL(None), ctypes.create_string_buffer(9)
    file = libc.open("side/scale.txt".encode(), 0)
    libc.read(file, text, 8)
    libc.close(file)
    return float(text.value)
""",
}


def right_answers(*options):
    found = settings("largest.toml", "lists.txt", "--folds", "2", "--setting", "all", *options)
    return counts(found["all examples"]["systems"]["largest"], "largest")[0]


def scaled_task(monkeypatch, lookup, helper=""):
    """With a scale of 1 the model is always right. With 0 it has nothing to go by."""
    Path("side").mkdir()
    Path("side/scale.txt").write_text("1")
    Path("side/scale_helper.py").write_text(helper)
    monkeypatch.syspath_prepend("side")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setitem(sys.modules, "scale_helper", None)
    del sys.modules["scale_helper"]
    Path("largest.py").write_text(TASK.replace("/ 10", "/ 10 * scale() + 1") + lookup)
    assert right_answers() == 48
    Path("scored.log").write_text("")
    assert right_answers() == 48
    assert not Path("scored.log").read_text()


@pytest.mark.parametrize("how", LOOKUPS)
def test_an_edit_to_a_file_that_the_task_reads_is_seen(monkeypatch, how):
    memo = "import functools\nscale = functools.cache(lambda: float(open('side/scale' + '.txt').read()))"
    scaled_task(monkeypatch, LOOKUPS[how], memo)
    Path("side/scale.txt").write_text("0")
    right_answers()  # a helper that is still loaded must not leave its old result for the next process
    sys.modules.pop("scale_helper", None)
    assert right_answers() < 48


@pytest.mark.parametrize(
    "lookup",
    [
        "from scale_helper import scale",
        "def scale():\n    import scale_helper\n    return scale_helper.scale()",
    ],
)
def test_an_edit_to_a_helper_in_another_folder_is_seen(monkeypatch, lookup):
    scaled_task(monkeypatch, lookup, "scale = lambda: 1")
    Path("side/scale_helper.py").write_text("scale = lambda: 0")
    del sys.modules["scale_helper"]
    assert right_answers() < 48


def test_a_new_file_in_a_folder_that_the_task_lists_is_seen(monkeypatch):
    scaled_task(monkeypatch, "scale = lambda: not list(Path('side').glob('*.off'))")
    Path("side/any.off").touch()
    assert right_answers() < 48


def test_an_environment_variable_is_seen(monkeypatch):
    scaled_task(monkeypatch, "import os\nscale = lambda: float(os.environ.get('THE_SCALE', 1))")
    monkeypatch.setenv("THE_SCALE", "0")
    assert right_answers() < 48


def test_a_file_that_only_workers_read_is_seen():
    Path("scale.txt").write_text("1")
    lookup = "scale = lambda: float(Path('scale' + '.txt').read_text())"
    Path("largest.py").write_text(TASK.replace("/ 10", "/ 10 * scale() + 1") + lookup)
    assert right_answers("--jobs", "2") == 48
    Path("scale.txt").write_text("0")
    assert right_answers("--jobs", "2") < 48


def test_a_metric_may_read_a_file_and_give_partial_credit():
    credit = "float(Path('credit' + '.txt').read_text())"
    Path("largest.py").write_text(TASK.replace("right = len(", f"right = {credit} * len("))
    for value in 1, 0.25:
        Path("credit.txt").write_text(str(value))
        assert right_answers() == 48 * value


def test_an_edit_to_cclm_is_seen(monkeypatch):
    package = Path("package").absolute()
    package.mkdir()
    monkeypatch.setattr(dependencies, "PACKAGE", package)
    monkeypatch.setattr(dependencies, "own_code", dependencies.own_code.__wrapped__)
    for grammar in "one", "other":
        (package / "grammar.lark").write_text(grammar)
        Path("scored.log").write_text("")
        right_answers()
        assert Path("scored.log").read_text()


def test_what_used_the_rules_is_made_again_when_they_change():
    solving = "solving = lambda case: case.spec.solve(case.instance, {'bias': 20}).values"
    Path("largest.py").write_text(TASK + solving)
    Path("largest.toml").write_text(RECIPE + 'solving = "solving"')
    for limit in 1, 2:
        Path("pick.cclm").write_text(SPEC.replace("<= 1", f"<= {limit}"))
        found = settings("largest.toml", "lists.txt", "--folds", "2", "--setting", "all")
        assert counts(found["all examples"]["systems"]["solving"], "largest") == [48, 48 * limit, 48]


def test_a_perceptron_is_trained_again_under_new_rules():
    supplier = RECIPE[RECIPE.index('use = "Classifier"') : RECIPE.index("[baselines]")]
    Path("largest.toml").write_text(
        RECIPE.replace(supplier, 'use = "Perceptron"\nfeatures = "features"\nepochs = 1\n')
    )
    for rule, trains in ("<= 1", True), ("<= 1", False), ("== 1", True):
        Path("pick.cclm").write_text(SPEC.replace("<= 1", rule))
        Path("scored.log").write_text("")
        right_answers()
        assert bool(Path("scored.log").read_text()) == trains


def test_a_home_that_cannot_be_written_does_not_stop_it(monkeypatch, caplog):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("lists.txt/cache").absolute()))
    assert right_answers() == 48
    assert caplog.text.count("without a cache") == 1
    assert "lists.txt/mine" in run("largest.toml", "lists.txt", "--cache", "lists.txt/mine", status=2).stderr


def test_a_full_disk_leaves_the_earlier_report():
    resource = pytest.importorskip("resource")
    write_instances("i.jsonl", instance([2, 1], [0]))
    run("pick.cclm", "i.jsonl", "-o", "review/")
    earlier = {path: path.read_bytes() for path in Path("review").iterdir()}
    write_instances("i.jsonl", instance([2, 1], [1]))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))  # room for all but the page
    try:
        failed = run("pick.cclm", "i.jsonl", "-o", "review/", status=2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "report.html" in failed.stderr and "no constraints" in failed.stdout
    assert len(earlier) == 4
    assert {path: path.read_bytes() for path in Path("review").iterdir()} == earlier


def test_tuning_on_tested_documents_is_reported(caplog):
    right_answers("--dev", "lists.txt")
    assert "20 of its documents are also trained or tuned on" in caplog.text


def test_testing_on_training_documents_is_reported(caplog):
    settings("largest.toml", "lists.txt", "--test", "lists.txt", "--setting", "all")
    assert "20 of its documents are also trained or tuned on" in caplog.text


def test_workers_give_the_same_figures():
    arguments = "largest.toml", "lists.txt", "--folds", "2", "--fresh"
    assert settings(*arguments, "--jobs", "2") == settings(*arguments)


def test_reports_keep_text_as_text():
    markup = "</script><img src=x onerror=alert(1)> $x_1$"
    write_instances("dev.jsonl", instance([-1, -2], [0]))
    write_instances("<b>.jsonl", instance([2, 1], [0], id=markup, text=markup), instance([2], [0]))
    Path("<i>_$a$.cclm").write_text('extends "pick"')
    options = "--dev", "dev.jsonl", "--tune", "bias=0,2", "--variant", "<i>_$a$.cclm", "-o", "out"
    assert "<i>_$a$" in run("pick.cclm", "<b>.jsonl", *options).stdout
    page = Path("out/report.html").read_text()
    assert page.count("<svg") == 2
    assert not re.search(r"<img|<i>|<b>\.|(src|href)=\"[^#]", page)
    (data,) = json.loads(re.search(r'id="data">(.*?)</script>', page)[1])
    assert [(each["text"], each["items"]) for each in data["examples"]] == [
        (markup, [["pick[0]", "right"], ["pick[1]", "wrong"]])
    ]
    assert r"\textless{}i\textgreater{}\_\$a\$ & " in Path("out/results.tex").read_text()
    assert r"| \<i\>\_\$a\$ | 100.00 |" in Path("out/results.md").read_text()

    Path("out/results.json").write_text("my notes")
    assert "is not from an experiment" in run("pick.cclm", "<b>.jsonl", *options, status=2).stderr


def test_a_table_cannot_drive_the_terminal():
    assert Table("", [("", ["a", "b"])], [["\x1b[2J\n", "1"]]).text() == "a         b\n\\x1b[2J   1"


SENTENCE = {  # spans: a holder, an opinion, a target, and an opinion that stands alone
    "Span": [{"start": k, "end": k + 1} for k in range(4)],
    "entity": [
        row
        for span, (label, score) in enumerate(
            [("holder", 0.9), ("opinion", 0.9), ("target", 0.1), ("opinion", 0.9)]
        )
        for row in ([span, label, score], [span, "none", 1 - score])
    ],
    "relation": [[1, "holder", 0, -0.1], [1, "target", 2, 0.2]],
    "implicit": [[span, role, 0] for span in (1, 3) for role in ("holder", "target")],
}


@pytest.mark.parametrize(
    ("name", "links", "lone_opinion"),
    [
        ("opinion", [(1, "holder", 0)], True),
        ("opinion-without-entity", [(1, "target", 2)], False),
        ("opinion-without-implicit", [(1, "holder", 0)], False),
        ("opinion-targets-only", [], True),
        ("opinion-holders-only", [(1, "holder", 0)], True),
    ],
)
def test_the_papers_ablations(name, links, lone_opinion):
    answer = cclm.load(name).solve(SENTENCE)
    assert (answer["link"], (3, "opinion") in answer["label"]) == (links, lone_opinion)
