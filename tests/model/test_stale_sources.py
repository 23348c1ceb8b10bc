"""A model is refused once the user's code no longer scores as it did in training, and only then."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import cclm
from cclm.cli import main
from cclm.model import Recipe

FILES = {
    "pick.cclm": "set Word\npotential score[Word]\nvar chosen over score\nmaximize score @ chosen\n",
    "pick.py": """
from pathlib import Path
from shapes.size import is_long
FRUIT = (Path(__file__).parent / "fruit.txt").read_text().split()
def read(path): return [line.split() for line in Path(path).read_text().splitlines()]
def gold(words): return {"chosen": [w for w in words if w in ("fig", "oak", "extraordinary")]}
def words(example): return example
def features(example, word):
    from shapes import trees
    return {"fruit": word in FRUIT, "long": is_long(word), "tree": word in trees.known()}
def record(case, values): return sorted(word for (word,) in values["chosen"])
""",
    "shapes/__init__.py": "",
    "shapes/size.py": "from .limit import LIMIT\ndef is_long(word): return len(word) > LIMIT\n",
    "shapes/limit.py": "LIMIT = 10\n",
    "shapes/trees.py": "import functools, pathlib\n@functools.cache\n"
    "def known(): return pathlib.Path('trees.txt').read_text().split()\n",
    "fruit.txt": "fig\n",
    "trees.txt": "oak\n",
    "pick.toml": """
spec = "pick.cclm"
task = "pick.py"
[supply]
Word = "words"
[supply.score]
use = "Classifier"
features = "features"
estimator = { use = "sklearn.linear_model.LogisticRegression", C = 100.0 }
""",
    "train.txt": "fig hushhush b\nc oak d\nextraordinary e f\n",
    "new.txt": "a fig oak\n",
}
HARMFUL = [
    ("pick.py", '"fruit":', '"food":', "the task's file"),
    ("pick.py", "word in FRUIT", "word not in FRUIT", "the task's file"),
    ("shapes/size.py", ">", "<", "the module shapes.size"),
    ("shapes/limit.py", "10", "1", "the module shapes.limit"),
    ("fruit.txt", "fig", "b", "the file fruit.txt"),
    ("trees.txt", "oak", "c", "the file trees.txt"),
]
COSMETIC = [
    ("pick.py", "word):\n", 'word):  # why\n    """What."""\n\n'),
    ("pick.py", "sorted(", "list("),
    ("new.txt", "a ", "b "),
]


def run(command):
    """As in a new process."""
    for name in [name for name in sys.modules if name.startswith("shapes")]:
        del sys.modules[name]
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


def predict():
    return run("predict model new.txt --recipe pick.toml")


def edit(name, old, new):
    assert old in FILES[name]
    Path(name).write_text(FILES[name].replace(old, new))


@pytest.fixture(autouse=True)
def trained(tmp_path, monkeypatch):
    (tmp_path / "project/shapes").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, text in FILES.items():
        Path(name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path / "project")
    assert run("train pick.toml train.txt -o model").exit_code == 0


@pytest.mark.parametrize("corpus_is_there", [True, False])
@pytest.mark.parametrize(("name", "old", "new", "culprit"), HARMFUL)
def test_an_edit_that_changes_scores_is_refused(name, old, new, culprit, corpus_is_there):
    edit(name, old, new)
    if not corpus_is_there:
        Path("train.txt").unlink()
    result = predict()
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith(f"model: {culprit} changed after training")
    for recipe in "pick.toml", Recipe.load("pick.toml").model():
        with pytest.raises(cclm.Error, match="changed after training"):
            cclm.Model.load("model", recipe)


@pytest.mark.parametrize(
    "change",
    [
        *COSMETIC,
        ("shapes/size.py", "len(word) > LIMIT", "LIMIT < len(word)"),
        ("fruit.txt", "fig", "fig\nplum"),
    ],
)
def test_a_harmless_edit_is_accepted(change):
    edit(*change)
    assert json.loads(predict().stdout) == ["fig", "oak"]


@pytest.mark.parametrize("change", COSMETIC)
def test_a_moved_project_needs_no_corpus_after_a_cosmetic_edit(change, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.move(tmp_path / "project", tmp_path / "moved"))
    monkeypatch.syspath_prepend(tmp_path / "moved")
    Path("train.txt").unlink()
    edit(*change)
    assert json.loads(predict().stdout) == ["fig", "oak"]


def test_a_model_saved_from_python_is_guarded_but_its_corpus_may_grow():
    recipe = Recipe.load("pick.toml")
    recipe.model().fit(recipe.task.read("train.txt")).save("model")
    edit("train.txt", "fig", "fig g")
    assert predict().exit_code == 0
    edit(*HARMFUL[4][:3])
    assert predict().exit_code == 2


def test_a_lexicon_that_an_option_names_may_move_but_not_change():
    task = "import cclm\nclass Pick(cclm.Task):\n    def __init__(self, lexicon): pass\n"
    Path("pick.py").write_text(
        FILES["pick.py"] + task + "    read, gold = staticmethod(read), staticmethod(gold)\n"
    )
    Path("one").write_text("a")
    assert run("train pick.toml train.txt -o model --option lexicon=one").exit_code == 0
    Path("train.txt").unlink()
    Path("one").rename("two")
    command = "predict model new.txt --recipe pick.toml --option lexicon=two"
    assert run(command).exit_code == 0
    Path("two").write_text("b")
    assert "the option lexicon's file changed" in run(command).stderr


def test_the_folder_holds_no_training_text_and_older_ones_load(tmp_path):
    path = Path("model/cclm-model.json")
    assert "hushhush" not in path.read_text() and str(tmp_path) not in path.read_text()
    manifest = json.loads(path.read_text())
    del manifest["sources"], manifest["probe"]
    path.write_text(json.dumps(manifest))
    assert json.loads(predict().stdout) == ["fig", "oak"]
