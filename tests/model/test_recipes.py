"""A user's own task, from its recipe to a trained folder and back."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import cclm
from cclm.cli import main
from cclm.model import Recipe

FILES = {
    "pick.cclm": """
param least = 1
set Word
potential score[Word]
var chosen over score
maximize score @ chosen
constraint few:
    least <= sum(chosen[w] for w in Word) <= 1
""",
    "pick.py": """
from pathlib import Path
Path("ran").touch()
def read(path): return [line.split() for line in Path(path).read_text().splitlines()]
def gold(words): return {"chosen": [word for word in words if word.isupper()]}
def words(example): return example
def features(example, word): return {"upper": word.isupper()}
""",
    "pick.toml": """
spec = "pick.cclm"
task = "pick.py"
[supply]
Word = "words"
[supply.score]
use = "Classifier"
output = "probability"
features = "features"
estimator = { use = "sklearn.linear_model.LogisticRegression" }
[baselines]
Alone = "local"
""",
    "train.txt": "a B c\nD e f\ng h I\n",
    "new.txt": "x Y\nZ w\n",
}
PREDICT = "predict model new.txt --recipe pick.toml"


def run(command):
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)


@pytest.fixture
def trained():
    assert run("train pick.toml train.txt -o model").exit_code == 0
    Path("ran").unlink()


@pytest.mark.parametrize("options", ["", "--jobs 2"])
def test_train_and_predict(trained, options):
    lines = run(f"{PREDICT} {options}").stdout.splitlines()
    assert [json.loads(line)["values"] for line in lines] == [{"chosen": [["Y"]]}, {"chosen": [["Z"]]}]


def test_a_models_scores_can_be_explained_and_checked():
    run("train pick.toml train.txt -o model --set least=0.5")
    assert "add --set least=0.5" in run(f"{PREDICT} --instances -o scored.jsonl").stderr
    assert 'chosen[1 "Y"]' in run("explain pick.cclm scored.jsonl --id 1").stdout
    assert "2 instances, 2 with gold" in run("check pick.cclm scored.jsonl").stdout
    assert run(f"{PREDICT} --instances --without few").exit_code == 2


def test_a_recipe_is_not_taken_for_rules():
    assert run("check pick.toml").stderr.startswith("pick.toml:1:1: this is a recipe")


def test_other_rules_need_no_training(trained):
    assert run(f"{PREDICT} --without few --show").stdout.count("chosen[") == 4
    result = run(f"{PREDICT} --set least=2")
    assert (result.exit_code, len(result.stdout.splitlines())) == (1, 2)
    assert "example 1: the rules allow no answer" in result.stderr


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"task": "pick"},
        {"task": None, "supply": {"score": {"use": "pick.words"}}},
        {
            "task": None,
            "supply": {"score": {"use": "Function", "function": {"use": "os.mkdir", "path": "ran"}}},
        },
        {"task": None, "supply": {"score": {"use": "Function", "function": "__class__"}}},
        {"task": "opinion", "supply": {"score": {"use": "__loader__"}}},
    ],
)
def test_a_folder_runs_no_code(trained, change, monkeypatch):
    monkeypatch.syspath_prepend(".")
    path = Path("model/cclm-model.json")
    manifest = json.loads(path.read_text())
    manifest["recipe"] = {k: v for k, v in (manifest["recipe"] | change).items() if v is not None}
    path.write_text(json.dumps(manifest))
    result = run("predict model new.txt")
    assert result.exit_code == 2
    assert change or "--recipe" in result.stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda: edit("model/cclm-model.json", '"format": 1', '"format": 2'), "newer than this cclm"),
        (
            lambda: edit("model/cclm-model.json", '"params"', '"other"'),
            "damaged: Object missing required field `params`",
        ),
        (lambda: Path("model/cclm-model.json").write_text("{"), "damaged"),
        (lambda: Path("model/cclm-model.json").unlink(), "not a trained model"),
        (lambda: Path("model/arrays.npz").write_bytes(Path("model/arrays.npz").read_bytes()[:-9]), "damaged"),
        (lambda: Path("model/arrays.npz").unlink(), "damaged"),
        (lambda: Path("model/spec.cclm").unlink(), "damaged"),
        (lambda: edit("model/spec.cclm", "Word", "Item"), "other sets or tables"),
        (
            lambda: edit("pick.toml", '"probability"', '"margin"'),
            "trained with other settings",
        ),
    ],
)
def test_a_damaged_folder_is_named(trained, damage, message):
    damage()
    result = run(PREDICT)
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_failed_training_keeps_the_earlier_model(trained):
    Path("train.txt").write_text("")
    assert "no examples" in run("train pick.toml train.txt -o model").stderr
    assert run(PREDICT).exit_code == 0


def test_an_unsafe_estimator_is_refused_before_the_corpus_is_read():
    edit("pick.toml", "linear_model.LogisticRegression", "neighbors.KNeighborsClassifier")
    assert "score: a KNeighborsClassifier cannot be stored" in run("train pick.toml absent -o model").stderr
    assert not Path("model").exists()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("pick.toml", "[supply]", "[suply]", "did you mean 'supply'"),
        ("pick.toml", "[supply]", "[supply", "line 4"),
        ("pick.toml", "[supply]", "tune = 1\n[supply]", "Expected `table`, got `int` - at `tune`"),
        ("pick.toml", 'spec = "pick.cclm"', "", "missing required field `spec`"),
        ("pick.toml", '"Classifier"', '"Clasifier"', "did you mean 'Classifier'"),
        ("pick.toml", "features =", "feature =", "did you mean 'features'"),
        ("pick.toml", '"words"', '"word"', "Word: the task has no function 'word'"),
        ("pick.toml", "LogisticRegression", "Logistic", "supply.score.estimator: cannot import"),
        ("pick.toml", "features =", 'min_count = "2"\nfeatures =', "score: min_count must be a whole number"),
        ("pick.toml", '"local"', '"locale"', "baseline 'Alone'"),
        ("pick.toml", "[baselines]", "[tune]\nleast = 1\n[baselines]", "'least' needs"),
        ("pick.toml", "sklearn.linear_model.", "", "name a library's class in full"),
        ("pick.toml", '{ use = "sklearn.linear_model.LogisticRegression" }', '"a.B"', 'write { use = "a.B"'),
        ("pick.toml", 'task = "pick.py"', "", "no task defines 'words'"),
        ("pick.py", "from pathlib", "from pick", "put its folder on PYTHONPATH"),
        ("pick.py", "def words(", "def words((", "pick.py:6"),
        ("pick.py", "from pathlib", "from nowhere", "pick.py:2: ModuleNotFoundError"),
    ],
)
def test_a_wrong_recipe(name, old, new, message):
    edit(name, old, new)
    with pytest.raises(cclm.Error, match=f"^pick.toml: .*{message}"):
        Recipe.load("pick.toml")


def test_the_digest_follows_scores_and_not_rules():
    before = Recipe.load("pick.toml").digest
    edit("pick.cclm", "<= 1", "<= 2")
    assert Recipe.load("pick.toml").digest == before
    edit("pick.py", '"upper"', '"capital"')
    assert Recipe.load("pick.toml").digest != before
